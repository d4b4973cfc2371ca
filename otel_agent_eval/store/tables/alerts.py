"""Alerts, open and resolved. They hold figures and labels, and no text of any record."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "alerts",
    key=("alert_id",),
    columns={
        "alert_id": "text",
        "rule": "text",
        "app": "text",
        "version": "text",
        "feedback": "text",  # null if the rule is not about scores
        "judged_by": "text",  # the judge and its version
        "fired_at": "timestamp",
        "value": "double",  # with the next four, as it was when the alert fired
        "ci_low": "double",
        "ci_high": "double",
        "n": "integer",
        "summary": "text",
        "resolved_at": "timestamp",
        "resolution": "text",  # "recovered", "no_data" or "unwatched"
        "resolution_summary": "text",
        "unsent": "text[]",  # what the webhook has yet to hear: "firing", then "resolved"
        "environment": "text",
        "since": "timestamp",  # when the earliest of the records that it fired on began
        "is_unfinished": "boolean",  # whether most of the bad ones had never finished
    },
)
