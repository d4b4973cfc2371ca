"""Makes the spans of an exchange that is given as plain strings."""

import json
import secrets
import time
from collections.abc import Iterable
from typing import Any

from otel_agent_eval.model.errors import InputError
from otel_agent_eval.model.messages import role_of, text_of
from otel_agent_eval.model.span import Span


def spans_of_texts(
    question: str | None, answer: str | None, contexts: Iterable[str] | None, history: Iterable[Any]
) -> list[Span]:
    for name, text in (("input", question), ("output", answer)):
        if not isinstance(text, str | None):
            raise InputError(f"{name}= is a string, not {text!r:.60}")
    now = time.time_ns()
    shared: dict[str, Any] = {"trace_id": secrets.token_hex(16), "start_ns": now, "end_ns": now}
    turns = [_turn(number, message) for number, message in enumerate(_listed("history", history))]
    messages = [*turns, {"role": "user", "content": question}]
    root = Span(
        span_id="1" * 16,
        name="record",
        is_entry=True,
        record_input=question,
        record_output=answer,
        input=json.dumps({"messages": messages}) if turns else None,
        **shared,
    )
    if contexts is None:
        return [root]
    chunks = [getattr(chunk, "page_content", chunk) for chunk in _listed("contexts", contexts)]
    for chunk in chunks:
        if not isinstance(chunk, str):
            raise InputError(f"contexts= holds strings or Documents, not {chunk!r:.60}")
    search = Span(
        span_id="2" * 16,
        parent_span_id=root.span_id,
        name="contexts",
        span_type="retrieval",
        query_text=question,
        retrieved_context=chunks,
        **shared,
    )
    return [root, search]


def _listed(name: str, given: object) -> list[Any]:
    if isinstance(given, str | dict) or not isinstance(given, Iterable):
        raise InputError(f"{name}= is a list, such as [{given!r:.60}]")
    return list(given)


def _turn(number: int, message: Any) -> dict[str, str]:
    if isinstance(message, str):
        return {"role": ("user", "assistant")[number % 2], "content": message}
    if (role := role_of(message)) is None:
        raise InputError(
            f'history= holds messages such as {{"role": "user", "content": "Hello"}}, '
            f"not {message!r:.60}"
        )
    return {"role": role, "content": text_of(message)}
