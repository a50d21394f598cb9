"""A token in front of the UI. Loopback alone would let in every user of the machine."""

import secrets
from http import HTTPStatus

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

REFUSAL = "Open the whole address that `orch ui` printed, with its token."


class Gate:
    """A browser brings the token once in the address, and then in a cookie. A program may send it
    as a bearer token, which is what MLFLOW_TRACKING_TOKEN does."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self.token = app, secrets.token_urlsafe(24)
        self._cookie = f"orch-{secrets.token_hex(4)}"  # UIs on other ports share the browser's jar

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        await app(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> ASGIApp:
        headers, host = request.headers, request.headers.get("host")
        if self._is_token(request.query_params.get("token")):
            if request.scope.get("method") != "GET" or "text/html" not in headers.get("accept", ""):
                return self._app
            response: Response = RedirectResponse("/")  # the browser keeps the part after #
            response.set_cookie(self._cookie, self.token, httponly=True, samesite="lax")
            return response
        # A page from another port of this machine could make the browser send the cookie.
        own_page = headers.get("origin", f"//{host}").partition("//")[2] == host
        if self._is_token(headers.get("authorization", "").removeprefix("Bearer ")) or (
            own_page and self._is_token(request.cookies.get(self._cookie))
        ):
            return self._app
        return PlainTextResponse(REFUSAL, HTTPStatus.UNAUTHORIZED)

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self.token.encode())
