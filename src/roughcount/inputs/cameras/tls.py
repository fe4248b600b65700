"""Verifying a camera's certificate, where FFmpeg's own check falls short."""

import io
import re
import socket
import ssl
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import certifi

from roughcount.errors import InputError

_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
_SECONDS = 8
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_LINK = re.compile(r'^[^#\s].*\S|(?<=URI=")[^"]+', re.MULTILINE)
_MOST_SEGMENT_BYTES = 2**28


class Trust:
    """Whom to believe at `address`: the public authorities, or those in `ca_file`."""

    def __init__(self, address: str, ca_file: Path | None) -> None:
        # The wheel's TLS library looks for authorities where the system that built it kept them.
        self._file = str(ca_file or ssl.get_default_verify_paths().cafile or certifi.where())
        self._address = address
        self._own_name: str | None = None
        if ca_file:
            try:
                self.context()
            except OSError as error:
                raise InputError(f"{ca_file}: not a readable file of PEM certificates") from error
            self._own_name = self._pinned_name(ca_file)

    def options(self) -> dict[str, str]:
        """For FFmpeg."""
        name = {"verifyhost": self._own_name} if self._own_name else {}
        return {"tls_verify": "1", "ca_file": self._file, **name}

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self._own_name is None
        context.load_verify_locations(self._file)
        return context

    def complaint(self) -> str | None:
        """What is wrong with the server's certificate, which FFmpeg reports as an I/O error."""
        with suppress(OSError, ValueError, KeyError):
            try:
                self._connect(self.context()).close()
            except ssl.SSLCertVerificationError as error:
                return (
                    f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
                    "give the camera's own with --ca-file"
                )
        return None

    def _pinned_name(self, ca_file: Path) -> str | None:
        """A camera's certificate seldom names its address, and need not if it is in the file."""
        with suppress(OSError, ValueError, KeyError):
            pinned = set(map(ssl.PEM_cert_to_DER_cert, _PEM.findall(ca_file.read_text("latin-1"))))
            context = self.context()
            context.check_hostname = False
            with self._connect(context) as connection:
                if connection.getpeercert(binary_form=True) in pinned:
                    details: Any = connection.getpeercert()
                    subject = dict(field for part in details["subject"] for field in part)
                    names = [name for _, name in details.get("subjectAltName", ())]
                    return str(names[0] if names else subject["commonName"])
        return None

    def _connect(self, context: ssl.SSLContext) -> ssl.SSLSocket:
        parts = urlsplit(self._address)
        port = _PORTS[parts.scheme]
        with socket.create_connection((parts.hostname, parts.port or port), _SECONDS) as plain:
            return context.wrap_socket(plain, server_hostname=parts.hostname)


class EncryptedSegments(Exception):
    """Only FFmpeg itself can fetch and decrypt these."""


class PlaylistFetcher:
    """Fetches an HLS playlist and its segments, to which FFmpeg passes no TLS options on."""

    def __init__(self, address: str, trust: Trust) -> None:
        parts = urlsplit(address)
        passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
        if parts.username:
            login = unquote(parts.username), unquote(parts.password or "")
            passwords.add_password(None, _without_login(urljoin(address, "/")), *login)
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=trust.context()),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPDigestAuthHandler(passwords),
            urllib.request.HTTPBasicAuthHandler(passwords),
        )

    def __call__(self, address: str, _flags: int, options: dict[str, str]) -> io.BytesIO:
        if address.startswith("crypto"):
            raise EncryptedSegments
        if not address.startswith(("https:", "http:")):
            raise ConnectionError("the playlist leads off the web")
        try:
            request = urllib.request.Request(_without_login(address))
            if "end_offset" in options:
                last = int(options["end_offset"]) - 1
                request.add_header("Range", f"bytes={options.get('offset', 0)}-{last}")
            with self._opener.open(request, timeout=_SECONDS) as response:
                body = response.read(_MOST_SEGMENT_BYTES)
        except (HTTPException, ValueError):
            # Their text may repeat the address.
            raise ConnectionError("the request failed") from None
        if body.startswith(b"#EXTM3U"):
            # FFmpeg does not learn of a redirect, so it is given whole addresses.
            text = body.decode(errors="replace")
            body = _LINK.sub(lambda link: urljoin(response.url, link[0]), text).encode()
        return io.BytesIO(body)


def _without_login(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
