// The server holds the truth. A tab keeps its latest answers, and sends changes one after another.

import { address, call, save } from "./server.js";

const BUSY_MS = 400;
const IDLE_MS = 1500;
const READING_MS = 8000;

/** `id` is that of the open file or total, and `file` the latest answer about a file. */
export const state = { status: null, offline: null, unsaved: 0, message: null, tab: "count", id: null, file: null };

/** For each tab: `draw()`, `load(status)`, and perhaps `busy()`, `enter()` and `key(event)`. */
export const tabs = {};

let draw = () => {};
let isDrawing = false;
let frame = null;
let loading = Promise.resolve();
let nextLoad = null;
let changes = Promise.resolve();

/** Taking away an element that has the focus fires its events, and those may ask for a redraw. */
export function render() {
  if (isDrawing) return renderSoon();
  cancelAnimationFrame(frame);
  isDrawing = true;
  try {
    return draw();
  } catch (error) {
    return reportError(error); // Whoever asked goes on, and so does the polling.
  } finally {
    isDrawing = false;
  }
}

export function renderSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(render);
}

/** Resolves once the tab shows what the server held at some time after this call. */
export function refresh() {
  nextLoad ??= loading.then(() => {
    nextLoad = null;
    loading = load();
    return loading;
  });
  return nextLoad;
}

async function load() {
  try {
    const status = await call("GET", address("status"));
    await tabs[state.tab].load(status);
    // Pictures that failed while the server was away are asked for again.
    if (state.offline) for (const image of document.querySelectorAll("img.failed")) image.src += "";
    Object.assign(state, { status, offline: null });
  } catch (error) {
    state.offline = error.message;
  }
  render();
}

export function tell(text, isProblem = false) {
  const message = { text, isProblem };
  state.message = message;
  const end = () => state.message === message && dismiss();
  // A problem waits for someone who is away, until they go on with their work.
  setTimeout(isProblem ? () => addEventListener("click", end, { once: true }) : end, READING_MS);
  render();
}

export function dismiss() {
  state.message = null;
  render();
}

/** Runs `action`, shows its failure, and then what the server holds. */
export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    tell(error.message, true);
    return undefined;
  } finally {
    refresh();
  }
}

/** Sends a change that is too much work to lose, again and again while the server is away. */
export async function persistently(send) {
  state.unsaved += 1;
  try {
    for (;;) {
      try {
        return await send();
      } catch (error) {
        if (error.status) throw error;
        state.offline = error.message;
        render();
        await new Promise((resolve) => { setTimeout(resolve, IDLE_MS); });
      }
    }
  } finally {
    state.unsaved -= 1;
  }
}

/** As `attempt`, but after every change that was asked for before it. */
export function inTurn(action) {
  changes = changes.then(() => attempt(action));
  return changes;
}

export const change = (method, path, body, query) =>
  inTurn(() => call(method, address(path, query), body));

export const download = (name, path, body, query) =>
  changes.then(() => attempt(() => save(name, address(path, query), body)));

/** What this tab does is shown at once, without waiting for the address to change. */
export function go(tab, id, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", id ? `#${tab}/${id}` : `#${tab}`);
  route();
}

function route() {
  const [tab, id] = location.hash.slice(1).split("/");
  Object.assign(state, { tab: Object.hasOwn(tabs, tab) ? tab : "count", id: /^\w+$/.exec(id ?? "")?.[0] ?? null });
  tabs[state.tab].enter?.();
  render();
  refresh();
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, tabs[state.tab].busy?.() ? BUSY_MS : IDLE_MS);
}

export function start(drawPage) {
  draw = drawPage;
  addEventListener("hashchange", route);
  addEventListener("focus", refresh);
  addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());
  route();
  setTimeout(poll, BUSY_MS);
}
