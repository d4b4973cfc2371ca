"""Runs a visitor's SELECT in the store's sandbox, and gives its rows as a table or as CSV."""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from starlette.responses import Response

from otel_agent_eval.model import InputError
from otel_agent_eval.server import security
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import Refusal, overview, sql
from otel_agent_eval.tabular.writing import csv_text


def show(context: RequestContext) -> Response:
    """Shows the SQL editor, and the result of the query `q`."""
    query = context.text("q")
    # A link from another site fills the editor, but its reader decides whether to run it.
    if not query or security.is_cross_site(context.request):
        return _page(context)
    started = time.perf_counter()
    try:
        result = sql.select(context.service, query)
    except InputError as error:
        return _page(context, error=str(error))
    return _page(context, result=result, took_ms=(time.perf_counter() - started) * 1000)


def download(context: RequestContext) -> Response:
    """Downloads the result of the query `q` as CSV. An error is shown under the editor."""
    if security.is_cross_site(context.request):
        raise Refusal(403, "another site may not run a query on this store")
    try:
        result = sql.run(context.service, context.text("q") or "")
    except InputError as error:
        return _page(context, error=str(error))
    return Response(
        csv_text(result.columns, result.rows).encode("utf-8-sig"),  # the mark is for Excel
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="query.csv"'},
    )


def _page(context: RequestContext, **outcome: Any) -> Response:
    return replace(context, status=overview.status(context.service, wait=False)).page(
        "sql",
        400 if "error" in outcome else 200,
        query=context.text("q") or next(iter(samples().values())),
        samples=samples(),
        schema=sql.schema(context.service),
        limits=sql.WHOLE,
        **{"result": None, "error": None} | outcome,
    )


@cache
def samples() -> dict[str, str]:
    """Each sample query, by the comment on its first line."""
    paths = sorted((Path(__file__).parents[1] / "samples").glob("*.sql"))
    texts = [path.read_text(encoding="utf-8").partition("\n") for path in paths]
    return {title.removeprefix("-- "): query.strip() for title, _, query in texts}
