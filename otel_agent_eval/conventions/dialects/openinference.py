"""Reads the spans of OpenInference, the instrumentation that Phoenix uses."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from otel_agent_eval.conventions import prices
from otel_agent_eval.conventions.dialects import chat, runs
from otel_agent_eval.conventions.dialects.openinference_frameworks import corrections
from otel_agent_eval.conventions.dialects.values import first, numbered, parsed, parsed_object
from otel_agent_eval.model import RawSpan, Span
from otel_agent_eval.model.messages import message_fields

KIND = "openinference.span.kind"
_SPAN_TYPES = {"LLM": "generation", "RETRIEVER": "retrieval", "TOOL": "tool"}
_UNNAMED = "input"  # stands for the name of a tool's lone argument
_TOKENS = {"llm.token_count.prompt", "llm.token_count.completion"}
_OTHER_RATES = re.compile(r'"(?:flex|priority|ephemeral_)')


def recognises(span: RawSpan) -> bool:
    return KIND in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    attributes = span.attributes
    kind = str(attributes[KIND]).upper()
    metadata = parsed_object(attributes.get("metadata"))
    given, result = attributes.get("input.value"), attributes.get("output.value")
    is_chain = kind in ("CHAIN", "AGENT")  # AGENT is any run with "agent" in its name
    fields = runs.graph_place(metadata, span.name if is_chain else None)
    fields |= {"span_type": _SPAN_TYPES.get(kind, "other"), "input": given, "output": result}
    is_root = span.parent_span_id is None
    if is_chain and fields["node"] is None:
        fields |= runs.entry(parsed(given), parsed(result), is_thread=bool(fields["session_id"]))
        if kind == "AGENT":
            fields["is_entry"] = True
        if kind == "AGENT" or is_root or runs.is_graph(metadata):
            fields["span_type"] = "agent"
    elif kind == "LLM":
        if not (given and result and fields["node"]):  # in a graph, the values are LangChain's
            fields |= _model_call(span, given, result)
    elif kind == "RETRIEVER":
        documents = numbered(attributes, "retrieval.documents")
        texts = [d["document.content"] for d in documents if "document.content" in d]
        is_known = texts or (not documents and parsed(result) == {"documents": []})
        fields |= {"query_text": given, "retrieved_context": texts if is_known else None}
    elif kind == "TOOL":
        fields |= _tool_call(span, metadata, parsed(given), parsed(result))
    if kind == "LLM" or (fields["span_type"] == "agent" and not _TOKENS.isdisjoint(attributes)):
        fields |= _usage(attributes, metadata)
    return fields | corrections(span, fields)


def with_argument_names(spans: Collection[Span]) -> Collection[Span]:
    """A tool's span drops the name of a lone argument. The model call that asked for it has it."""
    unnamed = [s for s in spans if s.tool_args and [*s.tool_args] == [_UNNAMED] and recognises(s)]
    if not unnamed:
        return spans
    names = {
        (call.get("tool_call.function.name"), value): name
        for span in spans
        if span.span_type == "generation"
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


def _usage(attributes: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    get = attributes.get
    call = {
        "model": get("llm.model_name"),
        "input_tokens": get("llm.token_count.prompt"),
        "output_tokens": get("llm.token_count.completion"),
        "cache_read_tokens": get("llm.token_count.prompt_details.cache_read"),
        "cache_write_tokens": get("llm.token_count.prompt_details.cache_write"),
        "input_audio_tokens": get("llm.token_count.prompt_details.audio"),
        "output_audio_tokens": get("llm.token_count.completion_details.audio"),
        "provider": metadata.get("ls_provider") or first(attributes, "llm.provider", "llm.system"),
        "address": prices.address(get("server.address"), get("server.port")),
    }
    reply = get("output.value")
    if isinstance(reply, str) and _OTHER_RATES.search(reply):  # it has no attributes for these
        match parsed(reply):
            case {"generations": [[{"message": message}, *_], *_]}:
                counts = parsed_object(message_fields(message).get("usage_metadata"))
                call |= prices.langchain_details(counts)
            case {"service_tier": tier}:
                call["service_tier"] = tier
    fields = runs.usage(**call)
    return fields | {"cost_usd": get("llm.cost.total", fields["cost_usd"])}


def _model_call(span: RawSpan, given: Any, result: Any) -> dict[str, Any]:
    """The numbered messages have one form for every library, where the values may be reprs."""
    shown, replies = _messages(span.attributes, "input"), _messages(span.attributes, "output")
    if span.dropped_attributes:  # a long conversation has more of them than the SDK keeps
        value = parsed(given)
        shown = chat.messages(value.get("messages") if isinstance(value, dict) else value) or shown
    texts = runs.call_texts(shown, replies)
    is_entry = span.parent_span_id is None and bool(shown or replies)
    return {"input": shown or given, "output": replies or result, "is_entry": is_entry, **texts}


def _messages(attributes: Mapping[str, Any], direction: str) -> list[chat.GenAIMessage]:
    return chat.messages(list(map(_message, numbered(attributes, f"llm.{direction}_messages"))))


def _message(fields: Mapping[str, Any]) -> dict[str, Any]:
    blocks = list(map(_block, numbered(fields, "message.contents")))
    calls = [
        {name: call.get(f"tool_call.function.{name}") for name in ("name", "arguments")}
        | {"id": call.get("tool_call.id")}
        for call in numbered(fields, "message.tool_calls")
    ]
    return {
        "role": fields.get("message.role"),
        "content": fields.get("message.content") or blocks,
        "tool_calls": calls,
        "tool_call_id": fields.get("message.tool_call_id"),
    }


def _block(fields: Mapping[str, Any]) -> Any:
    kind = fields.get("message_content.type", "text")
    if kind in ("image", "audio"):
        spoken = (text for key, text in fields.items() if key.endswith("audio.transcript"))
        return next(spoken, {"type": kind})
    return fields.get("message_content.text") if kind == "text" else None


def _tool_call(span: RawSpan, metadata: Mapping[str, Any], given: Any, result: Any) -> Any:
    if given is not None and not isinstance(given, dict):
        given = {_UNNAMED: given}
    return {
        "tool_name": span.attributes.get("tool.name") or span.name,
        "tool_args": given,
        "tool_call_id": span.attributes.get("tool.id") or metadata.get("lc_tool_call_id"),
        **runs.tool_result(result),
    }
