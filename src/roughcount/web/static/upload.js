// Sending chosen or dropped files to the server, one after another.

import { $ } from "./dom.js";
import { address, call } from "./server.js";
import { go, refresh, render, state, tabs, tell } from "./state.js";
import { number, several } from "./words.js";

/** What has not reached the server yet. It is all that closing the tab would lose. */
export const sending = [];
const problems = [];
let stop = null;

export function stopSending() {
  sending.splice(0);
  stop?.abort();
}

/** `found` holds [name, file, whether it came in a folder]. */
async function add(found) {
  const isMedia = (name) => state.status.suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const shown = found.filter(([name, , inFolder]) => !inFolder || !/(^|\/)(\.|__MACOSX\/)|\.(heatmap|density)\.\w+$/.test(name));
  const wanted = shown.filter(([name, , inFolder]) => !inFolder || isMedia(name));
  const skipped = shown.filter((each) => !wanted.includes(each)).map(([name]) => name);
  problems.push(...skipped.map((name) => `${name}: not a photo or video`));
  if (!shown.length) tell("There are no photos or videos in that.", true);
  sending.push(...wanted.sort(([one], [other]) => one.localeCompare(other, "en", { numeric: true })));
  if (!stop) await sendAll();
}

async function sendAll() {
  // The first file is opened, unless the user has gone on with something else meanwhile.
  const [waiting, shownAtFirst] = [new AbortController(), location.hash];
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => waiting.abort(), { signal: waiting.signal, capture: true });
  const isIdle = () => !waiting.signal.aborted && location.hash === shownAtFirst && state.tab !== "teach" && !tabs[state.tab].isInUse?.();
  while (sending.length) {
    const [name, file] = sending[0];
    stop = new AbortController();
    render();
    try {
      const limit = state.status.most_upload_bytes;
      if (file.size > limit) throw new Error(`over the limit of ${number(limit / 1e6)} MB`);
      const { id } = await call("POST", address("files", { name }), file, stop.signal);
      if (isIdle()) go("count", id);
      waiting.abort();
    } catch (error) {
      if (!stop.signal.aborted) problems.push(error.message.startsWith(name) ? error.message : `${name}: ${error.message}`);
    }
    if (!stop.signal.aborted) sending.shift();
    refresh();
  }
  stop = null;
  waiting.abort();
  if (problems.length) tell([`${several(problems.length, "file")} could not be added:`, ...problems.splice(0)].join("\n"), true);
  render();
}

async function walk(entry, inFolder) {
  const answer = (method, of) => new Promise((resolve, reject) => { method.call(of, resolve, reject); });
  if (entry.isFile) return [[entry.fullPath.slice(1), await answer(entry.file, entry), inFolder]];
  const [reader, found] = [entry.createReader(), []];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await answer(reader.readEntries, reader)).length;) {
    for (const each of some) found.push(...await walk(each, true));
  }
  return found;
}

async function dropped({ items }) {
  // The items are gone after the first wait.
  const taken = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = await Promise.all(taken.map(([entry, file]) => (entry?.isDirectory ? walk(entry, true) : [[file.name, file, false]])));
  await add(found.flat());
}

export function acceptFiles() {
  for (const input of [$("files"), $("folder")]) {
    input.onchange = () => {
      const files = [...input.files];
      input.value = "";
      add(files.map((file) => [file.webkitRelativePath || file.name, file, Boolean(file.webkitRelativePath)]));
    };
  }
  // A picture that is dragged within the page is not a new file.
  addEventListener("dragstart", (event) => event.preventDefault());
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") dropped(event.dataTransfer).catch((error) => tell(`That could not be read: ${error.message}`, true));
    });
  }
  addEventListener("beforeunload", (event) => sending.length && event.preventDefault());
}
