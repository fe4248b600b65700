// Taps and drags on the picture, by mouse, pen or finger.

import { $ } from "./dom.js";

const SLOP = 5;
const SNAP = 7;
const DOUBLE_MS = 400;
let lastTap = null;
let clicks = 0;

// For a mouse the system says what a double click is, and pointer events do not pass that on.
addEventListener("mousedown", (event) => { clicks = event.detail; }, { capture: true });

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

/** How far two points of a picture of `size` are from each other on the screen. */
export const onScreen = (one, other, size) =>
  (Math.hypot(one[0] - other[0], one[1] - other[1]) * $("canvas").clientWidth) / size[0];

/** Follows the pointer from `down`. The second half of a double tap is `again`, not a `tap`. */
export function gesture(down, { tap, again, move, end }) {
  if (down.button !== 0 || !down.isPrimary) return;
  down.stopPropagation();
  const over = new AbortController();
  let moved = false;
  const on = (type, handle) => addEventListener(type, (event) => {
    if (event.pointerId === down.pointerId) handle(event);
  }, { signal: over.signal });
  on("pointermove", (event) => {
    moved ||= apart(event, down) > SLOP;
    if (moved) move?.(event);
  });
  on("pointercancel", () => {
    over.abort();
    if (moved) end?.();
  });
  on("pointerup", (event) => {
    over.abort();
    if (moved) return end?.(event);
    const isSoon = event.pointerType === "mouse" ? clicks > 1 : event.timeStamp - lastTap?.timeStamp < DOUBLE_MS;
    const isDouble = isSoon && lastTap && apart(event, lastTap) <= SLOP;
    lastTap = event;
    return (isDouble ? again : tap)?.(event);
  });
}
