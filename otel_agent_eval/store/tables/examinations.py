"""What the detectors found in each record. A row with no findings says that they looked."""

from otel_agent_eval.store.schema import TableSchema

TABLE = TableSchema(
    "examinations",
    key=("trace_id", "detector"),
    columns={
        "trace_id": "text",
        "detector": "text",  # a user's, or "built-in" for all of ours
        "detector_version": "text",
        "revision": "integer",  # of the record's spans and scores, as `_examined` had it
        "failed": "boolean",
        "may_hang": "boolean",  # it was running, so it may count as hung with no new revision
        "findings": "json",  # the fields of each `Finding`, and its rank
    },
)
