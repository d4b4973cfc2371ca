"""People's ratings and notes, on a record or on a whole session."""

from collections.abc import Iterable, Mapping
from typing import Any

from otel_agent_eval.conventions.annotations import FIELDS, Annotation
from otel_agent_eval.store.schema import WRITTEN, TableSchema

TABLE = TableSchema(
    "annotations",
    key=("trace_id", "session_id", "app", "feedback", "author", "source", "rater", "field"),
    columns={
        "trace_id": "text",  # null on a session's annotation
        "session_id": "text",  # null on a record's
        "app": "text",  # null if the record had not come yet
        "feedback": "text",  # what was rated; null for the answer as a whole
        "author": "text",
        "rating": "double",
        "note": "text",
        "source": "text",  # "user" for an end user's; null for a reviewer's, as in format 1
        "rater": "integer",  # tells apart those that have no author
        "field": "text",  # the one that the row sets, "rating" or "note"; null for both
    },
)

_COLUMNS = ("trace_id", "rating", "note", "author", "feedback", "rater")


def to_rows(annotation: Annotation) -> list[dict[str, Any]]:
    source = None if annotation.source == "reviewer" else annotation.source
    given = {name: getattr(annotation, name) for name in _COLUMNS}
    return by_field(given | {"source": source, WRITTEN: annotation.time_ns}, annotation.fields)


def by_field(row: dict[str, Any], fields: Iterable[str] = FIELDS) -> list[dict[str, Any]]:
    """A row for each field, so that a merge keeps the last of each, and no replaced note."""
    return [row | dict.fromkeys(FIELDS) | {name: row[name], "field": name} for name in fields]


def from_row(row: Mapping[str, Any]) -> Annotation:
    """Of the view `_latest_annotations`."""
    fields = tuple(name for name in FIELDS if row[name] is not None)
    given = {name: row[name] for name in (*_COLUMNS, "source")}
    return Annotation(**given, fields=fields, time_ns=row[WRITTEN])
