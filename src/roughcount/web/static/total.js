// One total of several photos, or of a pan.

import { blurChoice, blurs } from "./blur.js";
import { classCounts } from "./classes.js";
import { bar, button, card, confirmed, h } from "./dom.js";
import { address } from "./server.js";
import { spotCheckNote, startSpotCheck } from "./spot-check.js";
import { change, download, go } from "./state.js";
import { several, when } from "./words.js";

export async function startTotal(ids) {
  const started = await change("POST", "totals", { ids });
  if (started) go("count", started.id);
}

export const totalFigure = (total) =>
  (total.state === "running" ? "…" : total.text?.count ?? (total.error ? "Failed" : "No total"));

async function remove(total) {
  if (total.state === "running" || await confirmed("Delete this total?", "Its report and its spot check go with it. The pictures stay.", "Delete")) {
    change("DELETE", `totals/${total.id}`);
  }
}

async function addUp(total) {
  const started = await change("POST", `totals/${total.id}/add-up`);
  if (started) go("count", started.id);
}

const table = (headings, rows) => h("table",
  h("thead", h("tr", headings.map((each) => h("th", each)))),
  h("tbody", rows.map((cells) => h("tr", cells.map((each) => h("td", each))))));

export function totalView(total, check) {
  const groups = total.groups ?? [];
  const range = total.text ? `90% range: ${total.text.range}` : total.state === "running" ? total.stage ?? "Starting" : "There is no one number.";
  return [
    h("section.stage.scrolls",
      h("div.result",
        h("p#total-count.figure", total.text?.count ?? (total.state === "running" ? "…" : "–")),
        h("div.beside", h("p#total-range", range), h("p.name", `Total of ${several(total.files.length, "file")}, by ${total.model}, ${when(total.made)}`))),
      classCounts(total),
      total.state === "running" && bar(total.fraction),
      groups.map((group, index) => h("figure.joined",
        groups.length > 1 && h("figcaption", group.title),
        h("img", { src: address(`totals/${total.id}/${index}.jpg`), alt: "The joined picture with its heat" }))),
      groups.length > 0 && h("p.hint", "Each place is counted once. Check that the heat lies on people, and that no landmark appears twice.")),
    h("aside.side",
      h("div.notes",
        spotCheckNote(check),
        total.error && h("p#problem.note.bad", total.error),
        total.notes?.map((note) => h("p.note.caution", note)),
        groups.length > 1 && !total.text && button("#different", "They are different people: add them", () => addUp(total))),
      total.zone_rows?.length > 0 && card("#total-zones", null, table(["Zone", "Count", "90% range"], total.zone_rows)),
      groups.length > 0 && card("", null, table(["Picture", "Alone", "Adds"], groups.flatMap(({ rows }) => rows))),
      card("", "This total",
        groups.length > 0 && [
          h("p.hint", "The report is one page with the picture, the method and the sources, to check and to cite."),
          blurChoice(),
          button("#get-report.primary", "Download the report", () => download("total.html", `totals/${total.id}/report.html`, undefined, { blur: blurs() })),
          total.text && button("#spot-check", "Spot check", () => startSpotCheck(`totals/${total.id}/spot-check`)),
        ],
        h("p", button("#remove-total.link", total.state === "running" ? "Stop" : "Delete this total", () => remove(total))))),
  ];
}
