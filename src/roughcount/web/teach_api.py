"""The API behind the Teach tab."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import Response
from pydantic import BaseModel, Field

from roughcount.errors import TrainingError
from roughcount.inputs.discovery import Kind
from roughcount.outputs.heatmaps import preview
from roughcount.web.count_api import shown
from roughcount.web.guesses import Guesses
from roughcount.web.library import Library
from roughcount.web.models import Models
from roughcount.web.trainer import Trainer


class Guess(BaseModel):
    photo: str
    guess: str | float | None = Field(description='Such as 120 or "300-400". null takes it back.')


class FramesRequest(BaseModel):
    video: str
    frames: int = Field(40, ge=1, le=500)


class TrainingRequest(BaseModel):
    minutes: float | None = Field(None, gt=0, le=24 * 60)
    start: Literal["backbone", "current"] = Field(
        "backbone", description="A shipped model, or the model in use."
    )


def teach_routes(folder: Path, models: Models, trainer: Trainer) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["teach"])
    library, guesses = Library(folder), Guesses(folder)

    def find(name: str, kind: Kind) -> Path:
        if path := library.path(name, kind):
            return path
        raise HTTPException(404, f"The folder has no such {kind}.")

    @router.get("/library")
    def list_library() -> dict[str, Any]:
        """The folder's photos, most varied first and each with its guess, and its videos."""
        (photos, videos), known = library.scan(), guesses.read()
        listed = [{"name": name, "guess": known.get(name)} for name in photos]
        return {"photos": listed, "videos": videos, "table": guesses.table.name}

    @router.get("/photo")
    def photo(name: str) -> Response:
        """One of the folder's photos, upright and reduced, as JPEG."""
        encoded = io.BytesIO()
        preview(find(name, Kind.PHOTO), 2400).save(encoded, "JPEG", quality=88)
        return Response(encoded.getvalue(), media_type="image/jpeg")

    @router.put("/guess")
    def save_guess(body: Guess) -> dict[str, Any]:
        """Write a guess to the label table. Only then is the model's own count given."""
        path = find(body.photo, Kind.PHOTO)
        guess = f"{body.guess:.10g}" if isinstance(body.guess, float) else body.guess
        if guess is None:
            guesses.save(body.photo, None)
            return {"guess": None}
        # Counted first, so that a photo which cannot be read never enters the table.
        estimate = models.counter.count(path)
        guesses.save(body.photo, guess)
        return {
            "guess": guesses.read()[body.photo],
            "model": shown(replace(estimate, path=body.photo)),
        }

    @router.post("/frames")
    def take_frames(body: FramesRequest) -> dict[str, int]:
        """Save frames from one of the folder's videos as photos to guess at."""
        saved = library.take_frames(find(body.video, Kind.VIDEO), body.frames)
        library.scan()
        return {"frames": saved}

    @router.post("/training", status_code=202)
    def start_training(body: TrainingRequest | None = None) -> dict[str, Any]:
        """Train on the guesses in another process, and switch to the result if it is better."""
        body = body or TrainingRequest(minutes=None, start="backbone")
        if not guesses.read():
            raise TrainingError("Type some guesses first.")
        trainer.start(guesses.table, body.minutes, body.start == "current")
        return trainer.status

    @router.get("/training")
    def training_status() -> dict[str, Any]:
        """`state` is idle, running, done or failed."""
        return trainer.status

    @router.delete("/training", status_code=204)
    def stop_training() -> None:
        """Stop. Starting again with the same guesses resumes."""
        trainer.stop()

    return router
