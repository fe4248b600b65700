"""Whose certificate to believe, for httpx and for FFmpeg."""

import re
import socket
import ssl
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi

from roughcount.errors import InputError

_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
_SECONDS = 8
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


def check_authorities(ca_file: Path) -> None:
    try:
        _context(str(ca_file))
    except OSError as error:
        raise InputError(f"{ca_file}: not a readable file of PEM certificates") from error


class Trust:
    """Whom to believe at `address`: the public authorities, or those in `ca_file`."""

    def __init__(self, address: str, ca_file: Path | None) -> None:
        # The wheel's TLS library looks for authorities where the system that built it kept them.
        self._file = str(ca_file or ssl.get_default_verify_paths().cafile or certifi.where())
        self._address, self._public = address, ca_file is None
        self._own_name: str | None = None
        if ca_file:
            check_authorities(ca_file)
            self._own_name = self._pinned_name(ca_file)

    def options(self) -> dict[str, str]:
        """For FFmpeg."""
        name = {"verifyhost": self._own_name} if self._own_name else {}
        return {"tls_verify": "1", "ca_file": self._file, **name}

    def context(self) -> ssl.SSLContext:
        if self._public:
            return _public_context(self._file)
        return _context(self._file, any_name=self._own_name is not None)

    def rejection(self) -> ssl.SSLCertVerificationError | None:
        """What is wrong with the server's certificate, which FFmpeg reports as an I/O error."""
        with suppress(OSError, ValueError, KeyError):
            try:
                self.connect(self.context()).close()
            except ssl.SSLCertVerificationError as error:
                return error
        return None

    def connect(self, context: ssl.SSLContext) -> ssl.SSLSocket:
        parts = urlsplit(self._address)
        port = _PORTS[parts.scheme]
        with socket.create_connection((parts.hostname, parts.port or port), _SECONDS) as plain:
            return context.wrap_socket(plain, server_hostname=parts.hostname)

    def _pinned_name(self, ca_file: Path) -> str | None:
        """A camera's certificate seldom names its address, and need not if it is in the file."""
        with suppress(OSError, ValueError, KeyError):
            pinned = set(map(ssl.PEM_cert_to_DER_cert, _PEM.findall(ca_file.read_text("latin-1"))))
            with self.connect(_context(self._file, any_name=True)) as connection:
                if connection.getpeercert(binary_form=True) in pinned:
                    details: Any = connection.getpeercert()
                    subject = dict(field for part in details["subject"] for field in part)
                    names = [name for _, name in details.get("subjectAltName", ())]
                    return str(names[0] if names else subject["commonName"])
        return None


def _context(authorities: str, any_name: bool = False) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = not any_name
    # A camera's own certificate will do, though its maker's authority is not in the file.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(authorities)
    return context


# The public authorities take longer to load than a snapshot takes to fetch.
_public_context = cache(_context)
