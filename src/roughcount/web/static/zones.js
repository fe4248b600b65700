// Drawing and listing zones. Pictures of one size share theirs, as one camera's do.

import { $, download, element, reporting } from "./common.js";

const SHAPE_TOLERANCE = 0.015;
const zonesBySize = new Map();
let size = null;
let draft = null;
let shownRow = null;
let changed = async () => {};

export function onZonesChanged(listener) {
  changed = listener;
}

/** The content of a zones file for a picture of `pictureSize`, or null. */
export function zonesFor(pictureSize) {
  const zones = zonesBySize.get(String(pictureSize));
  return zones?.size ? { size: pictureSize, zones: Object.fromEntries(zones) } : null;
}

const current = () => zonesBySize.get(String(size)) ?? new Map();

/** Keeps the new zones only if the server accepts them. */
async function replace(zones) {
  const key = String(size);
  const before = current();
  zonesBySize.set(key, zones);
  try {
    await changed();
  } catch (error) {
    zonesBySize.set(key, before);
    draw();
    throw error;
  }
}

export function showZones(pictureSize, row) {
  if (String(pictureSize) !== String(size)) draft = null;
  [size, shownRow] = [pictureSize, row];
  draw();
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const countOf = (name) => (Object.hasOwn(shownRow?.zones ?? {}, name) ? shownRow.zones[name] : null);

function tag([name, zone]) {
  const made = element("span", { className: "tag" }, name);
  if (countOf(name)) made.append(` · ${countOf(name).text.count}`);
  const middle = (axis) => zone.points.reduce((sum, point) => sum + point[axis], 0) / zone.points.length;
  made.style.left = `${(100 * middle(0)) / size[0]}%`;
  made.style.top = `${(100 * middle(1)) / size[1]}%`;
  return made;
}

function listItem([name, zone]) {
  const counted = countOf(name);
  const value = element("span", { className: "value" }, zone.exclude ? "Left out" : (counted?.text.count ?? "–"));
  if (counted) {
    const density = counted.per_m2 === undefined ? "" : ` · ${counted.per_m2.toFixed(2)} per m²`;
    value.append(element("small", {}, counted.text.range + density));
  }
  const remove = reporting(() => replace(new Map([...current()].filter(([other]) => other !== name))));
  return element(
    "li",
    {},
    element("span", { className: "label", title: name }, name),
    value,
    element("button", { className: "plain", ariaLabel: `Remove ${name}`, onclick: remove }, "×"),
  );
}

function draw() {
  const zones = size ? [...current()] : [];
  $("zones-card").hidden = !size;
  $("zone-form").hidden = !draft;
  $("zone-buttons").hidden = Boolean(draft);
  $("zone-hint").hidden = Boolean(draft) || zones.length > 0;
  $("zone-download").hidden = !zones.length;
  $("zone-save").disabled = !(draft?.length >= 3);
  $("zone-list").replaceChildren(...zones.map(listItem));
  $("zone-tags").replaceChildren(...zones.map(tag));
  $("outlines").classList.toggle("drawing", Boolean(draft));
  $("outlines").setAttribute("viewBox", `0 0 ${(size ?? [1, 1]).join(" ")}`);
  $("outlines").replaceChildren(
    ...zones.map(([, zone]) => shape("polygon", { points: zone.points.join(" "), class: zone.exclude ? "excluded" : "" })),
    shape("polygon", { points: (draft ?? []).join(" "), class: "draft" }),
    ...(draft ?? []).map(([cx, cy]) => shape("circle", { cx, cy, r: size[0] / 200, class: "draft" })),
  );
}

function setDraft(corners) {
  draft = corners;
  draw();
}

async function openFile(file) {
  const content = await file.text().then(JSON.parse).catch(() => null);
  const zones = Object.entries(content?.zones ?? {});
  if (!Array.isArray(content?.size) || !zones.every(([, zone]) => zone?.points?.every?.(Array.isArray))) {
    throw new Error(`${file.name} is not a zones file.`);
  }
  const [across, down] = [size[0] / content.size[0], size[1] / content.size[1]];
  if (!(Math.abs(across / down - 1) <= SHAPE_TOLERANCE)) {
    throw new Error(`These zones were drawn on a ${content.size.join(" × ")} picture, which is another shape.`);
  }
  const scaled = (zone) => ({ ...zone, points: zone.points.map(([x, y]) => [x * across, y * down]) });
  await replace(new Map([...current(), ...zones.map(([name, zone]) => [name, scaled(zone)])]));
}

$("zone-draw").onclick = () => {
  $("zone-form").reset();
  $("zone-name").value = `Zone ${current().size + 1}`;
  setDraft([]);
  $("canvas").scrollIntoView({ block: "nearest", behavior: "smooth" });
};
$("outlines").onclick = (event) => {
  if (!draft) return;
  const box = $("outlines").getBoundingClientRect();
  const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  setDraft([...draft, shares.map((share, axis) => Math.round(share * size[axis]))]);
};
$("zone-undo").onclick = () => setDraft(draft.slice(0, -1));
$("zone-cancel").onclick = () => setDraft(null);
$("zone-form").onsubmit = reporting(async (event) => {
  event.preventDefault();
  const name = $("zone-name").value.trim();
  if (!name || current().has(name)) throw new Error("Give the zone a name of its own.");
  const zone = { points: draft };
  if ($("zone-area").value) zone.area_m2 = Number($("zone-area").value);
  if ($("zone-exclude").checked) zone.exclude = true;
  await replace(new Map([...current(), [name, zone]]));
  setDraft(null);
});
$("zone-download").onclick = () => download("zones.json", JSON.stringify(zonesFor(size)));
$("zone-open").onclick = () => $("zone-file").click();
$("zone-file").onchange = reporting(async () => {
  const [file] = $("zone-file").files;
  $("zone-file").value = "";
  await openFile(file);
});
