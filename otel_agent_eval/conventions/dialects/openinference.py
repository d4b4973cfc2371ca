"""Reads the spans of OpenInference, the instrumentation that Phoenix uses."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from otel_agent_eval.conventions.dialects import runs
from otel_agent_eval.conventions.dialects.values import first, numbered, parsed, parsed_object
from otel_agent_eval.model import RawSpan, Span

_KIND = "openinference.span.kind"
_SPAN_TYPES = {"LLM": "generation", "RETRIEVER": "retrieval", "TOOL": "tool"}
_UNNAMED = "input"  # stands for the name of a tool's lone argument


def recognises(span: RawSpan) -> bool:
    return _KIND in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    attributes = span.attributes
    kind = str(attributes[_KIND]).upper()
    metadata = parsed_object(attributes.get("metadata"))
    given, result = attributes.get("input.value"), attributes.get("output.value")
    is_chain = kind in ("CHAIN", "AGENT")  # AGENT is any run with "agent" in its name
    fields = runs.graph_place(metadata, span.name if is_chain else None)
    fields |= {"span_type": _SPAN_TYPES.get(kind, "other"), "input": given, "output": result}
    is_root = span.parent_span_id is None
    if is_chain and fields["node"] is None:
        fields |= runs.entry(parsed(given), parsed(result))
        if kind == "AGENT" or is_root or runs.is_graph(metadata):
            fields["span_type"] = "agent"
    elif kind == "LLM":
        fields |= _usage(attributes)
        fields["input"] = given or _messages(attributes, "input")
        fields["output"] = result or _messages(attributes, "output")
        if is_root:
            fields |= runs.entry(_messages(attributes, "input"), _messages(attributes, "output"))
    elif kind == "RETRIEVER":
        documents = numbered(attributes, "retrieval.documents")
        texts = [d["document.content"] for d in documents if "document.content" in d]
        is_known = texts or (not documents and parsed(result) == {"documents": []})
        fields |= {"query_text": given, "retrieved_context": texts if is_known else None}
    elif kind == "TOOL":
        fields |= _tool_call(span, metadata, parsed(given), parsed(result))
    return fields


def with_argument_names(spans: Collection[Span]) -> Collection[Span]:
    """A tool's span drops the name of a lone argument. The model call that asked for it has it."""
    unnamed = [s for s in spans if recognises(s) and s.tool_args and [*s.tool_args] == [_UNNAMED]]
    if not unnamed:
        return spans
    names = {
        (call.get("tool_call.function.name"), value): name
        for span in spans
        for message in numbered(span.attributes, "llm.output_messages")
        for call in numbered(message, "message.tool_calls")
        if len(arguments := parsed_object(call.get("tool_call.function.arguments"))) == 1
        for name, value in arguments.items()
        if isinstance(value, str) and isinstance(call.get("tool_call.function.name"), str)
    }
    named = {
        span.span_id: replace(span, tool_args={name: span.input})
        for span in unnamed
        if span.input is not None and (name := names.get((span.tool_name, span.input)))
    }
    return [named.get(span.span_id, span) for span in spans]


def _usage(attributes: Mapping[str, Any]) -> dict[str, Any]:
    get = attributes.get
    fields = runs.usage(
        get("llm.model_name"),
        get("llm.token_count.prompt"),
        get("llm.token_count.completion"),
        cached=get("llm.token_count.prompt_details.cache_read"),
        written=get("llm.token_count.prompt_details.cache_write"),
    )
    return fields | {"cost_usd": get("llm.cost.total", fields["cost_usd"])}


def _messages(attributes: Mapping[str, Any], direction: str) -> list[dict[str, Any]] | None:
    return [
        {
            "role": message.get("message.role"),
            "content": first(message, "message.content", "message.contents.0.message_content.text"),
        }
        for message in numbered(attributes, f"llm.{direction}_messages")
    ] or None


def _tool_call(span: RawSpan, metadata: Mapping[str, Any], given: Any, result: Any) -> Any:
    if given is not None and not isinstance(given, dict):
        given = {_UNNAMED: given}
    return {
        "tool_name": span.attributes.get("tool.name") or span.name,
        "tool_args": given,
        "tool_call_id": span.attributes.get("tool.id") or metadata.get("lc_tool_call_id"),
        **runs.tool_result(result),
    }
