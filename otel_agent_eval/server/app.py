"""The HTTP application: every route, behind one check of who is calling."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.online import OnlineScorer
from otel_agent_eval.server import otlp_http
from otel_agent_eval.server.access import HEALTH_PATH, Access
from otel_agent_eval.server.api import routing as api
from otel_agent_eval.server.dashboard import routing as dashboard
from otel_agent_eval.server.receiver import Receiver
from otel_agent_eval.service import Refusal
from otel_agent_eval.service.keys import Keyring
from otel_agent_eval.store import Store


def create_app(
    store: Store, receiver: Receiver, keyring: Keyring, scorer: OnlineScorer | None = None
) -> Starlette:
    routes: list[BaseRoute] = [*otlp_http.routes(receiver), Route(HEALTH_PATH, _health)]
    app = Starlette(
        routes=[*routes, *api.routes(), *dashboard.routes()],
        middleware=[Middleware(Access, keyring=keyring, refuse=_refuse)],
        exception_handlers={InputError: _refuse, OSError: _refuse, 404: _no_route, 405: _no_route},
    )
    app.state.store, app.state.scorer = store, scorer
    return app


def _refuse(request: Request, error: Exception) -> Response:
    """In the form that the address calls for: JSON, OTLP's status, or a page."""
    assert isinstance(error, InputError | OSError)
    path, refusal = request.scope["path"], Refusal.of(error)
    if path.startswith("/api/"):
        return api.problem(refusal)
    # A page tells of the store, so it is only for those who may read.
    if path.startswith("/v1/") or not ("user" in request.scope and request.user.may("read")):
        return otlp_http.refuse(request.headers, refusal)
    return dashboard.problem(request, refusal)


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    path = request.url.path
    what = "page at" if request.method == "GET" and error.status_code == 404 else request.method
    response = _refuse(request, Refusal(error.status_code, f"there is no {what} {path!r:.80}"))
    response.headers.update(error.headers or {})
    return response


async def _health(request: Request) -> PlainTextResponse:
    """Answers "ok" while the server runs. It needs no key."""
    return PlainTextResponse("ok\n")
