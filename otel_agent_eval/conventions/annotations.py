"""A person's rating and note, checked, and as a span that any OTLP route can carry."""

import hashlib
import re
import time
from dataclasses import dataclass, field
from typing import Any

from otel_agent_eval.conventions import json_text, keys
from otel_agent_eval.model import InputError, Link, RawSpan

SOURCES = ("user", "reviewer")
MAX_NOTE = 10_000
MAX_NAME = 500

_RATINGS = {"good": 1.0, "up": 1.0, "bad": 0.0, "down": 0.0}
_OWN = "otel_agent_eval.annotation."
# The trace is a link and the source a flag, since a user's mask may rewrite any text.
_BY_USER = f"{_OWN}by_user"
_TEXTS = ("note", "author", "feedback")


@dataclass(frozen=True, slots=True, kw_only=True)
class Annotation:
    trace_id: str
    rating: float | None
    note: str | None
    author: str | None
    feedback: str | None
    source: str
    time_ns: int = field(default_factory=time.time_ns)


def checked(
    trace_id: Any = None,
    rating: Any = None,
    note: Any = None,
    author: Any = None,
    feedback: Any = None,
    source: Any = "user",
) -> Annotation:
    """From values that a stranger may have sent. Raises InputError, naming the one at fault."""
    if source not in SOURCES:
        raise InputError(f'source is "user" or "reviewer", not {source!r:.60}')
    return Annotation(
        trace_id=checked_trace_id(trace_id),
        rating=_rating(rating),
        note=_text("note", note, MAX_NOTE),
        author=_text("author", str(author) if _is_id(author) else author, MAX_NAME),
        feedback=_text("feedback", feedback, MAX_NAME),
        source=source,
    )


def to_span(annotation: Annotation) -> RawSpan:
    """It gets a trace of its own, since it may come days after a sampler dropped the run."""
    given = {name: getattr(annotation, name) for name in ("rating", *_TEXTS)}
    attributes = {_OWN + name: value for name, value in given.items() if value is not None}
    ids = hashlib.blake2b(repr(annotation).encode(), digest_size=24).hexdigest()
    return RawSpan(
        trace_id=ids[:32],
        span_id=ids[32:],
        name="annotation",
        start_ns=annotation.time_ns,
        end_ns=annotation.time_ns,
        scope=f"{keys.SCOPE}.annotations",
        attributes={_BY_USER: annotation.source == "user", **attributes},
        # The client knows no span of the run, and a link must name one.
        links=(Link(annotation.trace_id, ids[32:]),),
    )


def in_span(span: RawSpan) -> Annotation | None:
    """None for any other span. A malformed one stays a span, so that it is not lost."""
    if _BY_USER not in span.attributes or len(span.links) != 1:
        return None
    get = span.attributes.get
    try:
        rating = _rating(get(f"{_OWN}rating"))
    except InputError:
        return None
    texts = {name: get(_OWN + name) for name in _TEXTS}
    if not all(isinstance(text, str | None) for text in texts.values()):
        return None
    return Annotation(
        trace_id=span.links[0].trace_id,
        rating=rating,
        source="user" if get(_BY_USER) else "reviewer",
        # A sender's clock that runs ahead must not outrank every later rating.
        time_ns=min(span.start_ns, time.time_ns()),
        **texts,
    )


def checked_trace_id(given: Any) -> str:
    if isinstance(given, str) and re.fullmatch(r"(?!0{32})[0-9a-f]{32}", given.strip().lower()):
        return given.strip().lower()
    raise InputError(
        f"trace_id is 32 hexadecimal digits, as current_trace().trace_id gives, not {given!r:.60}"
    )


def _rating(given: Any) -> float | None:
    if given is None:
        return None
    rating = _RATINGS.get(given.strip().lower()) if isinstance(given, str) else given
    if not (isinstance(rating, int | float) and 0 <= rating <= 1):
        raise InputError(f'rating is "good", "bad" or a number from 0 to 1, not {given!r:.60}')
    return float(rating)


def _is_id(value: Any) -> bool:
    return type(value).__name__ in ("int", "UUID")


def _text(name: str, given: Any, limit: int) -> str | None:
    if not isinstance(given, str | None):
        raise InputError(f"{name} is a string, not {given!r:.60}")
    if given and len(given) > limit:
        raise InputError(f"{name} has {len(given):,} characters, and the limit is {limit:,}")
    return json_text.encodable((given or "").strip()) or None
