"""The dashboard's addresses, and what is done around every page."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard import safety
from otel_agent_eval.server.dashboard.pages import (
    annotations,
    comparison,
    experiments,
    golden,
    leaderboard,
    record,
    records,
    review,
    sessions,
    sql,
)
from otel_agent_eval.server.dashboard.rendering import STATIC
from otel_agent_eval.server.dashboard.visit import Visit
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries

Page = Callable[[Visit], Response]


def routes(store: Store) -> list[BaseRoute]:
    queue = review.Queue()

    def route(path: str, page: Page, method: str = "GET", *, stamped: bool = True) -> Route:
        def answer(request: Request, form: dict[str, str]) -> Response:
            queries = Queries(store)
            return page(Visit(request, store, queries, queries.stamp if stamped else "", form))

        async def endpoint(request: Request) -> Response:
            try:
                form = await safety.read_form(request) if method == "POST" else {}
                # Off the event loop, which the receiver needs.
                response = await run_in_threadpool(answer, request, form)
            except (HTTPException, InputError, OSError) as error:
                response = _problem(Visit(request, store, Queries(store), "", {}), error)
            response.headers.update(safety.HEADERS)
            return response

        return Route(path, endpoint, methods=[method])

    return [
        route("/", leaderboard.show),
        route("/records", records.show),
        route("/records/{trace_id}", record.show),
        route("/records/{trace_id}/spans/{span_id}", record.show_span, stamped=False),
        route("/experiments", experiments.show_all),
        route("/experiments/{experiment_id}", experiments.show),
        route("/compare", comparison.show),
        route("/sessions", sessions.show_all),
        route("/session", sessions.show),
        route("/review", review.show_samples),
        route("/review/queue", queue.show),
        route("/review/queue", review.save, "POST"),
        route("/annotations", annotations.save, "POST", stamped=False),
        route("/golden", golden.save, "POST", stamped=False),
        route("/golden/{name}.jsonl", golden.download, stamped=False),
        route("/sql", sql.show, stamped=False),
        route("/sql.csv", sql.download, stamped=False),
        route(
            "/stamp", lambda visit: PlainTextResponse(visit.queries.latest_stamp()), stamped=False
        ),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]


def _problem(visit: Visit, error: HTTPException | InputError | OSError) -> Response:
    if isinstance(error, HTTPException):
        return visit.page("problem", error.status_code, message=error.detail)
    if isinstance(error, OSError):  # such as a full disk
        return visit.page(
            "problem", 503, message=f"cannot use the store: {error.strerror or error}"
        )
    return visit.page("problem", 400, message=str(error))
