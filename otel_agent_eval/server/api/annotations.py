"""Takes a rating and a note."""

from dataclasses import asdict
from typing import Any

from otel_agent_eval.conventions import annotations
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.thumbs import save
from otel_agent_eval.server.dashboard.visit import Visit

FIELDS = ("trace_id", "rating", "note", "author", "source", "feedback")


def add(visit: Visit, body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise InputError('the body is an object, such as {"trace_id": "...", "rating": "good"}')
    if unknown := [name for name in body if name not in FIELDS]:
        raise InputError(f"unknown field {unknown[0]!r:.60}; choose from {', '.join(FIELDS)}")
    annotation = annotations.checked(**body)
    if not body.keys() & {"rating", "note"}:
        raise InputError('give a rating or a note; to withdraw both, send "rating": null')
    saved = asdict(save(visit.store, annotation))
    return {name: saved[name] for name in FIELDS}
