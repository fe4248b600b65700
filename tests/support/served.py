"""A project behind its API, and what the page's tests ask of it again and again."""

import csv
import io
import socket
import threading
from contextlib import ExitStack, contextmanager

import uvicorn
from fastapi.testclient import TestClient
from support.commands import wait_for

from roughcount.inputs.label_table import read_labels
from roughcount.project.file_state import id_of
from roughcount.project.project import open_project
from roughcount.web.app import create_app

TABLE = "roughcount-guesses.csv"


def box(left, top, right, bottom, **more):
    return {"points": [[left, top], [right, top], [right, bottom], [left, bottom]], **more}


def saved(folder):
    """Each photo's labels, as training would read them."""
    photos = read_labels([folder / TABLE])
    return {each.path.name: [(x.low, x.high, x.exact) for x in each.labels] for each in photos}


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.lstrip("\ufeff"))))


class Api(TestClient):
    """Files go by their path below the folder."""

    def __init__(self, project, token=None, most_upload_bytes=10**6, host="localhost:8765"):
        super().__init__(create_app(project, token, most_upload_bytes), f"http://{host}")
        self.project = project

    def file(self, name, **query):
        return self.get(f"/api/files/{id_of(name)}", params=query).json()

    def listed(self):
        self.project.catalogue.scan()
        return {each["title"]: each for each in self.get("/api/files").json()["files"]}

    def act(self, action, *names, **more):
        return self.post(f"/api/{action}", json={"ids": list(map(id_of, names)) or None, **more})

    def settle(self):
        wait_for(lambda: not self.project.catalogue.pending())

    def count(self, *names, **more):
        self.project.catalogue.scan()
        self.act("files/count", *names, **more).raise_for_status()
        self.settle()

    def upload(self, path, name=None):
        name = name or path.name
        return self.post("/api/files", params={"name": name}, content=path.read_bytes())

    def draw(self, name, zones=None, lines=None, **query):
        file = self.file(name)
        content = {"size": file["size"], "zones": zones or {}, "lines": lines or {}}
        query = {"replaces": file["drawing"] or ""} | query
        return self.put(f"/api/files/{file['id']}/zones", json=content, params=query)

    def mark(self, name, points, checked=False, **more):
        body = {"points": points, "checked": checked, "edits": self.file(name)["edits"]} | more
        return self.put(f"/api/files/{id_of(name)}/marks", json=body)

    def csv(self, *names):
        """Of these files, or of all that were asked for."""
        asked = [x["name"] for x in self.listed().values() if x["state"] != "offered"]
        return rows_of(self.act("files/counts.csv", *(names or asked)).text)

    def guess(self, photo, text, count=False):
        return self.put("/api/guess", json={"photo": photo, "guess": text, "count": count})

    def lesson(self):
        self.project.catalogue.scan()
        return self.get("/api/lesson").json()


@contextmanager
def serving(folder, model=None, base=None, cameras=(), **options):
    sources = (model and str(model), cameras, base and str(base))
    with open_project(folder, *sources) as project, Api(project, **options) as api:
        yield api


class Server:
    """On a real port of this computer, which it takes again after a restart."""

    def __init__(self, folder, model, base=None, token=None):
        self._arguments, self._token, self._port = (folder, model, base), token, 0
        self.start()

    def start(self):
        self._running = ExitStack()
        self.api = self._running.enter_context(serving(*self._arguments))
        listener = self._running.enter_context(socket.create_server(("127.0.0.1", self._port)))
        self._port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self._port}/"
        app = create_app(self.api.project, self._token, 10**6)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(setattr, server, "should_exit", True)
        wait_for(lambda: server.started)

    def stop(self):
        self._running.close()


LEFT = box(0, 0, 16, 192)
TOP_OUT = {"poster": box(0, 0, 320, 72, exclude=True)}
THREE = [[5, 5], [8, 100], [200, 100]]


def counts(api):
    return {name: each["peak"] and each["peak"]["count"] for name, each in api.listed().items()}
