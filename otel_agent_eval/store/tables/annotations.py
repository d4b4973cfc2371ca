"""People's ratings and notes, on a record or on a whole session."""

from otel_agent_eval.store.schema import Table

TABLE = Table(
    "annotations",
    key=("trace_id", "session_id", "app", "feedback", "author", "source"),
    columns={
        "trace_id": "text",  # null on a session's annotation
        "session_id": "text",  # null on a record's
        "app": "text",  # null if the record had not come yet
        "feedback": "text",  # what was rated; null for the answer as a whole
        "author": "text",
        "rating": "double",
        "note": "text",
        "source": "text",  # "user" for an end user's; null for a reviewer's, as in format 1
    },
)
