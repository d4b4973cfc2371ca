"""Other tools' evaluations, as they came. The `scores` view finds their traces and pools them."""

from collections.abc import Mapping
from typing import Any

from otel_agent_eval.conventions.evaluations import Evaluation
from otel_agent_eval.store.schema import WRITTEN, TableSchema
from otel_agent_eval.store.tables import scores

TABLE = TableSchema(
    "evaluations",
    key=("trace_id", "external_id", "feedback", "judge", "subject"),
    columns={**scores.TABLE.columns, "external_id": "text", "subject": "text"},
)


def to_row(evaluation: Evaluation) -> dict[str, Any]:
    return scores.to_row(evaluation.score) | {
        "trace_id": evaluation.score.trace_id or None,
        "external_id": evaluation.target,
        "subject": evaluation.subject,
        WRITTEN: evaluation.time_ns,
    }


def from_row(row: Mapping[str, Any]) -> Evaluation:
    score = scores.from_row({**row, "trace_id": row["trace_id"] or ""})
    return Evaluation(score, row[WRITTEN], row.get("subject"), row.get("external_id"))
