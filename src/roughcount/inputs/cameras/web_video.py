"""Fetching video over HTTP for FFmpeg, which would not verify a playlist's segments itself."""

import base64
import io
import re
from collections.abc import Iterator
from urllib.parse import urljoin

import av

from roughcount.errors import InputError
from roughcount.inputs.cameras.failures import Unreadable
from roughcount.inputs.cameras.web import Answer

_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?#EXTM3U")
_LINK = re.compile(r'^[^#\s].*\S|(?<=URI=")[^"]+', re.MULTILINE)


def is_playlist(answer: Answer) -> bool:
    return bool(_PLAYLIST.match(answer.start()))


class Fetcher:
    """FFmpeg's `io_open`. The first file is `answer`, and closing that closes the client."""

    def __init__(self, answer: Answer) -> None:
        self._client = answer.client
        self._first: Answer | None = answer
        self._raised = False
        self.failure: InputError | None = None

    def __call__(self, link: str, _flags: int, options: dict[str, str]) -> io.IOBase:
        if answer := self._first:
            self._first = None
            return _Stream(self, answer)
        try:
            return io.BytesIO(self._fetch(link, options))
        except InputError as error:
            # One variant may be missing, and FFmpeg itself fails if the chosen one is.
            self.fail(error, fatal=not link.partition("?")[0].endswith(".m3u8"))
            return io.BytesIO()

    def fail(self, error: InputError, fatal: bool = True) -> None:
        """PyAV keeps one error for its caller, and prints any further one with its traceback."""
        self.failure = self.failure or error
        if fatal and not self._raised:
            self._raised = True
            raise error

    def _fetch(self, link: str, options: dict[str, str]) -> bytes:
        plain = re.sub(r"^crypto[+:]", "", link)
        if not plain.startswith(("https:", "http:")):
            raise Unreadable(self._client.address, "its playlist leads off the web")
        first, end = int(options.get("offset", 0)), int(options.get("end_offset", 0))
        answer = self._client.get(plain, {"Range": f"bytes={first}-{end - 1}"} if end else None)
        body = _with_whole_links(answer)
        if end and not answer.partial:
            body = body[first:end]
        return body if plain == link else self._decrypted(body, options)

    def _decrypted(self, segment: bytes, options: dict[str, str]) -> bytes:
        """By FFmpeg's own AES, which it offers only as a protocol."""
        inline = f"crypto:data:video/mp2t;base64,{base64.b64encode(segment).decode()}"
        keys = {"key": options["key"], "iv": options["iv"], "protocol_whitelist": "crypto,data"}
        try:
            with av.open(inline, "r", format="data", container_options=keys) as container:
                return b"".join(map(bytes, container.demux()))
        except av.FFmpegError:
            raise Unreadable(self._client.address, "a segment cannot be decrypted") from None


class _Stream(io.RawIOBase):
    def __init__(self, fetcher: Fetcher, answer: Answer) -> None:
        self._fetcher, self._answer = fetcher, answer
        self._chunks, self._chunk = self._arriving(), io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if not (data := self._chunk.read(size)):
            self._chunk = io.BytesIO(next(self._chunks, b""))
        return data or self._chunk.read(size)

    def close(self) -> None:
        self._answer.client.close()
        super().close()

    def _arriving(self) -> Iterator[bytes]:
        answer = self._answer
        try:
            yield from [_with_whole_links(answer)] if is_playlist(answer) else answer.stream()
        except InputError as error:
            self._fetcher.fail(error)


def _with_whole_links(answer: Answer) -> bytes:
    """FFmpeg does not learn of a redirect, and so could not complete a playlist's links."""
    if not _PLAYLIST.match(body := answer.whole()):
        return body
    text = body.decode("utf-8-sig", errors="replace")
    with answer.client.explained():
        return _LINK.sub(lambda link: urljoin(answer.url, link[0]), text).encode()
