"""The picture and zones that a user gives to a report."""

from contextlib import closing
from pathlib import Path

from roughcount.counting.folder import FAST_NAME
from roughcount.counting.model import Model
from roughcount.errors import InputError
from roughcount.inputs.discovery import discover
from roughcount.inputs.zones import read_zones
from roughcount.outputs.event_pictures import backdrop
from roughcount.outputs.reports.account import Scene
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings


def read_scene(zones: Path | None, picture: Path | None, blur: bool) -> Scene:
    """Of a video, the `picture` is the first frame that shows something."""
    drawn = read_zones(zones).model_dump(mode="json") if zones else None
    if picture is None:
        return Scene(drawn)
    # The blur goes by the size of the heads, which takes a count.
    pipeline = Pipeline(Model.open(None if blur else FAST_NAME), Settings())
    with closing(pipeline.one(next(discover([str(picture)])))) as estimates:
        if (estimate := next((each for each in estimates if each.counted), None)) is None:
            raise InputError(f"{picture} shows nothing.")
    return Scene(drawn, backdrop(estimate, blur))
