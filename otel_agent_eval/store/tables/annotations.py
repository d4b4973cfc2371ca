"""People's ratings and notes, on a record or on a whole session."""

from collections.abc import Mapping
from typing import Any

from otel_agent_eval.conventions.annotations import Annotation
from otel_agent_eval.store.schema import WRITTEN, TableSchema

TABLE = TableSchema(
    "annotations",
    key=("trace_id", "session_id", "app", "feedback", "author", "source"),
    columns={
        "trace_id": "text",  # null on a session's annotation
        "session_id": "text",  # null on a record's
        "app": "text",  # null if the record had not come yet
        "feedback": "text",  # what was rated; null for the answer as a whole
        "author": "text",
        "rating": "double",
        "note": "text",
        "source": "text",  # "user" for an end user's; null for a reviewer's, as in format 1
    },
)

_FIELDS = ("trace_id", "rating", "note", "author", "feedback")


def to_row(annotation: Annotation) -> dict[str, Any]:
    source = None if annotation.source == "reviewer" else annotation.source
    given = {name: getattr(annotation, name) for name in _FIELDS}
    return given | {"source": source, WRITTEN: annotation.time_ns}


def from_row(row: Mapping[str, Any]) -> Annotation:
    """Of the view `_latest_annotations`."""
    return Annotation(**{name: row[name] for name in (*_FIELDS, "source")}, time_ns=row[WRITTEN])
