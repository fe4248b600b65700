// A spot check: one patch at a time, and the range that the answers give.

import { blurChoice, blurs } from "./blur.js";
import { canvas, resetZoom, zoomButtons } from "./canvas.js";
import { chart } from "./chart.js";
import { $, bar, button, card, confirmed, h } from "./dom.js";
import { isInside } from "./marks.js";
import { isOnPicture, place, tapped } from "./pointer.js";
import { address, call } from "./server.js";
import { change, download, go, inTurn, persistently, refresh, render, tell } from "./state.js";
import { number, percent, several } from "./words.js";

/** The patch that is open, if not the next one, and what is tapped or typed for it so far. */
const sheet = { id: null, number: null, taps: null, text: null, problem: null, isSaving: false };

export const isSpotCheck = (id) => id?.startsWith("spot_");

export async function startSpotCheck(path, body) {
  const started = await change("POST", path, body);
  if (!started) return;
  go("count", started.id);
  scrollTo({ top: 0 });
}

export const spotCheckTitle = ({ titles, total }) =>
  (total ? `the total of ${several(titles.length, "file")}` : titles.length > 1 ? `the sum of ${several(titles.length, "photo")}` : titles[0]);

export const spotCheckNote = (check) => check?.result && h("p#spot-note.note.good",
  "Spot check: ", h("b", check.result.text.count), ` (${check.result.text.range}), from ${several(check.answered, "patch", "patches")}. `,
  button(".link", "Open", () => go("count", check.id)));

function turnTo(check, wanted) {
  Object.assign(sheet, { id: check.id, number: wanted, taps: null, text: null, problem: null });
  resetZoom();
}

function opened(check) {
  if (sheet.id !== check.id) turnTo(check, null);
  // Once the user has begun on a patch, another screen's answers do not take it away.
  const index = sheet.number ?? check.answers.length;
  const given = check.answers[index];
  const isTyped = typeof given === "string";
  return { index, patch: check.patches[index], taps: sheet.taps ?? (isTyped ? [] : given ?? []), text: sheet.text ?? (isTyped ? given : "") };
}

function amend(check, changes) {
  Object.assign(sheet, { number: opened(check).index, problem: null }, changes);
  render();
}

function tap(check, event) {
  const { patch, taps } = opened(check);
  const [left, top, ...size] = patch.shown;
  const [x, y] = place(event, size.map((each) => 100 * each)).map((each) => each / 100);
  const hit = tapped(taps.map((each) => [each[0] - left, each[1] - top]), [x, y], size);
  const point = [left + x, top + y];
  if (hit >= 0) amend(check, { taps: taps.toSpliced(hit, 1) });
  else if (isOnPicture(event) && patch.rings.filter((ring) => isInside(point, ring)).length % 2) amend(check, { taps: [...taps, point], text: "" });
}

function submit(check) {
  const { index, taps, text } = opened(check);
  if (sheet.isSaving) return;
  if (!taps.length && !text.trim()) {
    amend(check, { problem: "Tap each one, or type a number. 0 is an answer too." });
    return;
  }
  amend(check, { isSaving: true });
  inTurn(async () => {
    try {
      await persistently(() => call("PUT", address(`spot-checks/${check.id}/${index}`), { answer: text.trim() || taps }));
      await refresh();
      if (sheet.id === check.id) turnTo(check, null);
    } catch (error) {
      sheet.problem = `Not saved: ${error.message}`;
    }
    sheet.isSaving = false;
    render();
  });
}

export function onSpotCheckKey(check, event) {
  const { patch, taps } = opened(check);
  if (!patch) return;
  if (/^\d$/.test(event.key)) $("patch-count").focus();
  else if (event.key === "Enter" && event.target === $("viewport")) submit(check);
  else if (event.key === "z" && (event.ctrlKey || event.metaKey)) amend(check, { taps: taps.slice(0, -1) });
}

function patchView(check) {
  const { index, patch, taps, text } = opened(check);
  const [left, top, ...size] = patch.shown;
  const picture = (each) => h("img.layer", {
    key: each, src: address(`spot-checks/${check.id}/${each}.jpg`), alt: "The patch to count", draggable: "false", hidden: each !== index,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(check);
  };
  const back = () => {
    turnTo(check, index - 1);
    render();
  };
  return [
    h("form.controls.answer", { onsubmit },
      h("p.hint", h("b#patch-number", `Patch ${index + 1} of ${check.patches.length}. `),
        sheet.problem ? h("span#patch-error.bad", { role: "alert" }, sheet.problem) : `Tap each ${check.subject ? "one" : "head"} whose middle is inside the line, or type a number.`),
      button("#patch-back", "Back", back, { disabled: !index, "data-repeats": true }),
      h("input#patch-count", {
        value: text, autocomplete: "off", inputmode: "tel", "aria-label": "How many are in this patch", placeholder: taps.length ? `${taps.length} tapped` : "7 or 30-50",
        oninput: ({ target }) => amend(check, { text: target.value }),
      }),
      h("button#patch-next.primary", "Next"),
      zoomButtons()),
    canvas({ key: check.id, size, isAiming: true, handlers: () => ({ tap: (event) => tap(check, event) }) },
      // The next patch is loaded out of sight.
      [index, index + 1].filter((each) => check.patches[each]).map(picture),
      h("svg#marks.layer", !text.trim() && taps.map(([x, y], order) => {
        const at = { x: percent((x - left) / size[0]), y: percent((y - top) / size[1]) };
        return h("g.mark", h("circle", { cx: at.x, cy: at.y, r: 5 }), h("text", { ...at, dy: -10 }, `${order + 1}`));
      }))),
  ];
}

function finished(check) {
  const thumbnail = (given, index) => h("li", button("", [
    h("img", { src: address(`spot-checks/${check.id}/${index}.jpg`), alt: `Patch ${index + 1}`, loading: "lazy" }),
    h("b", `${typeof given === "string" ? given : given.length}`),
  ], () => {
    turnTo(check, index);
    render();
  }));
  return [
    h("div.controls",
      h("p#spot-done.hint", `All ${several(check.answered, "patch", "patches")} are counted. The model alone counted ${number(check.model_count)}. Choose a patch to change its count.`),
      check.has_more && button("#more-patches.primary", "More patches", () => change("POST", `spot-checks/${check.id}/more`), { title: "For a narrower range" })),
    h("ul.patches", check.answers.map(thumbnail)),
  ];
}

async function remove(check) {
  if (!check.answered || await confirmed("Delete this spot check?", "Your counts of its patches go with it.", "Delete")) {
    change("DELETE", `spot-checks/${check.id}`);
  }
}

async function asLabels(check) {
  const written = await change("POST", `spot-checks/${check.id}/labels`);
  if (written) tell(written.labels ? `${several(written.labels, "patch", "patches")} went into the table of guesses.` : "Only whole patches of photos can be labels, and this check has none.");
}

export function spotCheckView(check) {
  const { result, steps, answered } = check;
  let range = "The range comes with the third patch.";
  if (result) range = result.low === result.high ? "All of it is counted" : `90% range: ${result.text.range}`;
  return [
    h("section.stage.scrolls", { "aria-busy": `${sheet.isSaving}` },
      h("div.result",
        h("p#spot-count.figure", result?.text.count ?? "–"),
        h("div.beside", h("p#spot-range", { "aria-live": "polite" }, range), h("p.name", `Spot check of ${spotCheckTitle(check)}`))),
      !check.is_current && h("p#problem.note.bad", "Its pictures have gone or changed, or another part is now left out. It no longer holds, so start another."),
      check.is_current && (opened(check).patch ? patchView(check) : finished(check))),
    h("aside.side",
      card("#narrowing", "The range so far",
        bar(answered / check.patches.length),
        steps.length > 1 ? chart({
          id: "steps", title: "The range by number of patches", points: steps, x: (step) => step.patches, xSteps: [1],
          band: [(step) => step.low, (step) => step.high], lines: [{ name: "Count, by patches counted", y: (step) => step.count }],
        }) : h("p.hint", "The patches are a random sample. Your counts of them correct the model's. What it saw in each is hidden.")),
      card("", "This spot check",
        result && check.is_current && [
          blurChoice(),
          button("#get-report.primary", "Download the report", () => download("spot-check.html", `spot-checks/${check.id}/report.html`, undefined, { blur: blurs() })),
          button("#as-labels", "Teach with these patches", () => asLabels(check)),
        ],
        h("p", button("#remove-spot-check.link", "Delete this spot check", () => remove(check))))),
  ];
}
