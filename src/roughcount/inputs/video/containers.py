"""Opening a file, stream or webcam with FFmpeg, and choosing its picture."""

import sys
import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from roughcount.errors import InputError
from roughcount.inputs.cameras.addresses import WEBCAM, is_web
from roughcount.inputs.cameras.failures import Unreadable
from roughcount.inputs.suffixes import PHOTO_SUFFIXES

# httpx and TLS take time to load, which a file need not wait for.
if TYPE_CHECKING:
    from roughcount.inputs.cameras.tls import Trust
    from roughcount.inputs.cameras.web import Answer

READ_ERRORS = (av.FFmpegError, OSError)

_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "tcp", "udp")
_NETWORK_PROTOCOLS = ",".join([*_SCHEMES, "httpproxy", "tls", "srtp", "crypto"])
_SILENT_MICROSECONDS = str(8 * 10**6)
# For opening, and for each packet. A live playlist may take a whole segment to grow.
_MOST_SECONDS = (20.0, 40.0)
_NO_PICTURE = Disposition.attached_pic | Disposition.timed_thumbnails
# FFmpeg can draw a text file as a terminal would.
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")
# PyAV 18 refuses tags that are not UTF-8 unless told otherwise. Later releases lack the option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}

# Which options apply is known only once a server has answered.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def open_track(
    source: Path | str, ca_file: Path | None, answer: "Answer | None" = None
) -> tuple[InputContainer, av.VideoStream]:
    """The container, and the track that a player would show. `source` may have given `answer`."""
    try:
        container = _open(source, ca_file, answer)
    except (*READ_ERRORS, ValueError) as error:
        raise Unreadable(source, f"cannot be opened as video ({cause_of(error)})") from None
    tracks = [
        track
        for track in container.streams.video
        if track.codec_context is not None
        and track.codec_context.name not in _TEXT_CODECS
        and not track.disposition & _NO_PICTURE
    ]
    if not tracks:
        container.close()
        raise Unreadable(source, "there is no video in it that can be decoded")
    playlist = container.format.name == "hls"
    chosen = max(
        tracks,
        key=lambda track: (
            not playlist and bool(track.disposition & Disposition.default),
            track.codec_context.width * track.codec_context.height,
            int(track.metadata.get("variant_bitrate", 0)) if playlist else 0,
        ),
    )
    if playlist:
        # Otherwise every variant is downloaded.
        for stream in container.streams:
            if stream.index != chosen.index:
                stream.discard = Discard.all
    return container, chosen


def cause_of(error: Exception) -> str:
    """Without the address, which FFmpeg's own text repeats, password and all."""
    if isinstance(error, av.ExitError):
        return "no answer"
    if isinstance(error, av.FFmpegError | OSError):
        return str(error.strerror or getattr(error, "reason", None) or error)
    return "the address is malformed"


def holds_video(path: Path) -> bool:
    with suppress(InputError, av.FFmpegError):
        container, track = open_track(path, None)
        with container:
            # FFmpeg takes a still picture for a video of one frame, and guesses at stray bytes.
            still = container.format.name.endswith(("_pipe", "image2", "ico", "mjpeg"))
            still = still or path.suffix.lower() in PHOTO_SUFFIXES
            packets = [each for each in islice(container.demux(track), 3) if each.size]
            return track.codec_context.width > 0 and len(packets) >= (3 if still else 1)
    return False


def _open(source: Path | str, ca_file: Path | None, answer: "Answer | None") -> InputContainer:
    # The lists keep a playlist that poses as a file off the network, and a stream off the disk.
    if isinstance(source, Path):
        return _ffmpeg(f"file:{source}", {"protocol_whitelist": "file"})
    if webcam := WEBCAM.fullmatch(source):
        return _webcam(webcam[1] or webcam[2])
    scheme, _, rest = source.partition(":")
    if (scheme := scheme.lower()) not in _SCHEMES:
        raise Unreadable(source, f"an address must begin with one of {', '.join(_SCHEMES)}")
    address = f"{scheme}:{rest}"
    if is_web(address):
        from roughcount.inputs.cameras.web import WebClient

        return _from_web(address, answer or WebClient(address, ca_file).get())
    from roughcount.inputs.cameras.tls import Trust

    return _stream(address, Trust(address, ca_file))


def _from_web(address: str, answer: "Answer") -> InputContainer:
    from roughcount.inputs.cameras.web_video import Fetcher, is_playlist

    playlist = is_playlist(answer)
    if answer.sized and not playlist:
        # A finished file, in which FFmpeg needs to seek.
        answer.client.close()
        return _stream(address, answer.client.trust)
    # Whatever FFmpeg still fetches itself cannot be encrypted, and so cannot go unverified.
    options = {"protocol_whitelist": "http,tcp"}
    options |= {"live_start_index": "-1", "http_persistent": "0", "http_multiple": "0"}
    fetcher, kind = Fetcher(answer), "hls" if playlist else None
    try:
        return _ffmpeg(answer.url, options, format=kind, timeout=_MOST_SECONDS, io_open=fetcher)
    except READ_ERRORS as error:
        raise fetcher.failure or error from None


def _stream(address: str, trust: "Trust") -> InputContainer:
    from roughcount.inputs.cameras.rtsp import why_refused
    from roughcount.inputs.http import untrusted

    options = {"protocol_whitelist": _NETWORK_PROTOCOLS, "rw_timeout": _SILENT_MICROSECONDS}
    if rtsp := address.startswith("rtsp"):
        # To RTMP, `timeout` would mean "listen".
        options |= {"rtsp_flags": "prefer_tcp", "timeout": _SILENT_MICROSECONDS}
        # Frames carry their times, so there is no need to wait seconds for a frame rate.
        options["fpsprobesize"] = "0"
    try:
        return _ffmpeg(address, options | trust.options(), timeout=_MOST_SECONDS)
    except READ_ERRORS as error:
        if rtsp and isinstance(error, av.HTTPUnauthorizedError):
            raise why_refused(address, trust) from None
        if rejection := trust.rejection():
            raise Unreadable(address, untrusted(rejection)) from None
        raise


def _webcam(device: str) -> InputContainer:
    driver, target, options = {
        "darwin": ("avfoundation", device, {"framerate": "30"}),
        "win32": ("dshow", f"video={device}", {}),
    }.get(sys.platform, ("v4l2", f"/dev/video{device}" if device.isdigit() else device, {}))
    return _ffmpeg(target, options, format=driver, timeout=_MOST_SECONDS)


def _ffmpeg(target: str, options: dict[str, str], **more: Any) -> InputContainer:
    container: InputContainer = av.open(target, "r", container_options=options, **more, **_ANY_TAGS)
    return container
