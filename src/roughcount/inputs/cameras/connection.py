"""Opening an address with whatever reads what it sends."""

from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

from roughcount.inputs.cameras.addresses import is_web
from roughcount.inputs.cameras.web import WebClient
from roughcount.inputs.cameras.web_camera import WebCamera
from roughcount.inputs.video.decoding import Video

Connection: TypeAlias = Video | WebCamera


def connect(address: str, ca_file: Path | None = None, poll: bool = False) -> Connection:
    """Use it in a `with` block. A snapshot is one frame, or with `poll` is `live`."""
    if not is_web(address):
        return Video(address, ca_file)
    client = WebClient(address, ca_file)
    with ExitStack() as on_failure:
        on_failure.callback(client.close)
        answer = client.get()
        connection = WebCamera.behind(answer, poll) or Video(address, ca_file, answer)
        on_failure.pop_all()
    return connection
