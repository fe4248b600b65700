"""Decoding video into frames on their real timestamps."""

import math
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import av
from av.format import Flags

from roughcount.inputs.cameras.addresses import redacted
from roughcount.inputs.cameras.failures import Unreadable
from roughcount.inputs.clock import clock_in_name
from roughcount.inputs.video.containers import READ_ERRORS, cause_of, open_track
from roughcount.inputs.video.decoded import DecodedFrame
from roughcount.inputs.video.frames import TICK, Frame, sampled

if TYPE_CHECKING:
    from roughcount.inputs.cameras.web import Answer

__all__ = ["Frame", "Video", "sampled"]

# These carry no times, and FFmpeg makes some up at 25 frames a second.
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "png_pipe", "image2", "h264", "hevc")
# These state their length. For the others FFmpeg estimates it from the file as it is.
_MEASURED_FORMATS = ("mov", "matroska", "avi", "asf", "flv", "mxf", "hls")
# A file that stops this long before its stated end was cut short.
_MISSING_SECONDS = 1.0


class Video:
    """An open file or stream. Use it in a `with` block, and on one thread at a time."""

    def __init__(
        self, source: Path | str, ca_file: Path | None = None, answer: "Answer | None" = None
    ) -> None:
        """A `Path` is a file and a `str` is an address, whose server `ca_file` may vouch for.

        An address that has given its `answer` already is not asked again.
        """
        self.source = source
        self.name = str(source) if isinstance(source, Path) else redacted(source)
        self._container, self._track = open_track(source, ca_file, answer)
        # Frame threads would report an error late, or not at all, and so would H.264's slices.
        decoder = self._track.codec_context
        decoder.thread_type = "NONE" if decoder.name == "h264" else "SLICE"
        self._format = self._container.format.name.split(",")[0]
        self._reached = 0.0
        self.duration = self._stated_duration()
        self.timestamped = self._format not in _UNTIMED_FORMATS
        self.segmented = self._format == "hls"
        """Frames come several seconds at a time."""
        sized = (self._container.size or 0) > 0 and not self.segmented
        self.live = isinstance(source, str) and self.duration is None and not sized

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    @property
    def started(self) -> datetime | None:
        """When recording began, if the file or its name says."""
        tags = {key.lower(): value for key, value in self._container.metadata.items()}
        for key in ("com.apple.quicktime.creationdate", "creation_time"):
            try:
                clock = datetime.fromisoformat(tags.get(key, ""))
            except ValueError:
                continue
            # A camera whose clock was never set writes 1904 or 1970.
            if clock.year > 1971:
                return clock
        return clock_in_name(self.source) if isinstance(self.source, Path) else None

    def frames(
        self, give_up: Callable[[], bool] = lambda: False, until: float = math.inf
    ) -> Iterator[Frame]:
        """Every whole frame before `until` seconds. Damage raises `InputError` after them.

        `give_up` is asked at each packet, and so can end a stream that holds no whole frame.
        """
        interval = 1 / float(self._track.guessed_rate or 25)
        pixel_shape = float(self._track.sample_aspect_ratio or 1)
        joinable = Flags.ts_discont in Flags(self._container.format.flags)
        origin = time = None
        damage: str | None = None
        smeared = False
        for decoded in self._decode(give_up):
            if isinstance(decoded, str):
                damage = damage or f"{decoded} near {time or 0:.1f} s"
                smeared = True
                if origin is None and self._track.start_time is not None:
                    origin = float(self._track.start_time * (self._track.time_base or 0))
                continue
            following = 0.0 if time is None else time + interval
            if decoded.time is None:
                time = following
            else:
                # Joined recordings and restarted cameras begin their timestamps again.
                leeway = interval - TICK if joinable and decoded.key_frame else _MISSING_SECONDS
                if origin is None or decoded.time - origin < min(following - leeway, time or 0):
                    origin = decoded.time - following
                time = max(decoded.time - origin, time or 0.0)
            if time >= until:
                break
            # Frames lean on those before them, so damage lasts until the next key frame.
            smeared = smeared and not decoded.key_frame
            if not smeared:
                yield DecodedFrame(time, decoded, pixel_shape, self.name)
            if decoded.duration and decoded.time_base:
                interval = float(decoded.duration * decoded.time_base)
        if damage:
            raise Unreadable(self.source, damage)
        if time is None:
            raise Unreadable(self.source, "no frame could be read")
        end = max(time + interval, self._reached) + max(_MISSING_SECONDS, interval)
        if self._format in _MEASURED_FORMATS and time < until and end < (self.duration or 0):
            raise Unreadable(self.source, f"cut short at {time:.1f} s of {self.duration:.1f} s")

    def _decode(self, give_up: Callable[[], bool]) -> Iterator[av.VideoFrame | str]:
        """Frames, and a description in place of each stretch that is lost."""
        transport = self._format in ("mpegts", "hls")
        # These hold the decoder's set-up in their header, so even a first packet must decode.
        begun = self._format in ("mov", "matroska")
        try:
            for packet in _unflagged_at_joins(self._packets(give_up), transport):
                # A recording may begin between key frames, and a player then waits for one.
                begun = begun or packet.is_keyframe
                try:
                    frames = None if packet.is_corrupt else packet.decode()
                except av.FFmpegError:
                    frames = None
                if frames is None and begun:
                    yield "damaged"
                for frame in frames or ():
                    if begun := begun or frame.key_frame:
                        yield "damaged" if frame.is_corrupt else frame
        except READ_ERRORS as error:
            yield f"reading stopped ({cause_of(error)})"

    def _packets(self, give_up: Callable[[], bool]) -> Iterator["av.Packet[Any]"]:
        """The picture's packets. Those of all tracks say how much of the file is there."""
        for packet in self._container.demux():
            if give_up():
                return
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base and not self.segmented:
                end = float((stamp + (packet.duration or 0)) * packet.time_base)
                self._reached = max(self._reached, end)
            if packet.stream is not None and packet.stream.index == self._track.index:
                yield packet

    def _stated_duration(self) -> float | None:
        track, container = self._track, self._container
        if self._format == "avi" and track.frames and track.time_base:
            # FFmpeg shortens a truncated AVI's duration to what is left. Its header does not.
            return float(track.frames * track.time_base)
        if track.duration and track.time_base and self._format != "hls":
            return float(track.duration * track.time_base)
        return container.duration / av.time_base if container.duration else None


def _unflagged_at_joins(
    packets: Iterable["av.Packet[Any]"], transport_stream: bool
) -> Iterator["av.Packet[Any]"]:
    """A transport stream numbers its parts, and FFmpeg takes a fresh start for a loss.

    Its flag comes a packet early, so a join is two packets on, at a key frame.
    """
    held: list[av.Packet[Any]] = []
    for packet in packets:
        if held or (transport_stream and packet.is_corrupt):
            held.append(packet)
        else:
            yield packet
        if len(held) == 3:
            held[0].is_corrupt = held[1].is_corrupt = not packet.is_keyframe
            yield from held
            held = []
    yield from held
