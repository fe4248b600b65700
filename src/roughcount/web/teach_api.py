"""The API behind the Teach tab."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from roughcount.inputs.discovery import Kind
from roughcount.project.file_state import FileState
from roughcount.project.project import Project
from roughcount.web.exchange import counted
from roughcount.web.views import lesson, shown

_Number = Annotated[int, Query(ge=0)]


class Guess(BaseModel):
    photo: str
    guess: str | float | None = Field(description='Such as 120 or "300-400". null takes it back.')
    count: bool = Field(True, description="Wait for the model's count, and answer with it.")


class BadRow(BaseModel):
    row: int
    cells: list[str]


class FramesRequest(BaseModel):
    video: str
    frames: int = Field(40, ge=1, le=500)


class TrainingRequest(BaseModel):
    minutes: float | None = Field(default=None, gt=0, le=24 * 60)
    start: Literal["backbone", "current"] = Field(
        default="backbone", description="A shipped model, or the model in use."
    )
    subject: str | None = Field(default=None, max_length=40, description='Such as "seals".')


def teach_routes(project: Project) -> APIRouter:
    router, catalogue, guesses = APIRouter(tags=["teach"]), project.catalogue, project.guesses

    @router.get("/library")
    def list_library() -> dict[str, Any]:
        """The folder's videos, and its photos with their guesses in the order to ask about them."""
        catalogue.scan()
        table = guesses.table()
        return {
            "photos": [
                {"name": x.name, "guess": table.guess(x.id)} for x in project.learner.in_order()
            ],
            "videos": [each.name for each in catalogue.listed() if each.is_video],
            "table": project.home.table.name,
        } | ({"error": table.error} if table.error else {})

    @router.get("/photo")
    def photo(name: str) -> FileResponse:
        """One of the folder's photos, upright and reduced, as JPEG."""
        return FileResponse(project.pictures.picture(catalogue.named(name, Kind.PHOTO)))

    def save(body: Guess) -> tuple[FileState, dict[str, Any]]:
        file = catalogue.named(body.photo, Kind.PHOTO)
        project.guess(file, f"{body.guess:.10g}" if isinstance(body.guess, float) else body.guess)
        return file, {"guess": guesses.table().guess(file.id)}

    def model_count(key: str) -> dict[str, Any] | None:
        with catalogue.lock:
            file = catalogue.get(key)
            return shown(next(project.results.estimates(file, None))) if file.rows else None

    @router.put("/guess")
    async def save_guess(body: Guess) -> dict[str, Any]:
        """Write a guess to the label table. Only then is the model's own count given."""
        file, answer = await run_in_threadpool(save, body)
        if body.guess is not None and body.count:
            await run_in_threadpool(project.count, [file])
            await counted(project, file.id)
            answer["model"] = await run_in_threadpool(model_count, file.id)
        return answer

    @router.get("/lesson")
    def show_lesson(search: str = "", limit: _Number = 100, ahead: _Number = 30) -> dict[str, Any]:
        """The table's state, the curve of held-out errors, and the photos to ask about next."""
        return lesson(project, search, limit, ahead)

    @router.post("/table/remove-row", status_code=204)
    def remove_row(body: BadRow) -> None:
        """Remove one of the `bad_rows`, if it still holds these cells."""
        guesses.remove_row(body.row, body.cells)

    @router.delete("/files/{id}/exact", status_code=204)
    def remove_exact(id: str) -> None:
        """Remove the photo's exact counts from the table."""
        guesses.remove(catalogue.get(id), exact=True)

    @router.post("/table/restore", status_code=204)
    def restore() -> None:
        """Write the `missing` labels to the table, and remove the `returned` ones."""
        guesses.restore()

    @router.post("/table/give-up", status_code=204)
    def give_up() -> None:
        """Accept the table as it is."""
        guesses.give_up()

    @router.post("/frames")
    def take_frames(body: FramesRequest) -> dict[str, Any]:
        """Save frames from a video as photos to guess at. A `warning` tells of damage."""
        return project.take_frames(catalogue.named(body.video, Kind.VIDEO), body.frames)

    @router.post("/training", status_code=202)
    def start_training(body: TrainingRequest | None = None) -> dict[str, Any]:
        """Train on the guesses in another process, and switch to the result if it is better."""
        body = body or TrainingRequest()
        catalogue.scan()
        project.trainer.start(body.minutes, body.start == "current", body.subject or None)
        return project.trainer.status()

    @router.get("/training")
    def training_status() -> dict[str, Any]:
        """`state` is idle, running, done or failed."""
        return project.trainer.status()

    @router.delete("/training", status_code=204)
    def stop_training() -> None:
        """Stop. Starting again with the same guesses resumes."""
        project.trainer.stop()

    return router
