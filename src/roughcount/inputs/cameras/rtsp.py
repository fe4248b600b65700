"""Telling a wrong RTSP password from a login that FFmpeg cannot give."""

import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from roughcount.inputs.cameras.failures import Misconfigured, login_refused
from roughcount.inputs.cameras.tls import Trust

_SECONDS = 5
_DIGEST = re.compile(r"^WWW-Authenticate:\s*Digest(.*)", re.IGNORECASE | re.MULTILINE)


def why_refused(address: str, trust: Trust) -> Misconfigured:
    # FFmpeg answers the last digest that is offered, and knows only MD5.
    offers = _DIGEST.findall(_challenge(address, trust))
    if offers and (named := re.search(r'algorithm="?(SHA[-0-9]*)', offers[-1], re.IGNORECASE)):
        return Misconfigured(
            address,
            f"it wants a {named[1]} digest, which FFmpeg cannot give over RTSP; set the camera's "
            "RTSP digest to MD5, or give its snapshot or Motion JPEG address",
        )
    return login_refused(address, "401 Unauthorized")


def _challenge(address: str, trust: Trust) -> str:
    """The answer to a request without the login, which so counts as no wrong one."""
    with suppress(OSError, ValueError):
        parts = urlsplit(address)
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        with (
            trust.connect(trust.context())
            if parts.scheme == "rtsps"
            else socket.create_connection((parts.hostname, parts.port or 554), _SECONDS)
        ) as connection:
            connection.sendall(f"DESCRIBE {bare} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
            answer = b""
            while b"\r\n\r\n" not in answer and len(answer) < 2**16:
                if not (more := connection.recv(4096)):
                    break
                answer += more
            return answer.decode("latin-1")
    return ""
