"""The sign-in. It stands before Streamlit, so that it also covers pictures, downloads and the socket."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from spanwatch_cloud.actions import people
from spanwatch_cloud.settings import Settings
from spanwatch_cloud.store.database import Store, StoreUnavailableError, site

_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'; img-src 'self' data: blob:",
}
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Sign in · spanwatch</title>
<meta name="viewport" content="width=device-width">
<body style="font: 17px/1.5 system-ui, sans-serif; max-width: 34em; margin: 18vh auto; padding: 0 1em; color: #31333f">
<h1>spanwatch</h1><p>{}</p>
<p>Whoever runs this server can make you a new link:</p>
<pre style="background: #f0f2f6; padding: 1em; border-radius: 8px">spanwatch user link NAME</pre>
<p>The first user's name is <code>admin</code>.</p></body></html>"""


def cookie_name(store: Store) -> str:
    """Cookies ignore ports, so two installations on one machine need different names."""
    with store.reading() as session:
        return f"spanwatch-{site(session).id}"


class Gate:
    def __init__(self, app: ASGIApp, store: Store, settings: Settings, cookie: str) -> None:
        self._app, self._store, self._cookie, self._secure = app, store, cookie, settings.tls
        self._hosts = {"localhost", "127.0.0.1", "::1", settings.local_address, (settings.host or "localhost").lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        instead: ASGIApp | None = None
        if scope["type"] != "lifespan":
            instead = await run_in_threadpool(self._intercept, HTTPConnection(scope))
        if instead and scope["type"] == "websocket":
            instead = WebSocketClose(1008)
        await (instead or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        if not self._is_ours(request.headers.get("host", ""), request.headers.get("origin")):
            return PlainTextResponse("This dashboard does not answer to that address.", 400)
        try:
            if request.scope["path"] == people.SIGN_IN_PATH and request.scope.get("method") == "GET":
                return self._sign_in(request)
            return None if self._signed_in(request) else _refusal("Open your sign-in link to see this page.")
        except StoreUnavailableError:
            return PlainTextResponse("The database is not available. Try again in a minute.", 503)

    def _is_ours(self, host: str, origin: str | None) -> bool:
        """Against DNS rebinding, and other sites' pages. Streamlit's own check would look up our public address."""
        try:
            return urlsplit(f"//{host}").hostname in self._hosts and (not origin or urlsplit(origin).netloc == host)
        except ValueError:
            return False

    def _signed_in(self, request: HTTPConnection) -> bool:
        with self._store.reading() as session:
            return people.signed_in(session, request.cookies.get(self._cookie, "")) is not None

    def _sign_in(self, request: HTTPConnection) -> Response:
        with self._store.writing() as session:
            secret = people.sign_in(session, request.query_params.get("token", ""))
        if not secret and not self._signed_in(request):
            return _refusal("This link has been used, or has expired.")
        response = RedirectResponse("/", 303, headers={"Cache-Control": "no-store"})
        if secret:
            lasts_s = int(people.SIGN_IN_LASTS.total_seconds())
            response.set_cookie(self._cookie, secret, lasts_s, secure=self._secure, httponly=True, samesite="lax")
        return response


def _refusal(reason: str) -> Response:
    return HTMLResponse(_PAGE.format(reason), 401, headers={"Cache-Control": "no-store"})
