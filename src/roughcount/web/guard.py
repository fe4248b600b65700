"""Who may talk to the server, and how much they may send."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_UPLOAD_PATHS = ("/api/counts", "/api/files")
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_COOKIE = "roughcount_token"
_MOST_JSON_BYTES = 5_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    return host.lower() in _LOOPBACK_NAMES


class Guard:
    """Without a `token`, only requests addressed to this computer by its loopback name pass."""

    def __init__(self, app: ASGIApp, token: str | None, most_upload_bytes: int) -> None:
        self._app, self._token, self._most_upload_bytes = app, token, most_upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        limit = self._most_upload_bytes if scope["path"] in _UPLOAD_PATHS else _MOST_JSON_BYTES
        too_large = f"This is over the limit of {limit / 1e6:,g} MB."
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        answer = self._refusal(request)
        if answer is None and int(request.headers.get("content-length", 0)) > limit:
            answer = _error(413, too_large)
        await (answer or self._app)(scope, receive_within_limit, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # Another site can point its own name at 127.0.0.1, but cannot make a browser send ours.
        if self._token is None and not is_loopback(_host_name(host)):
            return _error(403, "This server only answers at localhost.")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return _error(403, "Requests from other sites are refused.")
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and request.url.path.startswith("/api/"):
            return _error(403, "Requests from other sites are refused.")
        return None if self._token is None else self._check_token(request, self._token)

    def _check_token(self, request: Request, token: str) -> Response | None:
        def matches(given: str | None) -> bool:
            return secrets.compare_digest((given or "").encode(), token.encode())

        if request.scope["path"] == "/" and matches(request.query_params.get("token")):
            # A cookie takes over, so that the token does not stay in the address bar.
            redirect = RedirectResponse("/", 303)
            redirect.set_cookie(_COOKIE, token, httponly=True, samesite="lax")
            return redirect
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if matches(bearer) or matches(request.cookies.get(_COOKIE)):
            return None
        needed = "A token is needed. Open the address that `roughcount serve` printed."
        is_person = "text/html" in request.headers.get("accept", "")
        return PlainTextResponse(needed, 401) if is_person else _error(401, needed)


def _host_name(header: str) -> str:
    try:
        return "" if "@" in header else urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _error(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
