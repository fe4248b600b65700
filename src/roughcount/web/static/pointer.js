// Taps and drags on the picture, by mouse, pen, finger or keyboard.

import { $, h } from "./dom.js";
import { percent } from "./words.js";

const SLOP = 5;
const SNAP = 7;
const DOUBLE_MS = 400;
const HOLD_MS = 300;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEPS = { fine: 2, coarse: 16 };
const REACH = 9;
let lastTap = null;
let clicks = 0;
let isHolding = false;

// For a mouse the system says what a double click is, and pointer events do not pass that on.
addEventListener("mousedown", (event) => { clicks = event.detail; }, { capture: true });
// A finger that holds something drags it. It neither scrolls nor opens a menu.
for (const type of ["touchmove", "contextmenu"]) {
  addEventListener(type, (event) => isHolding && event.cancelable && event.preventDefault(), { passive: false });
}

const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);

/** In pixels of a picture of `size`. Beyond an edge, or with `snap` close to it, is on it. */
export function place(event, size, snap = false) {
  const box = $("canvas").getBoundingClientRect();
  return [[event.clientX - box.left, box.width], [event.clientY - box.top, box.height]].map(
    ([at, length], axis) => {
      const margin = snap ? SNAP : 0;
      if (at <= margin || at >= length - margin) return at <= margin ? 0 : size[axis];
      return Math.min(Math.round((10 * size[axis] * at) / length) / 10, size[axis]);
    },
  );
}

export function isOnPicture({ clientX, clientY }) {
  const { left, right, top, bottom } = $("canvas").getBoundingClientRect();
  return clientX >= left && clientX <= right && clientY >= top && clientY <= bottom;
}

/** How far two points of a picture of `size` are from each other on the screen. */
export const onScreen = (one, other, size) =>
  (Math.hypot(one[0] - other[0], one[1] - other[1]) * $("canvas").clientWidth) / size[0];

/** The index of the one of `points` that a tap at `point` means, or -1. */
export function tapped(points, point, size) {
  const gaps = points.map((each) => Math.hypot(each[0] - point[0], each[1] - point[1]));
  const index = gaps.indexOf(gaps.reduce((least, gap) => Math.min(least, gap), Infinity));
  return index >= 0 && onScreen(points[index], point, size) <= REACH ? index : -1;
}

/**
 * Follows the pointer from `down`. The second half of a double tap is `again`, not a `tap`.
 * A finger must rest a moment before it can `move`, unless it is on a `handle`: until then it
 * scrolls. A scroll or a second finger ends the gesture with `cancel`, and changes nothing.
 */
export function gesture(down, { tap, again, move, end, cancel, handle = false }) {
  if (down.button !== 0 || !down.isPrimary) return;
  down.stopPropagation();
  const over = new AbortController();
  const isFinger = down.pointerType === "touch";
  let moved = false;
  isHolding = isFinger && handle;
  const holding = isFinger && end && setTimeout(() => { isHolding ||= !moved; }, HOLD_MS);
  const finish = (action, event) => {
    over.abort();
    clearTimeout(holding);
    isHolding = false;
    action?.(event);
  };
  const on = (type, listener) => addEventListener(type, (event) => {
    if (event.pointerId === down.pointerId) listener(event);
  }, { signal: over.signal });
  addEventListener("pointerdown", (event) => event !== down && finish(cancel), { signal: over.signal, capture: true });
  on("pointermove", (event) => {
    moved ||= apart(event, down) > (isFinger ? 2 * SLOP : SLOP);
    if (moved && isFinger && !isHolding) finish(cancel);
    else if (moved) move?.(event);
  });
  on("pointercancel", () => finish(cancel));
  on("pointerup", (event) => {
    if (moved) return finish(end, event);
    const isSoon = event.pointerType === "mouse" ? clicks > 1 : event.timeStamp - lastTap?.timeStamp < DOUBLE_MS;
    const isDouble = isSoon && lastTap && apart(event, lastTap) <= SLOP;
    lastTap = event;
    return finish(isDouble ? again : tap, event);
  });
}

/** The keyboard's pointer, as shares of the picture. */
const cursor = { at: [0.5, 0.5], isShown: false };

export const cursorLayer = () => cursor.isShown && h("div.layer",
  h("span#cursor", { style: { left: percent(cursor.at[0]), top: percent(cursor.at[1]) } }));

/** For the element round the picture: the arrow keys move a cross, and the space bar taps there. */
export function byKeyboard(tap, render) {
  return {
    tabindex: 0,
    role: "application",
    "aria-label": "The picture. The arrow keys move a cross, in small steps with Shift, and the space bar taps there.",
    onblur() {
      cursor.isShown = false;
      render();
    },
    onkeydown(event) {
      if (!Object.hasOwn(ARROWS, event.key) && event.key !== " ") return;
      event.preventDefault();
      const { left, top, width, height } = $("canvas").getBoundingClientRect();
      if (event.key === " ") {
        if (cursor.isShown) tap({ clientX: left + cursor.at[0] * width, clientY: top + cursor.at[1] * height });
      } else {
        const step = event.shiftKey ? STEPS.fine : STEPS.coarse;
        cursor.at = [width, height].map((length, axis) => Math.min(1, Math.max(0, cursor.at[axis] + (step * ARROWS[event.key][axis]) / length)));
      }
      cursor.isShown = true;
      render();
      $("cursor")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
}
