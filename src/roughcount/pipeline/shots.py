"""Reading the pictures of a total: each photo, and the frames that cover each video."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path

from PIL import Image

from roughcount.analysis.totals.best_view import detail
from roughcount.analysis.totals.homography import Homography
from roughcount.analysis.totals.pans import FOLLOW_INTERVAL, FOLLOW_SIDE, Pan
from roughcount.analysis.totals.registration import Features, find_features, working_size
from roughcount.analysis.totals.total import Source
from roughcount.core.text import printable, running_time
from roughcount.errors import InputError
from roughcount.inputs.cameras.addresses import redacted
from roughcount.inputs.clock import photo_clock
from roughcount.inputs.discovery import Item, Kind
from roughcount.inputs.faults import is_blackout
from roughcount.inputs.photos import Size, check_photo, open_photo
from roughcount.inputs.video.decoding import Frame, Video
from roughcount.pipeline.sampling import sampled_to_the_end
from roughcount.progress import Progress

MOST_SHOTS = 300


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo, or the frame at `time` seconds of a video."""

    source: Source
    time: float | None
    photo: str | bytes
    """What the counter is given."""
    preview: bytes
    size: Size
    features: Features
    detail: float
    glimpse: bool = False


class Shots:
    """Reads `items`. A file that cannot be read at all is an error: its people would be missing."""

    def __init__(self, items: Sequence[Item], progress: Progress) -> None:
        self.shots: list[Shot] = []
        self.sources: list[Source] = []
        self.followed: dict[tuple[int, int], Homography] = {}
        """Links between shots that come from following a video's camera."""
        self.left_out: list[str] = []
        self.failures: list[str] = []
        self._progress = progress
        _check_number(len(items))
        if faults := [fault for item in items if (fault := _fault(item))]:
            raise InputError("\n".join(faults))
        for item in progress.track("Reading pictures", items):
            with Path(item.path).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if any(each.sha256 == digest for each in self.sources):
                progress.note(printable(f"Skipped (a copy of an earlier file): {item.path}"))
            elif item.kind is Kind.PHOTO:
                self._photo(self._source(item, digest, photo_clock(item.path)))
            else:
                with Video(Path(item.path)) as video:
                    clock, pan = video.started, self._follow(item.path, video)
                self._frames(self._source(item, digest, clock, pan.stands_still), pan)

    def _source(
        self, item: Item, digest: str, clock: datetime | None, still: bool = False
    ) -> Source:
        self.sources.append(Source(item.path, digest, clock, still))
        return self.sources[-1]

    def _photo(self, source: Source) -> None:
        photo = open_photo(source.path, at_least=working_size)
        if is_blackout(photo.image):
            self.left_out.append(f"{source.path} shows nothing.")
        else:
            self.shots.append(_shot(source, None, source.path, photo.image, photo.size))

    def _follow(self, path: str, video: Video) -> Pan:
        pan, seen = Pan(), []
        try:
            for frame in _samples(video):
                image = frame.image(FOLLOW_SIDE)
                blackout = is_blackout(image)
                pan.add(frame.time, None if blackout else image)
                seen.append((frame.time, blackout))
                if video.duration:
                    self._progress.update("Following the camera", frame.time / video.duration)
        except InputError as error:
            if not seen:
                raise
            self.failures.append(str(error))
        for blackout, stretch in groupby(seen, lambda each: each[1]):
            if blackout:
                times = [running_time(time) for time, _ in stretch]
                self.left_out.append(f"{path} shows nothing from {times[0]} to {times[-1]}.")
        return pan

    def _frames(self, source: Source, pan: Pan) -> None:
        """A second pass, since only the whole way of the camera tells which frames are needed."""
        keyframes = pan.keyframes()
        _check_number(len(self.shots) + len(keyframes))
        with Video(Path(source.path)) as video:
            frames = enumerate(_samples(video))
            for key in self._progress.track("Reading frames", keyframes):
                frame = next(frame for number, frame in frames if number == key.number)
                if key.from_previous is not None:
                    self.followed[len(self.shots) - 1, len(self.shots)] = key.from_previous
                image = frame.image()
                kept = _jpeg(image, quality=97)
                self.shots.append(_shot(source, frame.time, kept, image, image.size, key.glimpse))


def _samples(video: Video) -> Iterator[Frame]:
    return sampled_to_the_end(video.frames(), FOLLOW_INTERVAL)


def _shot(
    source: Source,
    time: float | None,
    photo: str | bytes,
    image: Image.Image,
    size: Size,
    glimpse: bool = False,
) -> Shot:
    small = image.resize(working_size(size))
    features = find_features(small)
    preview = _jpeg(small, quality=85)
    return Shot(source, time, photo, preview, size, features, detail(features.grey, size), glimpse)


def _jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return encoded.getvalue()


def _fault(item: Item) -> str | None:
    if item.kind is Kind.STREAM:
        return f"{redacted(item.path)}: a total needs files. Save the video first."
    try:
        if item.kind is Kind.PHOTO:
            check_photo(Path(item.path))
    except InputError as error:
        return str(error)
    return item.error


def _check_number(shots: int) -> None:
    if shots > MOST_SHOTS:
        raise InputError(
            f"A total joins {MOST_SHOTS} pictures at most, and this one needs {shots:,}. "
            "Give fewer photos, or a shorter video."
        )
