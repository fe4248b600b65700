// The Count tab: files go to the server one at a time, and the chosen result is shown.

import {
  $, download, element, fitToPicture, refreshStatus, reporting, request, rowsOf, server, setText,
} from "./common.js";
import { onZonesChanged, showZones, zonesFor } from "./zones.js";

const UNFAMILIAR = 1.5;
const results = [];
let selected = null;
let queue = Promise.resolve();

function add(files) {
  for (const [index, file] of [...files].entries()) {
    const result = { file, rows: [] };
    results.push(result);
    if (index === 0) selected = result;
    enqueue(result);
  }
  location.hash = "#count";
  render();
}

/** Counts again whatever another model counted, so that one list never mixes two. */
export function recountAll() {
  for (const result of results) if (result.model && result.model !== server.model) enqueue(result);
  render();
}

function enqueue(result) {
  result.stop?.abort();
  const stop = new AbortController();
  Object.assign(result, { stop, busy: true, rows: [], position: 0, error: null, model: null });
  queue = queue.then(() => stop.signal.aborted || count(result, stop.signal));
}

async function count(result, signal) {
  try {
    await refreshStatus();
    result.model = server.model;
    if (result.file.size > server.most_upload_bytes) {
      const limit = (server.most_upload_bytes / 1e6).toLocaleString("en");
      throw new Error(`This file is over the limit of ${limit} MB.`);
    }
    const path = `api/counts?${new URLSearchParams({ name: result.file.name })}`;
    for await (const row of rowsOf(await request("POST", path, result.file, signal))) {
      if (row.error) throw new Error(row.error);
      result.id = row.id;
      result.size ??= row.size;
      result.rows.push(row);
      render();
    }
  } catch (error) {
    if (signal.aborted) return;
    result.error = error.message;
  }
  result.busy = false;
  if (result.rows.length) await reporting(applyZones)(result);
  render();
}

const wanted = (result) => ({ id: result.id, zones: zonesFor(result.size) });
const chartWidth = () => Math.max(240, $("chart").parentElement.clientWidth || 900);
const report = (chosen, format) =>
  request("POST", "api/report", { counts: chosen.map(wanted), format, width: chartWidth() });
const isVideo = (result) => result.rows[0]?.time !== undefined;
const finished = () => results.filter((result) => !result.busy && result.rows.length);

async function applyZones(result) {
  const rows = [];
  for await (const row of rowsOf(await report([result], "jsonl"))) if (!row.error) rows.push(row);
  result.rows = rows;
  if (isVideo(result)) {
    URL.revokeObjectURL(result.chart);
    result.chart = URL.createObjectURL(await (await report([result], "svg")).blob());
  }
}

function remove(result) {
  result.stop.abort();
  if (result.id) reporting(request)("DELETE", `api/counts/${result.id}`);
  results.splice(results.indexOf(result), 1);
  if (selected === result) selected = results.at(-1) ?? null;
  render();
}

function summary(result) {
  if (result.busy) return isVideo(result) ? `${runningTime(result.rows.at(-1).time)}…` : "…";
  if (!result.rows.length) return "Failed";
  if (!isVideo(result)) return result.rows[0].text.count;
  const peak = result.rows.reduce((most, row) => (row.count > (most?.count ?? -1) ? row : most));
  return peak.text ? `up to ${peak.text.count}` : "Blacked out";
}

function runningTime(seconds) {
  return new Date(1000 * seconds).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
}

function listItem(result) {
  const { name } = result.file;
  const choose = () => {
    selected = result;
    render();
  };
  return element(
    "li",
    { className: result === selected ? "selected" : "" },
    element("button", { className: "label plain", title: name, onclick: choose }, name),
    element("span", { className: "value" }, summary(result)),
    element("button", { className: "plain", ariaLabel: `Remove ${name}`, onclick: () => remove(result) }, "×"),
  );
}

function caution(row) {
  if (selected.error) return selected.error;
  if (row?.blackout) return "The camera shows nothing here, so there is no count.";
  if (!server.calibrated) return "This model had too few photos to calibrate its range.";
  if (row?.unfamiliarity > UNFAMILIAR) {
    return "This picture is unlike those the model knows, so the range is wider. Check the heat map.";
  }
  return null;
}

function setSource(id, source) {
  if ($(id).getAttribute("src") !== source) $(id).src = source;
}

function render() {
  $("welcome").hidden = Boolean(selected);
  $("workspace").hidden = !selected;
  if (!selected) return;
  $("results").replaceChildren(...results.map(listItem));
  $("download").disabled = !finished().length || results.some((result) => result.busy);

  const row = selected.rows[selected.position];
  $("result-name").textContent = selected.file.name;
  $("result-count").textContent = row?.text?.count ?? (selected.busy && !row ? "…" : "–");
  setText("result-range", row?.text && `90% range: ${row.text.range}`);
  setText("result-note", caution(row));
  setText("placeholder", !row && (selected.busy ? "Counting…" : "This file could not be counted."));
  $("canvas").hidden = !row;
  $("canvas").classList.toggle("video", isVideo(selected));
  $("time-control").hidden = !isVideo(selected);
  $("chart").hidden = selected.busy || !selected.chart;
  showZones(selected.busy ? null : selected.size, row);
  if (!row) return;

  setSource("picture", `api/counts/${selected.id}/${row.row}/picture.jpg`);
  setSource("heat", `api/counts/${selected.id}/${row.row}/heat.png`);
  $("picture").alt = selected.file.name;
  $("heat").style.opacity = $("opacity").value;
  if (selected.chart) setSource("chart", selected.chart);
  Object.assign($("time"), { max: selected.rows.length - 1, value: selected.position });
  $("time-text").textContent = isVideo(selected) ? runningTime(row.time) : "";
}

fitToPicture($("picture"));
onZonesChanged(async () => {
  try {
    for (const result of finished()) await applyZones(result);
  } finally {
    render();
  }
});
for (const button of document.querySelectorAll(".choose")) button.onclick = () => $("files").click();
$("files").onchange = () => {
  add($("files").files);
  $("files").value = "";
};
$("opacity").oninput = render;
$("time").oninput = () => {
  selected.position = Number($("time").value);
  render();
};
// The byte-order mark tells Excel that the names are UTF-8.
$("download").onclick = reporting(async () => {
  const text = await (await report(finished(), "csv")).text();
  download("counts.csv", /[^\0-\x7f]/.test(text) ? "\ufeff" : "", text);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) add(event.dataTransfer.files);
  });
}
