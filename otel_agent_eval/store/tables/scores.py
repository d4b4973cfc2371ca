"""Scores as stored: a column for each field of `Score`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from otel_agent_eval.conventions import json_text
from otel_agent_eval.model import Score
from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "scores",
    key=("trace_id", "feedback", "judge", "judge_version"),
    columns={
        "trace_id": "text",
        "feedback": "text",
        "value": "double",
        "status": "text",
        "reason": "text",
        "details": "json",
        "higher_is_better": "boolean",
        "judge": "text",
        "judge_version": "text",
        "judge_input_tokens": "integer",
        "judge_output_tokens": "integer",
        "judge_cost_usd": "double",
    },
)

FIELDS = tuple(field.name for field in fields(Score))


def to_row(score: Score) -> dict[str, Any]:
    row = {name: getattr(score, name) for name in FIELDS}
    return row | {"value": None if score.value is None else float(score.value)}


def from_row(row: Mapping[str, Any]) -> Score:
    values = {name: row[name] for name in FIELDS}
    return Score(**values | {"details": json_text.loads(row["details"] or "{}")})
