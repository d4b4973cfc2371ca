"""What people have decided about problems. It holds no text of any record, and outlives a prune."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "problem_decisions",
    key=("problem_id",),
    columns={
        "problem_id": "text",
        "status": "text",  # "open", "resolved" or "ignored"
        "author": "text",
        "claim": "text",  # the digest of the claim that goes by this id
        "last_seen": "timestamp",  # with the next two, as it was when the decision was made
        "versions": "text[]",
        "prompt_versions": "text[]",
    },
)
