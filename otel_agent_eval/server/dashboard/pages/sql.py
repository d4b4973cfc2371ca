"""Runs a visitor's SELECT in the store's sandbox, and gives its rows as a table or as CSV."""

import shlex
import threading
import time
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard import security
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.store import Store, sql_files
from otel_agent_eval.store.queries import Row
from otel_agent_eval.store.result import Result
from otel_agent_eval.store.sandbox import Limits, query_in_sandbox
from otel_agent_eval.tabular.writing import csv_text

CSV_ROWS = 100_000
ON_PAGE, IN_DOWNLOAD = Limits(rows=500), Limits(rows=CSV_ROWS, result_mb=128)
_AT_ONCE = 2
_SCHEMA = sql_files.load(__package__, "schema")
_running = threading.BoundedSemaphore(_AT_ONCE)


def show(context: RequestContext) -> Response:
    """Shows the SQL editor, and the result of the query `q`."""
    query = context.text("q")
    # A link from another site fills the editor, but its reader decides whether to run it.
    if not query or security.is_cross_site(context.request):
        return _page(context)
    started = time.perf_counter()
    try:
        result = _run(context, query, ON_PAGE)
    except InputError as error:
        return _page(context, error=str(error))
    return _page(context, result=result, took_ms=(time.perf_counter() - started) * 1000)


def download(context: RequestContext) -> Response:
    """Downloads the result of the query `q` as CSV. An error is shown under the editor."""
    if security.is_cross_site(context.request):
        raise HTTPException(403, "another site may not run a query on this store")
    try:
        result = _run(context, context.text("q") or "", IN_DOWNLOAD)
    except InputError as error:
        return _page(context, error=str(error))
    if result.truncated:  # a file cannot say that it is only a part
        is_long = len(result.rows) == CSV_ROWS
        limit = f"{CSV_ROWS:,} rows" if is_long else f"{IN_DOWNLOAD.result_mb} MiB"
        return _page(
            context,
            error=f"a download holds up to {limit}, and this result is larger: add a LIMIT, or run "
            f"`otel-agent-eval sql --format csv --database {shlex.quote(str(context.store.path))}`",
        )
    return Response(
        csv_text(result.columns, result.rows).encode("utf-8-sig"),  # the mark is for Excel
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="query.csv"'},
    )


def _page(context: RequestContext, **outcome: Any) -> Response:
    return context.page(
        "sql",
        400 if "error" in outcome else 200,
        query=context.text("q") or next(iter(samples().values())),
        samples=samples(),
        schema=_schema(context.store),
        limits=IN_DOWNLOAD,
        **{"result": None, "error": None} | outcome,
    )


@cache
def samples() -> dict[str, str]:
    """Each sample query, by the comment on its first line."""
    paths = sorted((Path(__file__).parents[1] / "samples").glob("*.sql"))
    texts = [path.read_text(encoding="utf-8").partition("\n") for path in paths]
    return {title.removeprefix("-- "): query.strip() for title, _, query in texts}


@lru_cache(maxsize=1)
def _schema(store: Store) -> list[Row]:
    return store.sql(_SCHEMA)


def _run(context: RequestContext, query: str, limits: Limits) -> Result:
    if not _running.acquire(timeout=3):
        raise InputError(f"{_AT_ONCE} queries are running already: try again in a few seconds")
    try:
        return query_in_sandbox(context.store, query, limits, context.abandoned)
    finally:
        _running.release()
