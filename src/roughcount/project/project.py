"""A project's parts, and what concerns several of them: asking, removing, and what is kept."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from roughcount.core.labels import Label
from roughcount.counting.folder import FAST_NAME
from roughcount.inputs.photos import check_photo
from roughcount.inputs.typed_counts import parse_guess
from roughcount.pipeline.store import Store
from roughcount.project.active_learner import ActiveLearner
from roughcount.project.catalogue import Catalogue
from roughcount.project.counting_queue import CountingQueue
from roughcount.project.drawings import Drawings
from roughcount.project.errors import Busy
from roughcount.project.file_state import FileState
from roughcount.project.guesses import Guesses
from roughcount.project.home import FRAMES, claimed_home
from roughcount.project.marking import Marking
from roughcount.project.models import Models
from roughcount.project.pictures import Pictures
from roughcount.project.results import Results
from roughcount.project.spot_checks import SpotChecks
from roughcount.project.tasks import TaskRunner
from roughcount.project.things import Things
from roughcount.project.totals import Totals
from roughcount.project.trainer import Trainer
from roughcount.project.uploads import Uploads
from roughcount.project.watched import Watched

MOST_SENT_BYTES = 1_000_000_000
Deletable = Literal["uploads", "frames", "work"]


@contextmanager
def open_project(
    folder: Path | None,
    model: str | None = None,
    cameras: Sequence[Path] = (),
    base: str | None = None,
) -> Iterator["Project"]:
    """`model` is what `--model` gave, and `base` a model to teach in place of the shipped ones."""
    with claimed_home(folder) as home, Store(home.hidden / "page.db") as store:
        catalogue = Catalogue(home, store)
        with closing(TaskRunner(catalogue.changed)) as tasks:
            yield Project(catalogue, tasks, model, Watched(cameras, home.served), base)


class Project:
    def __init__(
        self,
        catalogue: Catalogue,
        tasks: TaskRunner,
        model: str | None,
        watched: Watched,
        base: str | None,
    ) -> None:
        self.catalogue, self.home, self.watched = catalogue, catalogue.home, watched
        self.tasks, self.uploads = tasks, Uploads(catalogue)
        catalogue.scan()
        self.models = Models(catalogue, model)
        self.pictures = Pictures(catalogue)
        self.pictures.tidy()
        self.drawings = Drawings(catalogue, self.pictures)
        self.results = Results(catalogue, self.drawings)
        self.guesses = Guesses(catalogue)
        self.marking = Marking(catalogue, self.drawings, self.pictures, self.guesses)
        self.guesses.follow_checks()
        self.totals = Totals(catalogue, tasks, self.models, self.drawings)
        self.spot_checks = SpotChecks(catalogue, self.drawings, self.results, self.totals)
        self.things = Things(catalogue, tasks, self.models)
        self.learner = ActiveLearner(catalogue, tasks, self.guesses, base or FAST_NAME)
        self.trainer = Trainer(catalogue, tasks, self.models, self.guesses, base)
        self.queue = CountingQueue(catalogue, tasks, self.models, self.drawings, self.pictures)

    @property
    def blurs(self) -> bool:
        """Whether the user has chosen to have downloads blurred."""
        return bool(self.catalogue.store.note("blur"))

    @blurs.setter
    def blurs(self, blur: bool) -> None:
        with self.catalogue.store.transaction():
            self.catalogue.store.set_note("blur", blur)

    def refresh(self) -> None:
        """Notice what has changed in the folder."""
        self.catalogue.refresh()
        self.guesses.follow_checks()

    def draw(
        self, key: str, content: Any, replaces: str | None, name: str, ids: dict[str, str]
    ) -> str | None:
        """As `Drawings.draw`. A part that is no longer left out ends a check."""
        drawing = self.drawings.draw(key, content, replaces, name, ids)
        self.guesses.follow_checks()
        return drawing

    def count(self, files: Sequence[FileState], **options: Any) -> None:
        """Have them counted, unless they are under these `options`: an `interval` or a `scale`."""
        now, wanted = time.time(), []
        with self.catalogue.lock:
            for place, file in enumerate(self.catalogue.get(each.id) for each in files):
                # Videos are taken in the order of this time, and photos against it.
                asked = now + 1e-6 * (place if file.is_video else -place)
                changed = file.but(**options)
                if changed.interval != file.interval:
                    changed = changed.but(earlier={})
                if changed != file or file.state == "offered" or file.error:
                    wanted.append(changed.afresh(asked=asked))
                elif file.state == "waiting" and not file.is_video:
                    wanted.append(file.but(asked=asked))
            self.catalogue.put(*wanted)

    def guess(self, file: FileState, text: str | None) -> None:
        """`None` takes back all the photo's guesses."""
        if text is None:
            self.guesses.remove(file, exact=False)
            return
        label = Label(*parse_guess(text))
        check_photo(self.catalogue.path(file))  # What cannot be read never enters the table.
        self.guesses.put(file, label)

    def take_frames(self, file: FileState, number: int) -> dict[str, Any]:
        from roughcount.inputs.video.stills import save_stills

        frames, damage = save_stills(self.catalogue.path(file), self.home.own / FRAMES, number)
        self.catalogue.scan()
        return {"frames": frames} | ({"warning": self.home.relative(damage)} if damage else {})

    def remove(self, files: Sequence[FileState]) -> None:
        """Forget their counts, zones and marks. A copy is deleted, with all that shows it."""
        if copies := [each for each in files if each.is_copy and not each.is_sent]:
            self.remove_totals(self.totals.showing(copies))
            self.guesses.remove_photos(copies)
        keys = {each.id for each in files}
        self.spot_checks.remove(lambda each: not each.total and keys.intersection(each.files))
        with self.catalogue.disk:
            with self.catalogue.lock:
                files = [self.catalogue.find(each.id) or each for each in files]
                self.catalogue.forget(files)
                self.drawings.tidy(files)
            for file in files:
                self.queue.let_go(file)
                self.pictures.forget(file)
                if file.is_copy:
                    self.uploads.delete(file)
        self.guesses.follow_checks()

    def remove_totals(self, keys: Sequence[str]) -> None:
        self.totals.remove(keys)
        self.spot_checks.remove(lambda each: each.total in keys)

    def make_room(self) -> None:
        """Forget the oldest counts that programs sent, once they take too much."""
        sent = [each for each in self.catalogue.kept() if each.is_sent and not each.is_pending]
        sent.sort(key=lambda file: -file.asked)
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

    def delete(self, kind: Deletable, stop_training: bool) -> None:
        """`work` is every count, zone, mark and total. Guesses and models stay."""
        if self.trainer.is_running and not stop_training:
            raise Busy("A model is being trained on this. Wait for it, or stop it first.")
        self.trainer.stop()
        self.catalogue.scan()
        files = self.catalogue.kept()
        if kind == "uploads":
            self.remove([each for each in files if each.is_upload or each.is_sent])
        elif kind == "frames":
            self.remove([each for each in files if each.name.startswith(f"{FRAMES}/")])
        else:
            self.totals.remove([each["id"] for each in self.totals.listed()])
            self.spot_checks.remove(lambda _: True)
            self.remove([each for each in files if each.is_sent or not each.is_copy])
            self._start_again([each for each in files if each.is_copy and not each.is_sent])
        self.learner.forget()
        self.things.forget()
        self.catalogue.store.compact()

    def _start_again(self, copies: list[FileState]) -> None:
        self.catalogue.put(*(each.as_new() for each in copies))
        self.drawings.tidy(copies)
        for file in copies:
            self.queue.let_go(file)
            self.pictures.forget(file)
        self.guesses.follow_checks()


def _measured(paths: list[Path]) -> dict[str, int]:
    sizes = []
    for target in (target for path in paths for target in (path, *path.rglob("*"))):
        with suppress(OSError):
            sizes += [target.stat().st_size] if target.is_file() else []
    return {"files": len(sizes), "bytes": sum(sizes)}
