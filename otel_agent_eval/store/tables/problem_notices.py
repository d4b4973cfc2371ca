"""The problems that the webhook has been told of. It outlives a prune."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "problem_notices",
    key=("problem_id", "decided_at"),
    columns={
        "problem_id": "text",
        "decided_at": "timestamp",  # of the resolution that did not hold; null for a new problem
    },
)
