"""Decoding video into upright frames on their real timestamps."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
from av.container import InputContainer
from PIL import Image

from roughcount.errors import InputError
from roughcount.inputs.addresses import redacted

_NETWORK_TIMEOUT_SECONDS = 8.0
_NETWORK_PROTOCOLS = "http,https,httpproxy,tcp,tls,udp,rtp,srtp,rtsp,rtmp,rtmps,srt,crypto"
# These carry no times, and FFmpeg makes some up at 25 frames a second.
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
# A file that stops this long before its stated end was cut short.
_MISSING_SECONDS = 1.0
# Timestamps are rounded to the container's tick, which is often a millisecond.
_TICK = 1e-3
# PyAV 18 refuses tags that are not UTF-8 unless told otherwise. Later releases lack the option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}

# Which options apply is known only once a server has answered.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


@dataclass(frozen=True)
class Frame:
    time: float
    """Seconds since the first frame."""
    _decoded: av.VideoFrame
    _pixel_shape: Fraction

    def image(self, longest_side: int | None = None) -> Image.Image:
        """Upright RGB with square pixels. Converting costs more than decoding, so it waits."""
        width, height = float(self._decoded.width * self._pixel_shape), self._decoded.height
        scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
        pixels = self._decoded.to_ndarray(
            width=max(1, round(width * scale)), height=max(1, round(height * scale)), format="rgb24"
        )
        return Image.fromarray(pixels).rotate(self._decoded.rotation, expand=True)


class Video:
    """An open file or stream. Use it in a `with` block."""

    def __init__(self, source: Path | str) -> None:
        """A `Path` is a file and a `str` is a stream's address."""
        self.name = str(source) if isinstance(source, Path) else redacted(source)
        self._container = self._open(source)
        pictures = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not pictures or pictures[0].codec_context is None:
            self._container.close()
            raise InputError(f"{self.name}: there is no video in it that can be decoded")
        self._stream = pictures[0]
        # Frame threads would report an error late, or not at all.
        self._stream.codec_context.thread_type = "SLICE"
        self.duration = self._stated_duration()
        self.timestamped = self._container.format.name not in _UNTIMED_FORMATS
        sized = (self._container.size or 0) > 0 and self._container.format.name != "hls"
        self.live = isinstance(source, str) and self.duration is None and not sized

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    @property
    def started(self) -> datetime | None:
        """When recording began, if the file says."""
        tags = {key.lower(): value for key, value in self._container.metadata.items()}
        for key in ("com.apple.quicktime.creationdate", "creation_time"):
            try:
                clock = datetime.fromisoformat(tags.get(key, ""))
            except ValueError:
                continue
            # A camera whose clock was never set writes 1904 or 1970.
            if clock.year > 1971:
                return clock
        return None

    def frames(self) -> Iterator[Frame]:
        """Every whole frame. Damage raises `InputError` after the frames that could be read."""
        interval = 1 / float(self._stream.guessed_rate or 25)
        pixel_shape = Fraction(self._stream.sample_aspect_ratio or 1)
        origin = time = None
        damage: str | None = None
        smeared = False
        for decoded in self._decode():
            if isinstance(decoded, str):
                damage = damage or f"{decoded} near {time or 0:.1f} s"
                smeared = True
                continue
            following = 0.0 if time is None else time + interval
            if decoded.time is None:
                time = following
            else:
                # Joined recordings and restarted cameras begin their timestamps again.
                if origin is None or decoded.time - origin < following - _MISSING_SECONDS:
                    origin = decoded.time - following
                time = max(decoded.time - origin, time or 0.0)
            # Frames lean on those before them, so damage lasts until the next key frame.
            smeared = smeared and not decoded.key_frame
            if not smeared:
                yield Frame(time, decoded, pixel_shape)
            if decoded.duration and decoded.time_base:
                interval = float(decoded.duration * decoded.time_base)
        if damage:
            raise InputError(f"{self.name}: {damage}")
        if time is None:
            raise InputError(f"{self.name}: no frame could be read")
        if self.duration and time + interval < self.duration - _MISSING_SECONDS:
            raise InputError(f"{self.name}: cut short at {time:.1f} s of {self.duration:.1f} s")

    def _decode(self) -> Iterator[av.VideoFrame | str]:
        """Frames, and a description in place of each stretch that is lost."""
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:
                    yield "damaged"
                    continue
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    yield "damaged"
                    continue
                yield from ("damaged" if frame.is_corrupt else frame for frame in frames)
        except av.FFmpegError as error:
            yield f"reading stopped ({error.strerror})"

    def _stated_duration(self) -> float | None:
        stream, container = self._stream, self._container
        if container.format.name == "avi" and stream.frames and stream.time_base:
            # FFmpeg shortens a truncated AVI's duration to what is left. Its header does not.
            return float(stream.frames * stream.time_base)
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if tag := stream.metadata.get("DURATION"):
            hours, minutes, seconds = (["0", "0", *tag.split(":")])[-3:]
            try:
                end = 3600 * float(hours) + 60 * float(minutes) + float(seconds)
            except ValueError:
                return None
            return end - float((stream.start_time or 0) * (stream.time_base or 0)) or None
        # With sound in the file, the container's length need not be the picture's.
        if container.duration and len(container.streams) == 1:
            return container.duration / av.time_base
        return None

    def _open(self, source: Path | str) -> InputContainer:
        # The lists keep a playlist that poses as a file off the network, and a stream off the disk.
        if isinstance(source, Path):
            target, options, timeout = f"file:{source}", {"protocol_whitelist": "file"}, None
        else:
            target, timeout = source, _NETWORK_TIMEOUT_SECONDS
            options = {"protocol_whitelist": _NETWORK_PROTOCOLS, "rtsp_flags": "prefer_tcp"}
        try:
            container: InputContainer = av.open(
                target, "r", container_options=options, timeout=timeout, **_ANY_TAGS
            )
        except av.FFmpegError as error:
            # The error's own text repeats the address, password and all.
            reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
            raise InputError(f"{self.name}: cannot be opened as video ({reason})") from None
        return container


def sampled(frames: Iterable[Frame], every: float) -> Iterator[Frame]:
    """The first frame at or after each multiple of `every` seconds. None is given twice."""
    due = 0.0
    for frame in frames:
        if frame.time >= due - _TICK:
            due = (math.floor((frame.time + _TICK) / every) + 1) * every
            yield frame
