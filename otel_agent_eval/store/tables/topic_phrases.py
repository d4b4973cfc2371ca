"""The key phrases that name each topic. Each is kept under a record, and is pruned with it."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "topic_phrases",
    key=("topic", "rank"),
    columns={
        "topic": "text",
        "rank": "integer",
        "phrase": "text",  # null if the topic has fewer
        "trace_id": "text",  # a record whose question has the phrase
        "n_records": "integer",  # the topic's size when it was named
    },
)
