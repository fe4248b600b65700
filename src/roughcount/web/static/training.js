// The Train card: start, follow and stop training, and show how the new model compares.

import { $, element, json, refreshStatus, reporting, request } from "./common.js";

const FEWEST_GUESSES = 10;
const GOOD_GUESSES = 30;
let guesses = 0;
let status = { state: "idle" };
let timer = null;

export function showGuessCount(number) {
  guesses = number;
  render();
}

export async function watchTraining() {
  clearTimeout(timer);
  status = await json("GET", "api/training");
  if (status.state === "running") timer = setTimeout(reporting(watchTraining), 700);
  else await refreshStatus();
  render();
}

function advice() {
  if (status.state === "running") return `${status.stage}… You can go on guessing.`;
  if (status.state === "failed") return status.error;
  const saved = `${guesses} ${guesses === 1 ? "guess" : "guesses"} saved.`;
  if (guesses < FEWEST_GUESSES) return `${saved} Training needs ${FEWEST_GUESSES}, and ${GOOD_GUESSES} work well.`;
  return status.state === "done" ? saved : `${saved} Training takes under a minute.`;
}

function score(name, error) {
  const rounded = error.toLocaleString("en", { maximumFractionDigits: error < 100 ? 1 : 0 });
  return element(
    "li",
    {},
    element("span", { className: "label" }, name),
    element("span", { className: "value" }, `off by ${rounded}`),
  );
}

function render() {
  const running = status.state === "running";
  $("train-progress").value = running ? status.fraction : Math.min(1, guesses / GOOD_GUESSES);
  $("train-text").textContent = advice();
  $("train-text").className = status.state === "failed" ? "error" : "hint";
  $("train").hidden = running;
  $("train").disabled = guesses < FEWEST_GUESSES;
  $("train-stop").hidden = !running;
  $("train-result").hidden = status.state !== "done";
  if (status.state !== "done") return;
  const { comparison } = status;
  $("train-verdict").textContent = status.switched
    ? `The new model is better, so the page now uses ${status.model}.`
    : `The new model is no better, so the old one stays. It is saved as ${status.model}.`;
  $("train-scores").replaceChildren(
    score("New model", comparison.new),
    score("Old model", comparison.old),
    score("A constant guess", comparison.constant),
  );
  $("train-remarks").textContent = [
    `Mean error against ${comparison.photos} of your guesses, each held out of training.`,
    ...status.remarks,
  ].join("\n");
}

$("train").onclick = reporting(async () => {
  await json("POST", "api/training", {});
  await watchTraining();
});
$("train-stop").onclick = reporting(() => request("DELETE", "api/training"));
