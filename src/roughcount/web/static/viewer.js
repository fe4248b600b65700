// One photo or video: its count, its picture with the tools, and what can be taken away.

import { TIME_STEPS, chart } from "./chart.js";
import { $, bar, button, card, h } from "./dom.js";
import { countedMarks, markControls, markLayer, marks, tapMark } from "./marks.js";
import { byKeyboard, cursorLayer, gesture } from "./pointer.js";
import { address, pictureOf } from "./server.js";
import {
  addCorner, alter, beginShape, chosenShape, draftControls, finishShape, followPointer, pen, putDown, shapeLayers, shapes, undoShape,
} from "./shapes.js";
import { change, download, refresh, render, state } from "./state.js";
import { startTotal } from "./total.js";
import { number, runningTime, stem } from "./words.js";

const ZOOMS = [1, 1.5, 2.25, 3.5, 5, 8];
const INTERVALS = [0.2, 0.5, 1, 2, 5, 10, 30, 60];
const SCALES = { keep: "Same scale, other extent", fit: "Same view, resized" };
const CAUTIONS = {
  unfamiliar: "This picture is unlike those the model knows, so the range is wider. Check the heat map.",
  too_small: "Many here are too small to count well. A closer or sharper picture would help.",
};

export const view = { tool: "heat", row: 0, zoom: 0, opacity: 0.7 };

export function resetView() {
  Object.assign(view, { tool: "heat", row: 0, zoom: 0 });
  putDown();
}

export const isEditing = () => Boolean(pen.draft || pen.chosen || view.tool !== "heat");

function set(changes) {
  Object.assign(view, changes);
  render();
  refresh();
}

function useTool(tool) {
  putDown();
  set({ tool });
}

function zoomBy(steps) {
  const box = $("viewport");
  const centre = [(box.scrollLeft + box.clientWidth / 2) / box.scrollWidth, (box.scrollTop + box.clientHeight / 2) / box.scrollHeight];
  set({ zoom: Math.min(ZOOMS.length - 1, Math.max(0, view.zoom + steps)) });
  box.scrollTo(centre[0] * box.scrollWidth - box.clientWidth / 2, centre[1] * box.scrollHeight - box.clientHeight / 2);
}

export function onViewerKey(file, event) {
  const chosen = chosenShape(file);
  if (event.key === "Escape") {
    if (pen.draft || chosen) putDown();
    else view.tool = "heat";
  } else if (event.key === "z" && (event.ctrlKey || event.metaKey)) {
    if (view.tool === "marks") marks.undo(file);
    else undoShape(file);
  } else if (event.key === "Enter" && pen.draft) finishShape(file);
  else if (["Delete", "Backspace"].includes(event.key) && pen.draft) undoShape(file);
  else if (["Delete", "Backspace"].includes(event.key) && chosen) alter(file, chosen, null);
  else return;
  event.preventDefault();
  render();
}

const count = (file, options = {}) => change("POST", "files/count", { ids: [file.id], ...options });
const isPending = (file) => ["waiting", "counting"].includes(file.state);

function headline(file) {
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
    file.record?.cautions?.map((each) => h("p.note.caution", CAUTIONS[each] ?? each)),
  ];
}

function tools(file) {
  const tool = (id, text, isOn, action) => button(id, text, action, { "aria-pressed": `${isOn}` });
  const drawer = (kind, text) => tool(`#draw-${kind}`, text, pen.draft?.kind === kind, () => {
    view.tool = "heat";
    beginShape(kind);
  });
  const zoomer = (id, text, steps, label) => button(id, text, () => zoomBy(steps), {
    "aria-label": label, title: label, "data-repeats": true, disabled: !ZOOMS[view.zoom + steps],
  });
  return h("div.tools",
    h("div.segments",
      file.kind === "photo" && tool("#tool-heat", "View", view.tool === "heat" && !pen.draft, () => useTool("heat")),
      file.kind === "photo" && tool("#tool-marks", "Check", view.tool === "marks", () => useTool("marks")),
      drawer("zone", "Zone"), drawer("exclusion", "Leave out"), file.kind === "video" && drawer("line", "Line")),
    h("div.zoom.segments", zoomer("#zoom-out", "−", -1, "Zoom out"), zoomer("#zoom-in", "+", 1, "Zoom in")));
}

function controls(file) {
  if (pen.draft) return draftControls(file);
  if (view.tool === "marks") return markControls(file);
  const chosen = chosenShape(file);
  return [
    !marks.value(file).checked && h("label.slider", "Heat", h("input#opacity", {
      type: "range", min: 0, max: 1, step: 0.05, value: view.opacity, oninput: (event) => set({ opacity: event.target.value }),
    })),
    h("p.hint", chosen && (chosen.kind === "line" ? "Drag the line or its ends. The arrow points in." : "Drag a corner, or the dot between two.")),
    shapes.canUndo(file) && button("#shapes-undo", "Undo", () => undoShape(file), { "data-repeats": true }),
  ];
}

function picture(file) {
  const isMarking = view.tool === "marks";
  const showsMarks = isMarking || marks.value(file).checked;
  const tap = (event) => {
    if (pen.draft) addCorner(file, event);
    else if (isMarking) tapMark(file, event);
    else useTool("heat");
  };
  const onpointerdown = (down) => {
    const box = $("viewport");
    const [left, top] = [box.scrollLeft, box.scrollTop];
    gesture(down, {
      tap,
      again: () => finishShape(file),
      move: (event) => event.pointerType === "mouse"
        && box.scrollTo(left + down.clientX - event.clientX, top + down.clientY - event.clientY),
    });
  };
  const heat = address(`files/${file.id}/heat.png`, { row: file.row, v: `${file.run} ${file.drawing}` });
  return h("div.frame", { key: file.id, style: { "--shape": file.size[0] / file.size[1], "--zoom": ZOOMS[view.zoom] } },
    h("div#viewport", byKeyboard(tap, render),
      h("div.sheet", { class: (pen.draft || isMarking) && "aiming", onpointerdown, onpointermove: (event) => followPointer(file, event) },
        h("div#canvas",
          h("img#picture.layer", { src: pictureOf(file, file.row), alt: file.title, draggable: "false" }),
          file.record?.text && !showsMarks && h("img#heat.layer", { src: heat, alt: "", style: { opacity: view.opacity } }),
          shapeLayers(file, !isMarking),
          showsMarks && markLayer(file, ZOOMS[view.zoom], isMarking),
          cursorLayer()))));
}

function timeline(file) {
  const zones = shapes.value(file).filter(({ kind }) => kind === "zone");
  return h("div.timeline",
    chart({
      id: "chart", title: "Count over time", points: file.series, x: (point) => point.time,
      xText: runningTime, xSteps: TIME_STEPS, marker: file.record.time, onpick: ({ row }) => set({ row }),
      band: [(point) => point.low, (point) => point.high],
      lines: [{ name: "Whole picture", y: (point) => point.count }, ...zones.map(({ name }) => ({ name, y: (point) => point.zones[name] }))],
    }),
    h("label.slider", h("output#time-text", runningTime(file.record.time)), h("input#time", {
      type: "range", min: 0, max: file.rows - 1, value: Math.min(view.row, file.rows - 1), "aria-label": "Time",
      oninput: (event) => set({ row: Number(event.target.value) }),
    })));
}

export function stage(file) {
  const [figure, range] = headline(file);
  const hasPicture = file.size && (file.record || !file.error || file.needs_scale);
  return h("section.stage", { "aria-busy": `${marks.isSaving(file) || shapes.isSaving(file)}` },
    h("div.result",
      h("p#result-count.figure", figure),
      h("div.beside", h("p#result-range", range), h("p#result-name.name", { title: file.title }, file.title)),
      file.state === "offered" && !file.checked && button("#count-this.primary", "Count", () => count(file)),
      hasPicture && tools(file)),
    hasPicture && h("div.controls", controls(file)),
    hasPicture ? picture(file) : h("div.frame.empty", h("p", isPending(file) ? "" : "This file cannot be shown.")),
    file.series?.length > 0 && timeline(file));
}

export function aboutFile(file, remove) {
  const taking = (id, text, name, path) =>
    button(`${id}.small`, text, () => download(`${stem(file.title)}${name}`, `files/${file.id}/${path}`, undefined, { row: file.row, corrected: view.tool === "marks" }));
  const isVideo = file.kind === "video";
  return {
    notes: h("div.notes", notes(file)),
    card: card("#this-file", isVideo ? "This video" : "This photo",
      isPending(file) && h("div.progress", bar(file.fraction), button("#stop.small", "Stop", () => change("POST", "files/stop", { ids: [file.id] }))),
      isVideo && h("label.field", "Count every", h("select#every", { value: file.every, onchange: (event) => count(file, { every: Number(event.target.value) }) },
        INTERVALS.map((seconds) => h("option", { value: seconds }, `${seconds} s`)))),
      file.scale && h("select#scale", { value: file.scale, "aria-label": "Compared with the taught photos", onchange: (event) => count(file, { scale: event.target.value }) },
        Object.entries(SCALES).map(([scale, text]) => h("option", { value: scale }, text))),
      isVideo && file.size && h("p.hint", "Does it pan over one crowd? ", button("#pan.link", "Get its total", () => startTotal([file.id]))),
      file.rows > 0 && h("p.hint", "Download"),
      file.rows > 0 && h("div.buttons",
        taking("#get-picture", "Picture", ".heatmap.jpg", "marked.jpg"),
        isVideo ? taking("#get-chart", "Chart", "-chart.svg", "chart.svg") : taking("#get-marks", "Marks", "-marks.csv", "marks.csv"),
        file.on_map && [taking("#get-geojson", "GeoJSON", ".marks.geojson", "marks.geojson"), taking("#get-density", "GeoTIFF", ".density.tif", "density.tif")]),
      (file.copy || file.state !== "offered" || file.drawing || file.corrected) && h("p",
        button("#remove.link", file.copy ? "Delete this copy" : "Forget the work on it", remove))),
  };
}
