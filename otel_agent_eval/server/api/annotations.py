"""Takes a rating and a note."""

from dataclasses import asdict
from typing import Any

from otel_agent_eval.conventions import annotations
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.thumbs import save
from otel_agent_eval.server.dashboard.request_context import RequestContext

FIELDS = ("trace_id", "rating", "note", "author", "source", "feedback")
_KEY = ("trace_id", "author", "source", "feedback")
_STORED = """
    SELECT rating, note FROM _latest_annotations
    WHERE trace_id = ? AND author = ? AND source = ? AND feedback IS NOT DISTINCT FROM ?
"""


def add(context: RequestContext, body: Any) -> dict[str, Any]:
    """Stores a rating and a note on a record."""
    if not isinstance(body, dict):
        raise InputError('the body is an object, such as {"trace_id": "...", "rating": "good"}')
    if unknown := [name for name in body if name not in FIELDS]:
        raise InputError(f"unknown field {unknown[0]!r:.60}; choose from {', '.join(FIELDS)}")
    annotation = annotations.checked(**body)
    if not body.keys() & set(annotations.FIELDS):
        raise InputError("give a rating or a note; to withdraw one, send it as null")
    saved = asdict(save(context.store, annotation))
    if saved["author"] is not None and annotation.fields != annotations.FIELDS:
        saved |= next(iter(context.store.sql(_STORED, [saved[name] for name in _KEY])), {})
    return {name: saved[name] for name in FIELDS}
