"""`roughcount serve`."""

import os
import re
import secrets
import socket
from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import console
from roughcount.cli.options import Model
from roughcount.errors import RoughcountError

_TOKEN_VARIABLE = "ROUGHCOUNT_TOKEN"


def serve(
    folder: Annotated[
        Path | None,
        typer.Argument(
            help="Photos and videos to teach with. Guesses and new models are saved here.",
            exists=True,
            file_okay=False,
            show_default=False,
        ),
    ] = None,
    model: Model = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str,
        typer.Option(help=f"Any other address needs a token: {_TOKEN_VARIABLE}, or a random one."),
    ] = "127.0.0.1",
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The largest file that the page may send.")
    ] = 2000,
) -> None:
    """Serve a page on which to count photos and video, and to teach the counter by guessing.

    Everything stays on this computer:

        roughcount serve photos/
    """
    import uvicorn

    from roughcount.pipeline.counter import load
    from roughcount.web.app import create_app
    from roughcount.web.guard import is_loopback

    token = os.environ.get(_TOKEN_VARIABLE) or None
    if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise RoughcountError(f"{_TOKEN_VARIABLE} needs 16 or more letters, digits or any of -_.~")
    generated = None if token or is_loopback(host) else secrets.token_urlsafe(24)
    app = create_app(load(model), folder, token or generated, max_upload * 10**6)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise RoughcountError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another with --port."
        ) from error

    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    query = f"?token={generated or '$' + _TOKEN_VARIABLE}" if token or generated else ""
    address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/{query}"
    console.print(f"Open {address} in a browser. Ctrl-C stops the server.")
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
