"""What several routes take from a request, and send back."""

import asyncio
import io
from pathlib import Path

from fastapi import HTTPException, Request
from fastapi.responses import HTMLResponse, Response
from PIL import Image
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from roughcount.core.estimate import Estimate
from roughcount.outputs.heatmaps import LONGEST_SIDE, clear_heat, fitted
from roughcount.project.catalogue import MOST_FILES
from roughcount.project.errors import Missing
from roughcount.project.file_state import FileState
from roughcount.project.project import Project

FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_POLL_SECONDS = 0.02


class Selection(BaseModel):
    ids: list[str] | None = Field(None, max_length=MOST_FILES, description="null is all.")

    def files(self, project: Project) -> list[FileState]:
        """In the order of the list, and without those that have gone."""
        wanted = None if self.ids is None else set(self.ids)
        return [each for each in project.catalogue.listed() if wanted is None or each.id in wanted]

    def every_file(self, project: Project) -> list[FileState]:
        """For a sum, which must not quietly lack a part."""
        project.catalogue.scan()
        files = self.files(project)
        if self.ids and len(files) < len(set(self.ids)):
            raise Missing("Some of the ticked files are no longer in the folder. Tick them again.")
        return files


async def receive(request: Request, target: Path) -> None:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body: curl --data-binary @FILE")
    with target.open("wb") as opened:
        async for chunk in request.stream():
            await run_in_threadpool(opened.write, chunk)


async def counted(project: Project, key: str, rows: int | None = None) -> FileState:
    """Wait, without holding a thread, until the count has ended or has that many `rows`."""
    while (file := project.catalogue.get(key)).is_pending and (rows is None or file.rows < rows):
        await asyncio.sleep(_POLL_SECONDS)
    return file


def heat_png(estimate: Estimate, picture: Path) -> Response:
    with Image.open(picture) as image:
        size = fitted(image.size, LONGEST_SIDE)
    clear_heat(estimate, size).save(encoded := io.BytesIO(), "PNG", compress_level=1)
    return Response(encoded.getvalue(), media_type="image/png")


def html_file(text: str) -> Response:
    """To be saved: a report is no page of this site."""
    return HTMLResponse(
        text.encode(errors="backslashreplace"), headers={"Content-Disposition": "attachment"}
    )


def csv_file(text: str, for_excel: bool = True) -> Response:
    """A byte-order mark tells Excel that the names are UTF-8."""
    mark = "\ufeff" if for_excel and not text.isascii() else ""
    return Response((mark + text).encode(errors="backslashreplace"), media_type="text/csv")
