"""The API behind the Count tab: the project's files, with their zones, marks and totals."""

from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from roughcount.counting.scale import Scale
from roughcount.inputs.zones import parse_json
from roughcount.project.errors import Missing
from roughcount.project.file_state import Examples, FileState
from roughcount.project.marking import MOST_MARKS
from roughcount.project.project import Project
from roughcount.project.shapes import Sketch
from roughcount.web.exchange import FILE_BODY, Selection, heat_png, receive
from roughcount.web.views import detail, list_item, named, spot_check_item, things_found, worded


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

    def matching(search: str) -> list[FileState]:
        return [each for each in catalogue.listed() if search.casefold() in each.title.casefold()]

    @router.get("/files")
    def list_files(search: str = "", limit: Annotated[int, Query(ge=0)] = 100) -> dict[str, Any]:
        """The first `limit` files whose names hold `search`, and the totals."""
        checks = [spot_check_item(project, each) for each in project.spot_checks.listed()]
        with catalogue.lock:
            found = matching(search)
            return {
                "files": [list_item(project, each) for each in found[:limit]],
                "matching": len(found),
                "states": Counter(each.state for each in catalogue.listed()),
                "totals": [worded(x) | {"text": x.get("text")} for x in project.totals.listed()],
                "spot_checks": checks,
                "model": project.models.name,
            }

    @router.get("/files/names")
    def list_names(search: str = "") -> list[dict[str, Any]]:
        """Of all files whose names hold `search`."""
        return [{"id": x.id, "title": x.title, "copy": x.is_copy} for x in matching(search)]

    @router.post("/files", status_code=201, openapi_extra=FILE_BODY)
    async def upload(request: Request, name: Annotated[str, Query(max_length=1000)]) -> Any:
        """Keep the photo or video in the body among the uploads, and have it counted."""
        with project.uploads.arriving(name) as arrived:
            await receive(request, arrived)
            file = await run_in_threadpool(project.uploads.keep, arrived, name)
        if not file.is_pending:
            await run_in_threadpool(project.count, [file])
        return named(file)

    @router.post("/files/count", status_code=204)
    def count(body: CountRequest) -> None:
        """Have files counted that are not yet, that failed, or that were counted another way."""
        options = {"interval": body.every, "scale": body.scale}
        project.count(body.files(project), **{x: y for x, y in options.items() if y})

    @router.put("/files/scale", status_code=204)
    def rescale(body: ScaleRequest) -> None:
        """Count the files that the model has refused for their size, as `--scale` would."""
        project.count([each for each in catalogue.listed() if each.needs_scale], scale=body.scale)

    @router.post("/files/stop", status_code=204)
    def stop(body: Selection) -> None:
        """Stop counting, and keep what is counted."""
        project.queue.stop(body.files(project))

    @router.post("/files/remove", status_code=204)
    def remove(body: Selection) -> None:
        """Forget counts, zones and marks, and delete uploads and frames."""
        project.remove(body.files(project) if body.ids else [])

    @router.get("/files/{id}")
    def show(id: str, row: int = 0, marks: bool = False, things: bool = False) -> dict[str, Any]:
        """One file, with the record of one row. `marks` asks for the model's if it has no own."""
        return detail(project, id, row, marks) | (things_found(project, id) if things else {})

    @router.get("/files/{id}/thumbnail.jpg")
    def thumbnail(id: str) -> FileResponse:
        return FileResponse(project.pictures.thumbnail(catalogue.get(id)))

    @router.get("/files/{id}/picture.jpg")
    def picture(id: str, row: int = 0) -> FileResponse:
        file = catalogue.get(id)
        if row and not 0 < row < file.rows:
            raise Missing("There is no such row.")
        return FileResponse(project.pictures.picture(file, row))

    @router.get("/files/{id}/heat.png")
    def heat(id: str, row: int = 0) -> Response:
        with catalogue.lock:
            estimate = project.results.estimate(file := catalogue.get(id), row)
        return heat_png(estimate, project.pictures.picture(file, row))

    @router.put("/files/{id}/zones", openapi_extra=FILE_BODY)
    async def draw(
        request: Request, id: str, replaces: str = "", name: str = "This"
    ) -> dict[str, Any]:
        """The body is a zones file, and `replaces` the file's `drawing` before this one."""
        content = parse_json(await request.body(), name)
        drawing = await run_in_threadpool(project.draw, id, content, replaces or None, name, {})
        return {"drawing": drawing}

    @router.put("/files/{id}/shapes")
    def draw_shapes(id: str, body: Sketch, replaces: str = "") -> dict[str, Any]:
        """The same from a list, in which each zone or line keeps its place and its `id`."""
        return {"drawing": project.draw(id, body.content(), replaces or None, "This", body.ids())}

    @router.post("/files/{id}/zones/share")
    def share(id: str, body: Selection) -> dict[str, int]:
        """Give the zones to these files, or to all of the same size."""
        return project.drawings.share(id, None if body.ids is None else body.files(project))

    @router.post("/files/{id}/zones/unshare", status_code=204)
    def unshare(id: str, others: Literal["keep", "lose"] = "keep") -> None:
        """Make the zones this file's own."""
        project.drawings.unshare(id, others == "keep")

    @router.put("/files/{id}/marks")
    def mark(id: str, body: MarksRequest) -> dict[str, Any]:
        """Replace the photo's marks. `points` of null goes back to the model's."""
        project.marking.set(id, body.points, body.checked, body.edits)
        return {"edits": body.edits + 1}

    @router.put("/files/{id}/examples")
    def set_examples(id: str, body: Examples, edits: int) -> dict[str, int]:
        """Replace the photo's examples. `edits` is its `example_edits` before this one."""
        project.things.set(id, body, edits)
        return {"edits": edits + 1}

    @router.post("/files/{id}/examples/use")
    def use_examples(id: str) -> dict[str, str]:
        """Make a model of the examples, switch to it, and have every photo counted."""
        name = project.things.use(catalogue.get(id))
        project.count([each for each in catalogue.listed() if not each.is_video])
        return {"model": name}

    @router.post("/totals", status_code=202)
    def total(body: TotalRequest) -> dict[str, str]:
        """Start one total of these files. `GET /api/files` lists it."""
        return {"id": project.totals.start(body.every_file(project), body.different_people)}

    @router.post("/totals/{id}/add-up", status_code=202)
    def add_up(id: str) -> dict[str, str]:
        """Start a total that takes this one's groups for different people, and then its place."""
        return {"id": project.totals.add_up(id)}

    @router.get("/totals/{id}/{group}.jpg")
    def joined(id: str, group: int) -> FileResponse:
        return FileResponse(project.totals.file(id, f"{group}.jpg"))

    @router.delete("/totals/{id}", status_code=204)
    def remove_total(id: str) -> None:
        project.remove_totals([id])

    return router
