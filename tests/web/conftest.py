import threading
from contextlib import ExitStack

import pytest
from support import browsers
from support.bases import write_base
from support.ink import save_squares
from support.served import Server, serving

from roughcount.project import home
from roughcount.project.counting_queue import CountingQueue


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(home, "user_data_path", lambda *_, **__: tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("bases") / "base")


@pytest.fixture
def folder(tmp_path):
    for name, number in {"a.png": 10, "b.png": 11, "sub/=c.png": 200, "-d.png": 12}.items():
        save_squares(tmp_path / "served" / name, number)
    return tmp_path / "served"


@pytest.fixture
def api(folder, ink_model, base):
    with serving(folder, ink_model, base) as api:
        yield api


@pytest.fixture
def gate(monkeypatch):
    """Each count of a photo or a frame waits until the test has released the gate once more."""
    gate, keep = threading.Semaphore(0), CountingQueue._keep

    def held(*arguments):
        assert gate.acquire(timeout=120)
        return keep(*arguments)

    monkeypatch.setattr(CountingQueue, "_keep", held)
    gate.open = lambda: gate.release(10_000)
    yield gate
    gate.open()


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.firefox)]
)
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("browser")) as visitor:
        yield visitor


@pytest.fixture
def serve(ink_model, base):
    with ExitStack() as stack:

        def start(folder, model=ink_model, token=None):
            server = Server(folder, model, base, token)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def visit(serve, browser):
    tabs = []

    def open_tab(server, place="", size=browsers.LAPTOP):
        tabs.append(new_tab(size))
        tabs[-1].goto(server.address + place)
        return tabs[-1]

    with browser() as new_tab:
        yield open_tab
        assert [fault for tab in tabs for fault in tab.faults()] == []
