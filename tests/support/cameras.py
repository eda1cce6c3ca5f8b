"""Stand-ins for cameras, on loopback: a snapshot server, a real RTSP server, and videos."""

import base64
import hashlib
import json
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.request import parse_http_list, parse_keqv_list

import av
import numpy as np

from spanwatch_cloud.operations.server import free_port
from tests.support.services import require, wait_for

PASSWORD = "p@ss#w/rd %41?ü"


def write_video(path, grays, rate=10, rotation=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = None
        for gray in grays:
            if not stream:
                stream = _add_stream(container, gray, rate)
                stream.set_display_rotation(rotation)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(gray), "gray")))
        container.mux(stream.encode())
    return path


def _add_stream(container, gray, rate):
    options = {"crf": "14", "preset": "ultrafast", "tune": "zerolatency", "g": str(rate)}
    stream = container.add_stream("libx264", rate, options)
    (stream.height, stream.width), stream.pix_fmt = gray.shape, "yuv420p"
    return stream


class Snapshots:
    """`picture` gives the body of each answer."""

    def __init__(self, picture, scheme="Basic", content_type="image/jpeg"):
        self.picture, self.served = picture, 0
        camera = self

        class Requests(BaseHTTPRequestHandler):
            def do_GET(self):
                admitted = _admits(scheme, self.headers.get("Authorization", ""))
                body = camera.picture() if admitted else b""
                self.send_response(200 if admitted else 401)
                self.send_header("WWW-Authenticate", f'{scheme} realm="camera", nonce="n", qop="auth"')
                self.send_header("Content-Type", content_type)
                self.end_headers()
                self.wfile.write(body)
                camera.served += admitted

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Requests)
        self.url = f"http://admin:{PASSWORD}@127.0.0.1:{self._server.server_port}/snap.jpg"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _admits(scheme, header):
    if scheme == "Basic" or not header:
        return header == f"Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}"

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    said = parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))
    secret, request = md5("admin", "camera", PASSWORD), md5("GET", said["uri"])
    return said["response"] == md5(secret, "n", said["nc"], said["cnonce"], "auth", request)


class Stream:
    """MediaMTX, fed with H.264 of whatever `picture` gives."""

    def __init__(self, folder, picture):
        self.picture, self.port, self._stop = picture, free_port(), threading.Event()
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/live"
        hashed = f"sha256:{base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()}"
        users = [
            {"user": "admin", "pass": hashed, "permissions": [{"action": "read"}]},
            {"user": "feed", "pass": "feed", "permissions": [{"action": "publish"}]},
        ]
        settings = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"], "authInternalUsers": users}
        settings |= {"paths": {"live": {}}, "logLevel": "error"} | dict.fromkeys(
            ("rtmp", "hls", "webrtc", "srt"), False
        )
        (folder / "stream.yml").write_text(json.dumps(settings))
        self._command = [require("mediamtx"), folder / "stream.yml"]
        self.start()

    def start(self):
        self._stop.clear()
        self._server, self.fed = subprocess.Popen(self._command), 0
        wait_for(self._listening)
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()
        wait_for(lambda: self.fed > 1)

    def close(self):
        self._stop.set()
        self._feeder.join()
        self._server.kill()
        self._server.wait()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _feed(self):
        url = f"rtsp://feed:feed@127.0.0.1:{self.port}/live"
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            stream, began = _add_stream(container, self.picture(), 4), time.monotonic()
            for self.fed in count():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(self.picture(), "gray")))
                if self._stop.wait(began + self.fed / 4 - time.monotonic()):
                    return
