"""Read a request's body, up to a limit."""

from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request

from spanwatch_shared.errors import SpanwatchError


async def pieces_of(request: Request, most_bytes: int) -> AsyncIterator[bytes]:
    try:
        async for piece in request.stream():
            if (most_bytes := most_bytes - len(piece)) < 0:
                raise SpanwatchError("the request is too large")
            yield piece
    except ClientDisconnect:
        raise SpanwatchError("the request was cut off") from None


async def read_body(request: Request, most_bytes: int) -> bytes:
    return b"".join([piece async for piece in pieces_of(request, most_bytes)])
