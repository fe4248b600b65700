"""Thinning a video's frames where its end matters."""

from collections.abc import Iterable, Iterator

from roughcount.errors import InputError
from roughcount.inputs.video.decoding import Frame, sampled


def sampled_to_the_end(frames: Iterable[Frame], every: float) -> Iterator[Frame]:
    """As `sampled`, and then the last frame, even if damage ends the video."""
    unsent: list[Frame] = []

    def noted(frame: Frame) -> Frame:
        unsent[:] = [frame]
        return frame

    try:
        for frame in sampled(map(noted, frames), every):
            unsent.clear()
            yield frame
    except InputError:
        yield from unsent
        raise
    yield from unsent
