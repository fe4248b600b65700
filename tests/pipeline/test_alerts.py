"""Events and states on their way to a webhook or a broker."""

import json
import logging
import socket
from contextlib import contextmanager

import pytest
from pydantic import ValidationError
from support.commands import wait_for
from support.ink import SIZE
from support.receivers import Hook, mosquitto, subscribed
from support.videos import certificates_in

from roughcount.errors import Undelivered
from roughcount.outputs.alerts.home_assistant import camera_state, discovery
from roughcount.outputs.alerts.mqtt import Broker, Publisher
from roughcount.outputs.alerts.webhook import Webhook
from roughcount.pipeline.settings import Settings, load_zones
from roughcount.pipeline.watch.delivery import Courier
from roughcount.progress import Progress

PIT = {"points": [[0, 0], [16, 0], [16, 192], [0, 192]], "area_m2": 4}
ZONES = {"size": SIZE, "zones": {"pit": PIT}, "lines": {"door": {"points": [[9, 0], [9, 99]]}}}
WATCHED = Settings(load_zones(ZONES), limits={"total": 50, "pit": {"per_m2": [4, 5]}})
ALARMED = {"fault": None, "levels": {"total": 0, "pit": 2}}


class Post(Progress):
    """An outbox and its courier, on a clock that the test turns."""

    def __init__(self, send):
        self.events, self.messages, self.made, self.now = [], [], 0, 0
        self.courier = Courier("hook", send, self, self)

    def add(self, *states, camera="gate"):
        for state in states:
            self.made += 1
            self.events.append({"id": self.made, "camera": camera, "state": state})

    def pass_time(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.courier.deliver(self.now)

    def waiting(self, _):
        return list(self.events)

    def delivered(self, _, number):
        self.events = [each for each in self.events if each["id"] != number]

    def note(self, message):
        self.messages.append(message)


def ids(events):
    return [each["id"] for each in events]


@pytest.mark.parametrize("status", [301, 401, 404, 500, 503])
def test_events_wait_while_a_webhook_refuses_them_and_then_come_in_order(status):
    with Hook(status) as hook:
        post = Post(Webhook(url=hook.address).send)
        post.add("above", "clear")
        post.pass_time(20)
        post.add("above")
        post.pass_time(20)
        hook.status = 200
        post.add("clear")
        post.pass_time(60)
    assert ids(hook.events) == [1, 2, 3, 4] and not post.events
    assert str(status) in post.messages[0] and "delivered" in post.messages[1]
    assert len(post.messages) == 2


@pytest.mark.parametrize("status", [400, 404, 500])
def test_an_event_that_always_fails_is_kept_and_holds_up_no_other(status):
    with Hook(lambda event: status if event["id"] == 1 else 200) as hook:
        post = Post(Webhook(url=hook.address).send)
        post.add("above", "clear")
        post.pass_time(4)
        assert ids(hook.events) == [2]
        post.pass_time(100)
        post.add("above")
        post.pass_time(1)
        assert ids(hook.events) == [2, 3] and ids(post.events) == [1]
        hook.events.clear()
        post.add("above", camera="hall")
        hook.status = 200
        post.pass_time(1)
    assert ids(hook.events) == [1, 3, 4], "the newest word on the same subject is said again"


def test_a_long_backlog_is_not_sent_whole_in_each_round():
    with Hook(401) as hook:
        post = Post(Webhook(url=hook.address).send)
        post.add(*["lost"] * 40)
        post.pass_time(4)
        before = hook.attempts
        post.pass_time(4)
    assert before == 42 and 0 < hook.attempts - before <= 11


def test_an_address_with_an_umlaut_and_a_token_with_a_carriage_return_work(caplog):
    caplog.set_level(logging.INFO)
    with Hook() as hook:
        headers = {"Authorization": "Bearer s3cret\r", "X-Place": "Tür"}
        Webhook(url=f"{hook.address}/tür?key=s3cret\r\n", headers=headers).send({"id": 1})
    assert hook.last.path == "/hook/t%C3%BCr?key=s3cret" and "s3cret" not in caplog.text
    assert hook.last.headers["Authorization"] == "Bearer s3cret"
    assert hook.last.headers["Content-Type"] == "application/json"


@pytest.mark.parametrize(
    "table",
    [
        {"url": "http://127.0.0.1/s3cret\r/a"},
        {"url": "http://127.0.0.1:99999/s3cret"},
        {"url": "http://a..b/s3cret"},
        {"url": "http://127.0.0.1/", "headers": {"A": "s3cret\r\nB: c"}},
        {"url": "http://127.0.0.1/", "headers": {"A: s3cret": ""}},
    ],
)
def test_what_could_never_be_sent_is_refused_at_the_start(table):
    with pytest.raises(ValidationError) as caught:
        Webhook(**table)
    assert "s3cret" not in str(caught.value)


def test_a_webhooks_certificate_is_verified(tmp_path):
    own, _ = certificates_in(tmp_path)
    with Hook(certificate=own) as hook:
        with pytest.raises(Undelivered, match="not trusted"):
            Webhook(url=hook.address).send({"id": 1})
        Webhook(url=hook.address, ca_file=str(own)).send({"id": 2})
    assert ids(hook.events) == [2]


@contextmanager
def publishing(port, cameras, former=()):
    post = Post(lambda event: publisher.send(event))
    with Publisher(Broker(host="127.0.0.1", port=port), post, cameras, former) as publisher:
        yield publisher, post


def test_a_denied_topic_is_reported_and_its_event_is_kept(free_port, tmp_path):
    rules = "topic readwrite roughcount/status\ntopic readwrite roughcount/hall/#\n"
    with (
        mosquitto(free_port, tmp_path, rules),
        subscribed(free_port) as got,
        publishing(free_port, {"gate": WATCHED, "hall": WATCHED}) as (_, post),
    ):
        post.add("above")
        post.add("above", camera="hall")
        wait_for(lambda: post.pass_time(60) or got["roughcount/hall/event"])
    assert ids(post.events) == [1]
    assert "denies roughcount/gate/event (not authorized)" in " ".join(post.messages)
    assert "Allow writing below roughcount and homeassistant" in " ".join(post.messages)


def test_what_is_gone_is_withdrawn_and_another_watchs_is_left(free_port, tmp_path):
    def retained(got):
        return {topic for topic, messages in list(got.items()) if messages and messages[-1]}

    with mosquitto(free_port, tmp_path), subscribed(free_port) as got:
        cameras = dict.fromkeys(["old", "kept", "foreign"], WATCHED)
        with publishing(free_port, cameras) as (publisher, _):
            for name in cameras:
                publisher.show({"path": name}, ALARMED)
            wait_for(lambda: got["roughcount/foreign/state"])
        before = retained(got)
        gone = {x for x in before if "old" in x or ("kept/" in x and "_" in x.split("/")[-2][:7])}
        gone.add("homeassistant/binary_sensor/roughcount_kept/unwatched/config")
        with publishing(free_port, {"kept": Settings()}, former=["old"]):
            wait_for(lambda: not retained(got) & gone)
        with subscribed(free_port) as later:
            wait_for(lambda: retained(later) == before - gone)
    assert {"roughcount/old/state", "homeassistant/sensor/roughcount_kept/level_pit/config"} <= gone
    assert json.loads(later["roughcount/foreign/state"][-1])["over_pit"] is True


def test_a_broker_without_mqtt_5_is_asked_again_in_the_older_version():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with publishing(server.getsockname()[1], {}) as (_, post):
            versions = []
            for code in (1, 0):
                with server.accept()[0] as connection:
                    versions.append(connection.recv(999).partition(b"MQTT")[2][0])
                    connection.sendall(bytes([0x20, 2, 0, code]))
                    last = connection.recv(999)
    assert versions == [5, 4] and b"online" in last and "lacks MQTT 5" in post.messages[0]


def test_each_sensor_has_its_figure_and_a_gap_has_none():
    zone, line = {"count": 22, "per_m2": 5.5}, {"in": 3, "out": 2, "unwatched": 4, "gap": "lost"}
    record = {"count": 30, "zones": {"pit": zone}, "lines": {"door": line}}
    state, gap = (camera_state(each, ALARMED, WATCHED) for each in (record, {"count": None}))
    sensors = [topic.split("/")[2] for topic, _ in discovery("roughcount", "gate", WATCHED)]
    assert {key: state[key] for key in sensors} == {
        "count": 30, "fault": None, "zone_pit": 22, "per_m2_pit": 5.5, "in_door": 3, "out_door": 2,
        "unwatched": True, "over_total": False, "over_pit": True, "level_pit": 2,
    }  # fmt: skip
    assert (gap["zone_pit"], gap["per_m2_pit"], gap["level_pit"]) == (None, None, 2)


def test_a_camera_with_a_ground_has_its_peak_and_a_density_for_each_zone():
    corners = {"points": [[80, 60], [240, 60], [320, 192], [0, 192]], "camera_height_m": 6}
    ground = corners | {"metres": [[0, 10], [8, 10], [8, 0], [0, 0]]}
    zones = {"size": SIZE, "zones": {"pit": {"points": PIT["points"]}}, "ground": ground}
    watched = Settings(load_zones(zones))
    state = camera_state({"peak_per_m2": 4.2}, ALARMED, watched)
    assert state["peak_per_m2"] == 4.2 and "per_m2_pit" in state
    assert any("/peak_per_m2/" in topic for topic, _ in discovery("roughcount", "gate", watched))
