"""`python -m …grab`: one picture to standard output, from the camera whose address is on standard input.

A process of its own can be killed whatever a camera or FFmpeg does, and starts with no buffer of old frames.
No library's message is passed on whole, since they quote the URL.
"""

import re
import sys
import time
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec

from spanwatch_edge.sources.address import Address
from spanwatch_shared.errors import UnreadableError

if TYPE_CHECKING:
    import httpx

MAX_PICTURE_BYTES = 100_000_000
_CALL_S = 8
_EXPOSURE_S = 2  # a USB camera's first frames are dark or out of focus
_END_OF_PART = re.compile(rb"\xff\xd9\x00{0,8192}(\r\n|\n?--)")
_REFUSED = "it refused the user name or password"


def _from_http(address: Address) -> bytes:
    import httpx

    login, headers = (address.username or "", address.password), {"Cache-Control": "no-cache", "Pragma": "no-cache"}
    auth: httpx.Auth | None = None
    try:
        with httpx.Client(timeout=_CALL_S, headers=headers, follow_redirects=True, trust_env=False) as client:
            while True:
                with client.stream("GET", address.target, auth=auth) as response:
                    if response.status_code != 401 or auth or address.username is None:
                        return _body(response)
                    if response.url.host != httpx.URL(address.target).host:
                        raise UnreadableError("it redirects to another host, which is not given the password")
                    digest = "digest" in response.headers.get("WWW-Authenticate", "").lower()
                    auth = httpx.DigestAuth(*login) if digest else httpx.BasicAuth(*login)
    except httpx.TimeoutException:
        raise UnreadableError(f"no answer in {_CALL_S} s") from None
    except httpx.ConnectError as error:
        raise UnreadableError("its certificate is not trusted" if "CERTIF" in str(error) else "no connection") from None
    except httpx.TransportError:
        raise UnreadableError("the connection broke") from None


def _body(response: "httpx.Response") -> bytes:
    if response.status_code in (401, 403):
        raise UnreadableError(_REFUSED)
    if not response.is_success:
        raise UnreadableError(f"it answered with HTTP status {response.status_code}")
    body, endless = bytearray(), response.headers.get("Content-Type", "").startswith("multipart/")
    for piece in response.iter_bytes():
        body += piece
        if len(body) > MAX_PICTURE_BYTES:
            break
        # Motion JPEG: a picture ends where the next part begins.
        if endless and (end := _END_OF_PART.search(body, max(0, len(body) - len(piece) - 9000))):
            return bytes(body[body.find(b"\xff\xd8") : end.start() + 2])
    return bytes(body)


def _from_stream(address: Address) -> bytes:
    from spanwatch_shared.pictures.video import MAX_FRAME_PIXELS, NEEDS_EXTRA, as_jpeg, upright_chroma, upright_gray

    try:
        import av
    except ImportError:
        raise UnreadableError(NEEDS_EXTRA) from None
    target, options = address.target, {"max_pixels": str(MAX_FRAME_PIXELS)}
    if address.kind == "v4l2":
        options["video_size"] = "6144x6144"  # the driver gives the largest that it has
    else:
        options |= {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
    if address.username is not None:
        target = target.replace("://", f"://{quote(address.username, '')}:{quote(address.password, '')}@", 1)
    began_s = time.monotonic()
    try:
        with av.open(target, "r", format=address.kind, options=options, timeout=(_CALL_S, _CALL_S)) as container:
            ready_s = time.monotonic() + (_EXPOSURE_S if address.kind == "v4l2" else 0)
            for frame in container.decode(video=0):
                if frame.key_frame and not frame.is_corrupt and time.monotonic() >= ready_s:
                    return as_jpeg(upright_gray(frame, container.streams.video[0]), chroma=upright_chroma(frame))
    except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
        raise UnreadableError(_REFUSED) from None
    except av.FFmpegError as error:  # it reports some timeouts as bad data
        late = time.monotonic() - began_s >= _CALL_S
        raise UnreadableError(f"no answer in {_CALL_S} s" if late else error.strerror) from None
    raise UnreadableError("the stream ended before a whole frame")


def main() -> None:
    address = msgspec.json.decode(sys.stdin.buffer.read(), type=Address)
    try:
        sys.stdout.buffer.write(_from_http(address) if address.kind == "http" else _from_stream(address))
    except Exception as error:
        sys.exit(str(error) if isinstance(error, UnreadableError) else type(error).__name__)


if __name__ == "__main__":
    main()
