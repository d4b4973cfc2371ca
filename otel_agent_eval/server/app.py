"""The HTTP application: every route, behind one check of access."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from otel_agent_eval.scoring.online import OnlineScorer
from otel_agent_eval.server import otlp_http
from otel_agent_eval.server.access import HEALTH_PATH, Access
from otel_agent_eval.server.api import routing as api
from otel_agent_eval.server.dashboard import routing
from otel_agent_eval.server.receiver import Receiver
from otel_agent_eval.store import Store


def create_app(
    store: Store, receiver: Receiver, token: str | None, scorer: OnlineScorer | None = None
) -> Starlette:
    routes: list[BaseRoute] = [*otlp_http.routes(receiver), Route(HEALTH_PATH, _health)]
    routes += [*api.routes(store), *routing.routes(store)]
    app = Starlette(routes=routes, middleware=[Middleware(Access, token=token)])
    for status in (404, 405):
        app.add_exception_handler(status, _no_route)
    app.state.store, app.state.scorer = store, scorer
    return app


async def _no_route(request: Request, error: Exception) -> Response:
    """In the form that the address calls for: JSON, plain text, or a page with the navigation."""
    assert isinstance(error, HTTPException)
    path = request.url.path
    if path.startswith("/api/"):
        response = api.problem(error.status_code, f"there is no {request.method} {path!r:.80}")
    elif request.method == "GET" and error.status_code == 404 and not path.startswith("/v1/"):
        response = routing.not_found(request)
    else:
        response = PlainTextResponse(error.detail, error.status_code)
    response.headers.update(error.headers or {})
    return response


async def _health(request: Request) -> PlainTextResponse:
    """Answers "ok" while the server runs. It needs no token."""
    return PlainTextResponse("ok\n")
