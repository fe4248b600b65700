// The Teach tab. Only the user changes the photo that is asked about, or the text that is typed.

import { $, button, h } from "./dom.js";
import { curveCard, tableNotes, trainingCard, videoCard } from "./lesson.js";
import { address, call, pictureOf, thumbnailOf } from "./server.js";
import { change, inTurn, refresh, render } from "./state.js";
import { guessText, number, several } from "./words.js";

const PAGE = 100;
const AHEAD = 30;
const shown = { search: "", limit: PAGE };
const [skipped, answered, earlier] = [new Set(), new Map(), []];
let lesson = null;
let current = null;
let lastSaved = null;
let problem = null;
let unsaved = [];
let loads = 0;

const known = (photo) => [...lesson.strip, ...lesson.next].find(({ id }) => id === photo.id) ?? photo;
const upcoming = () => lesson.next.find(({ id }) => id !== current?.id && !skipped.has(id) && !answered.has(id));

async function load() {
  const begun = ++loads;
  lesson = await call("GET", address("lesson", { ...shown, ahead: AHEAD + skipped.size }));
  // From now on the server's list knows of the guesses that were saved before it was asked for.
  for (const [id, load] of answered) if (load < begun) answered.delete(id);
  if (!current && !unsaved.length && upcoming()) setTimeout(() => current || turnTo(upcoming()));
}

function turnTo(photo, { remember = true, keepText = false } = {}) {
  if (current && remember) earlier.push(current);
  [current, problem] = [photo ?? null, null];
  if (!keepText && $("guess")) $("guess").value = "";
  render();
  if (document.activeElement !== $("strip-search") && document.activeElement !== $("subject")) {
    $("guess")?.focus({ preventScroll: true });
  }
}

/** The box is emptied here and never later, so keys that come while saving are the next guess. */
function submit(event) {
  event.preventDefault();
  const typed = { text: $("guess").value.trim() };
  if (!typed.text || !current) return;
  $("guess").value = "";
  unsaved.push(typed);
  render();
  inTurn(() => unsaved.includes(typed) && saveGuess(typed));
}

async function saveGuess(typed) {
  const photo = current;
  try {
    if (!photo) throw new Error("there is no photo left to guess at");
    const { guess } = await call("PUT", address("guess"), { photo: photo.name, guess: typed.text, count: false });
    answered.set(photo.id, loads);
    if (!upcoming()) await refresh();
    unsaved.shift();
    lastSaved = { photo, guess };
    turnTo(upcoming(), { keepText: Boolean(upcoming()) });
  } catch (error) {
    // Guesses that were typed meanwhile were meant for photos that have not come.
    const dropped = unsaved.slice(1).map(({ text }) => text);
    unsaved = [];
    problem = `Not saved: ${error.message}${dropped.length ? ` (nor ${dropped.join(", ")})` : ""}`;
    if (photo && !$("guess")?.value) Object.assign($("guess") ?? {}, { value: typed.text }).select?.();
    render();
  }
}

/** After the guesses that are on their way, which belong to the photos that they were typed at. */
const move = (action) => () => (unsaved.length ? inTurn(action) : action());

async function skip() {
  skipped.add(current.id);
  if (!upcoming()) await refresh();
  turnTo(upcoming());
}

function askAgain() {
  skipped.clear();
  turnTo(upcoming());
}

function standing(photo) {
  const parts = [
    photo.exact && `${photo.checked ? "Checked" : "Exact"} count: ${guessText(photo.exact)}, which overrules any guess.`,
    photo.guesses.length && `${photo.guesses.length > 1 ? "Guesses" : "Guess"} in the table: ${photo.guesses.map(guessText).join(", ")}.`,
    photo.guesses.length > 1 && "A new one replaces the last.",
  ];
  return parts.filter(Boolean).join(" ");
}

function reveal() {
  if (!lastSaved) return "A quick guess is enough. Enter saves it and moves on.";
  const { held_out: count, title } = known(lastSaved.photo);
  return [
    "Saved ", h("b", guessText(lastSaved.guess)), ` for ${title.split("/").at(-1)}.`,
    count != null && ` Without that guess, the model counts ${number(count)}.`,
  ];
}

function form(photo) {
  const hasOwnExact = photo?.exact && !photo.checked;
  return h("form#guess-form.card", { onsubmit: submit, "aria-busy": `${unsaved.length > 0}` },
    h("h2", h("label", { for: "guess" }, "About how many?")),
    h("div.guess",
      h("input#guess", { autocomplete: "off", enterkeyhint: "next", placeholder: "120 or 100-150", disabled: !photo, "aria-describedby": "guess-error" }),
      h("button.primary", { disabled: !photo, "data-repeats": true }, "Save")),
    h("p#guess-error.bad", { role: "alert" }, problem),
    photo && standing(photo) && h("p#standing", standing(photo)),
    h("p#reveal.hint", { "aria-live": "polite" }, reveal()),
    h("div.buttons",
      button("#previous.small", "Back", move(() => earlier.length && turnTo(earlier.pop(), { remember: false })), { disabled: !earlier.length, "data-repeats": true }),
      button("#skip.small", "Skip", move(() => current && skip()), { disabled: !photo }),
      photo?.guesses.length > 0 && button("#take-back.small", "Remove guess", () => {
        lastSaved = null;
        change("PUT", "guess", { photo: photo.name, guess: null });
      }),
      hasOwnExact && button("#remove-exact.small", "Remove exact count", () => change("DELETE", `files/${photo.id}/exact`))));
}

function picture(photo) {
  if (!photo) {
    return h("div#all-done.frame.empty",
      h("p", skipped.size ? "There are only photos that you skipped." : "Every photo has a guess. Train a model, add more photos, or choose one to change its guess."),
      skipped.size > 0 && button("#ask-again", "Ask about those", askAgain));
  }
  // The next photo is loaded out of sight, and then only uncovered.
  return h("div.frame.asking", [photo, upcoming()].filter(Boolean).map((each) => h("img", {
    key: each.id, src: pictureOf(each), alt: "The photo to guess at", hidden: each !== photo, id: each === photo ? "lesson-photo" : null,
  })));
}

function strip() {
  const show = (changes) => {
    Object.assign(shown, changes);
    refresh();
  };
  const thumbnail = (photo) => h("li", { key: photo.id, class: photo.id === current?.id && "selected" },
    button("", [
      h("img", { src: thumbnailOf(photo), alt: photo.title, loading: "lazy" }),
      (photo.exact ?? photo.guesses.at(-1)) && h("b", photo.exact ? `✓ ${photo.exact}` : photo.guesses.at(-1)),
    ], move(() => {
      turnTo(photo);
      scrollTo({ top: 0 }); // On a phone the strip lies below the photo.
    }), { title: photo.title }));
  return h("section.finder",
    h("div.find",
      h("span#guessed", `${number(lesson.guessed)} of ${several(lesson.photos, "photo")} guessed`),
      h("input#strip-search", { type: "search", value: shown.search, placeholder: "Find by name", "aria-label": "Find by name", oninput: (event) => show({ search: event.target.value }) })),
    h("ul#strip", lesson.strip.map(thumbnail),
      lesson.matching > lesson.strip.length && h("li", button(".more", "More", () => show({ limit: shown.limit + 3 * PAGE })))));
}

function draw() {
  if (!lesson) return h("main");
  if (!lesson.photos) {
    return h("main", h("section#teach-empty.welcome",
      h("h2", "Teach it your scene"),
      h("p", "Drop a few dozen photos of your scene here, or a video to take frames from. One rough guess at each is enough."),
      h("div.buttons", button(".primary", "Add files", () => $("files").click()), button("", "Add a folder", () => $("folder").click())),
      tableNotes(lesson.table), videoCard(lesson.videos)));
  }
  const photo = current && known(current);
  return h("main.teaching",
    h("section.stage", h("p#lesson-name.name", photo?.title), picture(photo)),
    strip(),
    h("aside.side", form(photo), tableNotes(lesson.table), curveCard(lesson), trainingCard(lesson), videoCard(lesson.videos)));
}

export const teachTab = {
  load,
  draw,
  busy: () => lesson?.busy || lesson?.training.state === "running",
  enter: () => setTimeout(() => $("guess")?.focus({ preventScroll: true })),
  key(event) {
    if (/^[\d~]$/.test(event.key)) $("guess")?.focus();
  },
};
