"""The HTTP application: every route, behind one check of who is calling."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.online import OnlineScorer
from otel_agent_eval.server import mcp, otlp_http, sign_in
from otel_agent_eval.server.access import HEALTH_PATH, Access
from otel_agent_eval.server.api import routing as api
from otel_agent_eval.server.dashboard import routing as dashboard
from otel_agent_eval.server.mcp import routing as tools
from otel_agent_eval.server.receiver import Receiver
from otel_agent_eval.server.sign_in import routing as signing_in
from otel_agent_eval.server.sign_in.sessions import SignIn
from otel_agent_eval.service import Refusal
from otel_agent_eval.service.keys import Keyring
from otel_agent_eval.store import Store


def create_app(
    store: Store,
    receiver: Receiver,
    keyring: Keyring,
    scorer: OnlineScorer | None = None,
    people: SignIn | None = None,
) -> Starlette:
    routes: list[BaseRoute] = [*otlp_http.routes(receiver), Route(HEALTH_PATH, _health)]
    handlers = {InputError: _refuse, OSError: _refuse, 404: _no_route, 405: _no_route, 500: _bug}
    app = Starlette(
        routes=[*routes, *signing_in.routes(), *api.routes(), *tools.routes(), *dashboard.routes()],
        middleware=[Middleware(Access, keyring=keyring, people=people, refuse=_refuse)],
        exception_handlers=handlers,
    )
    app.state.store, app.state.scorer, app.state.sign_in = store, scorer, people
    return app


def _refuse(request: Request, error: Exception) -> Response:
    """In the form that the address calls for: JSON, OTLP's status, or a page."""
    assert isinstance(error, InputError | OSError)
    path, refusal = request.scope["path"], Refusal.of(error)
    if path.startswith("/api/") or path == mcp.PATH:
        return api.problem(refusal)
    is_browser = path in sign_in.PATHS or "text/html" in request.headers.get("accept", "")
    if request.app.state.sign_in and is_browser and "user" not in request.scope:
        return signing_in.problem(request, refusal)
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


def _bug(request: Request, error: Exception) -> Response:
    """Its message may quote the store, so only the log gets that."""
    return _refuse(request, Refusal(500, "the server failed: its log says why"))


async def _health(request: Request) -> PlainTextResponse:
    """Answers "ok" while the server runs. It needs no key."""
    return PlainTextResponse("ok\n")
