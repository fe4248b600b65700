"""A decoded frame, and the picture that a player would show for it."""

import math
import struct
from dataclasses import dataclass

import av
import av.filter
from av.sidedata.sidedata import SideDataContainer
from PIL import Image

from roughcount.errors import InputError
from roughcount.inputs.video.frames import Frame


@dataclass(frozen=True)
class DecodedFrame(Frame):
    _decoded: av.VideoFrame
    _pixel_shape: float
    _source: str

    @property
    def stamp(self) -> float | None:
        """Its time by its source's own clock."""
        return self._decoded.time

    @property
    def aspect(self) -> float:
        return self._decoded.width * self._pixel_shape / self._decoded.height

    def image(self, longest_side: int | None = None) -> Image.Image:
        """Converting costs more than decoding, so it waits."""
        frame = self._decoded
        width, height = frame.width * self._pixel_shape, frame.height
        scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
        try:
            whole = _deinterlaced(frame) if frame.interlaced_frame else frame
            image = _rgb(whole, max(1, round(width * scale)), max(1, round(height * scale)))
        except av.FFmpegError as error:
            raise InputError(
                f"{self._source}: its pixel format, {frame.format.name}, cannot be converted"
            ) from error
        return _as_displayed(image, frame)


def _deinterlaced(frame: av.VideoFrame) -> av.VideoFrame:
    """From this frame alone, so that frames which are not counted cost nothing."""
    graph = av.filter.Graph()
    graph.threads = 1
    shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/25"
    graph.link_nodes(graph.add("buffer", shape), graph.add("yadif"), graph.add("buffersink"))
    graph.configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()


def _rgb(frame: av.VideoFrame, width: int, height: int) -> Image.Image:
    try:
        converted = frame.reformat(width, height, "rgb24")
    except av.FFmpegError:
        # A rare colour matrix, such as YCgCo. The usual one gets the brightness right.
        converted = frame.reformat(width, height, "rgb24", "itu601", "itu601")
    return Image.fromarray(converted.to_ndarray())


def _as_displayed(image: Image.Image, frame: av.VideoFrame) -> Image.Image:
    # `frame.side_data` would keep the frame alive until the garbage collector's next round.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return image
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    if a * d < b * c:
        image, a, b = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)
