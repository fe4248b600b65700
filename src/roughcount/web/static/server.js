// Talking to the server.

export const address = (path, query = {}) =>
  `api/${path}${Object.keys(query).length ? `?${new URLSearchParams(query)}` : ""}`;

async function request(method, path, body, signal) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path, {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: { "Content-Type": isJson ? "application/json" : "application/octet-stream" },
  }).catch(() => {
    throw new Error("roughcount does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `The server refused (${response.status}).`;
  throw Object.assign(new Error(message), { status: response.status });
}

export async function call(...given) {
  const response = await request(...given);
  return response.status === 204 ? null : response.json();
}

/** Fetched first, so that a refusal is shown and not saved as the file. */
export async function save(name, path, body) {
  const blob = await (await request(body ? "POST" : "GET", path, body)).blob();
  // Without its type, a report cannot be opened as a page of this site.
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const pictureOf = (file, row = 0) =>
  address(`files/${file.id}/picture.jpg`, { row, v: `${file.stamp} ${row && file.every}` });

export const thumbnailOf = (file) => address(`files/${file.id}/thumbnail.jpg`, { v: file.stamp });
