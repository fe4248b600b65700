// One photo or video: its count, its picture with the tools, and what can be taken away.

import { blurChoice, blurs } from "./blur.js";
import { canvas, resetZoom, zoom, zoomButtons } from "./canvas.js";
import { TIME_STEPS, chart } from "./chart.js";
import { classCounts, colourOf, dots } from "./classes.js";
import { bar, button, card, h } from "./dom.js";
import { clearGroundForm, densityLine, groundCard, groundLayers } from "./ground.js";
import { countedMarks, markControls, markLayer, marks, tapMark } from "./marks.js";
import { address, pictureOf } from "./server.js";
import {
  addCorner, alter, beginShape, chosenShape, draftControls, finishShape, followPointer, pen, putDown, shapeLayers, shapes, undoShape,
} from "./shapes.js";
import { spotCheckNote, startSpotCheck } from "./spot-check.js";
import { change, download, refresh, render, state } from "./state.js";
import { examples, resetThings, thingControls, thingHandlers, thingHeadline, thingLayers, thingsCard, undoExample } from "./things.js";
import { startTotal } from "./total.js";
import { number, runningTime, stem } from "./words.js";
import { zoneList } from "./zone-list.js";

const INTERVALS = [0.2, 0.5, 1, 2, 5, 10, 30, 60];
const SCALES = { keep: "Same scale, other extent", fit: "Same view, resized" };
const CAUTIONS = {
  unfamiliar: "This picture is unlike those the model knows, so the range is wider. Check the heat map.",
  too_small: "Many here are too small to count well. A closer or sharper picture would help.",
};

/** The `tool` is "count", "marks" or "things". It also says which result a download is of. */
export const view = { tool: "count", row: 0, opacity: 0.7 };

export function resetView() {
  Object.assign(view, { tool: "count", row: 0 });
  for (const reset of [putDown, resetZoom, resetThings, clearGroundForm]) reset();
}

export const isEditing = () => Boolean(pen.draft || pen.chosen || view.tool !== "count");

function set(changes) {
  Object.assign(view, changes);
  render();
  refresh();
}

function useTool(tool) {
  putDown();
  set({ tool });
}

export function onViewerKey(file, event) {
  const chosen = chosenShape(file);
  if (event.key === "Escape") {
    if (pen.draft || chosen) putDown();
    else view.tool = "count";
  } else if (event.key === "z" && (event.ctrlKey || event.metaKey)) {
    if (view.tool === "marks") marks.undo(file);
    else if (view.tool === "things") undoExample(file);
    else undoShape(file);
  } else if (event.key === "Enter" && pen.draft && !event.target.matches("button")) finishShape(file);
  else if (["Delete", "Backspace"].includes(event.key) && pen.draft) undoShape(file);
  else if (["Delete", "Backspace"].includes(event.key) && chosen) alter(file, chosen, null);
  else return;
  event.preventDefault();
  render();
}

const count = (file, options = {}) => change("POST", "files/count", { ids: [file.id], ...options });
const isPending = (file) => ["waiting", "counting"].includes(file.state);

function headline(file) {
  if (view.tool === "things") return thingHeadline(file);
  const { record } = file;
  const own = marks.value(file);
  if (own.checked || (view.tool === "marks" && own.points)) {
    const note = own.checked ? h("span.checked", "✓ Checked mark by mark") : "marks, not checked yet";
    return [number(countedMarks(file).length), note];
  }
  if (record?.blackout) return ["–", "There is nothing to see here."];
  if (record?.text) return [record.text.count, `${record.subject ? `${record.subject}, ` : ""}90% range: ${record.text.range}`];
  if (isPending(file)) return ["…", file.state === "waiting" ? "Waiting its turn" : "Counting"];
  return ["–", file.error ? "Not counted" : "Not counted yet"];
}

function notes(file) {
  if (file.needs_scale) {
    const scaled = (scale) => () => change("PUT", "files/scale", { scale });
    return h("div#problem.note.bad",
      h("p", `${file.error} How do such pictures differ from the taught ones?`),
      h("div.buttons", Object.entries(SCALES).map(([scale, text]) => button(`#scale-${scale}.small`, text, scaled(scale)))),
      h("p.hint", "If they show something else, choose another model at the top."));
  }
  if (file.error) return h("p#problem.note.bad", file.error, " ", button("#again.link", "Count again", () => count(file)));
  if (marks.value(file).checked) {
    const hidden = shapes.value(file).some(({ kind }) => kind === "exclusion");
    return h("p#label-note.note", hidden
      ? "A part is left out, so this count is not a label for the whole photo."
      : "This count is in the CSV, and teaches the next model as an exact label.");
  }
  return [
    file.corrected && view.tool !== "marks" && h("p.note", `Your ${number(countedMarks(file).length)} marks are kept. They replace this count once you mark them as checked.`),
    file.record?.text && !state.status.calibrated && h("p.note.caution", "This model had too few photos to calibrate its range."),
    file.notes.map((each) => h("p.note.caution", each)),
    file.record?.cautions?.map((each) => h("p.note.caution", CAUTIONS[each] ?? each)),
  ];
}

function tools(file) {
  const tool = (id, text, isOn, action) => button(id, text, action, { "aria-pressed": `${isOn}` });
  const drawer = (kind, text) => tool(`#draw-${kind}`, text, pen.draft?.kind === kind, () => {
    view.tool = "count";
    beginShape(kind);
  });
  return h("div.tools",
    view.tool !== "things" && h("div.segments",
      file.kind === "photo" && tool("#tool-heat", "View", view.tool === "count" && !pen.draft, () => useTool("count")),
      file.kind === "photo" && tool("#tool-marks", "Check", view.tool === "marks", () => useTool("marks")),
      drawer("zone", "Zone"), drawer("exclusion", "Leave out"), file.kind === "video" && drawer("line", "Line"), drawer("ground", "Ground")),
    zoomButtons());
}

function controls(file) {
  if (pen.draft) return draftControls(file);
  if (view.tool === "marks") return markControls(file);
  if (view.tool === "things") return thingControls(file);
  const chosen = chosenShape(file);
  const reshape = "Drag a corner, or the dot between two.";
  const hints = {
    zone: reshape,
    exclusion: reshape,
    line: "Drag the line or its ends. The arrow points in.",
    ground: `The squares should lie flat, and be ${number(file.grid?.step ?? 1)} m wide. If not, drag a corner.`,
  };
  return [
    !marks.value(file).checked && h("label.slider", "Heat", h("input#opacity", {
      type: "range", min: 0, max: 1, step: 0.05, value: view.opacity, oninput: (event) => set({ opacity: event.target.value }),
    })),
    h("p.hint", chosen && hints[chosen.kind]),
    shapes.canUndo(file) && button("#shapes-undo", "Undo", () => undoShape(file), { "data-repeats": true }),
  ];
}

function picture(file) {
  const photo = h("img#picture.layer", { src: pictureOf(file, file.row), alt: file.title, draggable: "false" });
  const frame = { key: file.id, size: file.size, isAiming: pen.draft || view.tool !== "count" };
  if (view.tool === "things") return canvas({ ...frame, handlers: (down) => thingHandlers(file, down) }, photo, thingLayers(file));
  const isMarking = view.tool === "marks";
  const showsMarks = isMarking || marks.value(file).checked;
  const tap = (event) => {
    if (pen.draft) addCorner(file, event);
    else if (isMarking) tapMark(file, event);
    else useTool("count");
  };
  const heat = address(`files/${file.id}/heat.png`, { row: file.row, v: `${file.run} ${file.drawing}` });
  const isBare = pen.draft?.kind === "ground" || pen.chosen === "ground";
  return canvas({ ...frame, handlers: () => ({ tap, again: () => finishShape(file) }), onpointermove: (event) => followPointer(file, event) },
    photo,
    file.record?.text && !showsMarks && h("img#heat.layer", { src: heat, alt: "", style: { opacity: isBare ? 0 : view.opacity } }),
    !showsMarks && file.class_marks && dots(file.class_marks, file.size),
    !isMarking && groundLayers(file),
    shapeLayers(file, !isMarking),
    showsMarks && markLayer(file, zoom(), isMarking));
}

function timeline(file) {
  const zones = shapes.value(file).filter(({ kind }) => kind === "zone");
  return h("div.timeline",
    chart({
      id: "chart", title: "Count over time", points: file.series, x: (point) => point.time,
      xText: runningTime, xSteps: TIME_STEPS, marker: file.record.time, onpick: ({ row }) => set({ row }),
      band: [(point) => point.low, (point) => point.high],
      lines: [
        { name: "Whole picture", y: (point) => point.count },
        ...zones.map(({ name }) => ({ name, y: (point) => point.zones[name] })),
        ...(file.record.class_names ?? []).map((name, index) => ({ name, colour: colourOf(index), y: (point) => point.classes[name] })),
      ],
    }),
    h("label.slider", h("output#time-text", runningTime(file.record.time)), h("input#time", {
      type: "range", min: 0, max: file.rows - 1, value: Math.min(view.row, file.rows - 1), "aria-label": "Time",
      oninput: (event) => set({ row: Number(event.target.value) }),
    })));
}

export function stage(file) {
  const [figure, range] = headline(file);
  const hasPicture = file.size && (file.record || !file.error || file.needs_scale);
  return h("section.stage", { "aria-busy": `${[marks, shapes, examples].some((each) => each.isSaving(file)) || Boolean(file.found?.busy)}` },
    h("div.result",
      h("p#result-count.figure", figure),
      h("div.beside", h("p#result-range", range), h("p#result-name.name", { title: file.title }, file.title)),
      file.state === "offered" && !file.checked && view.tool !== "things" && button("#count-this.primary", "Count", () => count(file)),
      hasPicture && tools(file)),
    view.tool === "count" && classCounts(file.record),
    hasPicture && h("div.controls", controls(file)),
    hasPicture ? picture(file) : h("div.frame.empty", h("p", isPending(file) ? "" : "This file cannot be shown.")),
    view.tool === "count" && densityLine(file),
    file.series?.length > 0 && timeline(file));
}

function downloads(file) {
  const taking = (id, text, name, path, shown = view.tool) => button(`${id}.small`, text,
    () => download(`${stem(file.title)}${name}`, `files/${file.id}/${path}`, undefined, { row: file.row, shown, blur: blurs() }));
  // Corrected marks are the only ones that the page shows, whichever tool is open.
  const ofMarks = view.tool === "count" ? "marks" : view.tool;
  return (view.tool === "things" ? file.found?.text : file.rows > 0) && card("#downloads", "Download",
    blurChoice(),
    h("div.buttons",
      taking("#get-picture", "Picture", ".heatmap.jpg", "marked.jpg"),
      file.kind === "video" ? taking("#get-chart", "Chart", "-chart.svg", "chart.svg") : taking("#get-marks", "Marks", "-marks.csv", "marks.csv", ofMarks),
      view.tool === "count" && file.shows_density && !file.checked && taking("#get-plan", "From above", "-plan.png", "plan.png"),
      file.on_map && [taking("#get-geojson", "GeoJSON", ".marks.geojson", "marks.geojson", ofMarks), taking("#get-density", "GeoTIFF", ".density.tif", "density.tif")]));
}

function aboutFile(file, remove) {
  const isVideo = file.kind === "video";
  const countOthers = () => {
    useTool("things");
    scrollTo({ top: 0 });
  };
  return card("#this-file", isVideo ? "This video" : "This photo",
    isPending(file) && h("div.progress", bar(file.fraction), button("#stop.small", "Stop", () => change("POST", "files/stop", { ids: [file.id] }))),
    isVideo && h("label.field", "Count every", h("select#every", { value: file.every, onchange: (event) => count(file, { every: Number(event.target.value) }) },
      INTERVALS.map((seconds) => h("option", { value: seconds }, `${seconds} s`)))),
    file.scale && h("select#scale", { value: file.scale, "aria-label": "Compared with the taught photos", onchange: (event) => count(file, { scale: event.target.value }) },
      Object.entries(SCALES).map(([scale, text]) => h("option", { value: scale }, text))),
    isVideo && file.size && h("p.hint", "Does it pan over one crowd? ", button("#pan.link", "Get its total", () => startTotal([file.id]))),
    !isVideo && file.record?.text && !file.checked && button("#spot-check", "Spot check", () => startSpotCheck("spot-checks", { ids: [file.id] }), {
      title: "Count a dozen small patches yourself, for a range that does not rest on the model",
    }),
    !isVideo && file.size && button("#tool-things", file.examples?.items.length ? "Back to your examples" : "Count something else", countOthers),
    (file.copy || file.state !== "offered" || file.drawing || file.corrected || file.examples) && h("p",
      button("#remove.link", file.copy ? "Delete this copy" : "Forget the work on it", remove)));
}

/** `check` is the file's spot check, if it has one. */
export function side(file, check, ticked, remove) {
  if (view.tool === "things") return h("aside.side", { key: file.id }, [thingsCard(file, () => useTool("count")), downloads(file)]);
  return h("aside.side", { key: file.id },
    h("div.notes", !file.checked && spotCheckNote(check), notes(file)),
    groundCard(file), aboutFile(file, remove), file.size && zoneList(file, ticked), downloads(file));
}
