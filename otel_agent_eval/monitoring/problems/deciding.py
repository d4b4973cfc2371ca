"""Stores what people decide: a problem's status, and that a finding is wrong."""

from typing import Literal

from otel_agent_eval.diagnosis.grouping import OF_CLAIMS
from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.problems.problem import Problem
from otel_agent_eval.monitoring.problems.reading import Row
from otel_agent_eval.store import Store, storage_of

Decision = Literal["open", "resolved", "ignored"]

_FINDING = "trace_id, cause, span_id, quote, detector"


def decide(store: Store, on: Problem, status: Decision, author: str | None) -> None:
    query = "SELECT min(named_claim) AS claim FROM _problem_findings WHERE problem_id = $id"
    (row,) = store.sql(query, {"id": on.id})
    row |= {name: getattr(on, name) for name in ("last_seen", "versions", "prompt_versions")}
    row |= {"problem_id": on.id, "status": status, "author": author}
    storage_of(store).append("problem_decisions", [row])


def mark_wrong(store: Store, of: Problem, trace_id: str, author: str | None) -> None:
    """Marks each finding that puts this record in the problem."""
    query = f"SELECT {_FINDING} FROM _problem_findings WHERE problem_id = ? AND trace_id = ?"
    if not (found := store.sql(query, [of.id, trace_id])):
        raise InputError(f"the record {trace_id} does not have the problem {of.id}")
    if of.cause in OF_CLAIMS and of.decided_at is None:
        decide(store, of, "open", None)  # or its id might pass to another claim
    _mark(store, found, author, is_wrong=True)


def marks(store: Store, trace_id: str) -> list[Row]:
    if not storage_of(store).reader().snapshot()["dismissals"]:  # each record's page asks
        return []
    query = f"SELECT {_FINDING}, author FROM _dismissals WHERE is_wrong AND trace_id = ?"
    return store.sql(query, [trace_id])


def restore(store: Store, trace_id: str, author: str | None) -> int:
    """Takes back the marks on a record. Returns their number."""
    _mark(store, found := marks(store, trace_id), author, is_wrong=False)
    return len(found)


def _mark(store: Store, findings: list[Row], author: str | None, *, is_wrong: bool) -> None:
    mark = {"author": author, "is_wrong": is_wrong}
    storage_of(store).append("dismissals", (each | mark for each in findings))
