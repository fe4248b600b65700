// The Teach tab: one guess per photo. The model's count shows only once the guess is saved.

import { $, element, fitToPicture, json, reporting, server, setText } from "./common.js";
import { showGuessCount, watchTraining } from "./training.js";

let photos = [];
let position = 0;
let saving = false;

export async function openLesson() {
  const library = server.folder ? await json("GET", "api/library") : { photos: [], videos: [] };
  photos = library.photos;
  $("teach-empty").hidden = photos.length > 0;
  $("lesson").hidden = !photos.length;
  $("videos-card").hidden = !library.videos.length;
  $(photos.length ? "videos" : "first-videos").replaceChildren(...library.videos.map(videoItem));
  $("teach-command").hidden = library.videos.length > 0;
  $("teach-empty-text").textContent = library.videos.length
    ? "Take frames from a video, type a rough guess for each, and get a model for that camera."
    : "Type one rough guess per photo, and get a model for your camera, birds or cells. " +
      "Start roughcount with a folder that holds photos or video:";
  if (!photos.length) return;
  show(Math.max(0, photos.findIndex((photo) => photo.guess === null)));
  await watchTraining();
}

function videoItem(name) {
  const button = element("button", {}, "Take frames");
  button.onclick = reporting(async () => {
    Object.assign(button, { disabled: true, textContent: "Taking…" });
    await json("POST", "api/frames", { video: name }).finally(openLesson);
  });
  return element("li", {}, element("span", { className: "label", title: name }, name), button);
}

const address = (photo) => `api/photo?${new URLSearchParams({ name: photo.name })}`;

function show(index) {
  position = (index + photos.length) % photos.length;
  const photo = photos[position];
  $("lesson-photo").src = address(photo);
  $("lesson-position").textContent = `${position + 1} of ${photos.length}`;
  $("lesson-name").textContent = photo.name;
  $("take-back").hidden = photo.guess === null;
  setText("guess-error", null);
  $("guess").value = photo.guess ?? "";
  $("guess").focus({ preventScroll: true });
  $("guess").select();
  showGuessCount(photos.filter((each) => each.guess !== null).length);
}

async function save(guess) {
  // Until the next photo is on screen, a guess would be one at the last.
  if (saving || !$("lesson-photo").complete) return;
  saving = $("guess").readOnly = true;
  const photo = photos[position];
  try {
    const answer = await json("PUT", "api/guess", { photo: photo.name, guess });
    photo.guess = answer.guess;
    const done = photos.every((each) => each.guess !== null) ? " That was the last photo." : "";
    $("reveal").textContent = answer.model
      ? `Saved. You said ${answer.guess} and the model said ${answer.model.text.count}.${done}`
      : "Guess removed.";
    show(guess === null || done ? position : position + 1);
  } catch (error) {
    setText("guess-error", `Not saved: ${error.message}`);
  } finally {
    saving = $("guess").readOnly = false;
  }
}

fitToPicture($("lesson-photo"));
$("guess-form").onsubmit = (event) => {
  event.preventDefault();
  if ($("guess").value.trim()) save($("guess").value);
};
$("previous").onclick = () => saving || show(position - 1);
$("skip").onclick = () => saving || show(position + 1);
$("take-back").onclick = () => save(null);
