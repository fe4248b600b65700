import io
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
from support.commands import run, start, wait_for
from support.ink import SIZE, squares
from support.receivers import Hook, mosquitto, subscribed
from support.videos import Camera, Site

from roughcount.errors import InputError
from roughcount.pipeline.watch.cameras import read_site

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

LEFT = {"points": [[0, 0], [16, 0], [16, 192], [0, 192]], "area_m2": 4}


@pytest.fixture
def site(ink_model, tmp_path):
    """Writes a cameras file, given its other tables and each camera's source."""
    (tmp_path / "zones.json").write_text(json.dumps({"size": SIZE, "zones": {"left": LEFT}}))

    def write(tables="", every=0.2, **sources):
        cameras = [
            f"[cameras.{name}]\nsource = '{source}'\nmodel = '{ink_model}'\nevery = {every}\n"
            "zones = 'zones.json'\nhold = 0\nlimits.left = { per_m2 = 2 }\n"
            for name, source in sources.items()
        ]
        (file := tmp_path / "site.toml").write_text(f"store = 'a.db'\n{''.join(cameras)}{tables}")
        return file

    return write


@contextmanager
def watching(file, **options):
    with start("watch", file, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def stored(file, table="records"):
    if not (store := file.with_name("a.db")).exists():
        return []
    with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as database:
        try:
            return [json.loads(row[-1]) for row in database.execute(f"SELECT * FROM {table}")]
        except sqlite3.OperationalError:  # It is still being made.
            return []


def states(events, camera="gate"):
    return [each["state"] for each in events if each["camera"] == camera]


def test_a_kill_loses_no_row_and_no_event_and_repeats_no_alarm(site, free_port, tmp_path):
    with Camera("http", 20) as camera, Hook(status=503) as hook:
        file = site(
            f"[webhook]\nurl = '{hook.address}'",
            dead=f"rtsp://127.0.0.1:{free_port}/",
            gate=camera.address.replace("s3cret", "${PASSWORD}"),
        )
        environment = os.environ | {"PASSWORD": "s3cret#@"}
        with watching(file, env=environment):
            wait_for(lambda: hook.attempts and "frozen" in states(stored(file, "events")))
            assert "Another run" in run("watch", file, env=environment).stderr
            before = stored(file)
        hook.status = 200
        with watching(file, env=environment) as process:
            wait_for(lambda: len(stored(file)) > len(before) + 8)
            camera.count = 6
            wait_for(lambda: "clear" in states(hook.events))
            process.terminate()
            messages = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "gate: left back below 2 per m²" in messages
    assert stored(file)[: len(before)] == before
    assert states(hook.events)[:3] == ["above", "frozen", "back"]
    assert states(hook.events).count("above") == 1
    assert states(hook.events, "dead") == ["lost"]
    assert b"s3cret" not in messages.encode() + (tmp_path / "a.db").read_bytes()
    assert {each.name for each in tmp_path.iterdir()} == {"a.db", "site.toml", "zones.json"}


def test_mqtt_announces_its_sensors_and_outlasts_a_broker_that_goes_away(site, free_port, tmp_path):
    with Camera("http", 6) as camera:
        file = site(f"[mqtt]\nhost = '127.0.0.1'\nport = {free_port}", gate=camera.address)
        with watching(file) as process:
            with mosquitto(free_port, tmp_path), subscribed(free_port) as got:
                wait_for(lambda: got["roughcount/gate/state"])
            rows, camera.count = len(stored(file)), 20
            wait_for(lambda: "above" in states(stored(file, "events")))
            assert len(stored(file)) > rows
            # Held still, so that it cannot deliver before the new broker has its subscriber.
            process.send_signal(signal.SIGSTOP)
            with mosquitto(free_port, tmp_path), subscribed(free_port) as got:
                process.send_signal(signal.SIGCONT)
                state = json.loads(wait_for(lambda: got["roughcount/gate/state"])[-1])
                wait_for(lambda: '"above"' in "".join(got["roughcount/gate/event"]))
                process.kill()
                wait_for(lambda: got["roughcount/status"][-1] == "offline")
    sensor = json.loads(got["homeassistant/sensor/roughcount_gate/zone_left/config"][-1])
    assert sensor["state_topic"] == "roughcount/gate/state"
    assert "zone_left" in sensor["value_template"]
    assert (state["zone_left"], state["over_left"]) == (pytest.approx(12, abs=1), True)


def test_a_snapshot_address_is_polled_and_pictures_are_kept_on_request(site, tmp_path):
    squares(20).save(jpeg := io.BytesIO(), "JPEG")
    with Site({"/now.jpg": jpeg.getvalue()}) as camera, Hook(status=404) as hook:
        tables = f"pictures = 'kept'\n[webhook]\nurl = '{hook.address}'"
        file = site(tables, gate=f"{camera.address}/now.jpg")
        with watching(file):
            wait_for(lambda: len(stored(file)) >= 3 and hook.attempts >= 2)
    assert stored(file)[-1]["count"] == pytest.approx(20, abs=2)
    assert list((tmp_path / "kept").glob("gate-*.jpg"))


def test_a_bad_file_is_refused_with_every_fault(tmp_path):
    (file := tmp_path / "site.toml").write_text("""
        stor = "a.db"
        webhook.url = "ftp://example.org/s3cret"
        mqtt = { port = 0 }
        [cameras.a]
        source = "rtsp://admin:${NOT_SET_ANYWHERE}@camera/"
        every = 0
        limits = { hall = 5, total = { per_m2 = 2 } }
        [cameras.b]
        source = "clip.mp4"
        model = "nowhere"
        zones = "nowhere.json"
        ca_file = "nowhere.pem"
        [cameras.c]
    """)
    with pytest.raises(InputError) as caught:
        read_site(file)
    assert {line.split(":")[0].strip() for line in str(caught.value).splitlines()[1:]} == {
        "stor", "store", "webhook > url", "mqtt > host", "mqtt > port", "cameras > c > source",
        *(f"cameras > a > {key}" for key in ("source", "every", "limits > hall", "limits > total")),
        *(f"cameras > b > {key}" for key in ("source", "model", "zones", "ca_file")),
    }  # fmt: skip
    assert "s3cret" not in str(caught.value) and list(tmp_path.iterdir()) == [file]
