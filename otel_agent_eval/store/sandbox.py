"""Runs SQL that came from a web page: it can read the views, for a time, and do nothing else.

The query runs in a process of its own, because DuckDB's limits on time and memory do not reach
inside a single function call.
"""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_agent_eval.model import InputError
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.result import Result, distinct_names
from otel_agent_eval.store.store import Store, storage_of

_START_SECONDS = 20.0  # for the process to load, on a busy machine
_RESULT_BYTES = 16 * 2**20
_PROCESS_OVERHEAD_BYTES = 3 * 2**30  # mostly address space that allocators reserve and never use


@dataclass(frozen=True, kw_only=True)
class Limits:
    seconds: float = 10.0
    memory_mb: int = 1024
    rows: int = 1000


def query_in_sandbox(store: Store, query: str, limits: Limits) -> Result:
    """Runs one SELECT of someone else's, which can reach no file outside the store."""
    storage_of(store).reader().snapshot("if large")  # the sandbox itself writes nothing
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        try:
            request = pickle.dumps((store.path, query, vars(limits)))
            reply, _ = child.communicate(request, timeout=limits.seconds + _START_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            raise InputError(_too_slow(limits)) from None
    if child.returncode:
        raise InputError(f"the query needed more than {limits.memory_mb} MB, or crashed DuckDB")
    outcome: Result | InputError = pickle.loads(reply)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _too_slow(limits: Limits) -> str:
    return f"the query took more than {limits.seconds:g} s: run it with `otel-agent-eval sql`"


def _answer(database: Path, query: str, limits: Limits) -> Result:
    import os
    import threading

    import duckdb

    from otel_agent_eval.store import catalog
    from otel_agent_eval.store.reader import Reader

    layout = Layout(database)
    confinement = catalog.statement(
        "confinement",
        memory_mb=str(int(limits.memory_mb)),
        folders=catalog.allowed_folders(layout.root),
    )

    def give_up() -> None:
        _reply(InputError(_too_slow(limits)))
        os._exit(0)

    def fetch(cursor: duckdb.DuckDBPyConnection) -> Result:
        statements = cursor.extract_statements(query)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise InputError("only one SELECT statement can run here")
        cursor.execute(statements[0])
        names = distinct_names([column[0] for column in cursor.description or ()])
        rows: list[tuple[Any, ...]] = []
        size = 0
        while (row := cursor.fetchone()) is not None:
            size += len(pickle.dumps(row))
            if len(rows) == limits.rows or size > _RESULT_BYTES:
                return Result(names, rows, truncated=True)
            rows.append(row)
        return Result(names, rows)

    reader = Reader(layout, settings=confinement)
    snapshot = reader.snapshot("never")
    reader.run(lambda cursor: None, "never", snapshot, query=query)  # so that starting is not timed
    if sys.platform == "linux":
        import resource

        most = limits.memory_mb * 2**20 + _PROCESS_OVERHEAD_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    timer = threading.Timer(limits.seconds, give_up)
    timer.start()
    try:
        return reader.run(fetch, "never", snapshot, query=query)
    finally:
        timer.cancel()


def _reply(outcome: Result | InputError) -> None:
    sys.stdout.buffer.write(pickle.dumps(outcome))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    _database, _query, _limits = pickle.load(sys.stdin.buffer)
    try:
        _reply(_answer(_database, _query, Limits(**_limits)))
    except InputError as error:
        _reply(InputError(str(error)))
