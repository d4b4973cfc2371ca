"""People's ratings and notes, on a record or on a whole session."""

from otel_agent_eval.store.schema import Table

TABLE = Table(
    "annotations",
    key=("trace_id", "session_id", "app", "feedback", "author"),
    columns={
        "trace_id": "text",  # null on a session's annotation
        "session_id": "text",  # null on a record's
        "app": "text",
        "feedback": "text",  # what was rated; null for the answer as a whole
        "author": "text",
        "rating": "double",
        "note": "text",
    },
)
