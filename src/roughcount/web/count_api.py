"""The API for programs that want a count: the file is deleted once it is counted."""

import json
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Annotated, Any, Literal

from anyio import CancelScope
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from roughcount.core.estimate import Estimate
from roughcount.errors import InputError
from roughcount.pipeline.settings import load_zones
from roughcount.project.downloads import chart
from roughcount.project.errors import Missing
from roughcount.project.file_state import FileState
from roughcount.project.project import Project
from roughcount.project.results import as_csv
from roughcount.web.exchange import FILE_BODY, counted, csv_file, heat_png, receive
from roughcount.web.views import shown

_CHART_HEIGHT = 220
_JSON_LINES = "application/x-ndjson"


class Wanted(BaseModel):
    id: str
    zones: dict[str, Any] | None = Field(None, description="The content of a zones file.")


class ReportRequest(BaseModel):
    counts: list[Wanted] = Field(max_length=20_000)
    format: Literal["jsonl", "csv", "svg"] = "jsonl"
    width: int = Field(900, ge=240, le=4000, description="Of the chart, in pixels.")


def count_routes(project: Project) -> APIRouter:
    router, catalogue, results = APIRouter(tags=["count"]), project.catalogue, project.results

    def find(key: str, row: int | None = None) -> FileState:
        if not (file := catalogue.find(key)) or not file.is_sent:
            raise Missing("The server no longer has this count. Send the file again.")
        if row is not None and not 0 <= row < file.rows:
            raise Missing("There is no such row.")
        return file

    def next_line(key: str, row: int, estimates: Iterator[Estimate]) -> str:
        with catalogue.lock:
            return _line(find(key, row), row, next(estimates))

    async def lines(file: FileState) -> AsyncIterator[str]:
        row, estimates = 0, results.estimates(file, None)
        try:
            while (file := await counted(project, file.id, row + 1)).rows > row:
                yield await run_in_threadpool(next_line, file.id, row, estimates)
                row += 1
            if file.error:
                yield _line(file, row, _failure(file))
        except Missing:
            return  # It was deleted meanwhile.
        finally:
            if file.is_pending:  # Nobody is listening any more.
                with CancelScope(shield=True):
                    await run_in_threadpool(project.remove, [file])

    @router.post("/counts", openapi_extra=FILE_BODY)
    async def count(
        request: Request,
        name: Annotated[str, Query(max_length=1000)] = "photo",
        every: Annotated[float, Query(ge=0.01, le=86_400)] = 1.0,
    ) -> StreamingResponse:
        """Count the photo or video in the body. The answer is one line of JSON for each count."""
        await run_in_threadpool(project.make_room)
        with project.uploads.arriving(name) as arrived:
            await receive(request, arrived)
            file = await run_in_threadpool(project.uploads.count_once, arrived, name, every)
        file = await counted(project, file.id, rows=1 if file.is_video else None)
        if not file.rows:
            await run_in_threadpool(project.remove, [file])
            raise InputError(file.error)
        return StreamingResponse(lines(file), media_type=_JSON_LINES)

    @router.get("/counts/{id}/{row}/picture.jpg")
    def picture(id: str, row: int) -> FileResponse:
        """The upright photo or frame that was counted, reduced."""
        return FileResponse(project.pictures.picture(find(id, row), row))

    @router.get("/counts/{id}/{row}/heat.png")
    def heat(id: str, row: int) -> Response:
        """The heat map as a transparent layer of the picture's size."""
        with catalogue.lock:
            estimate = results.estimate(file := find(id), row)
        return heat_png(estimate, project.pictures.picture(file, row))

    @router.delete("/counts/{id}", status_code=204)
    def forget(id: str) -> None:
        """Delete a count and its pictures."""
        if (file := catalogue.find(id)) and file.is_sent:
            project.remove([file])

    @router.post("/report")
    def report(body: ReportRequest) -> Response:
        """Earlier counts again, with zones, as JSON Lines, CSV, or a chart of count over time."""
        drawn, rows = [load_zones(each.zones or None) for each in body.counts], []
        for wanted, zones in zip(body.counts, drawn, strict=True):
            with catalogue.lock:
                file = find(wanted.id)
                found = list(islice(results.estimates(file, zones), file.rows))
            found += [_failure(file)] if file.error else []
            rows += [(file, row, estimate) for row, estimate in enumerate(found)]
        if body.format == "jsonl":
            return Response("".join(_line(*each) for each in rows), media_type=_JSON_LINES)
        records = [estimate.to_dict() for _, _, estimate in rows]
        if body.format == "csv":
            return csv_file(as_csv(records, drawn), for_excel=False)
        every = max((file.interval for file, _, _ in rows), default=1.0)
        drawing = chart(records, every, body.width, _CHART_HEIGHT)
        return Response(drawing, media_type="image/svg+xml")

    return router


def _failure(file: FileState) -> Estimate:
    return Estimate.without_count(path=file.title, error=file.error)


def _line(file: FileState, row: int, estimate: Estimate) -> str:
    return json.dumps({"id": file.id, "row": row, **shown(estimate)}) + "\n"
