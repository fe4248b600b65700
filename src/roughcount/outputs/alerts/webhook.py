"""Posting an event to a webhook."""

import json
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from roughcount.errors import Refused, Undelivered

_TIMEOUT_SECONDS = 10
_TRY_LATER = (408, 425, 429)


class _NoRedirects(request.HTTPRedirectHandler):
    """A redirect would drop the event, and take the headers to another host."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook(BaseModel):
    """The `[webhook]` of a cameras file. Its address may be a secret, so no message holds it."""

    model_config = ConfigDict(extra="forbid")

    url: str = Field(repr=False)
    headers: dict[str, str] = Field({}, repr=False)

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("give an address that starts with http:// or https://")
        if address.username:
            raise ValueError('send a password in headers = { Authorization = "..." }')
        return url

    def send(self, event: dict[str, Any]) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "roughcount", **self.headers}
        post = request.Request(self.url, json.dumps(event).encode(), headers)
        try:
            request.build_opener(_NoRedirects).open(post, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            for_good = error.code < 500 and error.code not in _TRY_LATER
            raise (Refused if for_good else Undelivered)(f"status {error.code}") from None
        except OSError as error:
            raise Undelivered(str(error.reason if isinstance(error, URLError) else error)) from None
        except (HTTPException, ValueError) as error:
            raise Undelivered(type(error).__name__) from None
