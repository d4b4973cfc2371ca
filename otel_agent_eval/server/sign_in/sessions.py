"""Who is signed in, and the cookies that say so."""

import secrets
from pathlib import Path
from urllib.parse import urlsplit

from cachetools import TTLCache
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from otel_agent_eval.conventions.environment import SECRET_VARIABLE
from otel_agent_eval.model import InputError
from otel_agent_eval.server import security
from otel_agent_eval.server.sign_in import CALLBACK
from otel_agent_eval.service import Caller, Refusal, people

_SESSION_SECONDS = 12 * 3600
_MOST_SESSIONS = 100_000
_MOST_ATTEMPTS = 4  # in one browser, which may have several tabs
_LONGEST_NEXT = 1500  # it must fit in a cookie


class SignIn:
    """Sessions are in memory, so the store holds nothing to steal. Use it on the event loop."""

    def __init__(
        self, issuer: str, client_id: str, secret: str, allowed: Path, public_url: str | None
    ) -> None:
        from otel_agent_eval.server.sign_in.provider import Provider

        if not secret:
            raise InputError(f"sign-in needs the client's secret: set {SECRET_VARIABLE}")
        for flag, url in (("--oidc-issuer", issuer), ("--dashboard-url", public_url)):
            if url is not None and not _is_private(url):
                raise InputError(f"for sign-in, {flag} must be https://HOST, not {url!r:.80}")
        people.read(allowed)
        self.public_url, self._allowed = public_url, allowed
        self._provider = Provider(issuer, client_id, secret)
        self._addresses: TTLCache[str, str] = TTLCache(_MOST_SESSIONS, _SESSION_SECONDS)
        self._is_https = urlsplit(public_url or "").scheme == "https"
        # With this prefix, no other subdomain can set the cookie.
        prefix = "__Host-otel_agent_eval" if self._is_https else "otel_agent_eval"
        self._session, self._attempt = f"{prefix}_session", f"{prefix}_attempt_"

    def identify(self, request: Request) -> Caller:
        if (address := self._addresses.get(request.cookies.get(self._session, ""))) is None:
            raise Refusal(
                401, "sign in to use this server. A program sends `Authorization: Bearer KEY`"
            )
        if request.method not in ("GET", "HEAD"):
            security.refuse_cross_site(request)
        return people.identify(self._allowed, address)

    async def begin(self, request: Request) -> Response:
        from otel_agent_eval.server.sign_in.provider import ATTEMPT_SECONDS

        host = request.headers.get("host", "")
        if not (self.public_url or security.names_loopback(host)):
            raise Refusal(400, "to sign in at this address, `serve` needs it as --dashboard-url")
        callback = (self.public_url or f"http://{host}") + CALLBACK
        then = on_this_site(request.query_params.get("next", "/"))
        url, state, attempt = await self._provider.begin(callback, then)
        response = _redirect(url)
        earlier = [name for name in request.cookies if name.startswith(self._attempt)]
        for name in earlier[: 1 - _MOST_ATTEMPTS]:
            if name.removeprefix(self._attempt).isalnum() and name.isascii():
                self._set(response, name, "", 0)
        self._set(response, self._attempt + state, attempt, ATTEMPT_SECONDS)
        return response

    async def finish(self, request: Request) -> Response:
        given = request.query_params
        if error := given.get("error"):  # anyone can write this address, so only a code is shown
            code = error if error.isidentifier() else "an error"
            raise Refusal(403, f"the provider did not sign you in: {code:.40}")
        state = given.get("state", "")
        attempt = request.cookies.get(self._attempt + state, "")
        address, then = await self._provider.finish(attempt, state, given.get("code", ""))
        people.identify(self._allowed, address)
        self._addresses.pop(request.cookies.get(self._session, ""), None)
        session, response = secrets.token_urlsafe(32), _redirect(then)
        self._addresses[session] = address
        self._set(response, self._session, session, _SESSION_SECONDS)
        self._set(response, self._attempt + state, "", 0)
        return response

    def end(self, request: Request) -> Response:
        security.refuse_cross_site(request)
        self._addresses.pop(request.cookies.get(self._session, ""), None)
        response = _redirect("/")
        self._set(response, self._session, "", 0)
        return response

    def _set(self, response: Response, name: str, value: str, seconds: int) -> None:
        # Strict would withhold it on the way back from the provider, and from a link in an alert.
        response.set_cookie(
            name, value, seconds, secure=self._is_https, httponly=True, samesite="lax"
        )


def on_this_site(address: str) -> str:
    """Browsers take a backslash for a slash, and skip tabs and line breaks."""
    is_path = address.startswith("/") and not address.startswith(("//", "/auth/"))
    is_plain = address.isprintable() and "\\" not in address
    return address if is_path and is_plain and len(address.encode()) <= _LONGEST_NEXT else "/"


def _redirect(url: str) -> Response:
    return RedirectResponse(url, 303, security.HEADERS)


def _is_private(url: str) -> bool:
    """Whether nobody on the way can read what is sent there."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_local = parts.scheme == "http" and security.is_loopback(parts.hostname or "")
    return is_local or (parts.scheme == "https" and bool(parts.hostname))
