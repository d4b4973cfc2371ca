"""Runs a visitor's SELECT in the store's sandbox, and gives its rows as a table or as CSV."""

import threading
import time
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard import safety
from otel_agent_eval.server.dashboard.visit import Visit
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Row
from otel_agent_eval.store.result import Result
from otel_agent_eval.store.sandbox import Limits, query_in_sandbox
from otel_agent_eval.tabular.writing import csv_text

SECONDS, MEMORY_MB, PAGE_ROWS, CSV_ROWS = 10, 1024, 500, 100_000
_AT_ONCE = 2
_SCHEMA = (Path(__file__).parents[1] / "schema.sql").read_text(encoding="utf-8")
_running = threading.BoundedSemaphore(_AT_ONCE)


def show(visit: Visit) -> Response:
    query = visit.text("q")
    outcome: dict[str, Any] = {"result": None, "error": None}
    # A link from another site fills the editor, but its reader decides whether to run it.
    if query and not safety.is_cross_site(visit.request):
        started = time.perf_counter()
        try:
            outcome["result"] = _run(visit, query, PAGE_ROWS)
        except InputError as error:
            outcome["error"] = str(error)
        outcome["took_ms"] = (time.perf_counter() - started) * 1000
    return visit.page(
        "sql",
        400 if outcome["error"] else 200,
        query=query or next(iter(samples().values())),
        samples=samples(),
        schema=_schema(visit.store),
        limits={"seconds": SECONDS, "memory_mb": MEMORY_MB, "rows": PAGE_ROWS, "csv": CSV_ROWS},
        **outcome,
    )


def download(visit: Visit) -> Response:
    if safety.is_cross_site(visit.request):
        raise HTTPException(403, "another site may not run a query on this store")
    result = _run(visit, visit.text("q") or "", CSV_ROWS)
    if result.truncated:  # a file cannot say that it is only a part
        raise InputError(
            f"the result is too large to download, past {len(result.rows):,} rows: add a LIMIT, "
            "or run `otel-agent-eval sql --format csv`"
        )
    return Response(
        csv_text(result.columns, result.rows).encode("utf-8-sig"),  # the mark is for Excel
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="query.csv"'},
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


def _run(visit: Visit, query: str, rows: int) -> Result:
    if not _running.acquire(timeout=1):
        raise InputError(f"{_AT_ONCE} queries are running already: try again in a few seconds")
    try:
        limits = Limits(seconds=SECONDS, memory_mb=MEMORY_MB, rows=rows)
        return query_in_sandbox(visit.store, query, limits)
    finally:
        _running.release()
