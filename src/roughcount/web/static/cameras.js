// The Cameras tab: what a `roughcount watch` has put in its store.

import { chart } from "./chart.js";
import { classCounts, classText } from "./classes.js";
import { button, card, h } from "./dom.js";
import { address, call } from "./server.js";
import { download, render } from "./state.js";
import { crossed, perM2, when } from "./words.js";

const STATES = {
  counting: ["good", "Counting"],
  above: ["bad", "Above its limit"],
  lost: ["bad", "No picture"],
  stalled: ["bad", "Not counting"],
  covered: ["caution", "Covered"],
  frozen: ["caution", "Frozen"],
  starting: ["quiet", "Starting"],
  stopped: ["quiet", "Not being watched"],
};
const CLOCK_STEPS = [10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600];
const PERIODS = { minute: "By minute", hour: "By hour", day: "By day" };
const RELOAD_MS = 2500;
const wanted = { camera: "", since: "", until: "", by: "hour" };
let cameras = null;
let loadedAt = -Infinity;

async function load() {
  if (performance.now() - loadedAt < RELOAD_MS) return;
  ({ cameras } = await call("GET", address("cameras")));
  loadedAt = performance.now();
}

/** Each stretch that was seen is a level from its start to its end, on this device's clock. */
function dayChart(day, clock) {
  const [whole] = day;
  if (!whole) return null;
  const local = (time) => time - 60 * new Date(1000 * whole.stretches[0].start).getTimezoneOffset();
  const outline = ({ stretches }) => stretches.flatMap(({ start, end, mean, peak }, index) => [
    ...index && start - stretches[index - 1].end > 1 ? [{ x: local(start) }] : [],
    { x: local(start), mean, peak }, { x: local(end), mean, peak },
  ]);
  // A camera that is down has a gap up to its last row.
  const points = [...outline(whole), { x: local(Math.max(new Date(clock) / 1000, whole.stretches.at(-1).end)) }];
  const shown = points.at(-1).x - points[0].x < 300 ? 19 : 16;
  return chart({
    title: "Count in the last 24 hours", points, x: ({ x }) => x, xSteps: CLOCK_STEPS, xTicks: 4,
    xText: (time) => new Date(1000 * time).toISOString().slice(11, shown),
    band: [({ mean }) => mean, ({ peak }) => peak],
    lines: day.map((each, index) => ({ name: index ? each.name : "Mean, shaded to the peak", points: outline(each), y: ({ mean }) => mean })),
  });
}

function camera({ name, store, state, reason, record, limits, above, day, events }) {
  const [tone, words] = STATES[state];
  const limit = (zone) => Object.hasOwn(limits, zone) && h("small", { class: above.includes(zone) && "bad" }, ` limit ${limits[zone]}`);
  const row = (label, ...value) => h("tr", h("td", label), h("td", value));
  const zoneRow = ([zone, part]) => row([zone, limit(zone), part.classes && h("small", ` ${classText(part)}`)],
    h("b", part.text.count), ` (${part.text.range})`, part.per_m2 != null && `, ${perM2(part.per_m2)} per m²`);
  const rows = [
    record.peak_per_m2 != null && row(["Densest spot", limit("peak")], h("b", perM2(record.peak_per_m2)), " per m²"),
    ...Object.entries(record.zones ?? {}).map(zoneRow),
    ...Object.entries(record.lines ?? {}).map(([line, totals]) => row(line, `${crossed(totals)} today`)),
  ];
  return h("section.card.camera", { key: `${store} ${name}`, "data-state": state },
    h("div.title", h("h2", name), h("span.badge", { class: tone }, words)),
    h("div.result",
      h("p.figure", record.text?.count ?? "–"),
      h("div.beside",
        h("p", record.text ? `90% range: ${record.text.range}` : "No count", limit("total")),
        h("p.name", `${state === "stopped" ? "Last seen " : ""}${when(record.clock)}`, record.model && `, by ${record.model}`))),
    !["above", "stopped"].includes(state) && above.length > 0 && h("p.bad", `When last counted, above its limit: ${above.join(", ")}`),
    state !== "stopped" && reason && h("p.hint", reason),
    classCounts(record),
    rows.some(Boolean) && h("table", h("tbody", rows)),
    dayChart(day, record.clock),
    events.length > 0 && h("ul.events.hint", events.map(({ clock, text }) => h("li", `${when(clock)}: ${text.replace(`${name}: `, "")}`))));
}

function report() {
  const set = (name) => ({ target }) => {
    wanted[name] = target.value;
    render();
  };
  const time = (name, label) => h("label.stacked", label, h("input", { id: `report-${name}`, type: "datetime-local", value: wanted[name], oninput: set(name) }));
  const choice = (name, label, options) => h("label.stacked", label, h("select", { id: `report-${name}`, value: wanted[name], onchange: set(name) },
    options.map(([value, text]) => h("option", { key: value, value }, text))));
  const get = (suffix) => () => {
    const query = { by: wanted.by, ...wanted.camera && { camera: wanted.camera } };
    for (const end of ["since", "until"].filter((each) => wanted[each])) query[end] = new Date(wanted[end]).toISOString();
    download(suffix === "csv" ? `summary-by-${wanted.by}.csv` : "event-report.html", `cameras/summary.${suffix}`, undefined, query);
  };
  return card("#camera-summary", "Event report",
    h("p.hint", "One page with the peaks, alerts, outages and charts. Leave the times empty for all that was watched."),
    h("div.buttons.choices",
      choice("camera", "Camera", [["", "All"], ...[...new Set(cameras.map(({ name }) => name))].map((name) => [name, name])]),
      time("since", "From"), time("until", "To"), choice("by", "Rows", Object.entries(PERIODS))),
    h("div.buttons", button("#summary-report.primary", "Download the report", get("html")), button("#summary-csv", "CSV", get("csv"))));
}

function draw() {
  if (!cameras) return h("main");
  if (!cameras.length) {
    return h("main", h("section#no-cameras.welcome",
      h("h2", "No camera is being watched"),
      h("p", "Cameras appear here while ", h("b", "roughcount watch"), " runs with its cameras file or its store in the served folder. If they are elsewhere, name the file:"),
      h("code", "roughcount serve --cameras cameras.toml")));
  }
  return h("main.cameras", cameras.map(camera), report());
}

export const cameraTab = { load, draw };
