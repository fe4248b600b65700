// What the guesses have come to: the state of their table, the curve, and the trained model.

import { chart } from "./chart.js";
import { $, bar, button, card, h } from "./dom.js";
import { address, call } from "./server.js";
import { attempt, change, render, state } from "./state.js";
import { guessText, number, several } from "./words.js";

const ADVICE = {
  early: "Keep going. After two dozen guesses it shows whether more will help.",
  helping: "More guesses are still helping.",
  enough: "More guesses have stopped helping. This is a good time to train.",
  lost: "More guesses have stopped helping, and it does little better than one fixed number. Training also tries a stronger model. If that fails too, check the guesses, or use closer photos.",
};
const taken = new Map();
let subject = null;

export function tableNotes({ name, error, open_elsewhere, bad_rows, all_bad_rows, missing, returned }) {
  const listed = (labels) => h("p.hint.names", labels.map(({ title, guess }) => `${title}: ${guessText(guess)}`).join("\n"));
  return h("div.notes",
    error && h("p#table-error.note.bad", error),
    open_elsewhere && h("p#table-open.note.caution", `${name} is open in a spreadsheet. Close it there before you go on: saving it there would overwrite new guesses.`),
    missing.length + returned.length > 0 && h("div#missing.note.bad",
      missing.length > 0 && [h("p", `${name} lacks ${several(missing.length, "guess", "guesses")} that you gave here:`), listed(missing)],
      returned.length > 0 && [h("p#returned", `${name} again has ${several(returned.length, "count")} that you removed here:`), listed(returned)],
      h("p", "Another program may have locked it, or saved an older copy over it."),
      h("div.buttons",
        button("#restore.small.primary", "Redo my changes", () => change("POST", "table/restore")),
        button("#give-up.small", "Leave it as it is", () => change("POST", "table/give-up")))),
    all_bad_rows > 0 && h("div#bad-rows.note.caution",
      h("p", `Teaching leaves out ${several(all_bad_rows, "row")} of ${name}:`),
      h("ul.rows", bad_rows.map(({ row, cells, problem }) => h("li", { key: `${row} ${cells}` },
        h("span", `Row ${row}: ${problem}`),
        button(".small", "Remove", () => change("POST", "table/remove-row", { row, cells }), { title: cells.join(", ") }))))));
}

export function curveCard({ curve, guessed, fewest, advice, problem, refitting }) {
  const last = curve.at(-1);
  return card("#learning", ["How it is learning", refitting && h("small", " · refitting…")],
    problem && h("p.note.caution", problem),
    guessed < fewest && [bar(guessed / fewest), h("p.hint", `After ${fewest} guesses, a quick model refits with each one.`)],
    last && [
      h("p#held-out", "Off by ", h("b", number(last.error, last.error < 100 ? 1 : 0)), ` on average, on photos that it did not learn from (${several(last.photos, "guess", "guesses")}).`),
      curve.length > 1 && chart({
        id: "curve", title: "Error by number of guesses", points: curve, x: (point) => point.photos, xSteps: [1],
        lines: [{ name: "Model", y: (point) => point.error }, { name: "One fixed number", y: (point) => point.constant, dashed: true }],
      }),
      h("p#advice", { class: advice === "enough" ? "note good" : "hint" }, ADVICE[advice]),
    ],
  );
}

function verdict({ model, old_model, switched, comparison, remarks }) {
  const { photos, old, new: error, constant } = comparison;
  const scores = [[model, error], [old_model, old], ["One fixed number", constant]].filter(([, each]) => each != null);
  let text = `${model} is no better than ${old_model}.`;
  if (old == null) text = `${model} is ready. It cannot be compared fairly with ${old_model}, which has seen these photos or cannot count them.`;
  else if (error < old) text = `${model} is better${switched && state.status.model === model ? ", and is now in use" : ` than ${old_model}`}.`;
  return [
    h("p#train-verdict", h("b", text)),
    scores.length > 0 && h("table#train-scores",
      h("thead", h("tr", h("th", `On ${several(photos, "held-out photo")}`), h("th", "Off by"))),
      h("tbody", scores.map(([name, each]) => h("tr", h("td", name), h("td", number(each, 1)))))),
    h("p.hint", remarks.join("\n")),
    state.status.model !== model && state.status.models.includes(model)
      && button("#use-model", `Use ${model}`, () => change("PUT", "model", { name: model })),
  ];
}

export function trainingCard({ training, guessed, fewest, advice }) {
  const isRunning = training.state === "running";
  const train = () => change("POST", "training", { subject: $("subject").value.trim() || null });
  return card("#training", "Train a model",
    training.state === "done" && verdict(training),
    training.state === "failed" && h("p#train-error.note.bad", training.error),
    training.state === "idle" && h("p.hint", "Training makes a model from these guesses, and switches to it if it is better."),
    isRunning && [h("p.hint", `${training.stage}…`), h("div.progress", bar(training.fraction), button("#train-stop.small", "Stop", () => change("DELETE", "training")))],
    h("div.guess", { hidden: isRunning },
      h("input#subject", { value: subject ?? training.subject ?? "", oninput(event) { subject = event.target.value; }, maxlength: 40, placeholder: "What is counted?", "aria-label": "What is counted, such as seals (optional)" }),
      button("#train", "Train", train, { disabled: guessed < fewest, class: advice === "enough" && "primary" })));
}

async function takeFrames({ id, name }) {
  taken.set(id, { text: "Taking frames…", isBusy: true });
  render();
  const done = await attempt(() => call("POST", address("frames"), { video: name }));
  taken.set(id, done && { text: `${several(done.frames, "frame")} to guess at. ${done.warning ?? ""}`, isBad: Boolean(done.warning) });
  render();
}

export const videoCard = (videos) => videos.length > 0 && card("#videos", "Videos",
  h("ul.rows", videos.map((video) => h("li", { key: video.id },
    h("span.label", h("span", video.title), h("small.wraps", { class: taken.get(video.id)?.isBad && "bad" }, taken.get(video.id)?.text)),
    button(".small", "Take frames", () => takeFrames(video), { disabled: taken.get(video.id)?.isBusy })))));
