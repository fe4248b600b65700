// The ground: four tapped places with their distances, the metre grid, and the density's legend.

import { swatch } from "./classes.js";
import { $, button, card, h } from "./dom.js";
import { alter, pen, putDown, shapes, sizeOf } from "./shapes.js";
import { render, state } from "./state.js";
import { number, perM2, percent } from "./words.js";

const PAIRS = ["1 to 2", "2 to 3", "3 to 4", "4 to 1", "1 to 3"];
/** What is typed and not yet saved, by the field's id. */
let typed = {};

export function clearGroundForm() {
  typed = {};
}

const savedGround = (file) => shapes.value(file).find(({ kind }) => kind === "ground");

export const isMeasuring = () => pen.draft?.kind === "ground" && pen.draft.points.length === 4;

async function save(file, before, fields) {
  const text = (id) => $(id).value.trim();
  const distances = Array.from({ length: fields }, (_, index) => text(`distance-${index}`));
  const isRemeasured = !before.metres || Object.keys(typed).some((id) => id.startsWith("distance"));
  const ground = {
    id: "ground", name: "", kind: "ground", points: before.points, distances, metres: isRemeasured ? null : before.metres,
    camera_height: text("camera-height"), head_height: text("head-height") || null,
  };
  if (await shapes.set(file, [...shapes.value(file).filter(({ kind }) => kind !== "ground"), ground])) {
    putDown();
    pen.chosen = "ground";
    clearGroundForm();
    render();
    scrollTo({ top: 0 });
  }
}

function form(file, ground) {
  const isRectangle = typed["distances-two"] ?? ground.distances.length <= 2;
  const fields = ground.points.length > 4 ? 0 : isRectangle ? 2 : PAIRS.length;
  const set = (id, value) => {
    typed[id] = value;
    render();
  };
  const field = (id, label, value, more) => h("label.measure", { key: id }, h("span", label), h("input", {
    id, inputmode: "decimal", autocomplete: "off", required: true, value: typed[id] ?? value ?? "", oninput: ({ target }) => set(id, target.value), ...more,
  }), "m");
  const onsubmit = (event) => {
    event.preventDefault();
    save(file, ground, fields);
  };
  return h("form.fields", { onsubmit },
    fields > 0 && h("label.field", h("input#rectangle", {
      type: "checkbox", checked: isRectangle, onchange: ({ target }) => set("distances-two", target.checked),
    }), "They form a rectangle"),
    PAIRS.slice(0, fields).map((pair, index) => field(`distance-${index}`, `From ${pair}`, ground.distances[index])),
    field("camera-height", "Camera's height", ground.camera_height),
    field("head-height", "Heads' height", ground.head_height, { required: false, placeholder: "1.65" }),
    (isMeasuring() || Object.keys(typed).length > 0) && h("button#set-ground.primary", "Set the ground"));
}

export function groundCard(file) {
  const saved = savedGround(file);
  if (isMeasuring()) return card("#ground", "The ground", form(file, { distances: [], ...saved, points: pen.draft.points, metres: null }));
  if (!saved) return null;
  const isOpen = pen.chosen === "ground";
  const toggle = () => {
    putDown();
    pen.chosen = isOpen ? null : "ground";
    render();
  };
  return card("#ground", "The ground",
    isOpen && form(file, saved),
    h("div.buttons",
      button("#show-grid.small", isOpen ? "Hide grid" : "Show grid", toggle),
      button("#remove-ground.small", "Remove", () => alter(file, saved, null))));
}

export function groundLayers(file) {
  const size = sizeOf(file);
  const at = (point, of) => ({ left: percent(point[0] / of[0]), top: percent(point[1] / of[1]) });
  const isChosen = pen.chosen === "ground";
  const corners = pen.draft?.kind === "ground" ? pen.draft.points : isChosen && (pen.dragged ?? savedGround(file)?.points);
  return [
    isChosen && file.grid && h("svg#grid.layer", { viewBox: `0 0 ${size.join(" ")}`, preserveAspectRatio: "none" },
      h("path", { d: file.grid.lines.map(([start, end]) => `M${start}L${end}`).join("") })),
    h("div.layer",
      corners && corners.map((corner, index) => h("span.tag.corner-number", { style: at(corner, size) }, `${index + 1}`)),
      !corners && file.shows_density && file.record.peak_at && h("span#peak", { style: at(file.record.peak_at, file.size) })),
  ];
}

export function densityLine(file) {
  const { peak_per_m2: peak, peak_low: low, peak_high: high } = file.record ?? {};
  return peak != null && h("div.legend",
    h("p#peak-text", "Densest: ", h("b", `${perM2(peak)} per m²`), low < high && h("small", ` ${perM2(low)} to ${perM2(high)}`)),
    file.shows_density && !file.checked && h("ul.classes", { "aria-label": "Colours of the density, per square metre" },
      state.status.density_legend.map(([density, colour]) => h("li", swatch(colour), density < 1 ? "<1" : number(density))),
      h("li", h("span.swatch.far"), "too far")));
}
