"""The server: the API, the static page, and the guard round both."""

import mimetypes
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from roughcount.errors import RoughcountError
from roughcount.pipeline.counter import Counter
from roughcount.web.count_api import count_routes
from roughcount.web.guard import Guard
from roughcount.web.models import Models
from roughcount.web.teach_api import teach_routes
from roughcount.web.trainer import Trainer
from roughcount.web.uploads import Uploads

# Windows takes this from its registry, where it is often wrong, and browsers then refuse modules.
mimetypes.add_type("text/javascript", ".js")


class ModelChoice(BaseModel):
    name: str


def create_app(
    counter: Counter, folder: Path | None, token: str | None, most_upload_bytes: int
) -> FastAPI:
    folder = folder.resolve() if folder else None
    models = Models(counter, folder)
    trainer = Trainer(models)
    scratch = tempfile.TemporaryDirectory(prefix="roughcount-", ignore_cleanup_errors=True)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with scratch:
            yield
            trainer.stop()

    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(
        title="roughcount",
        version=version("roughcount"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(Guard, token=token, most_upload_bytes=most_upload_bytes)

    @app.exception_handler(RoughcountError)
    @app.exception_handler(ClientDisconnect)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 500 if isinstance(error, OSError) else 422)

    @app.get("/api/status")
    def status() -> dict[str, Any]:
        """The model in use, the others on offer, and what this server can do."""
        return {
            "model": models.current,
            "models": list(models.paths()),
            "calibrated": models.counter.card.calibration.supported,
            "folder": folder.name if folder else None,
            "most_upload_bytes": most_upload_bytes,
        }

    @app.put("/api/model")
    def switch_model(choice: ModelChoice) -> dict[str, Any]:
        """Count with another of the models that `/api/status` lists."""
        models.switch(choice.name)
        return status()

    app.include_router(count_routes(models, Uploads(Path(scratch.name))))
    if folder:
        app.include_router(teach_routes(folder, models, trainer))
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app
