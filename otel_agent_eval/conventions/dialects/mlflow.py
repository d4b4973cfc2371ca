"""Reads the spans of MLflow's tracing, which writes every attribute as JSON."""

from collections.abc import Mapping
from typing import Any

from otel_agent_eval.conventions import json_text
from otel_agent_eval.conventions.dialects import observations, runs
from otel_agent_eval.conventions.dialects.values import parsed, parsed_object
from otel_agent_eval.model import RawSpan

TAG_PREFIX = "mlflow.traceTag."
KIND = "mlflow.spanType"
_SPAN_TYPES = {
    "LLM": "generation",
    "CHAT_MODEL": "generation",
    "RETRIEVER": "retrieval",
    "TOOL": "tool",
    "PARSER": "parser",
    "AGENT": "agent",
}


def recognises(span: RawSpan) -> bool:
    return KIND in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    def get(key: str) -> Any:
        return None if (value := span.attributes.get(key)) == "null" else parsed(value)

    span_type = _SPAN_TYPES.get(str(get(KIND)).upper(), "other")
    given, result = get("mlflow.spanInputs"), get("mlflow.spanOutputs")
    metadata = parsed_object(get("metadata"))
    is_root = span.parent_span_id is None
    fields = observations.read(span, span_type, given, result, metadata, is_outermost=is_root)
    fields["session_id"] = get("session.id") or fields["session_id"]
    counts = parsed_object(get("mlflow.chat.tokenUsage"))
    if counts or span_type == "generation":
        reply = parsed_object(result)
        named = reply.get("model") or metadata.get("ls_model_name") or get("model")
        fields |= runs.usage(
            get("mlflow.llm.model") or named or parsed_object(given).get("model"),
            counts.get("input_tokens"),
            counts.get("output_tokens"),
            provider=metadata.get("ls_provider") or get("mlflow.llm.provider"),
            service_tier=reply.get("service_tier"),
            cache_read_tokens=counts.get("cache_read_input_tokens"),
            cache_write_tokens=counts.get("cache_creation_input_tokens"),
        )
        stated = parsed_object(get("mlflow.llm.cost"))
        fields["cost_usd"] = stated.get("total_cost", fields["cost_usd"])
    return fields


def attributes_of_trace(info: Mapping[str, Any]) -> dict[str, Any]:
    """What an export says of the whole trace, as attributes for its root."""
    metadata = info.get("trace_metadata") or {}
    labels = {f"{name}.id": metadata.get(f"mlflow.trace.{name}") for name in ("session", "user")}
    own = {**metadata, **(info.get("tags") or {})}
    tags = {TAG_PREFIX + key: value for key, value in own.items() if not key.startswith("mlflow.")}
    return tags | {key: json_text.dumps(label) for key, label in labels.items() if label}
