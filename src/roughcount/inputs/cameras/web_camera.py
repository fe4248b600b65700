"""A camera that sends whole pictures over HTTP: snapshots, or Motion JPEG. Each is a photo."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice, takewhile
from pathlib import PurePosixPath
from typing import Self

from PIL import Image

from roughcount.errors import InputError
from roughcount.inputs.cameras.addresses import redacted
from roughcount.inputs.cameras.failures import Misconfigured, Unreadable
from roughcount.inputs.cameras.web import MOST_BYTES, Answer
from roughcount.inputs.photos import Size, open_photo, opened
from roughcount.inputs.suffixes import VIDEO_SUFFIXES
from roughcount.inputs.video.frames import Frame, ImageFrame

_JPEG = b"\xff\xd8\xff"
_PHOTO = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|BM|RIFF.{4}WEBP|II\*\0|MM\0\*|.{4}ftyp(avif|heic|mif1)", re.DOTALL
)
_PART = re.compile(rb"\s*(--|content-(type|length):)", re.IGNORECASE)
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*[<\[{]")
# Not a stuffed byte, a restart or padding, which all lie within the picture's data.
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd8-\xfe])")
_PASSWORD = re.compile(r"[?&;]\w*(pass|pwd)\w*=", re.IGNORECASE)


@dataclass(frozen=True)
class _JpegFrame(Frame):
    """Decoded only if it is wanted."""

    data: bytes = field(repr=False)
    size: Size
    address: str = field(repr=False)

    @property
    def aspect(self) -> float:
        return self.size[0] / self.size[1]

    def image(self, longest_side: int | None = None) -> Image.Image:
        scale = min(1.0, longest_side / max(self.size)) if longest_side else 1.0
        with _blamed_on(self.address):
            photo = open_photo(self.data, lambda x: (round(x[0] * scale), round(x[1] * scale)))
        return ImageFrame(0, photo.image).image(longest_side) if longest_side else photo.image


class WebCamera:
    """Is used as a `Video` is. Each further call of `frames` asks the camera again."""

    duration, timestamped, segmented = None, False, False

    def __init__(self, answer: Answer, stream: bool, poll: bool) -> None:
        self._client, self._stream = answer.client, stream
        self._unread: Answer | None = answer
        self.source = self._client.address
        self.name, self.live = redacted(self.source), stream or poll
        self.started: datetime | None = datetime.now().astimezone()
        self.snapshot = not stream
        """It sends one picture each time that it is asked."""

    @classmethod
    def behind(cls, answer: Answer, poll: bool) -> Self | None:
        """`None` if the answer is a video, for FFmpeg. With `poll`, a snapshot is live too."""
        if answer.media_type.startswith("multipart/") or _PART.match(start := answer.start()):
            return cls(answer, True, poll)
        _refuse_text(answer)
        if not _PHOTO.match(start):
            return None
        suffix = PurePosixPath(answer.url.partition("?")[0]).suffix.lower()
        if answer.sized and (answer.media_type.startswith("video/") or suffix in VIDEO_SUFFIXES):
            return None
        # Some send JPEGs back to back without end. A photo may hold a second, and an MPO more.
        endless = start.startswith(_JPEG) and not answer.sized
        first = list(islice(jpegs(answer.ahead()), 3)) if endless else []
        return cls(answer, len(first) == 3 and b"MPF\0" not in first[0], poll)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def frames(
        self, give_up: Callable[[], bool] = lambda: False, until: float = math.inf
    ) -> Iterator[Frame]:
        """They carry no time of their own."""
        answer, self._unread = self._unread or self._client.get(), None
        with closing(answer):
            if self._stream:
                yield from self._motion(takewhile(lambda _: not give_up(), answer.stream()))
                return
            _refuse_text(answer)
            data = answer.whole()
        with _blamed_on(self.source):
            image = open_photo(data).image
        yield ImageFrame(0.0, image, snapshot=True)

    def _motion(self, chunks: Iterator[bytes]) -> Iterator[Frame]:
        number = 0
        for data in jpegs(chunks):
            try:
                with opened(data) as (picture, _):
                    size = picture.size
            except InputError:
                continue
            number += 1
            yield _JpegFrame(0.0, data, size, self.source, snapshot=self.snapshot and number == 1)
        # Some cameras wrap a snapshot as a stream of one picture.
        self.snapshot = number == 1
        if not number:
            raise Unreadable(self.source, "its stream holds no whole JPEG picture")


def jpegs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each whole JPEG, as soon as it has ended.

    Cameras get the boundaries and lengths of Motion JPEG wrong in many ways, so these are
    ignored, and each picture's own markers say where it ends.
    """
    held, at, inside = bytearray(), 0, False
    for chunk in chunks:
        held += chunk
        while marker := _MARKER.search(held, at):
            kind, begin, end = marker[1], marker.start(), marker.end()
            if kind == b"\xd8":
                del held[:begin]
                at, inside = 2, True
            elif not inside:
                at = end
            elif kind == b"\xd9":
                yield bytes(held[:end])
                at, inside = end, False
            elif len(held) >= end + 2:
                # Passes over a segment, and so over any thumbnail in it.
                at = end + int.from_bytes(held[end : end + 2])
            else:
                break
        else:
            at = max(at, len(held) - 1)
        if not inside or len(held) > MOST_BYTES:
            held, at, inside = held[-1:], 0, False


def _refuse_text(answer: Answer) -> None:
    """Many cameras answer a wrong address or login with a page, and call that a success."""
    address, start = answer.client.address, answer.start()
    if not start:
        raise Unreadable(address, "its answer is empty")
    if _PAGE.match(start):
        kind = Misconfigured if _PASSWORD.search(address) else Unreadable
        raise kind(address, "it answers with text, not a picture; check the address and the login")


@contextmanager
def _blamed_on(address: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        reason = str(error).partition(": ")[2]
        raise Unreadable(address, f"its picture cannot be read: {reason}") from None
