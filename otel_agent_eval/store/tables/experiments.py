"""What each experiment set out to do. Its results are in `experiment_runs` and `scores`."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "experiments",
    key=("experiment_id",),
    columns={
        "experiment_id": "text",
        "app": "text",
        "version": "text",
        "kind": "text",  # agent, step, simulation or replay
        "target": "text",
        "dataset": "text",
        "dataset_hash": "text",
        "n_cases": "integer",
        "repetitions": "integer",
        "feedbacks": "json",  # each one's name and higher_is_better
        "start_time": "timestamp",
    },
)
