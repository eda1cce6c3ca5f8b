"""It stands before Streamlit, so that the sign-in also covers pictures, downloads and the socket."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from spanwatch_cloud.actions import signing_in
from spanwatch_cloud.actions.people import NotAllowedError
from spanwatch_cloud.store.database import StoreUnavailableError
from spanwatch_dashboard.site import NO_DATABASE, Site
from spanwatch_dashboard.web import api, downloads, sign_in, uploads
from spanwatch_shared.errors import SpanwatchError

_HEADERS = {
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'; img-src 'self' data: blob:; form-action 'self'",
}
_SHARED_UPLOADS = "/_stcore/upload_file"


class Gate:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site, settings = app, site, site.settings
        self._hosts = {"localhost", "127.0.0.1", "::1", settings.local_address, (settings.host or "localhost").lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                if not scope["path"].startswith("/static/"):
                    headers["Cache-Control"] = "private, no-store"
            await send(message)

        instead: ASGIApp | None = None
        if scope["type"] != "lifespan":
            try:
                instead = await self._intercept(
                    Request(scope, receive) if scope["type"] == "http" else HTTPConnection(scope)
                )
            except StoreUnavailableError:
                instead = PlainTextResponse(NO_DATABASE, 503)
            except SpanwatchError as error:
                instead = JSONResponse({"error": str(error)}, 403 if isinstance(error, NotAllowedError) else 400)
        if instead and scope["type"] == "websocket":
            instead = WebSocketClose(1008)
        await (instead or self._app)(scope, receive, send_with_headers)

    async def _intercept(self, connection: HTTPConnection) -> Response | None:
        """None lets it through to Streamlit."""
        site, path = self._site, connection.scope["path"]
        request = connection if isinstance(connection, Request) else None
        if not self._is_ours(connection.headers.get("host", ""), connection.headers.get("origin")):
            return PlainTextResponse("This dashboard does not answer to that address.", 400)
        if request and path.startswith(api.PREFIX):
            return await run_in_threadpool(api.answer, site, request)
        person = await run_in_threadpool(site.person, connection.cookies.get(site.cookie, ""))
        if request and path == signing_in.SIGN_IN_PATH:
            return await sign_in.answer(site, request, person)
        if not person:
            return sign_in.form(connection)
        if request and path.startswith(uploads.PREFIX):
            return await uploads.answer(site, request, person)
        if request and path.startswith(downloads.PREFIX):
            return await run_in_threadpool(downloads.answer, site, request)
        if path.startswith(_SHARED_UPLOADS):  # Streamlit holds these in memory, and only the inventory comes this way
            person.require("admin")
        return None

    def _is_ours(self, host: str, origin: str | None) -> bool:
        """Against DNS rebinding, and other sites' pages. Streamlit's own check would look up our public address."""
        try:
            return urlsplit(f"//{host}").hostname in self._hosts and (not origin or urlsplit(origin).netloc == host)
        except ValueError:
            return False
