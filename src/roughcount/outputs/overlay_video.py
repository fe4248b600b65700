"""A copy of a video with the heat map, the lines and the tracks drawn in."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image

from roughcount.core.drawing import overlaid
from roughcount.core.estimate import Estimate
from roughcount.core.track_drawing import draw_tracks
from roughcount.core.tracks import Track
from roughcount.errors import InputError
from roughcount.files import atomic_file
from roughcount.inputs.video.decoding import Video
from roughcount.inputs.video.frames import Frame
from roughcount.outputs.heatmaps import fitted

_LONGEST_SIDE = 1280
_TICK = Fraction(1, 1000)


class OverlayVideo:
    """Every frame of `source` before `until` seconds, under the latest map.

    Without a file it has the counted frames alone.
    """

    def __init__(
        self,
        target: Path,
        source: Path | None,
        size: tuple[int, int],
        every: float,
        until: float,
        blur: bool = False,
    ) -> None:
        width, height = fitted(size, _LONGEST_SIDE)
        self._size = (width + width % 2, height + height % 2)  # H.264 needs even sides.
        self.target, self._every, self._blur, self._end = target, every, blur, 0.0
        self._closing = ExitStack()
        scratch = self._closing.enter_context(atomic_file(target, keep=True))
        self._container = self._closing.enter_context(av.open(f"file:{scratch}", "w", "mp4"))
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast"})
        encoder = self._stream.codec_context
        encoder.width, encoder.height = self._size
        encoder.pix_fmt, encoder.time_base = "yuv420p", _TICK
        video = self._closing.enter_context(Video(source)) if source else None
        self._frames = _readable(video, until) if video else None
        self._waiting: Frame | None = None
        self._latest: tuple[Estimate, Image.Image] | None = None
        self._tracks: Sequence[Track] = ()
        self._last_tick = -1

    def add(self, estimate: Estimate) -> None:
        assert estimate.time is not None and estimate.picture is not None
        # An estimate's tracks lead up to it, while its map stands for the frames after it.
        self._tracks = estimate.tracks
        self._copy_until(estimate.time)
        # Marks would jump about, and change their numbers with every count.
        self._latest = estimate, estimate.layer(self._size, marks=False)
        self._end = estimate.time + self._every
        if self._frames is None:
            self._write(estimate.picture(), estimate.time)

    def close(self) -> None:
        """Copy the frames that the last map stands for, and finish the file."""
        with self._closing:
            self._copy_until(self._end)
            self._container.mux(self._stream.encode())

    def _copy_until(self, time: float) -> None:
        while self._frames and (frame := self._waiting or next(self._frames, None)):
            self._waiting = frame if frame.time >= time else None
            if self._waiting:
                return
            self._write(frame.image(_LONGEST_SIDE), frame.time)

    def _write(self, image: Image.Image, time: float) -> None:
        tick = round(time / _TICK)
        if self._latest is None or tick <= self._last_tick:
            return
        (estimate, layer), image = self._latest, image.resize(self._size)
        picture = overlaid(estimate.blurred(image) if self._blur else image, layer)
        draw_tracks(picture, self._tracks, time, self._size[0] / estimate.map.size[0])
        frame = av.VideoFrame.from_bytes(picture.convert("RGBA").tobytes(), *self._size)
        frame.pts, frame.time_base, self._last_tick = tick, _TICK, tick
        self._container.mux(self._stream.encode(frame))


def _readable(video: Video, until: float) -> Iterator[Frame]:
    # The pass that counts reports the damage.
    with suppress(InputError):
        yield from video.frames(until=until)
