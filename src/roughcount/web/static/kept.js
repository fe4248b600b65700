// What the page has written to disk, and deleting it.

import { ask, confirmed, h } from "./dom.js";
import { address, call } from "./server.js";
import { attempt, change } from "./state.js";
import { bytes } from "./words.js";

const KINDS = {
  uploads: ["Uploads", "All uploaded photos and videos are deleted, with their counts, zones, marks, guesses and totals."],
  work: ["Counts, zones, marks and other work", "All counts, zones, marks, examples, spot checks and totals are deleted, and with the marks their checked counts. Files, guesses and models stay."],
  guesses: ["Guesses and checked counts"],
  frames: ["Frames taken from videos", "All frames that were taken from videos are deleted, with their counts, zones, marks and guesses."],
  models: ["Trained models"],
};

export async function showKept() {
  const answer = await attempt(() => call("GET", address("kept")));
  if (!answer) return;
  const { folder, kept } = answer;
  const kind = await ask(
    h("h2", "What is kept"),
    h("p", "Everything is in this folder, on the computer that runs roughcount:"),
    h("code#kept-folder", folder),
    h("ul#kept.rows", Object.entries(kept).map(([name, { paths, bytes: size }]) => h("li", { "data-kind": name },
      h("span.label", h("span.wraps", KINDS[name][0]), h("small.wraps", paths.map((path) => path.slice(folder.length + 1)).join(", "))),
      h("span.value", bytes(size)),
      KINDS[name][1] && h("button.small", { value: name }, "Delete…")))),
    h("div.buttons.end", h("button", { autofocus: true }, "Close")),
  );
  if (!kind) return;
  const { training } = await attempt(() => call("GET", address("kept"))) ?? {};
  const warning = training ? " A model is being trained, and that training is stopped." : "";
  if (await confirmed("Delete for good?", KINDS[kind][1] + warning, training ? "Stop training and delete" : "Delete")) {
    await change("DELETE", `kept/${kind}`, undefined, { stop_training: Boolean(training) });
    await showKept();
  }
}
