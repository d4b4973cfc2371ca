"""The topic of each record's question."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "topics",
    key=("trace_id",),
    columns={
        "trace_id": "text",
        "topic": "text",  # null while no other question is like it
        "embedding": "text",  # of the question: signed bytes, in base64
    },
)
