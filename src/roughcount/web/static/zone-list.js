// The card that lists a file's zones and lines, to name, share, open and download them.

import { classText } from "./classes.js";
import { $, ask, button, card, h } from "./dom.js";
import { alter, figureOf, pen, shapes } from "./shapes.js";
import { address, call } from "./server.js";
import { change, download, inTurn, render, tell } from "./state.js";
import { crossed, number, perM2, several } from "./words.js";

function rename(file, shape, input) {
  const name = input.value.trim();
  input.value = shape.name;
  if (!name || name === shape.name) return;
  if (shapes.value(file).some((each) => each.name === name)) {
    tell(`There is already a zone or line called “${name}”.`, true);
    return;
  }
  alter(file, shape, { name });
}

/** The server reads the number, so that a decimal comma means the same here as in a table. */
const setArea = (file, shape, input) => alter(file, shape, { area: input.value.trim() || null });

function crossings(file, name) {
  if (!file.crossed || !Object.hasOwn(file.crossed, name)) return "";
  return `${crossed(file.crossed[name])} ${file.state === "done" ? "in all" : "so far"}`;
}

function row(file, shape) {
  const zone = shape.kind === "zone" && figureOf(file, shape) && file.record.zones[shape.name];
  const onfocusin = () => {
    pen.chosen = shape.id;
    render();
  };
  const notes = {
    zone: zone && [!file.checked && zone.text.range, zone.per_m2 !== undefined && `${perM2(zone.per_m2)} per m²`, zone.too_far && "partly too far", classText(zone)],
    exclusion: ["Not counted"],
    line: [file.kind === "video" ? crossings(file, shape.name) : "Lines count only in videos"],
  }[shape.kind] || [];
  return h("li.shape", { key: shape.id, class: `${shape.kind} ${pen.chosen === shape.id ? "selected" : ""}` },
    h("input.name", {
      value: shape.name, maxlength: 60, "aria-label": "Name", onfocus: onfocusin,
      onchange: (event) => rename(file, shape, event.target),
    }),
    h("b.value", zone && zone.text.count),
    button(".plain.remove", "×", () => alter(file, shape, null), { "aria-label": `Remove ${shape.name}` }),
    h("small", notes.filter(Boolean).join(" · ")),
    shape.kind === "zone" && h("label", h("input.area", {
      inputmode: "decimal", placeholder: zone?.area_m2 ? number(zone.area_m2, 1) : "Area", value: shape.area ?? "",
      "aria-label": "Area in square metres", onchange: (event) => setArea(file, shape, event.target),
    }), "m²"),
    shape.kind === "line" && button(".plain.turn", "Swap in and out", () => alter(file, shape, { points: shape.points.toReversed() })));
}

async function share(file, ticked) {
  const others = [...ticked.keys()].filter((id) => id !== file.id);
  const answer = await ask(
    h("h2", "Share these zones"),
    h("p", "Pictures that share zones keep them in step: a change on one is a change on all. Share them among pictures from one fixed camera."),
    h("div.buttons.end",
      h("button", "Cancel"),
      others.length > 0 && h("button#share-ticked.primary", { value: "ticked" }, `With ${several(others.length, "ticked file")}`),
      h("button#share-size", { value: "size", class: !others.length && "primary" }, `With all of ${file.size.join(" × ")} pixels`)),
  );
  if (!answer) return;
  inTurn(async () => {
    const done = await call("POST", address(`files/${file.id}/zones/share`), { ids: answer === "ticked" ? others : null });
    tell([
      `Shared with ${several(done.shared, "more file")}.`,
      done.have_their_own && `${several(done.have_their_own, "file")} kept zones of their own.`,
      done.misfits && `${several(done.misfits, "file")} of another shape could not take them.`,
    ].filter(Boolean).join(" "));
  });
}

async function unshare(file) {
  const others = await ask(
    h("h2", "Stop sharing"),
    h("p", `This picture keeps its zones. What about the ${several(file.sharers - 1, "other")}?`),
    h("div.buttons.end",
      h("button", "Cancel"),
      h("button#unshare-lose", { value: "lose" }, "Take them off"),
      h("button#unshare-keep.primary", { value: "keep" }, "Leave them on")),
  );
  if (others) change("POST", `files/${file.id}/zones/unshare`, undefined, { others });
}

function open(file) {
  const input = $("zones-file");
  input.onchange = () => {
    const [chosen] = input.files;
    const path = address(`files/${file.id}/zones`, { replaces: file.drawing ?? "", name: chosen.name });
    inTurn(() => call("PUT", path, chosen).finally(() => { input.value = ""; }));
  };
  input.click();
}

export function zoneList(file, ticked) {
  const list = shapes.value(file).filter(({ kind }) => kind !== "ground");
  return card("#zones", file.kind === "video" ? "Zones and lines" : "Zones",
    list.length ? h("ul.rows", list.map((shape) => row(file, shape))) : h("p.hint",
      "Draw a zone to count a part on its own, or leave out a poster or a screen.",
      file.kind === "video" && " A line counts those who cross it."),
    file.sharers > 1 && h("p#shared.hint", `Shared with ${several(file.sharers - 1, "other file")}. `,
      button("#unshare.link", "Stop sharing", () => unshare(file))),
    h("div.buttons",
      file.drawing && button("#share.small", "Share…", () => share(file, ticked)),
      file.drawing && button("#zones-download.small", "Download", () => download("zones.json", `files/${file.id}/zones.json`)),
      !file.drawing && button("#zones-open.small", "Open a zones file", () => open(file))));
}
