"""Small video files, and live streams on loopback."""

import base64
import hashlib
import http.server
import io
import re
import shutil
import socketserver
import ssl
import struct
import subprocess
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest
from support.ink import SIZE, SQUARE, squares

CODECS = {".avi": "mpeg4", ".webm": "libvpx-vp9"}


def write_video(path, pictures, times=None, rotation=0, metadata=None, options=None):
    """Five pictures a second, unless `times` says when each is shown."""
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(CODECS.get(path.suffix, "libx264"), rate=5)
        encoder = stream.codec_context
        encoder.width, encoder.height = pictures[0].size
        encoder.gop_size, encoder.bit_rate = 5, 1_000_000
        if times:
            encoder.time_base, encoder.max_b_frames = Fraction(1, 1000), 0
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture)
            if times:
                frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


class Camera(socketserver.ThreadingTCPServer):
    """Shows `count` squares ten times a second, as MJPEG over HTTP or as H.264 over RTSP."""

    daemon_threads = True

    def __init__(self, scheme, count, certificate=None):
        super().__init__(("127.0.0.1", 0), {"http": _Mjpeg, "rtsp": _Rtsp}[scheme[:4]])
        secure(self, certificate)
        self.count, self.online, self.size = count, True, SIZE
        self.garbled = False
        """Over HTTP, whether it sends noise in place of its pictures."""
        self.digest, self.logins = None, 0
        """Over RTSP, the algorithm with which it asks for a login, and then refuses each."""
        self.address = f"{scheme}://admin:s3cret@127.0.0.1:{self.server_address[1]}/live"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.online = False
        self.shutdown()
        super().__exit__(*details)

    def handle_error(self, request, client_address):
        """A client that hangs up is no error."""

    def pictures(self):
        began, shown = time.monotonic(), 0
        while self.online:
            yield squares(self.count, self.size)
            shown += 1
            time.sleep(max(0, began + shown / 10 - time.monotonic()))


class Site(http.server.ThreadingHTTPServer):
    """Serves `pages`: for each path its bytes, the address that it has moved to, or a function.

    The function answers the request that it is given.
    """

    def __init__(self, pages, certificate=None):
        super().__init__(("127.0.0.1", 0), _Page)
        secure(self, certificate)
        self.pages, self.asked = pages, []
        self.address = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def handle_error(self, request, client_address):
        """A client that hangs up is no error."""


def jpeg(count, **options):
    squares(count).save(file := io.BytesIO(), **{"format": "JPEG", "quality": 95} | options)
    return file.getvalue()


def answer(body, status=200, **headers):
    """A page that ends by closing, with no length unless it is given one."""

    def page(request):
        request.send_response(status)
        for name, values in headers.items():
            for value in values if isinstance(values, list) else [values]:
                request.send_header(name.replace("_", "-"), value)
        request.end_headers()
        for piece in [body] if isinstance(body, bytes) else body():
            request.wfile.write(piece)

    return page


class Login:
    """A page behind the login admin:s3cret@, by "Basic" or by the digests that are `offered`."""

    def __init__(self, page, *offered):
        self.page, self.offered, self.given = page, offered, []

    def __call__(self, request):
        if given := request.headers["Authorization"]:
            self.given.append(given)
            if self._is_right(given):
                return self.page(request)
        asks = [
            each
            if each == "Basic"
            else f'Digest realm="a", qop="auth", nonce="b", algorithm={each}'
            for each in self.offered
        ]
        return answer(b"", 401, WWW_Authenticate=asks, Content_Length=0)(request)

    def _is_right(self, given):
        if given.startswith("Basic"):
            return "Basic" in self.offered and base64.b64decode(given[6:]) == b"admin:s3cret@"
        fields = dict(re.findall(r'(\w+)="?([^",]*)', given))

        def digest(*parts):
            name = fields["algorithm"].replace("-", "")
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        own = digest("admin:a:s3cret@"), "b", fields["nc"], fields["cnonce"], "auth"
        return fields["response"] == digest(*own, digest("GET", fields["uri"]))


def count_in(frame):
    return round((np.array(frame.image().convert("L")) < 128).sum() / SQUARE**2)


def certificates_in(folder):
    """Two that sign themselves and name no address, as cameras' do."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    paths = [folder / "own.pem", folder / "other.pem"]
    for path in paths:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        files = ["-out", path, "-keyout", path.with_suffix(".key"), "-subj", "/CN=camera"]
        subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return paths


def playlist(segments, seconds, finished):
    entries = "".join(f"#EXTINF:{seconds},\n{name}\n" for name in segments)
    end = "#EXT-X-ENDLIST\n" if finished else ""
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:{seconds}\n{entries}{end}".encode()


def secure(server, certificate):
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        server.socket = context.wrap_socket(server.socket, server_side=True)


class _Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        if callable(page):
            return page(self)
        self.send_response({bytes: 200, str: 302}.get(type(page), 404))
        if isinstance(page, str):
            self.send_header("Location", page)
        body = page if isinstance(page, bytes) else b""
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Handler(socketserver.StreamRequestHandler):
    def read_request(self):
        lines = []
        while line := self.rfile.readline().decode().strip():
            lines.append(line)
        return lines


class _Mjpeg(_Handler):
    def handle(self):
        self.read_request()
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        )
        for picture in self.server.pictures():
            picture.save(jpeg := io.BytesIO(), "JPEG", quality=95)
            if self.server.garbled:
                (jpeg := io.BytesIO()).write(b"garbage" * 500)
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
            self.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")


class _Rtsp(_Handler):
    _DESCRIPTION = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
        "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
    )

    def handle(self):
        while self.server.online and (request := self.read_request()):
            verb = request[0].split()[0]
            sequence = next(line for line in request if line.startswith("CSeq"))
            if self.server.digest:
                self.server.logins += any(line.startswith("Authorization") for line in request)
                self.wfile.write(
                    f"RTSP/1.0 401 Unauthorized\r\n{sequence}\r\nWWW-Authenticate: Digest "
                    f'realm="a", nonce="b", algorithm={self.server.digest}\r\n\r\n'.encode()
                )
                continue
            body = self._DESCRIPTION if verb == "DESCRIBE" else ""
            self.wfile.write(
                f"RTSP/1.0 200 OK\r\n{sequence}\r\nSession: 1\r\nContent-Type: application/sdp\r\n"
                "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if verb == "PLAY":
                self._play()

    def _play(self):
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height = SIZE
        encoder.pix_fmt, encoder.time_base, encoder.gop_size = "yuv420p", Fraction(1, 10), 5
        encoder.framerate, encoder.options = 10, {"tune": "zerolatency"}
        sent = 0
        for index, picture in enumerate(self.server.pictures()):
            frame = av.VideoFrame.from_image(picture)
            frame.pts = index
            data = b"".join(map(bytes, encoder.encode(frame)))
            units = [unit.rstrip(b"\0") for unit in data.split(b"\0\0\1")[1:]]
            for number, unit in enumerate(units, start=1):
                kind = 96 | (0x80 if number == len(units) else 0)
                packet = struct.pack("!BBHII", 0x80, kind, sent, 9000 * index, 1) + unit
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(packet)) + packet)
                sent += 1
