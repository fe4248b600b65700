"""The files that the page offers to download."""

import json
from datetime import datetime
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import Response

from roughcount.pipeline.summary import Summary
from roughcount.project import downloads
from roughcount.project.downloads import Shown
from roughcount.project.drawings import zones_file
from roughcount.project.errors import Missing
from roughcount.project.project import Project
from roughcount.web.exchange import Selection, csv_file, html_file

By = Literal["minute", "hour", "day"]
Suffix = Literal["csv", "html"]


def download_routes(project: Project) -> APIRouter:
    router, catalogue = APIRouter(tags=["download"]), project.catalogue

    def summary_file(summary: Summary, suffix: Suffix, by: By) -> Response:
        if suffix == "html":
            return html_file(summary.report(by))
        return csv_file(downloads.summary_csv(summary, by))

    @router.post("/files/counts.csv")
    def counts(body: Selection) -> Response:
        """A row or more for each of these files. One that is not counted has an `error`."""
        return csv_file(downloads.counts_csv(project, body.files(project)))

    @router.post("/files/summary.{suffix}")
    def summary(suffix: Suffix, body: Selection, by: By = "hour") -> Response:
        """Of the counted files that have a clock, as `roughcount summary` gives it."""
        with catalogue.lock:
            records = [x for file in body.files(project) for x in project.results.records(file)]
        return summary_file(downloads.summary_of(records), suffix, by)

    @router.get("/cameras/summary.{suffix}")
    def camera_summary(
        suffix: Suffix,
        by: By = "hour",
        camera: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Response:
        """The event report, or its rows."""
        return summary_file(project.watched.summary(camera, since, until), suffix, by)

    @router.get("/files/{id}/marked.jpg")
    def marked(id: str, row: int = 0, shown: Shown = "marks", blur: bool = False) -> Response:
        picture = downloads.marked_picture(project, id, row, shown, blur)
        return Response(picture, media_type="image/jpeg")

    @router.get("/files/{id}/plan.png")
    def plan(id: str, row: int = 0) -> Response:
        return Response(downloads.plan_picture(project, id, row), media_type="image/png")

    @router.get("/files/{id}/marks.csv")
    def marks(id: str, shown: Shown = "marks") -> Response:
        return csv_file(downloads.marks_csv(project, id, shown))

    @router.get("/files/{id}/marks.geojson")
    def marks_on_map(id: str, shown: Shown = "marks") -> Response:
        content = downloads.marks_geojson(project, id, shown)
        return Response(content, media_type="application/geo+json")

    @router.get("/files/{id}/density.tif")
    def density(id: str, shown: Shown = "marks") -> Response:
        return Response(downloads.density_tiff(project, id, shown), media_type="image/tiff")

    @router.get("/files/{id}/zones.json")
    def zones(id: str) -> Response:
        with catalogue.lock:
            if not (drawn := project.drawings.of(catalogue.get(id))):
                raise Missing("This file has no zones.")
        return Response(json.dumps(zones_file(drawn)) + "\n", media_type="application/json")

    @router.get("/files/{id}/chart.svg")
    def chart(id: str) -> Response:
        with catalogue.lock:
            records = list(project.results.records(file := catalogue.get(id)))
        drawing = downloads.chart(records, file.interval, 900, 340)
        return Response(drawing, media_type="image/svg+xml")

    @router.get("/totals/{id}/report.html")
    def report(id: str, blur: bool = False) -> Response:
        return html_file(downloads.total_report(project, id, blur))

    @router.get("/spot-checks/{id}/report.html")
    def spot_check_report(id: str, blur: bool = False) -> Response:
        return html_file(downloads.spot_check_report(project, id, blur))

    return router
