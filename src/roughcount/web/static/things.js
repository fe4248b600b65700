// Counting something else: boxes round examples, and taps that add or remove a mark.

import { colourOf, dots, swatch } from "./classes.js";
import { $, bar, button, card, h } from "./dom.js";
import { editor } from "./editor.js";
import { isOnPicture, onScreen, place, tapped } from "./pointer.js";
import { address, call } from "./server.js";
import { change, refresh, render, renderSoon, tell } from "./state.js";
import { number, percent } from "./words.js";

const ENOUGH_BOXES = 3;
const MOST_CLASSES = 10;
const SMALLEST_BOX = 4;

/** `kind` is the class being shown. `corner` is a box's first, and `opposite` follows the pointer. */
const hand = { kind: 0, drawsBoxes: null, corner: null, opposite: null, isSaving: false };

export const examples = editor({
  valueOf: (file) => file.examples ?? { classes: [""], items: [] },
  versionOf: (file) => file.example_edits,
  send: async (file, value, edits) => (await call("PUT", address(`files/${file.id}/examples`, { edits }), value)).edits,
});

export function resetThings() {
  Object.assign(hand, { kind: 0, drawsBoxes: null, corner: null, opposite: null });
}

function set(changes) {
  Object.assign(hand, { corner: null, opposite: null }, changes);
  render();
}

const kindOf = (file) => Math.min(hand.kind, examples.value(file).classes.length - 1);
const boxes = (file) => examples.value(file).items.filter(({ box, kind }) => box[2] && kind === kindOf(file));
const drawsBoxes = (file) => !boxes(file).length || (hand.drawsBoxes ?? boxes(file).length < ENOUGH_BOXES);
const edit = (file, changes) => examples.set(file, { ...examples.value(file), ...changes });
const add = (file, item) => edit(file, { items: [...examples.value(file).items, { like: true, kind: kindOf(file), ...item }] });
const foundMarks = (file) => (file.found?.classes ?? []).map((each) => each?.marks ?? []);
const between = (one, other) => [0, 1].map((axis) => Math.min(one[axis], other[axis])).concat([0, 1].map((axis) => Math.abs(one[axis] - other[axis])));

function finishBox(file, event) {
  const box = between(hand.corner, place(event, file.size));
  set({});
  if (onScreen([0, 0], [Math.min(box[2], box[3]), 0], file.size) >= SMALLEST_BOX) add(file, { box });
}

function correct(file, point) {
  const all = foundMarks(file).flatMap((marks, kind) => marks.map((mark) => ({ mark, kind })));
  const hit = all[tapped(all.map(({ mark }) => mark), point, file.size)];
  const { items } = examples.value(file);
  // A tap where there was one before takes that one back. A box is taken back by a tap on its mark.
  const centres = items.map(({ box: [x, y, width, height] }) => [x + width / 2, y + height / 2]);
  const earlier = tapped(centres, hit?.mark ?? point, file.size);
  if (earlier >= 0 && items[earlier].like === Boolean(hit)) edit(file, { items: items.toSpliced(earlier, 1) });
  else add(file, hit ? { box: [...hit.mark, 0, 0], like: false, kind: hit.kind } : { box: [...point, 0, 0] });
}

export function thingHandlers(file, down) {
  if (!drawsBoxes(file)) return { tap: (event) => isOnPicture(event) && correct(file, place(event, file.size)) };
  return {
    handle: true,
    tap: (event) => (hand.corner ? finishBox(file, event) : set({ corner: place(event, file.size) })),
    move(event) {
      Object.assign(hand, { corner: place(down, file.size), opposite: place(event, file.size) });
      renderSoon();
    },
    end: (event) => finishBox(file, event),
    cancel: () => set({}),
  };
}

/** The last example goes, even one from before a restart. */
export function undoExample(file) {
  if (hand.corner) set({});
  else if (examples.canUndo(file)) examples.undo(file);
  else if (examples.value(file).items.length) edit(file, { items: examples.value(file).items.slice(0, -1) });
}

export function thingLayers(file) {
  const [width, height] = file.size;
  const drawn = ([x, y, across, down], kind, like) => (across || down
    ? h("rect", { x: percent(x / width), y: percent(y / height), width: percent(across / width), height: percent(down / height), style: { stroke: colourOf(kind) } })
    : h("circle", { cx: percent(x / width), cy: percent(y / height), r: 7, class: !like && "removed", style: { stroke: like ? colourOf(kind) : "#fff" } }));
  return [
    h("svg#examples.layer",
      examples.value(file).items.map(({ box, kind, like }) => drawn(box, kind, like)),
      hand.corner && drawn(between(hand.corner, hand.opposite ?? hand.corner), kindOf(file), true)),
    dots(foundMarks(file), file.size),
  ];
}

/** The number of marks is not rounded, so that each correction shows. */
export function thingHeadline(file) {
  const { found } = file;
  const { classes } = examples.value(file);
  if (found?.text) return [number(foundMarks(file).flat().length), `${classes.length === 1 && classes[0] ? `${classes[0]}, ` : ""}90% range: ${found.text.range}`];
  if (found?.busy || examples.isSaving(file)) return ["…", "Looking for more like it"];
  return ["–", found?.error ? "Not counted" : "Show it what to count"];
}

export function thingControls(file) {
  const isBoxing = drawsBoxes(file);
  const mode = (id, text, wanted) => button(id, text, () => set({ drawsBoxes: wanted }), { "aria-pressed": `${isBoxing === wanted}`, disabled: !wanted && !boxes(file).length });
  let hint = "Tap a thing that was missed, or a mark that is wrong.";
  if (isBoxing) hint = hand.corner ? "Now the opposite corner." : "Drag a box round one, or tap two opposite corners. Three are best.";
  return [
    h("div.segments", mode("#draw-box", "Box", true), mode("#correct", "Correct", false)),
    h("p.hint", hint),
    button("#things-undo", "Undo", () => undoExample(file), { disabled: !hand.corner && !examples.canUndo(file) && !examples.value(file).items.length, "data-repeats": true }),
  ];
}

async function use(file, done) {
  set({ isSaving: true });
  const made = await change("POST", `files/${file.id}/examples/use`);
  await refresh();
  set({ isSaving: false });
  if (!made) return;
  tell(`Counting with ${made.model}. To count people again, choose another model at the top.`);
  done();
}

function classRow(file, name, kind) {
  const { classes, items } = examples.value(file);
  const rename = ({ target }) => {
    const wanted = target.value.trim();
    if (wanted && classes.some((each, index) => each === wanted && index !== kind)) {
      target.value = name;
      tell(`There is already a class called “${wanted}”.`, true);
    } else edit(file, { classes: examples.value(file).classes.with(kind, wanted) });
  };
  const remove = () => edit(file, {
    classes: classes.toSpliced(kind, 1),
    items: items.filter((each) => each.kind !== kind).map((each) => ({ ...each, kind: each.kind - (each.kind > kind) })),
  });
  const choose = () => kind !== kindOf(file) && set({ kind, drawsBoxes: null });
  return h("li.kind", { class: classes.length > 1 && kind === kindOf(file) && "selected" },
    button(".plain", swatch(colourOf(kind)), choose, { "aria-label": `Show examples of ${name || `class ${kind + 1}`}`, "aria-pressed": `${kind === kindOf(file)}` }),
    h("input.name", { value: name, maxlength: 40, placeholder: "Name, such as logs", "aria-label": "Name", onfocus: choose, onchange: rename }),
    h("b.value", file.found?.classes?.[kind] && number(foundMarks(file)[kind].length)),
    classes.length > 1 && button(".plain.remove", "×", remove, { "aria-label": `Remove ${name || `class ${kind + 1}`}` }));
}

/** `done` leaves the tool. */
export function thingsCard(file, done) {
  const { classes, items } = examples.value(file);
  const addClass = () => {
    edit(file, { classes: [...classes, ""] });
    set({ kind: classes.length, drawsBoxes: null });
    $("things").querySelector(".kind:last-child input").focus();
  };
  return card("#things", "Count something else",
    file.found?.error && h("p#things-error.note.bad", file.found.error),
    h("ul.rows", classes.map((name, kind) => classRow(file, name, kind))),
    (hand.isSaving || (file.found?.busy && !file.found.text)) && bar(null),
    h("div.buttons",
      classes.length < MOST_CLASSES && button("#add-class.small", "Add a class", addClass, { disabled: !items.length }),
      button("#things-reset.small", "Start again", () => edit(file, { classes: [""], items: [] }), { disabled: !items.length })),
    button("#use-examples.primary", "Use it on all photos", () => use(file, done), { disabled: !file.found?.text || hand.isSaving }),
    button("#things-done", "Close", done));
}
