"""What `watch` sends its events to, on loopback."""

import getpass
import http.server
import json
import os
import shutil
import socket
import subprocess
import threading
from collections import defaultdict
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from support.commands import wait_for
from support.videos import secure


class Hook(http.server.ThreadingHTTPServer):
    """Answers with `status`, or a function of the event, and keeps the events that it accepted."""

    def __init__(self, status=200, certificate=None):
        super().__init__(("127.0.0.1", 0), _Post)
        secure(self, certificate)
        self.status, self.events, self.attempts = status, [], 0
        self.address = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_address[1]}/hook"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class _Post(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, self.server.last = self.server.status, self
        if (status := status(event) if callable(status) else status) == 200:
            self.server.events.append(event)
        self.server.attempts += 1
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def mosquitto(port, folder, rules=None):
    """A real broker, with `rules` as its access control list."""
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        pytest.skip("mosquitto is not installed")
    text = f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
    if rules:
        (folder / "rules").write_text(rules)
        # As root it would become another user, who cannot read the folder.
        text += f"acl_file {folder / 'rules'}\nuser {getpass.getuser()}\n"
    (settings := folder / "mosquitto.conf").write_text(text)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-c", settings]) as process:
        try:
            wait_for(listening)
            yield
        finally:
            process.kill()


@contextmanager
def subscribed(port):
    """The messages of every topic."""
    messages, ready = defaultdict(list), threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, got: messages[got.topic].append(got.payload.decode())
    client.on_subscribe = lambda *_: ready.set()
    client.connect("127.0.0.1", port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        assert ready.wait(60)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()
