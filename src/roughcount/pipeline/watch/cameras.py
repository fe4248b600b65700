"""The cameras file of `watch`. All of its faults are found at the start."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from ftfy import guess_bytes
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from roughcount.analysis.alarms import HOLD
from roughcount.core.limits import Limit, read_limits
from roughcount.counting.folder import BUNDLED_NAME, available_models
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale
from roughcount.errors import InputError, RoughcountError
from roughcount.files import check_writable
from roughcount.inputs.cameras.tls import check_authorities
from roughcount.inputs.discovery import Kind, discover
from roughcount.inputs.zones import read_zones
from roughcount.outputs.alerts.mqtt import Broker
from roughcount.outputs.alerts.webhook import Webhook
from roughcount.pipeline.settings import Settings

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_MOST_BYTES = 1_000_000
_LOOPBACK = "127.0.0.1"

Table = TypeVar("Table", bound=BaseModel)


class _Table(BaseModel):
    # Other keys are refused, since a misspelt "limits" would quietly raise no alarm.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _File(_Table):
    store: str = Field(min_length=1)
    keep_days: float | None = Field(None, gt=0, strict=True)
    port: int | None = Field(None, ge=1, le=65535)
    host: str = Field(_LOOPBACK, pattern=r"^[\w.:%-]+$")
    cameras: dict[str, dict[str, Any]] = Field(min_length=1)
    webhook: dict[str, Any] | None = None
    mqtt: dict[str, Any] | None = None


class _Camera(_Table):
    source: str
    zones: str | None = None
    model: str = BUNDLED_NAME
    scale: Scale | None = None
    every: float = Field(1.0, ge=0.001)
    hold: float = Field(HOLD, ge=0)
    limits: dict[str, Any] = {}
    ca_file: str | None = None
    pictures: str | None = None
    blur: bool = False


@dataclass(frozen=True)
class Camera:
    name: str
    source: str = field(repr=False)
    model: Model
    settings: Settings
    pictures: Path | None
    """Where the picture of each event is kept."""


@dataclass(frozen=True)
class Site:
    store: Path
    cameras: list[Camera]
    webhook: Webhook | None
    broker: Broker | None
    keep_days: float | None = None
    host: str = _LOOPBACK
    port: int | None = None
    """Of `/health` and `/metrics`."""


def read_site(path: Path, device: str = "cpu") -> Site:
    """Paths in the file are taken from its folder, and `${NAME}` from the environment."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InputError(f"{path}: a cameras file may have 1 MB at most")
        content = tomllib.loads(guess_bytes(data)[0].lstrip("\ufeff"))
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    reader = _Reader(path.parent, device)
    site = reader.site(content)
    if reader.faults:
        raise InputError("\n  ".join([f"{path} is not a valid cameras file:", *reader.faults]))
    return site


class _Reader:
    """Goes on after a fault with what is sound, to find the others."""

    def __init__(self, folder: Path, device: str) -> None:
        self.faults: list[str] = []
        self._folder, self._device = folder, device
        self._models: dict[str, Model] = {}

    def site(self, content: dict[str, Any]) -> Site:
        file = self._table(_File, self._expanded(content, ""), "")
        store = self._path(getattr(file, "store", "") or "counts.db")
        with self._at("store"):
            # One that was in use may have stopped taking rows, and the alarms must start anyway.
            if not store.is_file():
                check_writable(store)
        cameras = [self._camera(*pair) for pair in getattr(file, "cameras", {}).items()]
        webhook = None if file.webhook is None else self._table(Webhook, file.webhook, "webhook")
        broker = None if file.mqtt is None else self._table(Broker, file.mqtt, "mqtt")
        for name, receiver in (("webhook", webhook), ("mqtt", broker)):
            if receiver and (ca_file := self._authorities(receiver.ca_file, f"{name} > ca_file")):
                receiver.ca_file = str(ca_file)
        sound = [each for each in cameras if each]
        return Site(store, sound, webhook, broker, file.keep_days, file.host, file.port)

    def _camera(self, name: str, content: dict[str, Any]) -> Camera | None:
        where = f"cameras > {name}"
        table, zones = self._table(_Camera, content, where), None
        with self._at(f"{where} > source"):
            source = getattr(table, "source", None)
            if source is not None and next(discover([source])).kind is not Kind.STREAM:
                raise InputError("give a stream's or snapshot's address, or a webcam")
        with self._at(f"{where} > model"):
            if table.model not in self._models:
                shipped = table.model in available_models()
                model = table.model if shipped else self._path(table.model)
                self._models[table.model] = Model.open(model, self._device)
        pictures = self._path(table.pictures) if table.pictures else None
        with self._at(f"{where} > pictures"):
            if pictures:
                check_writable(pictures, folder=True)
        ca_file = self._authorities(table.ca_file, f"{where} > ca_file")
        with self._at(f"{where} > zones"):
            zones = read_zones(self._path(table.zones)) if table.zones else None
        limits: dict[str, Limit] = {}
        for zone, limit in table.limits.items() if zones or not table.zones else ():
            with self._at(f"{where} > limits > {zone}"):
                limits |= Settings(zones, limits=read_limits({zone: limit})).limits
        if self.faults:
            return None
        settings = Settings(
            zones,
            table.every,
            limits=limits,
            hold=table.hold,
            ca_file=ca_file,
            scale=table.scale,
            blur=table.blur,
        )
        return Camera(name, table.source, self._models[table.model], settings, pictures)

    def _table(self, kind: type[Table], content: dict[str, Any], where: str) -> Table:
        """If it has faults, only its sound keys are set."""
        try:
            return kind.model_validate(content)
        except ValidationError as error:
            for each in error.errors():
                place = " > ".join(filter(None, [where, *map(str, each["loc"])]))
                # In TOML, whatever stands below a heading belongs to it.
                astray = each["type"] == "extra_forbidden" and each["loc"][0] in _File.model_fields
                advice = "move it above the first [heading]" if astray else each["msg"]
                self.faults.append(f"{place}: {advice}")
            unsound = {each["loc"][0] for each in error.errors()}
            return kind.model_construct(**{key: content[key] for key in content.keys() - unsound})

    def _expanded(self, content: Any, where: str) -> Any:
        if isinstance(content, dict):
            return {
                key: self._expanded(value, f"{where} > {key}" if where else key)
                for key, value in content.items()
            }
        if not isinstance(content, str):
            return content

        def value(variable: re.Match[str]) -> str:
            if variable[1] not in os.environ:
                self.faults.append(f"{where}: {variable[1]} is not set in the environment")
                return variable[0]
            before, after = content[: variable.start()], content[variable.end() :]
            # In an address, a password's "@" or "#" would mean something else.
            escaped = "://" in before and ("@" in after or "?" in before)
            # A file of variables that was saved on Windows leaves a carriage return on each.
            text = os.environ[variable[1]].rstrip("\r\n")
            return quote(text, "") if escaped else text

        return _VARIABLE.sub(value, content)

    def _path(self, text: str) -> Path:
        return self._folder / Path(text).expanduser()

    def _authorities(self, text: str | None, where: str) -> Path | None:
        if not text:
            return None
        with self._at(where):
            check_authorities(self._path(text))
        return self._path(text)

    @contextmanager
    def _at(self, where: str) -> Iterator[None]:
        try:
            yield
        except RoughcountError as error:
            self.faults.append(f"{where}: {error}")
