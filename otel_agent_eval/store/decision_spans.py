"""Decisions on problems, and marks on findings, as spans that an export can carry."""

import hashlib
import json
import time
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from otel_agent_eval.conventions import keys
from otel_agent_eval.model import RawSpan
from otel_agent_eval.store.schema import WRITTEN, tables
from otel_agent_eval.store.store import Store

_SCOPE = f"{keys.SCOPE}.decisions"
_ROW = "otel_agent_eval.decision"
_SELECTS = {
    "dismissals": "FROM _dismissals",
    "problem_decisions": """
        SELECT * REPLACE (epoch_us(last_seen) AS last_seen) FROM _problem_decisions
    """,
}
_OF_RECORDS = {
    "dismissals": "trace_id IN (FROM chosen)",
    "problem_decisions": """
        problem_id IN (SELECT problem_id FROM _problem_findings WHERE trace_id IN (FROM chosen))
    """,
}


class StoredDecision(NamedTuple):
    table: str
    row: dict[str, Any]


def exported(store: Store, trace_ids: Collection[str] | None) -> Iterator[RawSpan]:
    """All of them, or those that bear on these records."""
    for table, select in _SELECTS.items():
        rows = store.sql(select)
        if rows and trace_ids is not None:
            chosen = "WITH chosen AS (SELECT unnest(string_split(?, ' ')))"
            rows = store.sql(f"{chosen} {select} WHERE {_OF_RECORDS[table]}", [" ".join(trace_ids)])
        for row in sorted(rows, key=lambda row: row[WRITTEN]):
            text = json.dumps({name: row[name] for name in tables()[table].columns})
            ids = hashlib.blake2b(f"{row[WRITTEN]}{text}".encode(), digest_size=24).hexdigest()
            yield RawSpan(
                trace_id=ids[:32],
                span_id=ids[32:],
                name=table,
                start_ns=row[WRITTEN],
                end_ns=row[WRITTEN],
                scope=_SCOPE,
                attributes={_ROW: text},
            )


def in_span(span: RawSpan) -> StoredDecision | None:
    """None for any other span. A malformed one stays a span, so that it is not lost."""
    if span.scope != _SCOPE or span.name not in _SELECTS:
        return None
    table = tables()[span.name]
    try:
        # It keeps its own time, so an old export cannot undo a later decision.
        row = json.loads(span.attributes[_ROW]) | {WRITTEN: min(span.start_ns, time.time_ns())}
        table.from_rows([row])
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        return None
    is_whole = row.get("status") in ("open", "resolved", "ignored") or "is_wrong" in row
    return StoredDecision(span.name, row) if is_whole and row.get(table.key[0]) else None
