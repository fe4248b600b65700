// Each class has one colour, wherever its count or its marks are shown.

import { h } from "./dom.js";
import { state } from "./state.js";
import { percent } from "./words.js";

export const colourOf = (index) => state.status.class_colours[index % state.status.class_colours.length];

export const swatch = (colour) => h("span.swatch", { style: { background: colour } });

/** Of a record, or of one of its zones. */
export const classCounts = (part) => part?.classes && h("ul.classes", part.class_names.map((name, index) =>
  h("li", swatch(colourOf(index)), `${name} `, h("b", part.classes[name].text.count), h("small", ` ${part.classes[name].text.range}`))));

export const classText = (part) => part?.class_names?.map((name) => `${name} ${part.classes[name].text.count}`).join(", ");

/** `lists` holds each class's points, on a picture of `size`. */
export const dots = (lists, size) => h("svg#dots.layer", lists.map((points, index) =>
  h("g.mark", { style: { "--pen": colourOf(index) } },
    points.map(([x, y]) => h("circle", { cx: percent(x / size[0]), cy: percent(y / size[1]), r: points.length > 500 ? 2.5 : 4 })))));
