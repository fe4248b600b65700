// The Cameras tab: what a `roughcount watch` has put in its store.

import { chart } from "./chart.js";
import { button, card, h } from "./dom.js";
import { address, call } from "./server.js";
import { download } from "./state.js";
import { number, when } from "./words.js";

const STATES = {
  counting: ["good", "Counting"],
  above: ["bad", "Above its limit"],
  lost: ["bad", "No picture"],
  covered: ["caution", "Covered"],
  frozen: ["caution", "Frozen"],
  stopped: ["quiet", "Not being watched"],
};
const RELOAD_MS = 2500;
let cameras = null;
let loadedAt = -Infinity;

async function load() {
  if (performance.now() - loadedAt < RELOAD_MS) return;
  ({ cameras } = await call("GET", address("cameras")));
  loadedAt = performance.now();
}

function hourChart(hours) {
  const names = [...new Set(hours.filter(({ mean }) => mean != null).map(({ zone }) => zone))];
  // Each hour is a level from its start to its end, on this device's clock.
  const points = hours.filter(({ zone }) => zone === "total").flatMap(({ start, peak }) => {
    const hour = (new Date(start) / 60_000 - new Date(hours[0].start).getTimezoneOffset()) / 60;
    const means = new Map(hours.filter((each) => each.start === start).map(({ zone, mean }) => [zone, mean]));
    return [hour, hour + 1].map((x) => ({ x, means, peak }));
  });
  return names.length > 0 && chart({
    title: "Mean count by hour", points, x: ({ x }) => x, xSteps: [1, 2, 3, 6], xText: (hour) => `${hour % 24}:00`,
    band: [({ means }) => means.get("total"), ({ peak }) => peak],
    lines: names.map((name) => ({ name: name === "total" ? "Hourly mean, shaded to the peak" : name, y: ({ means }) => means.get(name) })),
  });
}

function camera({ name, state, record, limits, above, hours }) {
  const [tone, words] = STATES[state];
  const limit = (zone) => Object.hasOwn(limits, zone) && h("small", { class: above.includes(zone) && "bad" }, ` limit ${number(limits[zone])}`);
  const row = (label, ...value) => h("tr", h("td", label), h("td", value));
  return h("section.card.camera", { key: name, "data-state": state },
    h("div.title", h("h2", name), h("span.badge", { class: tone }, words)),
    h("div.result",
      h("p.figure", record.text?.count ?? "–"),
      h("div.beside",
        h("p", record.text ? `90% range: ${record.text.range}` : "No count", limit("total")),
        h("p.name", `${state === "stopped" ? "Last seen " : ""}${when(record.clock)}, by ${record.model}`))),
    (record.zones || record.lines) && h("table", h("tbody",
      Object.entries(record.zones ?? {}).map(([zone, { text }]) => row([zone, limit(zone)], h("b", text.count), ` (${text.range})`)),
      Object.entries(record.lines ?? {}).map(([line, totals]) => row(line, `${number(totals.in)} in, ${number(totals.out)} out today`)))),
    hourChart(hours));
}

function draw() {
  if (!cameras) return h("main");
  if (!cameras.length) {
    return h("main", h("section#no-cameras.welcome",
      h("h2", "No camera is being watched"),
      h("p", "Cameras appear here while ", h("b", "roughcount watch"), " runs with its cameras file or its store in the served folder. If they are elsewhere, name the file:"),
      h("code", "roughcount serve --cameras cameras.toml")));
  }
  const summary = (id, text, suffix, by) => button(id, text, () => download(`summary-by-${by}.${suffix}`, `cameras/summary.${suffix}`, undefined, { by }));
  return h("main.cameras", cameras.map(camera),
    card("#camera-summary", "Summary of all that was watched",
      h("div.buttons", summary("#summary-report.primary", "Download the report", "html", "day"),
        summary("#summary-hours", "CSV by hour", "csv", "hour"), summary("#summary-days", "CSV by day", "csv", "day"))));
}

export const cameraTab = { load, draw };
