"""A project's parts, and what concerns several of them: asking, removing, and what is kept."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from roughcount.core.labels import Label
from roughcount.counting.folder import FAST_NAME
from roughcount.errors import RoughcountError
from roughcount.inputs.photos import check_photo
from roughcount.inputs.typed_counts import parse_guess
from roughcount.learning.heads.choosing import most_varied
from roughcount.pipeline.store import Store
from roughcount.project.catalogue import Catalogue, afresh
from roughcount.project.drawings import Drawings
from roughcount.project.entry import Entry
from roughcount.project.guesses import Guesses
from roughcount.project.home import FRAMES, claimed_home
from roughcount.project.marking import Marking
from roughcount.project.models import Models
from roughcount.project.pictures import Pictures
from roughcount.project.results import Results
from roughcount.project.totals import Totals
from roughcount.project.trainer import Trainer
from roughcount.project.tutor import Tutor
from roughcount.project.uploads import Uploads
from roughcount.project.watched import Watched
from roughcount.project.worker import Worker

MOST_SENT_BYTES = 1_000_000_000
_MOST_VARIED = 300


@contextmanager
def open_project(
    folder: Path | None,
    model: str | None = None,
    cameras: Sequence[Path] = (),
    base: str | None = None,
) -> Iterator["Project"]:
    """`model` is what `--model` gave, and `base` a model to teach in place of the shipped ones."""
    with (
        claimed_home(folder) as home,
        Store(home.hidden / "page.db") as store,
        ExitStack() as stack,
    ):
        project = Project(Catalogue(home, store), model, Watched(cameras, home.served), base)
        for end in (project.worker.close, project.totals.close, project.tutor.stop):
            stack.callback(end)
        stack.callback(project.trainer.stop)
        yield project


class Project:
    def __init__(
        self, catalogue: Catalogue, model: str | None, watched: Watched, base: str | None
    ) -> None:
        self.catalogue, self.home, self.watched = catalogue, catalogue.home, watched
        self.uploads = Uploads(catalogue)
        catalogue.scan()
        self.models = Models(catalogue, model)
        self.pictures = Pictures(catalogue)
        self.pictures.tidy()
        self.drawings = Drawings(catalogue, self.pictures)
        self.results = Results(catalogue, self.drawings)
        self.guesses = Guesses(catalogue)
        self.marking = Marking(catalogue, self.drawings, self.pictures, self.guesses)
        self.totals = Totals(catalogue, self.models)
        self.tutor = Tutor(catalogue, self.guesses, base or FAST_NAME)
        self.trainer = Trainer(catalogue, self.models, self.guesses, self.tutor.cache, base)
        self.worker = Worker(catalogue, self.models, self.drawings, self.pictures)

    def count(self, entries: Sequence[Entry], **options: Any) -> None:
        """Have them counted, unless they are under these `options`: an `interval` or a `scale`."""
        now, wanted = time.time(), []
        with self.catalogue.lock:
            for place, entry in enumerate(self.catalogue.get(each.id) for each in entries):
                # Videos are taken in the order of this time, and photos against it.
                asked = now + 1e-6 * (place if entry.is_video else -place)
                changed = entry.but(**options)
                if changed != entry or entry.state == "offered" or entry.error:
                    wanted.append(afresh(changed, asked=asked))
                elif entry.state == "waiting" and not entry.is_video:
                    wanted.append(entry.but(asked=asked))
            self.catalogue.put(*wanted)

    def guess(self, entry: Entry, text: str | None) -> None:
        """`None` takes back all the photo's guesses, and an exact count that no check gave."""
        if text is None:
            self.guesses.remove(entry, guesses=True, exact=not entry.is_checked)
            return
        label = Label(*parse_guess(text))
        check_photo(self.catalogue.path(entry))  # What cannot be read never enters the table.
        self.guesses.put(entry, label)

    def take_frames(self, entry: Entry, number: int) -> dict[str, Any]:
        from roughcount.inputs.video.stills import save_stills

        frames, damage = save_stills(self.catalogue.path(entry), self.home.own / FRAMES, number)
        self.catalogue.scan()
        return {"frames": frames} | ({"warning": self.home.relative(damage)} if damage else {})

    def varied_photos(self) -> list[Entry]:
        """Most varied first, as far as an even sample goes. Of that, none that cannot be read."""
        photos = [each for each in self.catalogue.listed() if not each.is_video]
        stride, looks = max(1, -(-len(photos) // _MOST_VARIED)), {}
        for entry in photos[::stride]:
            with suppress(RoughcountError), Image.open(self.pictures.thumbnail(entry)) as image:
                looks[entry] = np.array(image.resize((24, 24)), np.float32).ravel()
        sample = list(looks)
        order = most_varied(np.stack(list(looks.values()))) if looks else []
        return [sample[index] for index in order] + [x for n, x in enumerate(photos) if n % stride]

    def remove(self, entries: Sequence[Entry]) -> None:
        """Forget their counts, zones and marks. An upload is deleted, with all that shows it."""
        uploads = [each for each in entries if each.is_upload]
        if uploads:
            self.totals.remove(self.totals.showing(uploads))
            self.guesses.remove_photos(uploads)
        with self.catalogue.disk:
            with self.catalogue.lock:
                entries = [self.catalogue.find(each.id) or each for each in entries]
                self.catalogue.forget(entries)
                self.drawings.tidy(entries)
            for entry in entries:
                self.worker.let_go(entry)
                self.pictures.forget(entry)
                if entry.is_upload or entry.is_sent:
                    self.uploads.delete(entry)

    def make_room(self) -> None:
        """Forget the oldest counts that programs sent, once they take too much."""
        sent = [each for each in self.catalogue.kept() if each.is_sent and not each.is_pending]
        sent.sort(key=lambda entry: -entry.asked)
        over = np.cumsum([each.kept_bytes for each in sent]) > MOST_SENT_BYTES
        if oldest := [each for each, is_over in zip(sent, over, strict=True) if is_over]:
            self.remove(oldest)

    def kept(self) -> dict[str, dict[str, Any]]:
        """All that the page has written, by kind."""
        models = [
            Path(x) for x in self.models.sources().values() if Path(x).parent == self.home.own
        ]
        places = {
            "uploads": [self.uploads.folder],
            "work": [self.home.hidden],
            "guesses": [self.home.table],
            "frames": [self.home.own / FRAMES],
            "models": models,
        }
        return {
            kind: {"paths": list(map(str, paths)), **_measured(paths)}
            for kind, every in places.items()
            if (paths := [each for each in every if each.exists()])
        }

    def delete(self, kind: Literal["uploads", "work"]) -> None:
        """`work` is every count, zone, mark and total. Labels and models stay."""
        self.trainer.stop()
        self.catalogue.scan()
        entries = self.catalogue.kept()
        if kind == "uploads":
            self.remove([each for each in entries if each.is_upload or each.is_sent])
        else:
            self.totals.remove([each["id"] for each in self.totals.listed()])
            self.remove([each for each in entries if not each.is_upload])
            self._start_again([each for each in entries if each.is_upload])
        self.tutor.forget()
        self.catalogue.store.compact()

    def _start_again(self, uploads: list[Entry]) -> None:
        self.catalogue.put(*(each.as_new() for each in uploads))
        self.drawings.tidy(uploads)
        for entry in uploads:
            self.worker.let_go(entry)
            self.pictures.forget(entry)


def _measured(paths: list[Path]) -> dict[str, int]:
    sizes = []
    for file in (file for path in paths for file in (path, *path.rglob("*"))):
        with suppress(OSError):
            sizes += [file.stat().st_size] if file.is_file() else []
    return {"files": len(sizes), "bytes": sum(sizes)}
