"""One way to use a page in Chromium, through Playwright, and in Firefox, through WebDriver BiDi.

Playwright drives only its own build of Firefox, so the few commands needed are sent directly.
"""

import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from support.commands import wait_for

from roughcount.project.file_state import id_of

LAPTOP, PHONE = (1280, 720), (375, 640)
_PATIENCE = 120
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_KEYS = {
    "Enter": "\ue007",
    "Escape": "\ue00c",
    "Tab": "\ue004",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
_WATCH_FOR_FAULTS = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("unhandledrejection", (event) => faults.push(`${event.reason}`));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
}"""
_PLACE = """(selector, x, y) => {
  const found = document.querySelector(selector);
  if (!found || found.disabled || !found.checkVisibility()) return null;
  found.scrollIntoView({block: "nearest"});
  const box = found.getBoundingClientRect();
  return [Math.round(box.left + x * box.width), Math.round(box.top + y * box.height)];
}"""


class Tab:
    """Real keys and clicks. Whatever it is asked for, it waits for."""

    def js(self, function, *arguments):
        call = f"({function})(...{json.dumps(arguments)})"
        return json.loads(self._evaluate(f"(async () => JSON.stringify(await {call} ?? null))()"))

    def until(self, function, *arguments, test=bool):
        deadline = time.monotonic() + _PATIENCE
        while not test(found := self.js(function, *arguments)):
            assert time.monotonic() < deadline, f"{arguments or function} stayed {found!r}"
            time.sleep(0.03)
        return found

    def shows(self, selector, *patterns):
        """The elements' texts, or values, match the patterns one by one."""

        def match(texts):
            return len(texts) == len(patterns) and all(map(re.fullmatch, patterns, texts))

        read = """(selector) => [...document.querySelectorAll(selector)]
            .map((each) => each.matches("input, select") ? each.value : each.textContent)"""
        return self.until(read, selector, test=match)

    def place(self, selector, x=0.5, y=0.5):
        """Once it has stopped moving, as it may while the page fills in."""
        before = None
        while (now := self.until(_PLACE, selector, float(x), float(y))) != before:
            before = now
            time.sleep(0.03)
        return now

    def click(self, selector, x=0.5, y=0.5, times=1):
        self._press(*[self.place(selector, x, y)] * 2, times)

    def drag(self, selector, start, end):
        self._press(self.place(selector, *start), self.place(selector, *end), 1)

    def fill(self, selector, text):
        focused = "(selector) => document.activeElement.matches(selector)"
        wait_for(lambda: self.click(selector) or self.js(focused, selector))
        self.js("() => document.activeElement.select()")
        self.keys(*text, "Enter")

    def choose(self, selector, value):
        script = """(selector, value) => Object.assign(document.querySelector(selector), {value})
            .dispatchEvent(new Event(document.querySelector(selector).type === "range" ? "input" : "change"))"""  # noqa: E501
        self.place(selector)
        self.js(script, selector, value)

    def download(self, selector, name):
        self.click(selector)
        return self.downloaded(name).read_text(encoding="utf-8")

    def touch(self, *paths, hold=0):
        """Each path is one finger's places on the screen, from its first touch to its last."""
        pytest.skip("needs Chromium's touch events")

    def faults(self):
        return self.js("() => window.faults ?? []")


class _ChromiumTab(Tab):
    def __init__(self, context, size):
        self._page, self._downloads = context.new_page(), []
        self._page.set_viewport_size({"width": size[0], "height": size[1]})
        self._page.add_init_script(f"({_WATCH_FOR_FAULTS})()")
        self._page.on("download", lambda download: self._downloads.append(download))
        self.goto, self.reload, self.front = self._page.goto, self._page.reload, lambda: None

    def _evaluate(self, expression):
        return self._page.evaluate(expression)

    def _press(self, start, end, times):
        if start == end:
            return self._page.mouse.click(*start, click_count=times)
        self._page.mouse.move(*start)
        self._page.mouse.down()
        self._page.mouse.move(*end, steps=2)
        return self._page.mouse.up()

    def keys(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)

    def touch(self, *paths, hold=0):
        session = self._page.context.new_cdp_session(self._page)
        session.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
        for step, places in enumerate([*zip(*paths, strict=True), ()]):
            kind = "touchEnd" if not places else "touchMove" if step else "touchStart"
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            if hold and not step:  # On the page's own clock, which lags on a busy machine.
                self.js("(ms) => new Promise((done) => setTimeout(done, ms))", 1000 * hold)

    def upload(self, selector, *paths):
        self._page.set_input_files(selector, paths)

    def downloaded(self, name):
        self.until("() => true", test=lambda _: self._downloads)
        assert self._downloads[0].suggested_filename == name
        return self._downloads.pop().path()


class _FirefoxTab(Tab):
    def __init__(self, send, user, downloads, size):
        self._send, self._folder = send, downloads
        self._id = send("browsingContext.create", type="window", userContext=user)["context"]
        self._own = partial(send, context=self._id)
        self._own("browsingContext.setViewport", viewport={"width": size[0], "height": size[1]})
        send("script.addPreloadScript", functionDeclaration=_WATCH_FOR_FAULTS, contexts=[self._id])

    def goto(self, address):
        self._own("browsingContext.navigate", url=address, wait="complete")

    def reload(self):
        self._own("browsingContext.reload", wait="complete")

    def front(self):
        self._own("browsingContext.activate")

    def _result(self, expression):
        target = {"context": self._id}
        answer = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return answer["result"]

    def _evaluate(self, expression):
        return self._result(expression)["value"]

    def _act(self, kind, actions):
        self._own("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])
        self._own("input.releaseActions")

    def _press(self, start, end, times):
        there, then = ({"type": "pointerMove", "x": x, "y": y} for x, y in (start, end))
        down, up = ({"type": each, "button": 0} for each in ("pointerDown", "pointerUp"))
        self._act("pointer", [there, *[down, *[then] * (start != end), up] * times])

    def keys(self, *keys):
        ways = ("keyDown", "keyUp")
        self._act("key", [{"type": x, "value": _KEYS.get(key, key)} for key in keys for x in ways])

    def upload(self, selector, *paths):
        element = {"sharedId": self._result(f"document.querySelector({selector!r})")["sharedId"]}
        self._own("input.setFiles", element=element, files=list(map(str, paths)))

    def downloaded(self, name):
        file = self._folder / name
        wait_for(
            lambda: file.exists() and file.stat().st_size and not [*file.parent.glob("*.part")]
        )
        return file.replace(self._folder.parent / name)


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def chromium(folder):
    """Yields a context manager for a fresh visitor, which yields a function that opens a tab."""
    path = _program("chromium", "google-chrome")

    @contextmanager
    def visitor():
        with browser.new_context() as context:
            yield partial(_ChromiumTab, context)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, "--disable-quic"])
        yield visitor


@contextmanager
def firefox(folder):
    from websockets.sync.client import connect

    path, downloads, numbers = _program("firefox-esr", "firefox"), folder / "downloads", count()
    preferences = {
        "browser.download.dir": str(downloads),
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False,
    }
    lines = [f"user_pref({json.dumps(x)}, {json.dumps(y)});\n" for x, y in preferences.items()]
    (folder / "user.js").write_text("".join(lines))
    downloads.mkdir()

    def send(method, **params):
        socket.send(
            json.dumps({"id": (number := next(numbers)), "method": method, "params": params})
        )
        while (answer := json.loads(socket.recv(_PATIENCE))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    @contextmanager
    def visitor():
        user = send("browser.createUserContext")["userContext"]
        try:
            yield partial(_FirefoxTab, send, user, downloads)
        finally:
            send("browser.removeUserContext", userContext=user)

    command = [path, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port=0"]
    with (log := folder / "log").open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        address = wait_for(lambda: re.search(r"(ws://127\.0\.0\.1:\d+)\s", log.read_text()))[1]
        with connect(f"{address}/session", max_size=None, open_timeout=_PATIENCE) as socket:
            send("session.new", capabilities={})
            yield visitor
    finally:
        process.terminate()
        process.wait()


def counted(server, name):
    server.api.count(name)
    return f"#count/{id_of(name)}"


def outline(tab, tool, *corners):
    tab.click(tool)
    for corner in corners:
        tab.click("#canvas", *corner)


def settled(tab):
    tab.until("() => !document.querySelector('[aria-busy=true]')")
