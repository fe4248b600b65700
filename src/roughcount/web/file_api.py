"""The API behind the Count tab: the project's files, with their zones, marks and totals."""

from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from roughcount.counting.scale import Scale
from roughcount.inputs.zones import parse_json
from roughcount.project.entry import Entry
from roughcount.project.errors import Missing
from roughcount.project.marking import MOST_MARKS
from roughcount.project.project import Project
from roughcount.web.exchange import FILE_BODY, Selection, heat_png, receive
from roughcount.web.views import detail, list_item, named


class CountRequest(Selection):
    every: float | None = Field(None, ge=0.01, le=86_400)
    scale: Scale | None = None


class ScaleRequest(BaseModel):
    scale: Scale


class TotalRequest(Selection):
    different_people: bool = False


class MarksRequest(BaseModel):
    points: list[tuple[float, float]] | None = Field(max_length=MOST_MARKS)
    checked: bool = False
    edits: int = Field(description="The file's `edits` before this one.")


def file_routes(project: Project) -> APIRouter:
    router, catalogue = APIRouter(tags=["files"]), project.catalogue

    def matching(search: str) -> list[Entry]:
        return [each for each in catalogue.listed() if search.casefold() in each.title.casefold()]

    @router.get("/files")
    def list_files(search: str = "", limit: Annotated[int, Query(ge=0)] = 100) -> dict[str, Any]:
        """The first `limit` files whose names hold `search`, and the totals."""
        with catalogue.lock:
            found = matching(search)
            return {
                "files": [list_item(project, each) for each in found[:limit]],
                "matching": len(found),
                "states": Counter(each.state for each in catalogue.listed()),
                "totals": project.totals.listed(),
                "model": project.models.name,
            }

    @router.get("/files/ids")
    def list_ids(search: str = "") -> list[str]:
        """Of all files whose names hold `search`."""
        return [each.id for each in matching(search)]

    @router.post("/files", status_code=201, openapi_extra=FILE_BODY)
    async def upload(request: Request, name: Annotated[str, Query(max_length=1000)]) -> Any:
        """Keep the photo or video in the body among the uploads, and have it counted."""
        with project.uploads.arriving(name) as file:
            await receive(request, file)
            entry = await run_in_threadpool(project.uploads.keep, file, name)
        if not entry.is_pending:
            await run_in_threadpool(project.count, [entry])
        return named(entry)

    @router.post("/files/count", status_code=204)
    def count(body: CountRequest) -> None:
        """Have files counted that are not yet, that failed, or that were counted another way."""
        options = {"interval": body.every, "scale": body.scale}
        project.count(body.entries(project), **{x: y for x, y in options.items() if y})

    @router.put("/files/scale", status_code=204)
    def rescale(body: ScaleRequest) -> None:
        """Count the files that the model has refused for their size, as `--scale` would."""
        project.count([each for each in catalogue.listed() if each.needs_scale], scale=body.scale)

    @router.post("/files/stop", status_code=204)
    def stop(body: Selection) -> None:
        """Stop counting, and keep what is counted."""
        project.worker.stop(body.entries(project))

    @router.post("/files/remove", status_code=204)
    def remove(body: Selection) -> None:
        """Forget counts, zones and marks, and delete those files that are uploads."""
        project.remove(body.entries(project) if body.ids else [])

    @router.get("/files/{id}")
    def show(id: str, row: int = 0, marks: bool = False) -> dict[str, Any]:
        """One file, with the record of one row. `marks` asks for the model's if it has no own."""
        return detail(project, id, row, marks)

    @router.get("/files/{id}/thumbnail.jpg")
    def thumbnail(id: str) -> FileResponse:
        return FileResponse(project.pictures.thumbnail(catalogue.get(id)))

    @router.get("/files/{id}/picture.jpg")
    def picture(id: str, row: int = 0) -> FileResponse:
        entry = catalogue.get(id)
        if row and not 0 < row < entry.rows:
            raise Missing("There is no such row.")
        return FileResponse(project.pictures.picture(entry, row))

    @router.get("/files/{id}/heat.png")
    def heat(id: str, row: int = 0) -> Response:
        with catalogue.lock:
            estimate = project.results.estimate(entry := catalogue.get(id), row)
        return heat_png(estimate, project.pictures.picture(entry, row))

    @router.put("/files/{id}/zones", openapi_extra=FILE_BODY)
    async def draw(request: Request, id: str, replaces: str = "") -> dict[str, Any]:
        """The body is a zones file, and `replaces` the file's `drawing` before this one."""
        content = parse_json(await request.body(), "This")
        drawing = await run_in_threadpool(project.drawings.draw, id, content, replaces or None)
        return {"drawing": drawing}

    @router.post("/files/{id}/zones/share")
    def share(id: str, body: Selection) -> dict[str, int]:
        """Give the zones to these files, or to all of the same size."""
        return project.drawings.share(id, None if body.ids is None else body.entries(project))

    @router.post("/files/{id}/zones/unshare", status_code=204)
    def unshare(id: str, others: Literal["keep", "lose"] = "keep") -> None:
        """Make the zones this file's own."""
        project.drawings.unshare(id, others == "keep")

    @router.put("/files/{id}/marks")
    def mark(id: str, body: MarksRequest) -> dict[str, Any]:
        """Replace the photo's marks. `points` of null goes back to the model's."""
        project.marking.set(id, body.points, body.checked, body.edits)
        return {"edits": body.edits + 1}

    @router.post("/totals", status_code=202)
    def total(body: TotalRequest) -> dict[str, str]:
        """Start one total of these files. `GET /api/files` lists it."""
        return {"id": project.totals.start(body.entries(project), body.different_people)}

    @router.get("/totals/{id}/{group}.jpg")
    def joined(id: str, group: int) -> FileResponse:
        return FileResponse(project.totals.file(id, f"{group}.jpg"))

    @router.delete("/totals/{id}", status_code=204)
    def remove_total(id: str) -> None:
        project.totals.remove([id])

    return router
