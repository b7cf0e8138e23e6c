"""Who may talk to the app: only a page of its own, at its own address, that knows the token."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'self'; form-action 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    """Serves `app` under /TOKEN/. A cookie would not do: browsers send it to every port of the machine."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._token = app, secrets.token_urlsafe(24)
        self._origin = f"http://{LOOPBACK}:{port}"
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}
        self._ticket: str | None = None

    @property
    def url(self) -> str:
        return f"{self._origin}/{self._token}/"

    def single_use_url(self, page: str = "") -> str:
        """For starting a browser, whose command line every user of the machine can read."""
        self._ticket = secrets.token_urlsafe(24)
        return f"{self._origin}/{self._ticket}/{page}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._turn_away(scope) or self._app
        await answer({**scope, "root_path": f"/{self._token}"}, receive, send_with_headers)

    def _turn_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in self._hosts:
            return PlainTextResponse(f"Outcrop answers only at {self._origin}.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Outcrop answers only its own pages.", 403)
        given, _, page = scope["path"].removeprefix("/").partition("/")
        if self._ticket and secrets.compare_digest(given.encode(), self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(self.url + page)
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return PlainTextResponse("Open the whole address that `outcrop app` printed.", 403)
        return None
