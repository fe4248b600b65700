"""What kind an address is, and showing it without its secrets."""

import re

WEBCAM = re.compile(r"webcam:(.+)|(/dev/video[0-9]+|/dev/v4l/.+)")

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+:/+", re.IGNORECASE)
_QUERY_VALUE = re.compile(r"[?&;]\w+=")
# Secrets go by any name, so only what is known to tell cameras apart is shown.
_HARMLESS_PARAMETER = re.compile(
    r"(action|camera|ch|channel|chn|codec|fps|height|profile|quality|resolution|size|stream|"
    r"subtype|width)=\w{1,12}",
    re.IGNORECASE,
)
_SECRET_IN_PATH = re.compile(
    # Some recorders take their login as part of the path.
    r"(?<==).*"
    r"|eyJ[\w.-]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<=/)(?=[^/]*[0-9])(?=[^/]*[A-Za-z0-9]{16})[\w%+~-]+(?=/|$)",
    re.DOTALL,
)


def is_web(address: str) -> bool:
    return address.lower().startswith(("http:", "https:"))


def redacted(address: str) -> str:
    """`address` without its user, password, token or key. A file's path comes back as it is."""
    if not (scheme := _ADDRESS.match(address)):
        return address
    # Up to the last "@": people paste passwords that hold "@", "/" or "#" without escaping them.
    login, at, rest = address[scheme.end() :].rpartition("@")
    if _QUERY_VALUE.search(login) or re.search("/.*=", login):
        # The "@" may lie inside a parameter, and then what follows it is secret too.
        return f"{scheme[0]}***"
    location, mark, query = rest.partition("?")
    host, slash, path = location.partition("/")
    if scheme[0].lower().startswith("rtmp") and path:
        # The application comes first, and the stream's key after it.
        path = re.sub(r"^([^/]*/(?=.))?.*", r"\1***", path, count=1, flags=re.DOTALL)
    path = _SECRET_IN_PATH.sub("***", slash + path)
    parameters = "&".join(map(_parameter, query.split("&")))
    return f"{scheme[0]}{'***@' if at else ''}{host}{path}{mark}{parameters}"


def _parameter(text: str) -> str:
    if not text or _HARMLESS_PARAMETER.fullmatch(text):
        return text
    named = re.match(r"[\w.-]{1,24}=(?=[^=])", text)
    return f"{named[0] if named else ''}***"
