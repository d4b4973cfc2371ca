"""The dashboard's addresses, and what is done around every page."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard import security
from otel_agent_eval.server.dashboard.pages import (
    alerts,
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
    topics,
)
from otel_agent_eval.server.dashboard.rendering import STATIC
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries

Page = Callable[[RequestContext], Response]


def routes(store: Store) -> list[BaseRoute]:
    queue = review.Queue()

    def route(path: str, page: Page, method: str = "GET", *, stamped: bool = True) -> Route:
        def answer(request: Request, form: dict[str, str], abandoned: threading.Event) -> Response:
            queries = Queries(store)
            stamp = queries.stamp if stamped else ""
            return page(RequestContext(request, store, queries, stamp, form, abandoned))

        async def endpoint(request: Request) -> Response:
            try:
                form = await security.read_form(request) if method == "POST" else {}
                async with _watching_for_disconnect(request) as abandoned:
                    # Off the event loop, which the receiver needs.
                    response = await run_in_threadpool(answer, request, form, abandoned)
            except (HTTPException, InputError, OSError) as error:
                response = _problem(request, error)
            response.headers.update(security.HEADERS)
            return response

        endpoint.__doc__ = page.__doc__  # for the reference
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
        route("/topics", topics.show),
        route("/alerts", alerts.show),
        route("/review", review.show_samples),
        route("/review/queue", queue.show),
        route("/review/queue", review.save, "POST"),
        route("/annotations", annotations.save, "POST", stamped=False),
        route("/golden", golden.save, "POST", stamped=False),
        route("/golden/{name}.jsonl", golden.download, stamped=False),
        route("/sql", sql.show, stamped=False),
        route("/sql.csv", sql.download, stamped=False),
        route("/stamp", _latest_stamp, stamped=False),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]


def not_found(request: Request) -> Response:
    path = request.url.path
    response = _problem(request, HTTPException(404, f"there is no page at {path!r:.80}"))
    response.headers.update(security.HEADERS)
    return response


def _latest_stamp(context: RequestContext) -> Response:
    """Gives a text that changes whenever the store does, so that a page can offer to refresh."""
    return PlainTextResponse(context.with_scoring(context.queries.latest_stamp()))


@asynccontextmanager
async def _watching_for_disconnect(request: Request) -> AsyncIterator[threading.Event]:
    abandoned = threading.Event()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        abandoned.set()

    watching = asyncio.create_task(watch())
    try:
        yield abandoned
    finally:
        watching.cancel()


def _problem(request: Request, error: HTTPException | InputError | OSError) -> Response:
    store = request.app.state.store
    context = RequestContext(request, store, Queries(store), "", {})
    if isinstance(error, HTTPException):
        return context.page("problem", error.status_code, message=error.detail)
    if isinstance(error, OSError):  # such as a full disk
        return context.page(
            "problem", 503, message=f"cannot use the store: {error.strerror or error}"
        )
    return context.page("problem", 400, message=str(error))
