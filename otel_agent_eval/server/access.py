"""Who may use the server: anyone on this machine, or whoever has the token."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from otel_agent_eval.server.limits import Refusal
from otel_agent_eval.server.otlp_http import refuse

HEALTH_PATH = "/healthz"


class Access:
    """Middleware in front of every route. A browser gives the token as the password it asks for."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            headers = Headers(scope=scope)
            if refusal := self._refusal(headers, is_otlp=scope["path"].startswith("/v1/")):
                response = refuse(headers, refusal)
                if refusal.status == 401:
                    response.headers.append("WWW-Authenticate", "Bearer")
                    response.headers.append("WWW-Authenticate", 'Basic realm="otel-agent-eval"')
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _refusal(self, headers: Headers, *, is_otlp: bool) -> Refusal | None:
        if self._token:
            return None if presents(headers.get("authorization"), self._token) else unauthorized()
        # A web page can reach loopback under its own domain's name. An exporter sends no Origin,
        # and may well call this machine host.docker.internal.
        if (is_otlp and "origin" not in headers) or _names_loopback(headers.get("host", "")):
            return None
        return Refusal(403, "without a token this server answers only to localhost")


def unauthorized() -> Refusal:
    return Refusal(
        401,
        "send the server's token, as the header `Authorization: Bearer TOKEN`. "
        "In a browser, the token is the password, under any user name",
    )


def presents(authorization: str | None, token: str) -> bool:
    scheme, _, credentials = (authorization or "").partition(" ")
    given = credentials.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return scheme.lower() in ("bearer", "basic") and hmac.compare_digest(given, token.encode())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False
