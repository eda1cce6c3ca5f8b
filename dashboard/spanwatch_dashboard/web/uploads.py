"""A flight comes here file by file, straight to disk. Streamlit's uploader would hold it in memory."""

import os
import re
import secrets
from pathlib import Path
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from spanwatch_cloud.actions import uploads
from spanwatch_cloud.actions.people import Person
from spanwatch_dashboard.site import Site
from spanwatch_dashboard.web.bodies import pieces_of, read_body
from spanwatch_shared.errors import SpanwatchError, UnreadableError
from spanwatch_shared.pictures import subtitles
from spanwatch_shared.private_files import TEMPORARY_SUFFIX
from spanwatch_shared.protocol.frames import Caption

PREFIX = "/uploads/"
_MAX_LIST_BYTES = 20_000_000


class _Flight(msgspec.Struct):
    caption: Caption
    place: dict[str, str | None]
    paths: list[str]


async def answer(site: Site, request: Request, person: Person) -> Response:
    person.require("reviewer")
    asked = f"{request.method} {request.scope['path'].removeprefix(PREFIX)}"
    if asked == "POST new":
        return JSONResponse(await run_in_threadpool(_begin, site, person, await read_body(request, _MAX_LIST_BYTES)))
    if match := re.fullmatch(r"POST ([0-9]{1,18})/([0-9a-f]{64})", asked):
        return JSONResponse(await run_in_threadpool(_skip, site, person, int(match[1]), bytes.fromhex(match[2])))
    if match := re.fullmatch(r"PUT ([0-9]{1,18})(/subtitles)?", asked):
        await _receive(site, request, person, int(match[1]), bool(match[2]))
        return JSONResponse(True)
    raise SpanwatchError("there is no such request")


def _begin(site: Site, person: Person, body: bytes) -> Any:
    try:
        flight = msgspec.json.decode(body, type=_Flight)
    except ValueError as error:
        raise SpanwatchError(str(error)) from error
    with site.store.writing() as session:
        return uploads.begin_upload(session, person, flight.caption, flight.place, flight.paths)


def _skip(site: Site, person: Person, number: int, sha256: bytes) -> bool:
    with site.store.writing() as session:
        return uploads.skip_if_stored(session, person, site.folder, number, sha256)


async def _receive(site: Site, request: Request, person: Person, number: int, is_subtitles: bool) -> None:
    if not (length := request.headers.get("content-length", "")).isdecimal():
        raise SpanwatchError("the file's size must be given")
    size_bytes = min(int(length), subtitles.MAX_BYTES) if is_subtitles else int(length)
    target = await run_in_threadpool(_target, site, person, number, size_bytes)
    part = target.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        with open(part, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            async for piece in pieces_of(request, size_bytes):
                await run_in_threadpool(file.write, piece)
            file.flush()
            await run_in_threadpool(os.fsync, file.fileno())
        part.replace(target.with_suffix(".srt") if is_subtitles else target)
    except OSError as error:
        raise SpanwatchError(f"the server could not keep the file: {error.strerror}") from error
    finally:
        part.unlink(missing_ok=True)
    if not is_subtitles:
        await run_in_threadpool(_queue, site, person, number)


def _target(site: Site, person: Person, number: int, size_bytes: int) -> Path:
    try:
        with site.store.reading() as session:
            uploads.make_room(site.folder, row := uploads.expected_file(session, person, number), size_bytes)
            return uploads.path_of(site.folder, row)
    except UnreadableError as error:
        with site.store.writing() as session:
            uploads.give_up(session, site.folder, uploads.expected_file(session, person, number), str(error))
        raise


def _queue(site: Site, person: Person, number: int) -> None:
    with site.store.writing() as session:
        uploads.expected_file(session, person, number).state = "queued"
