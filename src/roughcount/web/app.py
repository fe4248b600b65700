"""The server: the API, the static page, and the guard round both."""

import mimetypes
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from roughcount.core.drawing import CLASS_COLOURS
from roughcount.core.heat import DENSITY_LEGEND
from roughcount.errors import RoughcountError
from roughcount.inputs.suffixes import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from roughcount.project.errors import Busy, Missing, Outdated
from roughcount.project.project import Deletable, Project
from roughcount.web.count_api import count_routes
from roughcount.web.download_api import download_routes
from roughcount.web.file_api import file_routes
from roughcount.web.guard import Guard
from roughcount.web.spot_check_api import spot_check_routes
from roughcount.web.teach_api import teach_routes
from roughcount.web.views import camera_views

# Windows takes this from its registry, where it is often wrong, and browsers then refuse modules.
mimetypes.add_type("text/javascript", ".js")

_STATUS = {
    Missing: 404,
    Outdated: 409,
    Busy: 409,
    OSError: 500,
    RoughcountError: 422,
    ClientDisconnect: 422,
}


class ModelChoice(BaseModel):
    name: str


def create_app(project: Project, token: str | None, most_upload_bytes: int) -> FastAPI:
    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(title="roughcount", version=version("roughcount"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, most_upload_bytes=most_upload_bytes)

    def explain(_: Request, error: Exception) -> JSONResponse:
        code = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
        return JSONResponse({"detail": project.home.relative(str(error))}, code)

    for kind in _STATUS:
        app.add_exception_handler(kind, explain)

    @app.get("/api/status")
    def status() -> dict[str, Any]:
        """The model in use, the others on offer, and a `revision` that changes with any file."""
        project.refresh()
        models, served = project.models, project.home.served
        return {
            "model": models.name,
            "models": list(dict.fromkeys([*models.sources(), models.name])),
            "calibrated": models.current.card.range.supported,
            "subject": models.current.card.subject,
            "notice": models.notice(),
            "blur": project.blurs,
            "class_colours": CLASS_COLOURS,
            "density_legend": DENSITY_LEGEND,
            "folder": served.name if served else None,
            "most_upload_bytes": most_upload_bytes,
            "suffixes": sorted(PHOTO_SUFFIXES | VIDEO_SUFFIXES),
            "revision": project.catalogue.revision,
        }

    @app.put("/api/model")
    def switch_model(choice: ModelChoice) -> dict[str, Any]:
        """Count with another of the models that `/api/status` lists."""
        project.models.switch(choice.name)
        return status()

    @app.put("/api/blur", status_code=204)
    def choose_blur(blur: bool) -> None:
        """Whether the page asks for its downloads to be blurred."""
        project.blurs = blur

    @app.get("/api/kept")
    def kept() -> dict[str, Any]:
        """What the page has written, and where."""
        training = project.trainer.is_running
        return {"folder": str(project.home.own), "kept": project.kept(), "training": training}

    @app.delete("/api/kept/{kind}", status_code=204)
    def delete_kept(kind: Deletable, stop_training: bool = False) -> None:
        """Delete all uploads, all frames, or all counts, zones, marks and totals."""
        project.delete(kind, stop_training)

    @app.get("/api/cameras")
    def cameras() -> dict[str, Any]:
        """The watched cameras, each with its state, its last record and its last 24 hours."""
        return {"cameras": camera_views(project)}

    for routes in (count_routes, download_routes, file_routes, spot_check_routes, teach_routes):
        app.include_router(routes(project), prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app
