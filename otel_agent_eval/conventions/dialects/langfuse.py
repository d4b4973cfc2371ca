"""Reads the spans of Langfuse's SDK, from version 3."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from otel_agent_eval.conventions.dialects import observations, runs
from otel_agent_eval.conventions.dialects.values import (
    first,
    parsed,
    parsed_object,
    under,
    whole_number,
)
from otel_agent_eval.conventions.record_text import INPUT_KEYS
from otel_agent_eval.model import RawSpan
from otel_agent_eval.model.span import STATUS_ERROR

_PREFIX = "langfuse.observation."
KIND = f"{_PREFIX}type"
_SPAN_TYPES = {
    "generation": "generation",
    "retriever": "retrieval",
    "tool": "tool",
    "agent": "agent",
}
_ROOT_MARKS = ("langfuse.internal.is_app_root", "langfuse.internal.as_root")


def recognises(span: RawSpan) -> bool:
    return KIND in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    attributes = span.attributes
    own, metadata = under(attributes, _PREFIX), metadata_of(attributes)
    span_type = _SPAN_TYPES.get(str(own["type"]).lower(), "other")
    given, result = parsed(own.get("input")), parsed(own.get("output"))
    is_outermost = span.parent_span_id is None or first(attributes, *_ROOT_MARKS) in (True, "true")
    is_outermost |= metadata.get("is_langchain_root") is True and span_type in ("agent", "other")
    if is_outermost and span_type != "generation":
        given = parsed(attributes.get("langfuse.trace.input", given))
        result = parsed(attributes.get("langfuse.trace.output", result))
    asked, is_decorated = given, isinstance(given, dict) and given.keys() == {"args", "kwargs"}
    if is_decorated:
        asked = _subject(given["args"], given["kwargs"])
    elif span_type == "tool" and isinstance(metadata.get("inputs"), dict):
        asked = given = metadata["inputs"]  # version 3 sends their repr as the input
    fields = observations.read(span, span_type, asked, result, metadata, is_outermost=is_outermost)
    if is_decorated and span_type != "generation":
        # Positional arguments come without their names.
        named = None if given["args"] or span_type != "tool" else given["kwargs"]
        fields |= {"input": given if named is None else named, "tool_args": named}
        # Version 3 does not mark its outermost span, which may be under a web request's.
        is_unmarked = (span.scope_version or "3.").startswith("3.")
        if is_unmarked and fields["span_type"] == "other":
            fields |= runs.entry(asked, result)
    if span_type == "generation" or "usage_details" in own:
        fields |= _model_call(span, own, metadata)
    session = first(attributes, "session.id", "langfuse.session.id")
    fields["session_id"] = session or fields["session_id"]
    fields["version"] = first(attributes, "langfuse.version", "langfuse.release")
    return fields | _outcome(span, own)


def metadata_of(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The trace's and the span's own. Later versions write each value as JSON."""
    found = {**parsed_object(attributes.get(f"{_PREFIX}metadata"))}
    for prefix in ("langfuse.trace.metadata.", f"{_PREFIX}metadata."):
        found |= {key: parsed(value) for key, value in under(attributes, prefix).items()}
    if found.get("is_langchain_root") == "true":
        found["is_langchain_root"] = True
    return found


def _subject(args: list[Any], kwargs: dict[str, Any]) -> Any:
    """The argument that a decorated function was asked about."""
    if not args or kwargs.keys() & {*INPUT_KEYS, "messages"}:
        return kwargs
    # Of several texts, an id often comes first.
    prose = (each for each in args if isinstance(each, str) and " " in each)
    states = (each for each in args if isinstance(each, list | dict))
    return next(prose, None) or next(states, None) or args[0]


def _outcome(span: RawSpan, own: Mapping[str, Any]) -> dict[str, Any]:
    """It records no exception, so LangGraph's interrupts and handoffs show only in the message."""
    message = str(own.get("status_message") or "")
    if message.startswith(("(Interrupt(", "[Interrupt(", "Command(graph=")):
        return {"status_code": 0, "paused": not message.startswith("Command")}
    if own.get("level") == "ERROR":
        return {"status_code": STATUS_ERROR, "status_message": span.status_message or message}
    return {}


def _model_call(span: RawSpan, own: Mapping[str, Any], metadata: Mapping[str, Any]) -> Any:
    model = own.get("model.name") or metadata.get("ls_model_name")
    counts = parsed_object(own.get("usage_details"))
    details = parsed_object(first(counts, "prompt_tokens_details", "input_tokens_details"))
    cached = first(counts, "input_cache_read", "input_cached_tokens", "cache_read_input_tokens")
    fields = runs.usage(
        model,
        *_tokens(counts),
        provider=metadata.get("ls_provider"),
        cache_read_tokens=details.get("cached_tokens", cached),
        cache_write_tokens=first(counts, "input_cache_creation", "cache_creation_input_tokens"),
        input_audio_tokens=first(counts, "input_audio", "input_audio_tokens")
        or details.get("audio_tokens"),
        output_audio_tokens=first(counts, "output_audio", "output_audio_tokens")
        or parsed_object(counts.get("completion_tokens_details")).get("audio_tokens"),
    )
    if costs := parsed_object(own.get("cost_details")):
        parts = (cost for cost in costs.values() if isinstance(cost, int | float))
        fields["cost_usd"] = costs.get("total", sum(parts))
    with suppress(TypeError, ValueError):
        began = datetime.fromisoformat(parsed(own.get("completion_start_time")))
        if began.tzinfo:
            fields["first_token_ms"] = max(0, began.timestamp() * 1e3 - span.start_ns / 1e6)
    return fields


def _tokens(usage: Mapping[str, Any]) -> tuple[Any, Any]:
    """Its own `input` and `output` leave out the kinds that it lists beside them."""
    if "input" not in usage and "output" not in usage:  # as the provider reported them
        given = first(usage, "prompt_tokens", "input_tokens")
        return given, first(usage, "completion_tokens", "output_tokens")
    # The counts of the priority tier repeat the others.
    counts = {key: whole_number(n) or 0 for key, n in usage.items() if "priority" not in key}
    total = counts.get("total")
    if total == counts.get("input", 0) + counts.get("output", 0):
        return usage.get("input"), usage.get("output")
    given, produced = (
        sum(count for key, count in counts.items() if side in key) for side in ("input", "output")
    )
    return total - produced if total else given, produced
