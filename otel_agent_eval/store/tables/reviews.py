"""Answers given in the review queue. Each rating is also stored as an annotation."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "reviews",
    key=("trace_id", "feedback", "author"),
    columns={
        "trace_id": "text",
        "feedback": "text",  # what was rated; null for the answer as a whole
        "author": "text",
        "rating": "double",  # null if the reviewer skipped the record
        "sampled_until": "timestamp",  # the sample is of the records that began by this time
    },
)
