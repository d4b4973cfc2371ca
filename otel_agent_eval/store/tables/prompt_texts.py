"""Each prompt's text. It is kept under a record that has all of it, and is pruned with that."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "prompt_texts",
    key=("prompt_id",),
    columns={
        "prompt_id": "text",
        "trace_id": "text",
        "step": "text",
        "kind": "text",
        "tool": "text",
        "text": "text",
        "is_learnt": "boolean",
    },
)
