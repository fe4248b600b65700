"""Publishing to an MQTT broker, which may be away for any length of time."""

import json
import threading
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from roughcount.core.text import slug
from roughcount.errors import Undelivered
from roughcount.progress import Progress

if TYPE_CHECKING:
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
    """Use it in a `with` block. It connects in the background, and again whenever it must."""

    def __init__(self, broker: Broker, progress: Progress) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self._broker, self._progress = broker, progress
        self._status = f"{broker.topic}/status"
        self._retained = {self._status: "online"}
        self._changed = threading.Condition()
        self._answered: set[int] = set()
        self._awaited: int | None = None
        self._sending = self._warned = False
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(broker.username, broker.password)
        if broker.tls or broker.ca_file:
            client.tls_set(broker.ca_file)
        client.will_set(self._status, "offline", retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_connect_fail = lambda *_: self._warn("it cannot be reached")

    def __enter__(self) -> Self:
        port = self._broker.port or (8883 if self._broker.tls or self._broker.ca_file else 1883)
        self._client.connect_async(self._broker.host, port)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def retain(self, topic: str, content: object) -> None:
        """The latest content of a topic. A broker that was away gets only that."""
        self._retained[topic] = json.dumps(content)
        self._client.publish(topic, self._retained[topic], retain=True)

    def send(self, event: dict[str, Any]) -> None:
        """Until the broker has it. After `Undelivered`, call it with the same event."""
        if self._awaited is None:
            # From here the client itself repeats the message, across connections.
            self._sending = True
            topic = f"{self._broker.topic}/{slug(event['camera'])}/event"
            self._awaited = self._client.publish(topic, json.dumps(event), qos=1).mid
        with self._changed:
            if not self._changed.wait_for(lambda: self._awaited in self._answered, _ANSWER_SECONDS):
                raise Undelivered("the broker does not answer")
            self._awaited, self._sending = None, False
            self._answered.clear()

    def _on_connect(self, _: Any, __: Any, ___: Any, reason: "ReasonCode", ____: Any) -> None:
        if reason.is_failure:
            return self._warn(str(reason).lower())
        self._warned = False
        # A broker that was restarted may have forgotten them.
        for topic in list(self._retained):
            self._client.publish(topic, self._retained[topic], retain=True)
        return None

    def _on_publish(self, _: Any, __: Any, message: int, *___: Any) -> None:
        with self._changed:
            if self._sending:
                self._answered.add(message)
                self._changed.notify_all()

    def _warn(self, reason: str) -> None:
        if not self._warned:
            self._progress.warn(f"The MQTT broker {self._broker.host}: {reason}. Trying again.")
        self._warned = True
