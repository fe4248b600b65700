// Checking a count mark by mark.

import { $, button, h } from "./dom.js";
import { editor } from "./editor.js";
import { gesture, isOnPicture, place, tapped } from "./pointer.js";
import { address, call } from "./server.js";
import { renderSoon } from "./state.js";
import { percent } from "./words.js";

// The room on the screen that a mark needs for each digit of its number.
const DIGIT = { width: 8, height: 16 };
let dragged = null;

export const marks = editor({
  valueOf: (file) => ({ points: file.marks, checked: file.checked, corrected: file.corrected }),
  versionOf: (file) => file.edits,
  async send(file, { points, checked, corrected }, edits) {
    const body = { points: corrected ? points : null, checked, edits };
    return (await call("PUT", address(`files/${file.id}/marks`), body)).edits;
  },
});

function edit(file, alter) {
  const now = marks.value(file);
  if (now.points) marks.set(file, { ...now, points: alter(now.points), corrected: true });
}

export function isInside([x, y], corners) {
  return corners.reduce((inside, [x1, y1], index) => {
    const [x2, y2] = corners.at(index - 1);
    return inside !== (y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1));
  }, false);
}

function isLeftOut(file, point) {
  const at = point.map((each, axis) => (each * file.drawn_size[axis]) / file.size[axis] + 1e-6 * (axis + 1));
  return file.shapes.some(({ kind, points }) => kind === "exclusion" && isInside(at, points));
}

/** Those that count, each with its index among all. */
export const countedMarks = (file) =>
  [...(marks.value(file).points ?? []).entries()].filter(([, point]) => !isLeftOut(file, point));

/** Adds a mark. One that is there is removed: the keyboard's cross has no element to press. */
export function tapMark(file, event) {
  const [point, counted] = [place(event, file.size), countedMarks(file)];
  if (!isOnPicture(event) || isLeftOut(file, point)) return;
  const [index] = (!event.pointerType && counted[tapped(counted.map(([, each]) => each), point, file.size)]) || [];
  edit(file, (points) => (index === undefined ? [...points, point] : points.toSpliced(index, 1)));
}

/** Whether each point is far enough from all others for a number, at `scale` on the screen. */
function haveRoom(points, scale) {
  const width = DIGIT.width * `${points.length}`.length + 2;
  const places = points.map(([x, y]) => [(x * scale) / width, (y * scale) / DIGIT.height]);
  const squares = new Map();
  const square = (x, y) => `${Math.floor(x)} ${Math.floor(y)}`;
  for (const each of places) squares.set(square(...each), [...squares.get(square(...each))?.slice(0, 3) ?? [], each]);
  return places.map((own) => [-1, 0, 1].every((dx) => [-1, 0, 1].every((dy) =>
    (squares.get(square(own[0] + dx, own[1] + dy)) ?? []).every((other) =>
      other === own || Math.max(Math.abs(other[0] - own[0]), Math.abs(other[1] - own[1])) >= 1))));
}

export function markLayer(file, zoom, isEditable) {
  const counted = countedMarks(file);
  const { offsetWidth = innerWidth / 2, offsetHeight = innerHeight / 2 } = $("viewport") ?? {};
  const scale = zoom * Math.min(offsetWidth / file.size[0], offsetHeight / file.size[1]);
  const roomy = haveRoom(counted.map(([, point]) => point), scale);
  const grab = (index) => (down) => gesture(down, {
    tap: () => edit(file, (points) => points.toSpliced(index, 1)),
    move(event) {
      dragged = { index, point: place(event, file.size) };
      renderSoon();
    },
    cancel() {
      dragged = null;
      renderSoon();
    },
    end() {
      const { point } = dragged;
      dragged = null;
      edit(file, (points) => points.with(index, point));
    },
  });
  return h("svg#marks.layer", { class: isEditable && "editable" },
    counted.map(([index, own], order) => {
      const point = dragged?.index === index ? dragged.point : own;
      const [x, y] = point.map((each, axis) => percent(each / file.size[axis]));
      return h("g.mark", { onpointerdown: isEditable ? grab(index) : null },
        h("circle", { cx: x, cy: y, r: roomy[order] ? 4.5 : 3.5 }),
        roomy[order] && h("circle.reach", { cx: x, cy: y, r: 9 }),
        roomy[order] && h("text", { x, y, dy: -9 }, `${order + 1}`));
    }));
}

export function markControls(file) {
  const now = marks.value(file);
  if (!now.points) {
    const tooMany = file.record?.count > 10_000;
    return [h("p.hint", tooMany ? "There are too many to check mark by mark." : "Marks come with the count.")];
  }
  return [
    h("p.hint", "Tap to add or remove a mark. Hold and drag to move one."),
    button("#marks-undo", "Undo", () => marks.undo(file), { disabled: !marks.canUndo(file), "data-repeats": true }),
    button("#marks-reset", "Start again", () => marks.set(file, { points: null, checked: false, corrected: false }), {
      disabled: !now.corrected, title: "Go back to the model's marks",
    }),
    button("#check", now.checked ? "Uncheck" : "Mark as checked",
      () => marks.set(file, { ...now, checked: !now.checked, corrected: true }),
      { class: !now.checked && "primary" }),
  ];
}
