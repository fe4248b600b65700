"""Thinning a video's frames where its end matters."""

from collections.abc import Callable, Iterable, Iterator

from roughcount.errors import InputError
from roughcount.inputs.video.frames import Frame, Sampler


def to_the_end(
    frames: Iterable[Frame],
    wanted: Callable[[Frame], bool],
    at_last: Callable[[Frame], None] = lambda _: None,
) -> Iterator[Frame]:
    """The frames that are `wanted`, and then the last one, even if damage ends the video."""
    unsent = damage = None
    try:
        for frame in frames:
            unsent = None if wanted(frame) else frame
            if unsent is None:
                yield frame
    except InputError as error:
        damage = error
    if unsent:
        at_last(unsent)
        yield unsent
    if damage:
        raise damage


def sampled_to_the_end(frames: Iterable[Frame], every: float) -> Iterator[Frame]:
    sampler = Sampler(every)
    return to_the_end(frames, lambda frame: sampler.take(frame.time))
