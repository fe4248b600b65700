"""Saving frames from all along a video as photos."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roughcount.errors import InputError
from roughcount.files import atomic_file
from roughcount.inputs.video.decoding import Video, sampled

_HASHED_BYTES = 1_000_000


class Stills(NamedTuple):
    frames: int
    damage: str | None
    """Why the video could not be read to its end."""


def save_stills(source: Path, folder: Path, number: int) -> Stills:
    """Into a folder below `folder`. A frame that is there already is not saved again."""
    with source.open("rb") as file:
        digest = hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()[:8]
    own = folder / f"{source.stem[:48].lstrip('.')}-{digest}"
    every, saved = max(_length(source) / number, 0.001), 0
    try:
        with Video(source) as video:
            for frame in sampled(video.frames(), every):
                if saved < number:
                    frame.image().save(encoded := io.BytesIO(), "JPEG", quality=95)
                    _save_once(encoded.getvalue(), own / f"{frame.time:010.3f}s.jpg")
                    saved += 1
    except InputError as error:
        if not saved:
            raise
        return Stills(saved, str(error))
    return Stills(saved, None)


def _length(source: Path) -> float:
    with Video(source) as video:
        if video.duration and video.timestamped:
            return video.duration
        length = 0.0
        with suppress(InputError):  # The pass that saves reports the damage.
            for frame in video.frames():
                length = frame.time
        return length


def _save_once(content: bytes, target: Path) -> None:
    earlier = target.parent.parent.glob(f"*/{target.name}")
    if not any(each.read_bytes() == content for each in earlier):
        with atomic_file(target) as scratch:
            scratch.write_bytes(content)
