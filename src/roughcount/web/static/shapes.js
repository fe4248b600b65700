// Zones, parts that are left out, and lines: drawing them, and changing them on the picture.

import { $, button, h } from "./dom.js";
import { editor } from "./editor.js";
import { gesture, isOnPicture, onScreen, place } from "./pointer.js";
import { address, call } from "./server.js";
import { render, renderSoon } from "./state.js";
import { crossed, percent } from "./words.js";

const NAMES = { zone: "Zone", exclusion: "Left out", line: "Line" };
const HINTS = {
  zone: "Tap each corner, and the first one again to close.",
  line: "Tap both ends of the line.",
  ground: "Tap four places on the ground, in order round an area whose size you know.",
};
const CLOSING = 14;

/** `draft` is being drawn, `chosen` is the id of the shape with handles, and `dragged` is its outline. */
export const pen = { draft: null, chosen: null, dragged: null };

export const shapes = editor({
  valueOf: (file) => file.shapes,
  versionOf: (file) => file.drawing,
  async send(file, list, replaces) {
    const path = address(`files/${file.id}/shapes`, { replaces: replaces ?? "" });
    return (await call("PUT", path, { size: sizeOf(file), shapes: list })).drawing;
  },
});

/** A shared or opened drawing may be in pixels of another resolution. */
export const sizeOf = (file) => file.drawn_size;

export const chosenShape = (file) => shapes.value(file).find(({ id }) => id === pen.chosen);

/** Without `changes` the shape is removed. One that another screen has removed stays so. */
export function alter(file, { id }, changes) {
  const list = shapes.value(file);
  if (!list.some((each) => each.id === id)) return undefined;
  return shapes.set(file, list.flatMap((each) => (each.id !== id ? [each] : changes ? [{ ...each, ...changes }] : [])));
}

export function putDown() {
  Object.assign(pen, { draft: null, chosen: null, dragged: null });
}

export function beginShape(kind) {
  Object.assign(pen, { draft: { kind, points: [] }, chosen: null });
  render();
}

export async function finishShape(file) {
  const { draft } = pen;
  if (!draft || draft.kind === "ground" || draft.points.length < (draft.kind === "line" ? 2 : 3)) return;
  const list = shapes.value(file);
  let count = 1;
  while (list.some(({ name }) => name === `${NAMES[draft.kind]} ${count}`)) count += 1;
  const shape = { id: crypto.getRandomValues(new Uint32Array(2)).join("-"), name: `${NAMES[draft.kind]} ${count}`, kind: draft.kind, points: draft.points };
  Object.assign(pen, { draft: null, chosen: shape.id });
  // An outline that is refused comes back, to be mended.
  if (!await shapes.set(file, [...list, shape]) && pen.chosen === shape.id) {
    Object.assign(pen, { draft: { ...draft, points: draft.points.slice(0, draft.kind === "line" ? 1 : undefined) }, chosen: null });
    render();
  }
}

export function addCorner(file, event) {
  const [{ kind, points }, size] = [pen.draft, sizeOf(file)];
  const point = place(event, size, true);
  const isNear = (corner) => corner && onScreen(corner, point, size) < CLOSING;
  if (kind === "ground") {
    if (points.length < 4 && isOnPicture(event) && !points.some(isNear)) points.push(place(event, size));
    if (points.length === 4) setTimeout(() => $("distance-0")?.focus());
  } else if (isNear(points[0]) || isNear(points.at(-1))) finishShape(file);
  else if (points.push(point) === 2 && kind === "line") finishShape(file);
  render();
}

export function followPointer(file, event) {
  if (!pen.draft) return;
  pen.draft.pointer = event.pointerType === "mouse" && pen.draft.kind !== "ground" ? place(event, sizeOf(file), true) : null;
  renderSoon();
}

export function undoShape(file) {
  if (pen.draft) pen.draft.points.pop();
  else shapes.undo(file);
  render();
}

export function draftControls(file) {
  const { kind, points } = pen.draft;
  const cancel = () => {
    putDown();
    render();
  };
  return [
    h("p.hint", kind === "ground" && points.length === 4 ? "Now type their distances." : HINTS[kind] ?? HINTS.zone),
    button("#draft-undo", "Undo", () => undoShape(file), { disabled: !points.length, "data-repeats": true }),
    button("#draft-cancel", "Cancel", cancel),
    Object.hasOwn(NAMES, kind) && kind !== "line" && button("#draft-finish.primary", "Finish", () => finishShape(file), { disabled: points.length < 3 }),
  ];
}

const middle = (points) => [0, 1].map((axis) => points.reduce((sum, each) => sum + each[axis], 0) / points.length);

/** A drag that turns the pointer's place into the shape's new corners. */
function reshaping(file, shape, outlineAt, more) {
  return (down) => gesture(down, {
    ...more,
    cancel() {
      pen.dragged = null;
      render();
    },
    move(event) {
      pen.dragged = outlineAt(place(event, sizeOf(file), true), place(down, sizeOf(file)));
      renderSoon();
    },
    end() {
      const points = pen.dragged;
      pen.dragged = null;
      if (points) alter(file, shape, { points });
    },
  });
}

function handles(file, shape, points, at) {
  const removeCorner = (index) => () =>
    shape.kind !== "ground" && shape.points.length > 3 && alter(file, shape, { points: shape.points.toSpliced(index, 1) });
  return [
    !["line", "ground"].includes(shape.kind) && !pen.dragged && points.map((corner, index) => h("circle.between", {
      ...at(middle([corner, points.at(index - 1)])),
      onpointerdown: reshaping(file, shape, (point) => shape.points.toSpliced(index, 0, point), { handle: true }),
    })),
    points.map((corner, index) => h("circle.corner", {
      ...at(corner),
      r: 6,
      onpointerdown: reshaping(file, shape, (point) => shape.points.with(index, point), { handle: true, again: removeCorner(index) }),
    })),
  ];
}

/** People go in by crossing from left to right, as seen from the first point. */
function arrow([start, end], size) {
  const length = Math.hypot(end[0] - start[0], end[1] - start[1]) || 1;
  const [x, y] = [0, 1].map((axis) => ((end[axis] - start[axis]) / length) * Math.max(...size) / 45);
  const [x0, y0] = middle([start, end]);
  const at = (inward, along) => `${x0 - inward * y + along * x},${y0 + inward * x + along * y}`;
  return `M${start}L${end}M${at(0, 0)}L${at(2, 0)}M${at(1.3, 0.5)}L${at(2, 0)}L${at(1.3, -0.5)}`;
}

export function figureOf(file, { kind, name }) {
  const found = kind === "line" ? file.record?.lines : file.record?.zones;
  if (kind === "exclusion" || !found || !Object.hasOwn(found, name)) return null;
  return kind === "line" ? crossed(found[name]) : found[name].text.count;
}

export function shapeLayers(file, isEditable) {
  const [size, { draft }] = [sizeOf(file), pen];
  const at = ([x, y]) => ({ cx: percent(x / size[0]), cy: percent(y / size[1]), r: 4 });
  const list = shapes.value(file).filter(({ id, kind }) => kind !== "ground" || (isEditable && id === pen.chosen)).map((shape) => {
    const isChosen = isEditable && shape.id === pen.chosen;
    return { shape, isChosen, points: (isChosen && pen.dragged) || shape.points };
  });
  const choose = (shape) => () => {
    pen.chosen = shape.id;
    render();
  };
  const outline = ({ shape, isChosen, points }) => {
    const moved = (to, from) => shape.points.map(([x, y]) => [x + to[0] - from[0], y + to[1] - from[1]]);
    const grab = isChosen ? reshaping(file, shape, moved) : (down) => gesture(down, { tap: choose(shape) });
    const d = shape.kind === "line" ? arrow(points, size) : `M${points.join("L")}Z`;
    return h("g", { key: shape.id, class: `${shape.kind} ${isChosen ? "chosen" : ""}`, onpointerdown: isEditable && !draft ? grab : null },
      h("path.rim", { d }), h("path", { d }));
  };
  const tag = ({ shape, points }) => {
    const { cx, cy } = at(shape.kind === "line" ? points[0].map((each, axis) => 0.85 * each + 0.15 * points[1][axis]) : middle(points));
    return h("span.tag", { style: { left: `clamp(3rem, ${cx}, 100% - 3rem)`, top: `clamp(1rem, ${cy}, 100% - 1rem)` } },
      [shape.name, figureOf(file, shape)].filter(Boolean).join(" · "));
  };
  return [
    h("svg#outlines.layer", { viewBox: `0 0 ${size.join(" ")}`, preserveAspectRatio: "none", class: isEditable && !draft && "editable" },
      list.map(outline),
      draft?.points.length && h("polyline.draft", { points: [...draft.points, (draft.kind === "ground" && draft.points[3] ? draft.points[0] : draft.pointer) ?? []].join(" ").trim() })),
    isEditable && h("div#tags.layer", list.filter(({ shape }) => shape.kind !== "ground").map(tag)),
    h("svg#handles.layer",
      list.filter((each) => each.isChosen).map(({ shape, points }) => handles(file, shape, points, at)),
      draft?.points.map((corner, index) => h("circle.drafted", { ...at(corner), r: index ? 4 : 8 }))),
  ];
}
