"""Finds out who sent a request. What they may do is for `service` to say."""

import asyncio
import base64
from collections.abc import Callable
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from otel_agent_eval.server import sign_in
from otel_agent_eval.server.security import names_loopback
from otel_agent_eval.server.sign_in.sessions import SignIn
from otel_agent_eval.service import Caller, Context, Refusal
from otel_agent_eval.service.keys import Keyring

T = TypeVar("T")

HEALTH_PATH = "/healthz"


class Access:
    """Middleware in front of every route. Without sign-in, a browser's password is the key."""

    def __init__(
        self,
        app: ASGIApp,
        keyring: Keyring,
        people: SignIn | None,
        refuse: Callable[[Request, Refusal], Response],
    ) -> None:
        self._app, self._keyring, self._people, self._refuse = app, keyring, people, refuse
        self._public = {HEALTH_PATH, *(sign_in.PATHS if people else ())}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in self._public:
            request = Request(scope)
            try:
                scope["user"] = self._caller(request)
            except Refusal as refusal:
                response = self._refuse(request, refusal)
                if refusal.status == 401:
                    response.headers.append("WWW-Authenticate", "Bearer")
                if refusal.status == 401 and not self._people:
                    response.headers.append("WWW-Authenticate", 'Basic realm="otel-agent-eval"')
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _caller(self, request: Request) -> Caller:
        headers = request.headers
        if self._people and "authorization" not in headers:
            return self._people.identify(request)
        # A web page can reach loopback under its own domain's name. An exporter sends no Origin,
        # and may well call this machine host.docker.internal.
        is_exporter = request.scope["path"].startswith("/v1/") and "origin" not in headers
        if not (is_exporter or names_loopback(headers.get("host", ""))) and self._keyring.is_open:
            raise Refusal(403, "without a key this server answers only to localhost")
        return self._keyring.identify(key_in(headers.get("authorization")))


def context_of(request: Request) -> Context:
    """What this request's operations are called with."""
    return Context(request.app.state.store, request.user)


async def in_thread(request: Request, answer: Callable[[Context], T]) -> T:
    """Off the event loop, which the receiver needs. Read any body first."""
    context = context_of(request)

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        context.abandoned.set()

    watching = asyncio.create_task(watch())
    try:
        return await run_in_threadpool(answer, context)
    finally:
        watching.cancel()


def key_in(authorization: str | None) -> str | None:
    scheme, _, credentials = (authorization or "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials.strip()).partition(b":")[2].decode()
        except ValueError:
            return None
    return credentials.strip() if scheme.lower() == "bearer" else None
