"""Names the likely cause of a run's trouble, by running the `diagnoses` view on it alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from otel_agent_eval.conventions import json_text
from otel_agent_eval.model import InputError, Score, Span, Trace
from otel_agent_eval.store import catalog, sql_files

# In the order in which the rules are tried.
CAUSES = {
    "step_failed": "A step failed",
    "loop": "Loop of repeated calls",
    "wrong_route": "Wrong route",
    "empty_retrieval": "Empty retrieval",
    "off_topic_retrieval": "Off-topic retrieval",
    "false_refusal": "Refused although it had the answer",
    "skipped_search": "Answered without searching",
    "unsupported_answer": "Unsupported answer",
    "off_topic_answer": "Answer misses the question",
}

_SPAN_FIELDS = (
    *("span_id", "parent_span_id", "name", "span_type", "node", "is_node", "is_entry", "paused"),
    *("start_ns", "end_ns", "status_code", "status_message"),
    *("query_text", "retrieved_context", "tool_name", "step", "scope"),
)
_SCORE_FIELDS = ("feedback", "value", "status", "reason", "higher_is_better", "judge")


@dataclass(frozen=True)
class Diagnosis:
    """The likely cause of a bad run, the span at fault, and the reason in a line."""

    cause: str  # such as unsupported_answer
    span_id: str | None
    span_name: str | None
    reason: str
    judge: str | None = None  # whose verdict it follows, if it needs one


def diagnose(trace: Trace, scores: Iterable[Score] = ()) -> Diagnosis | None:
    """Finds the likely cause of a bad run, and the span at fault.

    Args:
        trace: The run.
        scores: Its scores. Without them, only a failed step or a loop can be found.

    Returns:
        The diagnosis, or None if no rule applies.

    Raises:
        InputError: `trace` is not a `Trace`.

    Example:
        oae.diagnose(trace, [feedback.groundedness()(trace)])
    """
    import duckdb

    if not isinstance(trace, Trace):
        raise InputError(f"diagnose takes a Trace, such as store.trace(ID), not {trace!r:.60}")
    rows = {
        "spans": json_text.dumps([_span_row(span) for span in trace.spans]),
        "scores": json_text.dumps([_score_row(score, n) for n, score in enumerate(scores)]),
        "output": trace.output and json_text.encodable(trace.output),
    }
    query = sql_files.load(__package__, "diagnosis", rules=catalog.views()["diagnoses"])
    with duckdb.connect(config={"threads": 1}) as connection:
        found = connection.execute(query, rows)
        return next((Diagnosis(*row) for row in found.fetchall()), None)


def _span_row(span: Span) -> dict[str, Any]:
    arguments = None if span.tool_args is None else json_text.dumps(span.tool_args)
    reply = span.output if span.span_type == "generation" else None
    fields = {name: getattr(span, name) for name in _SPAN_FIELDS}
    return fields | {"tool_args": arguments, "output": reply}


def _score_row(score: Score, position: int) -> dict[str, Any]:
    fields = {name: getattr(score, name) for name in _SCORE_FIELDS}
    return fields | {"details": json_text.dumps(score.details), "scored_at": position}
