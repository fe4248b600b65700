"""Publishing to an MQTT broker, which may be away for any length of time."""

import json
import sys
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from roughcount.core.findings import Record
from roughcount.core.text import slug
from roughcount.errors import Refused, Undelivered
from roughcount.inputs.http import cause_of
from roughcount.outputs.alerts.home_assistant import (
    Watched,
    announced_state,
    camera_state,
    discovery,
    state_topic,
)
from roughcount.progress import Progress

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessage
    from paho.mqtt.reasoncodes import ReasonCode

_TOPIC = r"^[^#+\x00]+$"
_ANSWER_SECONDS = 3


class Broker(BaseModel):
    """The `[mqtt]` of a cameras file."""

    model_config = ConfigDict(extra="forbid")

    host: str = Field(pattern=r"^[\w.:%-]+$")
    port: int | None = Field(None, ge=1, le=65535)
    username: str | None = None
    password: str | None = Field(None, repr=False)
    tls: bool = False
    ca_file: str | None = None
    topic: str = Field("roughcount", pattern=_TOPIC)
    discovery: bool = True
    discovery_prefix: str = Field("homeassistant", pattern=_TOPIC)


class Publisher:
    """Use it in a `with` block. It connects in the background, and again whenever it must.

    What the broker retains of `former` cameras, and of sensors that are gone, is withdrawn.
    """

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        cameras: Mapping[str, Watched],
        former: Iterable[str] = (),
    ) -> None:
        self._broker, self._progress, self._cameras = broker, progress, cameras
        self._status = f"{broker.topic}/status"
        # An empty message takes a retained one away.
        self._retained = {state_topic(broker.topic, name): "" for name in {*former} - {*cameras}}
        self._own_states = {*self._retained, *(state_topic(broker.topic, n) for n in cameras)}
        self._retained[self._status] = "online"
        for name, watched in cameras.items() if broker.discovery else ():
            for topic, sensor in discovery(broker.topic, name, watched):
                self._retained[f"{broker.discovery_prefix}/{topic}"] = json.dumps(sensor)
        self._confirmed: set[str] = set()
        self._changed = threading.Condition()
        self._sent: dict[int, int | None] = {}
        self._answers: dict[int | None, ReasonCode] = {}
        self._told: set[str] = set()

    def __enter__(self) -> Self:
        self._connect(version=5)
        return self

    def __exit__(self, *_: object) -> None:
        self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def show(self, record: Record, state: Mapping[str, Any]) -> None:
        """A camera's latest row. A broker that was away gets only that."""
        topic = state_topic(self._broker.topic, camera := record["path"])
        self._retained[topic] = json.dumps(camera_state(record, state, self._cameras[camera]))
        self._retain(topic)

    def send(self, event: dict[str, Any]) -> None:
        """Until the broker has taken it."""
        if not self._client.is_connected():
            raise Undelivered("the broker is not connected")
        topic, number = f"{self._broker.topic}/{slug(event['camera'])}/event", event["id"]
        if number not in self._sent:
            # From here the client itself repeats the message, across connections.
            self._sent[number] = None
            self._sent[number] = self._client.publish(topic, json.dumps(event), qos=1).mid
        with self._changed:
            message = self._sent[number]
            if not self._changed.wait_for(lambda: message in self._answers, _ANSWER_SECONDS):
                raise Undelivered("the broker does not answer")
            answer = self._answers[self._sent.pop(number)]
            if not self._sent:
                self._answers.clear()
        if answer.is_failure:
            raise Refused(f"the broker denies {topic} ({str(answer).lower()})")

    def _connect(self, version: int) -> None:
        from paho.mqtt.client import Client, MQTTv5, MQTTv311
        from paho.mqtt.enums import CallbackAPIVersion

        broker = self._broker
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5 if version == 5 else MQTTv311)
        client.username_pw_set(broker.username, broker.password)
        if secure := broker.tls or broker.ca_file:
            client.tls_set(broker.ca_file)
        client.will_set(self._status, "offline", retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_message, client.on_connect_fail = self._on_message, self._on_connect_fail
        client.connect_async(broker.host, broker.port or (8883 if secure else 1883))
        self._client, self._version = client, version
        client.loop_start()

    def _retain(self, topic: str) -> None:
        if self._client.is_connected():
            # Only with QoS 1 does a broker say that it denies a topic, and once is enough.
            qos = int(topic not in self._confirmed)
            self._confirmed.add(topic)
            self._client.publish(topic, self._retained[topic], qos, retain=True)

    def _on_connect(
        self, client: "Client", _: Any, __: Any, reason: "ReasonCode", ___: Any
    ) -> None:
        if reason == "Unsupported protocol version" and self._version == 5:
            self._warn("it lacks MQTT 5, so it cannot tell when it denies a topic")
            client.disconnect()
            client.loop_stop()
            self._connect(version=3)
        elif reason.is_failure:
            self._warn(f"{str(reason).lower()}. Trying again")
        else:
            self._told.clear()
            self._confirmed.clear()
            # A broker that was restarted may have forgotten them.
            for topic in list(self._retained):
                self._retain(topic)
            client.subscribe(f"{self._broker.discovery_prefix}/+/+/+/config")

    def _on_connect_fail(self, *_: Any) -> None:
        # The client calls this while it handles the error.
        error = sys.exception()
        self._warn(f"{cause_of(error) if error else 'it cannot be reached'}. Trying again")

    def _on_message(self, client: "Client", _: Any, message: "MQTTMessage") -> None:
        gone = message.retain and message.topic not in self._retained
        if gone and announced_state(bytes(message.payload)) in self._own_states:
            client.publish(message.topic, "", qos=1, retain=True)

    def _on_publish(self, _: Any, __: Any, message: int, reason: "ReasonCode", ___: Any) -> None:
        with self._changed:
            if self._sent:
                self._answers[message] = reason
                self._changed.notify_all()
        if reason.is_failure:
            roots = [self._broker.topic, *[self._broker.discovery_prefix] * self._broker.discovery]
            self._warn(f"it denies a topic. Allow writing below {' and '.join(roots)}")

    def _warn(self, reason: str) -> None:
        if reason not in self._told:
            self._told.add(reason)
            self._progress.warn(f"The MQTT broker {self._broker.host}: {reason}.")
