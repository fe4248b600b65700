"""Showing a stream's address without its secrets."""

import re

# Up to the last "@": people paste passwords that hold "@", "/" or "#" without escaping them.
_CREDENTIALS = re.compile(r"^([a-z][a-z0-9+.-]+:/+).*@", re.IGNORECASE | re.DOTALL)
_SECRET_PARAMETER = re.compile(
    r"((?:pass|pwd|pas\b|psw|token|key|secret|auth|sig|credential)\w{0,20}=)[^&]*", re.IGNORECASE
)
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)


def redacted(address: str) -> str:
    """`address` without its user, password or token. A file's path comes back as it is."""
    if not _ADDRESS.match(address):
        return address
    credentials = _CREDENTIALS.match(address)
    if credentials and _SECRET_PARAMETER.search(credentials[0]):
        # The "@" may lie inside a parameter, and then what follows it is secret too.
        return f"{credentials[1]}***"
    return _SECRET_PARAMETER.sub(r"\1***", _CREDENTIALS.sub(r"\1***@", address))
