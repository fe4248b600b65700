// The page round its three tabs.

import { cameraTab } from "./cameras.js";
import { countTab } from "./count.js";
import { $, bar, button, h, patch } from "./dom.js";
import { showKept } from "./kept.js";
import { change, dismiss, go, refresh, render, start, state, tabs } from "./state.js";
import { teachTab } from "./teach.js";
import { acceptFiles, sending, stopSending } from "./upload.js";
import { several } from "./words.js";

const TITLES = { count: "Count", teach: "Teach", cameras: "Cameras" };
let switchingTo = null;
let dismissedNotice = null;

async function switchModel(name) {
  switchingTo = name;
  await change("PUT", "model", { name });
  await refresh();
  if (switchingTo === name) switchingTo = null;
  refresh();
}

function dismissNotice({ notice }) {
  dismissedNotice = notice;
  render();
}

function header({ model, models }) {
  const link = ([tab, title]) => h("a", {
    id: `${tab}-tab`, href: `#${tab}`, "aria-current": tab === state.tab && "page",
    onclick(event) {
      event.preventDefault();
      if (tab !== state.tab) go(tab, tabs[tab].lastId);
    },
  }, title);
  return h("header",
    h("h1", h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), h("span", "roughcount")),
    h("nav", { "aria-label": "Sections" }, Object.entries(TITLES).map(link)),
    h("label.model", h("span", "Model"), h("select#model", { value: switchingTo ?? model, "aria-label": "Model", onchange: (event) => switchModel(event.target.value) },
      models.map((name) => h("option", { key: name, value: name }, name)))),
    button("#show-kept.plain", "Storage", showKept, { title: "What is kept, and where" }));
}

function messages() {
  const { offline, message, status } = state;
  return h("div.messages",
    offline && h("div#offline.toast.problem", { role: "alert" }, offline, status && (state.unsaved ? " Keep this page open: your last changes are saved as soon as it is back." : " Your work is kept.")),
    status?.notice && status.notice !== dismissedNotice && h("div#notice.toast.problem", h("span", status.notice), button(".plain", "Dismiss", () => dismissNotice(status))),
    sending.length > 0 && h("div#sending.toast", h("span", `Adding ${several(sending.length, "file")}`), bar(null), button(".plain", "Stop", stopSending)),
    message && h("div#message.toast", { role: "alert", class: message.isProblem && "problem" }, h("span", message.text), button(".plain", "Dismiss", dismiss)));
}

function draw() {
  tabs[state.tab].lastId = state.id;
  patch($("app"), [state.status && [header(state.status), tabs[state.tab].draw()], messages()]);
}

// The second half of a double click would repeat the action, or hit what has taken its place.
addEventListener("click", (event) => {
  const pressed = event.target.closest("button");
  if (event.detail > 1 && pressed && !pressed.hasAttribute("data-repeats")) {
    event.stopPropagation();
    event.preventDefault();
  }
}, { capture: true });

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range], [type=checkbox]), select");
  if (!isTyping && !$("dialog").open) tabs[state.tab].key?.(event);
});

// A picture that cannot be had leaves a gap, and not a broken icon.
addEventListener("error", ({ target }) => {
  if (target instanceof HTMLImageElement) target.classList.add("failed");
}, { capture: true });
document.addEventListener("load", ({ target }) => target.classList?.remove("failed"), { capture: true });

Object.assign(tabs, { count: countTab, teach: teachTab, cameras: cameraTab });
acceptFiles();
start(draw);
