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
            help="Photos and videos to count and teach with. The page keeps your work here.",
            exists=True,
            file_okay=False,
            show_default=False,
        ),
    ] = None,
    model: Model = None,
    cameras: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Show the cameras of this `watch` file or store. Those in the folder are found.",
            exists=True,
            dir_okay=False,
            show_default=False,
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str,
        typer.Option(help=f"Any other address needs a token: {_TOKEN_VARIABLE}, or a random one."),
    ] = "127.0.0.1",
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The largest file that the page may send.")
    ] = 2000,
) -> None:
    """Serve a page on which to count, check, total and teach, and to see watched cameras.

    Everything stays on this computer:

        roughcount serve photos/
    """
    import uvicorn

    from roughcount.project.project import open_project
    from roughcount.web.app import create_app
    from roughcount.web.guard import is_loopback

    token = os.environ.get(_TOKEN_VARIABLE) or None
    if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise RoughcountError(f"{_TOKEN_VARIABLE} needs 16 or more letters, digits or any of -_.~")
    generated = None if token or is_loopback(host) else secrets.token_urlsafe(24)
    with open_project(folder, model, cameras or ()) as project, _listener(host, port) as listener:
        app = create_app(project, token or generated, max_upload * 10**6)
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/"
        query = f"?token={generated or '$' + _TOKEN_VARIABLE}" if token or generated else ""
        project.home.announce(address)
        console.print(f"Open {address}{query} in a browser. Ctrl-C stops the server.")
        console.print(f"Counting with {project.models.name}. Work is kept in {project.home.own}.")
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise RoughcountError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another with --port."
        ) from error
