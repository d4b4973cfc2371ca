"""A caller's own SQL."""

import shlex
import threading
from functools import lru_cache

from otel_agent_eval.model import InputError
from otel_agent_eval.service.operations import Context, Row, operation
from otel_agent_eval.store import Store, sql_files
from otel_agent_eval.store.result import Result
from otel_agent_eval.store.sandbox import Limits, query_in_sandbox

WHOLE = Limits(rows=100_000, result_mb=128)
_AT_ONCE = 2
_running = threading.BoundedSemaphore(_AT_ONCE)


@operation("read")
def select(context: Context, query: str, rows: int = 500) -> Result:
    """Runs one SELECT in the sandbox, and gives its first rows."""
    if not 1 <= rows <= WHOLE.rows:
        raise InputError(f"rows is a whole number from 1 to {WHOLE.rows:,}, not {rows}")
    return _in_sandbox(context, query, Limits(rows=rows))


@operation("read")
def run(context: Context, query: str) -> Result:
    """Gives all of a query's rows, or fails. On a server it is one SELECT, in the sandbox."""
    if context.caller.has_files:
        return context.store.query(query)
    result = _in_sandbox(context, query, WHOLE)
    if result.truncated:
        is_long = len(result.rows) == WHOLE.rows
        limit = f"{WHOLE.rows:,} rows" if is_long else f"{WHOLE.result_mb} MiB"
        raise InputError(
            f"a download holds up to {limit}, and this result is larger: add a LIMIT, or run "
            f"`otel-agent-eval sql --format csv --database {shlex.quote(str(context.store.path))}`"
            " on the store's machine"
        )
    return result


@operation("read")
def schema(context: Context) -> list[Row]:
    """Lists the views with their columns."""
    return _schema(context.store)


@lru_cache(maxsize=1)
def _schema(store: Store) -> list[Row]:
    return store.sql(sql_files.load(__package__, "schema"))


def _in_sandbox(context: Context, query: str, limits: Limits) -> Result:
    if not _running.acquire(timeout=3):
        raise InputError(f"{_AT_ONCE} queries are running already: try again in a few seconds")
    try:
        return query_in_sandbox(context.store, query, limits, context.abandoned)
    finally:
        _running.release()
