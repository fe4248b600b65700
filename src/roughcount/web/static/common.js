// Talking to the server, and building elements. Users' text only ever becomes a text node.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setText(id, text) {
  $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

export function showProblem(message) {
  $("problem-text").textContent = message;
  $("problem").hidden = false;
}

/** Wraps a handler so that its failure is shown instead of lost. */
export const reporting = (action) => async (...given) => {
  try {
    await action(...given);
  } catch (error) {
    showProblem(error.message);
  }
};

export async function request(method, path, body, signal) {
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
  throw new Error(typeof detail === "string" ? detail : `The server refused (${response.status}).`);
}

export const json = async (...given) => (await request(...given)).json();

/** Yields each line of a JSON Lines answer as soon as it arrives. */
export async function* rowsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

export function download(name, ...parts) {
  const link = element("a", { href: URL.createObjectURL(new Blob(parts)), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Lets the picture's frame take its shape, so that layers over it line up. */
export function fitToPicture(image) {
  image.addEventListener("load", () => {
    image.parentElement.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  });
}

/** The latest answer of /api/status. */
export const server = {};

export async function refreshStatus() {
  Object.assign(server, await json("GET", "api/status"));
  $("model").replaceChildren(...server.models.map((name) => element("option", { value: name }, name)));
  $("model").value = server.model;
}
