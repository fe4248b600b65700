"""The API behind the Count tab."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from PIL import Image
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from roughcount.core.drawing import heat_layer
from roughcount.core.estimate import Estimate
from roughcount.core.findings import parts
from roughcount.core.text import count_and_range
from roughcount.errors import InputError
from roughcount.outputs.rows import Layout, rows_for
from roughcount.pipeline.settings import load_zones
from roughcount.web.guard import UPLOAD_PATH
from roughcount.web.models import Models
from roughcount.web.uploads import Upload, Uploads

_CHART_HEIGHT = 220
_JSON_LINES = "application/x-ndjson"
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Wanted(BaseModel):
    id: str
    zones: dict[str, Any] | None = Field(None, description="The content of a zones file.")


class ReportRequest(BaseModel):
    counts: list[Wanted] = Field(max_length=20_000)
    format: Literal["jsonl", "csv", "svg"] = "jsonl"
    width: int = Field(900, ge=240, le=4000, description="Of the chart, in pixels.")


def shown(estimate: Estimate) -> dict[str, Any]:
    """The record as JSON, with each count also as rounded `text` for people."""
    row = estimate.to_dict()
    for part in parts(row).values():
        count, spread = count_and_range(part["count"], part["low"], part["high"])
        part["text"] = {"count": count, "range": spread}
    if estimate.counted:
        row["size"] = estimate.map.size
        row["unfamiliarity"] = round(estimate.unfamiliarity, 2)
    return row


def count_routes(models: Models, uploads: Uploads) -> APIRouter:
    router = APIRouter(tags=["count"])

    def find(key: str) -> Upload:
        if upload := uploads.get(key):
            return upload
        raise HTTPException(404, "The server no longer has this count. Add the file again.")

    def find_row(key: str, row: int) -> tuple[Upload, Estimate]:
        upload = find(key)
        if not 0 <= row < len(upload.estimates) or upload.estimates[row].error:
            raise HTTPException(404, "There is no such row.")
        return upload, upload.estimates[row]

    @router.post(UPLOAD_PATH, openapi_extra=_FILE_BODY)
    async def count(
        request: Request,
        name: Annotated[str, Query(max_length=1000)] = "photo",
        every: Annotated[float, Query(ge=0.01, le=86_400)] = 1.0,
    ) -> StreamingResponse:
        """Count the photo or video in the body. The answer is one line of JSON for each count."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the file itself as the body: curl --data-binary @FILE")
        upload = uploads.add(name, models.counter, every)
        try:
            with upload.file.open("wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
            estimates = upload.count()
            first = await run_in_threadpool(next, estimates)
            if first.error:
                raise InputError(first.error)
        except BaseException:
            uploads.remove(upload.id)
            raise
        return StreamingResponse(_lines(upload, chain([first], estimates)), media_type=_JSON_LINES)

    @router.get(UPLOAD_PATH + "/{id}/{row}/picture.jpg")
    def picture(id: str, row: int) -> FileResponse:
        """The upright photo or frame that was counted, reduced."""
        return FileResponse(find_row(id, row)[0].picture(row))

    @router.get(UPLOAD_PATH + "/{id}/{row}/heat.png")
    def heat(id: str, row: int) -> Response:
        """The heat map as a transparent layer of the picture's size."""
        upload, estimate = find_row(id, row)
        with Image.open(upload.picture(row)) as image:
            size = image.size
        encoded = io.BytesIO()
        heat_layer(estimate.map, size).save(encoded, "PNG", compress_level=1)
        return Response(encoded.getvalue(), media_type="image/png")

    @router.delete(UPLOAD_PATH + "/{id}", status_code=204)
    def forget(id: str) -> None:
        """Delete a count and its pictures."""
        uploads.remove(id)

    @router.post("/api/report")
    def report(body: ReportRequest) -> Response:
        """Earlier counts again, with zones, as JSON Lines, CSV, or a chart of count over time."""
        asked = [(find(each.id), load_zones(each.zones or None)) for each in body.counts]
        zoned = [(upload, upload.with_zones(zones)) for upload, zones in asked]
        if body.format == "jsonl":
            text = "".join(line for pair in zoned for line in _lines(*pair))
            return Response(text, media_type=_JSON_LINES)
        records = [estimate.to_dict() for _, each in zoned for estimate in each]
        if body.format == "csv":
            video = any("time" in record for record in records)
            rows = rows_for("csv", Layout(video, [zones for _, zones in asked if zones]))
            text = rows.header() + "".join(map(rows.row, records))
            return Response(text.encode(errors="backslashreplace"), media_type="text/csv")
        from roughcount.outputs.time_chart import TimeChart

        chart = TimeChart(max((upload.every for upload, _ in asked), default=1.0))
        for record in records:
            chart.add(record)
        return Response(chart.svg(body.width, _CHART_HEIGHT), media_type="image/svg+xml")

    return router


def _lines(upload: Upload, estimates: Iterable[Estimate]) -> Iterator[str]:
    for row, estimate in enumerate(estimates):
        yield json.dumps({"id": upload.id, "row": row, **shown(estimate)}) + "\n"
