// Whether the pictures in downloads are blurred. The server keeps the choice.

import { h } from "./dom.js";
import { change, refresh, state } from "./state.js";

let chosen = null;

export const blurs = () => chosen ?? state.status.blur;

async function choose({ target }) {
  chosen = target.checked;
  await change("PUT", "blur", undefined, { blur: chosen });
  await refresh();
  if (chosen === state.status.blur) chosen = null;
}

export const blurChoice = () =>
  h("label.field", h("input#blur", { type: "checkbox", checked: blurs(), onchange: choose }), "Blur the pictures");
