"""Thinning a video's frames where its end matters."""

from collections.abc import Callable, Iterable, Iterator

from roughcount.errors import InputError
from roughcount.inputs.video.frames import Frame, Sampler


def to_the_end(frames: Iterable[Frame], wanted: Callable[[Frame], bool]) -> Iterator[Frame]:
    """The frames that are `wanted`, and then the last one, even if damage ends the video."""
    unsent: list[Frame] = []
    try:
        for frame in frames:
            if wanted(frame):
                unsent = []
                yield frame
            else:
                unsent = [frame]
    except InputError:
        yield from unsent
        raise
    yield from unsent


def sampled_to_the_end(frames: Iterable[Frame], every: float) -> Iterator[Frame]:
    sampler = Sampler(every)
    return to_the_end(frames, lambda frame: sampler.take(frame.time))
