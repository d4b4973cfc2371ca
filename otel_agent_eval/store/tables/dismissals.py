"""Findings that a person has marked as wrong. `_examined` leaves them out."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "dismissals",
    key=("trace_id", "cause", "span_id", "quote"),
    columns={
        "trace_id": "text",
        "cause": "text",
        "span_id": "text",
        "quote": "text",
        "detector": "text",
        "author": "text",
        "is_wrong": "boolean",  # false once the mark is taken back
    },
)
