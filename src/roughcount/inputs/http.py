"""What snapshots and webhooks need of httpx alike: requests that give no address away."""

import logging
import ssl
from contextvars import ContextVar

import httpx

REQUEST_ERRORS = (httpx.HTTPError, httpx.InvalidURL, ValueError)

# httpx logs each address with its query, where cameras and webhooks keep their secrets.
_ours = ContextVar("ours", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _ours.get())


def new_client(context: ssl.SSLContext, timeout: httpx.Timeout) -> httpx.Client:
    """It follows no redirect."""
    try:
        return httpx.Client(verify=context, timeout=timeout, headers={"User-Agent": "roughcount"})
    except (ImportError, ValueError, httpx.InvalidURL):
        raise httpx.ProxyError("the environment names a proxy that cannot be used") from None


def send(client: httpx.Client, request: httpx.Request) -> httpx.Response:
    """The body is not read yet, so close the response."""
    token = _ours.set(True)
    try:
        return client.send(request, stream=True)
    finally:
        _ours.reset(token)


def status_of(response: httpx.Response) -> str:
    """Such as "404 Not Found", in the standard's words and not the server's."""
    return f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()


def cause_of(error: BaseException) -> str:
    """Why a request failed. The error's own text may repeat the address or a header."""
    if isinstance(error, httpx.TimeoutException):
        return "no answer in time"
    if isinstance(error, httpx.ProxyError):
        return "the proxy that the environment names cannot be used"
    if isinstance(error, ssl.SSLCertVerificationError):
        return untrusted(error)
    if isinstance(error, ssl.SSLError):
        return f"no secure connection could be made ({error.reason})"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, httpx.InvalidURL | httpx.UnsupportedProtocol | ValueError):
        return "the address is malformed"
    earlier = error.__cause__ or error.__context__
    return cause_of(earlier) if earlier else "the answer is cut off or malformed"


def untrusted(error: ssl.SSLCertVerificationError) -> str:
    return (
        f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
        "give its own with --ca-file, or as ca_file in a cameras file"
    )
