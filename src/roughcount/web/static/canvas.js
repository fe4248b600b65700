// A picture that can be zoomed, and tapped by mouse, finger or keyboard.

import { $, button, h } from "./dom.js";
import { byKeyboard, cursorLayer, gesture } from "./pointer.js";
import { render } from "./state.js";

const ZOOMS = [1, 1.5, 2.25, 3.5, 5, 8];
let step = 0;

export const zoom = () => ZOOMS[step];

export function resetZoom() {
  step = 0;
}

function zoomBy(steps) {
  const box = $("viewport");
  const centre = [(box.scrollLeft + box.clientWidth / 2) / box.scrollWidth, (box.scrollTop + box.clientHeight / 2) / box.scrollHeight];
  step = Math.min(ZOOMS.length - 1, Math.max(0, step + steps));
  render();
  box.scrollTo(centre[0] * box.scrollWidth - box.clientWidth / 2, centre[1] * box.scrollHeight - box.clientHeight / 2);
}

export function zoomButtons() {
  const zoomer = (id, text, steps, label) => button(id, text, () => zoomBy(steps), {
    "aria-label": label, title: label, "data-repeats": true, disabled: !ZOOMS[step + steps],
  });
  return h("div.zoom.segments", zoomer("#zoom-out", "−", -1, "Zoom out"), zoomer("#zoom-in", "+", 1, "Zoom in"));
}

/** `handlers(down)` gives those of a `gesture`. Without a `move`, a mouse drags the picture along. */
export function canvas({ key, size, isAiming, handlers, onpointermove }, ...layers) {
  const onpointerdown = (down) => {
    const box = $("viewport");
    const [left, top] = [box.scrollLeft, box.scrollTop];
    const move = (event) => box.scrollTo(left + down.clientX - event.clientX, top + down.clientY - event.clientY);
    gesture(down, { move, ...handlers(down) });
  };
  return h("div.frame", { key, style: { "--shape": size[0] / size[1], "--zoom": zoom() } },
    h("div#viewport", byKeyboard((event) => handlers(event).tap(event), render),
      h("div.sheet", { class: isAiming && "aiming", onpointerdown, onpointermove },
        h("div#canvas", layers, cursorLayer()))));
}
