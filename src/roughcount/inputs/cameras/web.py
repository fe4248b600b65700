"""Asking a camera over HTTP: its login, its redirects, and limits on what it sends."""

import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx

from roughcount.inputs.cameras.failures import Misconfigured, Unreadable, login_refused
from roughcount.inputs.cameras.tls import Trust
from roughcount.inputs.http import REQUEST_ERRORS, cause_of, new_client, send, status_of

MOST_BYTES = 128 * 10**6
"""Of one picture, playlist or segment."""

_MOST_SECONDS = 30
_TIMEOUT = httpx.Timeout(20, connect=8)
_MOST_REDIRECTS = 10
_DROPPED = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)
# The digests that httpx knows. A challenge that names none means MD5.
_KNOWN_DIGEST = re.compile(
    r'digest (?!.*algorithm="?(?!(MD5|SHA|SHA-256|SHA-512)(-sess)?"?\s*(,|$))\w)', re.IGNORECASE
)


class WebClient:
    """The login in `address` goes only to its own server, and only once that has asked for it."""

    def __init__(self, address: str, ca_file: Path | None) -> None:
        self.address, self.trust = address, Trust(address, ca_file)
        with self.explained():
            url = httpx.URL(address)
            self._home = url.copy_with(userinfo=b"")
            self._client = new_client(self.trust.context(), _TIMEOUT)
        self._has_login = bool(url.userinfo)
        self._basic = httpx.BasicAuth(url.username, url.password)
        self._digest = httpx.DigestAuth(url.username, url.password)
        self._wants_basic = self._has_asked = False

    def close(self) -> None:
        self._client.close()

    def get(self, link: str | None = None, headers: dict[str, str] | None = None) -> "Answer":
        """The camera's own address, or a `link` that it gave. Close the answer."""
        with self.explained():
            url = httpx.URL(link) if link else self._home
            for _ in range(_MOST_REDIRECTS):
                if self._home.scheme == "https" and url.scheme != "https":
                    raise Unreadable(self.address, "it leads to an address that is not encrypted")
                response = self._logged_in(url, {"Accept-Encoding": "identity", **(headers or {})})
                if response.is_success:
                    return Answer(self, response)
                response.close()
                if not response.next_request:
                    raise self._refusal(response)
                url = response.next_request.url
        raise Unreadable(self.address, "it redirects without end")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except REQUEST_ERRORS as error:
            raise Unreadable(self.address, cause_of(error)) from None

    def _logged_in(self, url: httpx.URL, headers: dict[str, str]) -> httpx.Response:
        """httpx would answer the challenge of any server that a redirect leads to."""
        request = self._client.build_request("GET", url, headers=headers)
        if not (self._has_login and self._is_home(url)):
            return self._send(request)
        # Each flow signs the request in place. The digest's does once it has seen a challenge.
        next(digest := self._digest.auth_flow(request))
        if self._wants_basic:
            next(self._basic.auth_flow(request))
        response = self._send(request)
        if response.status_code != 401:
            return response
        # Read to its end, since some cameras take the login only on the same connection.
        Answer(self, response).whole()
        offers = response.headers.get_list("www-authenticate")
        if known := next(filter(_KNOWN_DIGEST.match, offers), None):
            response.headers["www-authenticate"], self._wants_basic = known, False
            try:
                digest.send(response)
            except (ValueError, KeyError, NotImplementedError, httpx.ProtocolError):
                raise self._unknown_login() from None
        elif offers and not any(re.search(r"\bbasic\b", each, re.IGNORECASE) for each in offers):
            raise self._unknown_login()
        elif self._wants_basic:
            return response
        else:
            self._wants_basic = True
            next(self._basic.auth_flow(request))
        return self._send(request)

    def _send(self, request: httpx.Request) -> httpx.Response:
        reused, self._has_asked = self._has_asked, True
        # A camera may close a kept connection just as it is used again.
        with suppress(*_DROPPED if reused else ()):
            return send(self._client, request)
        return send(self._client, request)

    def _is_home(self, url: httpx.URL) -> bool:
        home = self._home
        upgraded = (home.scheme, url.scheme) == ("http", "https")
        same = (url.scheme, url.port) == (home.scheme, home.port)
        return url.host == home.host and (same or (upgraded and url.port is None))

    def _refusal(self, response: httpx.Response) -> Unreadable:
        status = status_of(response)
        if response.status_code in (401, 403) and "Authorization" in response.request.headers:
            return login_refused(self.address, status)
        if response.status_code != 401:
            return Unreadable(self.address, f"it answers {status}")
        if not self._is_home(response.url):
            reason = f"it leads to another server, which wants a login of its own ({status})"
            return Misconfigured(self.address, reason)
        return Misconfigured(
            self.address, f"it wants a login ({status}); give it as //USER:PASSWORD@ in the address"
        )

    def _unknown_login(self) -> Misconfigured:
        return Misconfigured(
            self.address, "it wants a kind of login other than Basic, or Digest with MD5 or SHA-256"
        )


class Answer:
    """A body on its way. What `ahead` and `start` have looked at is still there to be read."""

    def __init__(self, client: WebClient, response: httpx.Response) -> None:
        self.client, self.url = client, str(response.url)
        self.media_type = response.headers.get("content-type", "").partition(";")[0].lower()
        self.sized = "content-length" in response.headers
        self.partial = response.status_code == 206
        self._response, self._coming = response, response.iter_bytes()
        self._held: deque[bytes] = deque()
        self._deadline = time.monotonic() + _MOST_SECONDS

    def close(self) -> None:
        self._response.close()

    def start(self, length: int = 512) -> bytes:
        found = b""
        for chunk in self.ahead():
            if len(found := found + chunk) >= length:
                break
        return found[:length]

    def whole(self) -> bytes:
        with closing(self):
            return b"".join(self.ahead())

    def ahead(self) -> Iterator[bytes]:
        """From the start, within the limits on size and time."""
        yield from list(self._held)
        size = sum(map(len, self._held))
        while chunk := self._next():
            self._held.append(chunk)
            if (size := size + len(chunk)) > MOST_BYTES:
                raise Unreadable(self.client.address, f"it sends over {MOST_BYTES // 10**6} MB")
            if time.monotonic() > self._deadline:
                raise Unreadable(self.client.address, f"its answer takes over {_MOST_SECONDS} s")
            yield chunk

    def stream(self) -> Iterator[bytes]:
        """For as long as it lasts. Nothing is kept."""
        while chunk := self._held.popleft() if self._held else self._next():
            yield chunk

    def _next(self) -> bytes:
        with self.client.explained():
            return next(self._coming, b"")
