"""The prompts that each record used, and the version that they belong to."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "prompt_uses",
    key=("trace_id",),
    columns={
        "trace_id": "text",
        "app": "text",
        "start_time": "timestamp",
        "revision": "integer",  # of the record's spans
        "prompt_version": "text",  # null if it used no prompt
        "is_named": "boolean",  # by the user
        "prompt_ids": "text[]",
    },
)
