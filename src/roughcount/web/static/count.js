// The Count tab: the list of files and totals, and the one that is open.

import { classText } from "./classes.js";
import { $, bar, button, confirmed, h } from "./dom.js";
import { address, call, thumbnailOf } from "./server.js";
import { isSpotCheck, onSpotCheckKey, spotCheckTitle, spotCheckView, startSpotCheck } from "./spot-check.js";
import { attempt, change, download, go, refresh, render, state } from "./state.js";
import { startTotal, totalFigure, totalView } from "./total.js";
import { isEditing, onViewerKey, resetView, side, stage, view } from "./viewer.js";
import { number, several } from "./words.js";

const PAGE = 100;
const FEWEST_SUMMARISED = 5;
const KEPT_END = 8;
const FILE_ID_LENGTH = 16;
/** By id, each with its `title` and whether it is a `copy`. A search may hide it. */
const ticked = new Map();
const shown = { search: "", limit: PAGE };
let list = null;
let spotCheck = null;
let loaded = null;
let lastTicked = null;
let hurried = null;
let revealed = null;

const openFile = () => (state.file?.id === state.id ? state.file : null);
const openSpotCheck = () => (spotCheck?.id === state.id ? spotCheck : null);
const pending = () => (list?.states.waiting ?? 0) + (list?.states.counting ?? 0);
const fileCount = () => Object.values(list.states).reduce((sum, each) => sum + each, 0);

async function load({ revision }) {
  const { id } = state;
  const query = { row: view.row, marks: view.tool === "marks", things: view.tool === "things" };
  const wanted = JSON.stringify([revision, id, query, shown]);
  if (wanted === loaded) return;
  const ifThere = (error) => (error.status === 404 ? null : Promise.reject(error));
  [list, state.file, spotCheck] = await Promise.all([
    call("GET", address("files", shown)),
    id?.length === FILE_ID_LENGTH ? call("GET", address(`files/${id}`, query)).catch(ifThere) : null,
    isSpotCheck(id) ? call("GET", address(`spot-checks/${id}`)).catch(ifThere) : null,
  ]);
  loaded = wanted;
  if (list.files.length === fileCount()) {
    for (const each of ticked.keys()) if (!list.files.some((file) => file.id === each)) ticked.delete(each);
  }
  if (state.file?.state === "waiting" && hurried !== state.file.run) {
    hurried = state.file.run;
    change("POST", "files/count", { ids: [id] });
  }
  if (revealed !== id) setTimeout(reveal);
  revealed = id;
  const isGone = !state.file && !spotCheck && !list.totals.some((total) => total.id === id);
  if (state.tab === "count" && id === state.id && isGone) {
    const first = list.files.find((file) => file.state !== "offered" && file.id !== id);
    if (first || id) go("count", first?.id, true);
  }
}

/** Scrolls the list alone. On a phone, the page must stay at the picture. */
function reveal() {
  const [row, rows] = ["#results .selected", "#results"].map((each) => document.querySelector(each)?.getBoundingClientRect());
  if (row) $("results").scrollTop += Math.max(0, row.bottom - rows.bottom) + Math.min(0, row.top - rows.top);
}

function open(item) {
  if (item.state === "offered") change("POST", "files/count", { ids: [item.id] });
  if (item.id !== state.id) go("count", item.id);
  scrollTo({ top: 0 });
}

function show(changes) {
  Object.assign(shown, changes);
  refresh();
}

async function remove(files) {
  const [{ copy, title }] = files;
  let question = copy
    ? [`Delete ${title}?`, "The copy in the folder is deleted, with its counts, zones, marks, guesses and totals.", "Delete"]
    : [`Forget the work on ${title}?`, "Its counts, zones, marks and spot checks are forgotten. The file stays in the folder.", "Forget"];
  if (files.length > 1) {
    const named = (isCopy, text) => {
      const titles = files.filter((file) => file.copy === isCopy).map((file) => file.title);
      return titles.length > 0 && [h("p", h("b", text)), h("p.names.hint", { tabindex: 0 }, titles.join("\n"))];
    };
    question = [
      `Remove ${several(files.length, "file")}?`, "Their counts, zones, marks and spot checks are forgotten.", "Remove",
      named(true, "Deleted, with their guesses and totals"), named(false, "Left in the folder"),
    ];
  }
  if (!await confirmed(...question)) return;
  for (const { id } of files) ticked.delete(id);
  change("POST", "files/remove", { ids: files.map(({ id }) => id) });
}

function tick(file, event) {
  const ids = list.files.map(({ id }) => id);
  const ends = [file.id, event.shiftKey && ids.includes(lastTicked) ? lastTicked : file.id].map((id) => ids.indexOf(id));
  for (const each of list.files.slice(Math.min(...ends), Math.max(...ends) + 1)) {
    if (event.target.checked) ticked.set(each.id, each);
    else ticked.delete(each.id);
  }
  lastTicked = file.id;
  render();
}

async function tickAll() {
  if (ticked.size) ticked.clear();
  else for (const file of await attempt(() => call("GET", address("files/names", { search: shown.search }))) ?? []) ticked.set(file.id, file);
  render();
}

function figure({ state: progress, peak, kind, checked, error, fraction }) {
  if (checked) return h("b.value.checked", `✓ ${peak.text.count}`);
  if (progress === "offered") return h("span.value.quiet", "–");
  if (progress !== "done") return h("span.value.quiet", fraction ? `${Math.floor(100 * fraction)}%` : "…");
  if (!peak) return h("b.value.bad", "Failed");
  const text = peak.blackout || !peak.text ? "Blank" : `${kind === "video" ? "up to " : ""}${peak.text.count}`;
  return h("b.value", text, error && h("small.bad", "in part"));
}

/** A camera's names differ at their ends, so it is the middle that gives way. */
function shortened(name) {
  const letters = [...name];
  return h("span.ends", h("span", letters.slice(0, -KEPT_END).join("")), h("span", letters.slice(-KEPT_END).join("")));
}

const fileRow = (file) =>
  h("li.file", { key: file.id, class: file.id === state.id && "selected" },
    h("input", { type: "checkbox", checked: ticked.has(file.id), "aria-label": `Tick ${file.title}`, onclick: (event) => tick(file, event) }),
    button(".open", [
      h("span.thumbnail", { class: file.kind }, !(file.error && !file.peak) && h("img", { src: thumbnailOf(file), alt: "", loading: "lazy" })),
      h("span.label", shortened(file.title.split("/").at(-1)), h("small", [file.title.split("/").slice(0, -1).join("/"), classText(file.peak)].filter(Boolean).join(" · "))),
      figure(file),
    ], () => open(file), { title: file.title }));

const totalRow = (total) =>
  h("li.file.total", { key: total.id, class: total.id === state.id && "selected" },
    button(".open", [
      h("span.thumbnail", "Σ"),
      h("span.label", h("span", `Total of ${several(total.files.length, "file")}`), h("small", `by ${total.model}`)),
      h("b.value", totalFigure(total)),
    ], () => open(total), { title: total.titles.join("\n") }));

const spotCheckRow = (check) =>
  h("li.file.total.spot", { key: check.id, class: check.id === state.id && "selected" },
    button(".open", [
      h("span.thumbnail", "±"),
      h("span.label", h("span", "Spot check"), h("small", spotCheckTitle(check))),
      check.is_current ? h("b.value", check.result?.text.count ?? "…") : h("b.value.bad", "Outdated"),
    ], () => open(check), { title: check.titles.join("\n") }));

function actions() {
  const ids = ticked.size ? [...ticked.keys()] : null;
  const { offered = 0 } = list.states;
  const hasClocks = list.files.filter(({ peak }) => peak?.clock).length >= FEWEST_SUMMARISED;
  return h("div.actions",
    pending() > 0 && h("div.progress", h("span#pending", `${number(pending())} to count`), bar(null),
      button("#stop-all.small", "Stop", () => change("POST", "files/stop", { ids: null }))),
    h("div.buttons",
      ids && button("#total.small.primary", "Total", () => startTotal(ids), { title: "One number for overlapping photos, or for a pan" }),
      ids && button("#spot-check-ticked.small", "Spot check", () => startSpotCheck("spot-checks", { ids }), { title: "Of the sum of photos that do not overlap" }),
      offered > 0 && button("#count-all.small", ids ? "Count" : "Count all", () => change("POST", "files/count", { ids })),
      button("#download.small", ids ? "CSV" : "Download CSV", () => download("counts.csv", "files/counts.csv", { ids })),
      hasClocks && button("#summary.small", "By hour", () => download("summary.html", "files/summary.html", { ids }), { title: "A report of counts by hour and weekday" }),
      ids && button("#remove-ticked.small", "Remove", () => remove([...ticked.values()]))),
    !ids && h("p.hint", "Tick overlapping photos, or a pan, for one total."));
}

const choosers = (selector) => [
  button(`#add-files${selector}`, "Add files", () => $("files").click()),
  button("#add-folder", "Add a folder", () => $("folder").click()),
];

function fileList() {
  const all = ticked.size > 0 && ticked.size >= list.matching;
  return h("aside#list.card",
    h("div.buttons.even", choosers("")),
    h("div.find",
      h("input#tick-all", { type: "checkbox", checked: all, indeterminate: ticked.size > 0 && !all, "aria-label": "Tick all", onclick: tickAll }),
      h("input#search", {
        type: "search", value: shown.search, "aria-label": "Find by name", placeholder: `Find among ${several(fileCount(), "file")}`,
        oninput: (event) => show({ search: event.target.value, limit: PAGE }),
      }),
      ticked.size > 0 && h("small#ticked", `${number(ticked.size)} ticked`)),
    h("ul#results.rows", list.spot_checks.map(spotCheckRow), list.totals.map(totalRow), list.files.map(fileRow),
      list.matching > list.files.length && h("li.more", button("#more.link", `Show more of ${number(list.matching)}`, () => show({ limit: shown.limit + 3 * PAGE }))),
      !list.matching && h("li.more.hint", "No file has such a name.")),
    actions());
}

const welcome = (...content) =>
  h("section#welcome.welcome", h("img", { src: "icon.svg", alt: "", width: 56, height: 56 }), h("h2", "How many are there?"), content,
    h("p.hint", "Files are counted and kept on the computer that runs roughcount, and go nowhere else."));

function draw() {
  if (!list) return h("main");
  if (!fileCount() && !list.totals.length) {
    return h("main", welcome(
      h("p", "Drop photos, a video or a folder here. You get a count, a range, and a map of where people stand."),
      h("div.buttons", choosers(".primary")),
    ));
  }
  const [file, total] = [openFile(), list.totals.find(({ id }) => id === state.id)];
  const checkOf = (isOwn) => list.spot_checks.find((check) => check.is_current && isOwn(check));
  return h("main.count-tab", fileList(),
    file && [stage(file), side(file, checkOf((check) => !check.total && `${check.files}` === file.id), ticked, () => remove([file]))],
    total && totalView(total, checkOf((check) => check.total === total.id)),
    openSpotCheck() && spotCheckView(spotCheck),
    !state.id && welcome(h("p", "Choose a file in the list to count it, or drop more here.")));
}

export const countTab = {
  load,
  draw,
  enter: resetView,
  isInUse: () => isEditing() || openSpotCheck() || document.activeElement.matches("input:not([type=checkbox], [type=file])"),
  busy: () => pending() > 0 || openFile()?.found?.busy || list?.totals.some((total) => total.state === "running"),
  key(event) {
    if (openFile()) onViewerKey(openFile(), event);
    else if (openSpotCheck()?.is_current) onSpotCheckKey(spotCheck, event);
  },
};
