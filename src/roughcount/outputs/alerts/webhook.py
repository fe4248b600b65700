"""Posting an event to a webhook."""

import json
import re
import ssl
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field, field_validator

from roughcount.errors import InputError, Refused, Undelivered
from roughcount.inputs.cameras.tls import Trust
from roughcount.inputs.http import REQUEST_ERRORS, cause_of, new_client, send, status_of

_TIMEOUT = httpx.Timeout(10)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# These say nothing of the event. Any other failure may be this event's alone.
_BUSY = (429, 503)
_UNREACHED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)

_system_context = cache(ssl.create_default_context)


class Webhook(BaseModel):
    """The `[webhook]` of a cameras file. Its address may be a secret, so no message holds it."""

    # A token that was saved on Windows ends with a carriage return.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True)

    url: str = Field(repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    ca_file: str | None = None

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        try:
            address = httpx.URL(url)
            address.raw_host.decode().encode("idna")
        except REQUEST_ERRORS:
            raise ValueError("the address is malformed, or has a line break in it") from None
        if address.scheme not in ("http", "https") or not address.raw_host:
            raise ValueError("give an address that starts with http:// or https://")
        if not 0 <= (address.port or 0) < 2**16:
            raise ValueError("the address has a port that does not exist")
        return url

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header's name may hold only letters, digits and dashes")
            if not value.isprintable():
                raise ValueError(f"{name} has a line break or another unprintable character in it")
        return headers

    def send(self, event: dict[str, Any]) -> None:
        """A redirect is not followed: it would drop the event, or take the headers elsewhere."""
        headers = httpx.Headers({"Content-Type": "application/json"}, encoding="utf-8")
        headers.update({name.encode(): value.encode() for name, value in self.headers.items()})
        try:
            with new_client(self._context(), _TIMEOUT) as client:
                body = json.dumps(event)
                request = client.build_request("POST", self.url, content=body, headers=headers)
                with closing(send(client, request)) as response:
                    if response.is_success:
                        return
        except InputError as error:
            raise Undelivered(str(error)) from None
        except REQUEST_ERRORS as error:
            kind = Undelivered if isinstance(error, _UNREACHED) else Refused
            raise kind(cause_of(error)) from None
        advice = "; give the address that it leads to" if response.is_redirect else ""
        kind = Undelivered if response.status_code in _BUSY else Refused
        raise kind(f"it answers {status_of(response)}{advice}")

    def _context(self) -> ssl.SSLContext:
        return Trust(self.url, Path(self.ca_file)).context() if self.ca_file else _system_context()
