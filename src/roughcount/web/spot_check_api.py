"""The API behind a spot check."""

import io
from typing import Annotated, Any

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import BaseModel, Field

from roughcount.project.marking import MOST_MARKS
from roughcount.project.project import Project
from roughcount.project.spot_checks import patch_outline
from roughcount.web.exchange import Selection
from roughcount.web.views import spot_check_item


class PatchAnswer(BaseModel):
    answer: (
        Annotated[str, Field(max_length=100)]
        | Annotated[list[tuple[float, float]], Field(max_length=MOST_MARKS)]
    ) = Field(description="A typed count, or the heads in the whole picture's pixels.")


def spot_check_routes(project: Project) -> APIRouter:
    router, checks = APIRouter(tags=["spot checks"]), project.spot_checks

    @router.post("/spot-checks", status_code=201)
    def start(body: Selection) -> dict[str, str]:
        """Of the sum of these photos."""
        return {"id": checks.start(body.every_file(project))}

    @router.post("/totals/{id}/spot-check", status_code=201)
    def start_of_total(id: str) -> dict[str, str]:
        return {"id": checks.start(project.totals.files(id), total=id)}

    @router.get("/spot-checks/{id}")
    def show(id: str) -> dict[str, Any]:
        """The model's own count comes only once all patches are answered."""
        state, check = checks.get(id), checks.check(id)
        is_done = len(state.answers) == check.proposed
        return spot_check_item(project, state) | {
            "patches": list(map(patch_outline, check.patches)),
            "answers": state.answers,
            "steps": state.steps,
            "has_more": check.has_more,
            "model_count": check.model_count if is_done else None,
            "subject": check.subject,
        }

    @router.get("/spot-checks/{id}/{number}.jpg")
    def picture(id: str, number: int) -> Response:
        checks.patch(id, number).picture().save(encoded := io.BytesIO(), "JPEG", quality=92)
        return Response(encoded.getvalue(), media_type="image/jpeg")

    @router.put("/spot-checks/{id}/{number}", status_code=204)
    def answer(id: str, number: int, body: PatchAnswer) -> None:
        checks.answer(id, number, body.answer)

    @router.post("/spot-checks/{id}/more", status_code=204)
    def more(id: str) -> None:
        checks.more(id)

    @router.post("/spot-checks/{id}/labels")
    def as_labels(id: str) -> dict[str, int]:
        """Write the counted patches to the label table, so that they teach."""
        return {"labels": project.guesses.put_regions(checks.result(id).labels())}

    @router.delete("/spot-checks/{id}", status_code=204)
    def remove(id: str) -> None:
        checks.remove(lambda each: each.id == id)

    return router
