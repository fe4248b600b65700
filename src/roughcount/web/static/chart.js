// A line chart in the page's own colours. It has no fixed size: everything is placed by shares.

import { h } from "./dom.js";
import { number, percent } from "./words.js";

const ROUND_STEPS = [1, 2, 5, 10];
export const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

function ticks(from, to, most, steps) {
  const least = Math.max((to - from) / most, 1e-9);
  const unit = 10 ** Math.floor(Math.log10(least));
  const step = (steps ?? []).concat(ROUND_STEPS.map((each) => each * unit)).find((each) => each >= least);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** The stretches of `points` that have a value. A line breaks between them. */
function stretches(points, valueOf) {
  const found = [[]];
  for (const point of points) {
    if (valueOf(point) == null) found.push([]);
    else found.at(-1).push(point);
  }
  return found.filter((each) => each.length);
}

/** `lines` are {name, y, dashed}, perhaps with `points` and a `colour` of their own. `x`, each `y` and the two of `band` read a number from a point. */
export function chart({ id, title, points, x, lines, band, xText = number, xSteps, xTicks = 6, marker, onpick }) {
  const [left, right] = [x(points[0]), Math.max(x(points.at(-1)), x(points[0]) + 1)];
  const heights = points.flatMap((point) => [...lines.map(({ y }) => y), ...band ?? []].map((y) => y(point) ?? 0));
  const top = 1.08 * Math.max(1, ...heights);
  const across = (value) => (value - left) / (right - left);
  const at = (y) => (point) => `${100 * across(x(point))},${100 - (100 * y(point)) / top}`;
  const pick = (event) => {
    if (!(event.buttons & 1)) return;
    const box = event.currentTarget.getBoundingClientRect();
    const gap = (point) => Math.abs(across(x(point)) - (event.clientX - box.left) / box.width);
    onpick(points.reduce((best, point) => (gap(point) < gap(best) ? point : best)));
  };
  return h("figure.chart", { id },
    h("figcaption", lines.map(({ name, dashed, colour = "" }, index) => h("span", { style: { "--colour": colour }, class: dashed ? "dashed" : `series-${index % 6}` }, name))),
    h("div.plot", { role: "img", "aria-label": title, onpointerdown: onpick && pick, onpointermove: onpick && pick },
      ticks(0, top, 4).map((value) => h("span.y", { style: { bottom: percent(value / top) } }, h("span", number(value, 1)))),
      ticks(left, right, xTicks, xSteps).map((value) => h("span.x", { style: { left: percent(across(value)) } }, xText(value))),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        band && stretches(points, band[0]).map((each) =>
          h("path.band", { d: `M${[...each.map(at(band[0])), ...each.toReversed().map(at(band[1]))].join("L")}Z` })),
        lines.map(({ y, dashed, colour = "", points: own = points }, index) => h("path", {
          style: { "--colour": colour },
          class: dashed ? "dashed" : `series-${index % 6}`,
          d: stretches(own, y).map((each) => `M${each.map(at(y)).join("L")}h0`).join(""),
        }))),
      marker != null && h("span.marker", { style: { left: percent(Math.min(1, Math.max(0, across(marker)))) } })));
}
