"""Reads the spans that LangSmith's SDK exports through OpenTelemetry."""

from typing import Any

from otel_agent_eval.conventions import keys, prices
from otel_agent_eval.conventions.dialects import genai, runs
from otel_agent_eval.conventions.dialects.values import parsed, parsed_object, text, under
from otel_agent_eval.conventions.record_text import input_text, texts_of
from otel_agent_eval.model import RawSpan

_KIND = "langsmith.span.kind"
# Not by gen_ai.operation.name, in which a retriever claims to be "embeddings".
_SPAN_TYPES = {"llm": "generation", "retriever": "retrieval", "tool": "tool", "parser": "parser"}


def recognises(span: RawSpan) -> bool:
    return _KIND in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    attributes = span.attributes
    kind = str(text(attributes[_KIND])).lower()
    metadata = under(attributes, "langsmith.metadata.")
    given, result = attributes.get("gen_ai.prompt"), attributes.get("gen_ai.completion")
    chain_name = span.name if kind == "chain" else None
    fields = runs.graph_place(metadata, chain_name, attributes.get("langsmith.span.tags"))
    fields |= {"span_type": _SPAN_TYPES.get(kind, "other"), "input": given, "output": result}
    if kind == "chain" and fields["node"] is None:
        fields |= runs.entry(
            _unwrapped(given, "input"),
            _unwrapped(result, "output"),
            is_thread=bool(fields["session_id"]),
        )
        if span.parent_span_id is None or runs.is_graph(metadata):
            fields["span_type"] = "agent"
            if keys.INPUT_TOKENS in attributes or "usage_metadata" in metadata:
                fields |= _usage(span, metadata)
    elif kind == "llm":
        fields |= _usage(span, metadata)
    elif kind == "retriever":
        documents = _unwrapped(result, "documents", "output")
        fields["query_text"] = input_text(parsed(given))
        fields["retrieved_context"] = texts_of(documents) if isinstance(documents, list) else None
    elif kind == "tool":
        fields |= {
            "tool_name": attributes.get(keys.TOOL_NAME) or span.name,
            "tool_args": parsed(given),
            "tool_call_id": attributes.get(keys.TOOL_CALL_ID),
            **runs.tool_result(_unwrapped(result, "output")),
        }
    return fields


def _usage(span: RawSpan, metadata: dict[str, Any]) -> dict[str, Any]:
    counts = parsed_object(metadata.get("usage_metadata"))
    told = {"input_audio_tokens": 0} if counts.get("input_token_details") else {}
    return genai.usage(
        span.attributes,
        provider=metadata.get("ls_provider"),  # its gen_ai.system is a guess from the model's name
        input_tokens=counts.get("input_tokens"),
        output_tokens=counts.get("output_tokens"),
        **told | prices.langchain_details(counts),
    )


def _unwrapped(value: Any, *wrappers: str) -> Any:
    """LangSmith puts whatever is not a dict into one, under a single key."""
    found = parsed(value)
    if isinstance(found, dict) and len(found) == 1 and next(iter(found)) in wrappers:
        return next(iter(found.values()))
    return found
