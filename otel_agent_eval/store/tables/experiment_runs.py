"""One run of one case. The case is kept on the row, so that pruning its record removes it too."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "experiment_runs",
    key=("experiment_id", "case_id", "repetition"),
    columns={
        "experiment_id": "text",
        "case_id": "text",
        "repetition": "integer",  # from 1
        "case_number": "integer",  # its place in the dataset, from 1
        "case_json": "json",  # null if content is not captured
        "trace_id": "text",
        "session_id": "text",
        "status": "text",  # ok, error or timeout
        "error": "text",
        "input": "text",
        "output": "text",
        "trajectory": "text[]",
        "duration_ms": "double",  # without a simulated user's share
        "input_tokens": "integer",
        "output_tokens": "integer",
        "cost_usd": "double",
        "stop_reason": "text",  # this and the next two: simulations only
        "n_turns": "integer",
        "user_tokens": "integer",
        "n_model_calls": "integer",
        "notes": "text[]",  # where a replay was not quite the recorded run
    },
)
