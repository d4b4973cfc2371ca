"""Reads the spans of OpenLLMetry, Traceloop's instrumentation."""

from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects import genai, runs
from otel_agent_eval.conventions.dialects.values import parsed, parsed_object, under
from otel_agent_eval.conventions.record_text import texts_of
from otel_agent_eval.model import RawSpan

_KIND = "traceloop.span.kind"


def recognises(span: RawSpan) -> bool:
    return _KIND in span.attributes or "traceloop.workflow.name" in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    attributes = span.attributes
    kind, name = attributes.get(_KIND), attributes.get("traceloop.entity.name")
    metadata = under(attributes, "traceloop.association.properties.")
    if kind is None:  # a model call, which is all in the GenAI conventions
        model_call = genai.read(span) if genai.recognises(span) else {}
        if (provider := metadata.get("ls_provider")) and model_call.get("model"):
            model_call |= genai.usage(attributes, provider=provider)
        return model_call | runs.graph_place(metadata, None)

    envelope = parsed_object(attributes.get("traceloop.entity.input"))
    returned = parsed(attributes.get("traceloop.entity.output"))
    given, result = _given(envelope), _result(returned)
    fields = {"input": given, "output": result}
    if kind == "tool":
        return runs.graph_place(metadata, None) | {
            "span_type": "tool",
            "tool_name": attributes.get(keys.TOOL_NAME) or name,
            "tool_args": envelope.get("inputs" if "input_str" in envelope else "kwargs"),
            "tool_call_id": attributes.get(keys.TOOL_CALL_ID) or metadata.get("lc_tool_call_id"),
            "input": given,
            **runs.tool_result(result),
        }
    if attributes.get(keys.OPERATION) == "vector_db_retrieve" or "ls_retriever_name" in metadata:
        documents = returned.get("documents") if isinstance(returned, dict) else None
        return runs.graph_place(metadata, None) | {
            "span_type": "retrieval",
            "query_text": envelope.get("query"),
            "retrieved_context": None if documents is None else texts_of(documents),
            "input": envelope.get("query"),
            "output": documents,
        }
    fields |= runs.graph_place(metadata, name, envelope.get("tags"))
    if kind in ("workflow", "agent") and fields["node"] is None:
        fields |= runs.entry(given, result, is_thread=bool(fields["session_id"]))
        fields["span_type"] = "agent"
        if keys.INPUT_TOKENS in attributes or "gen_ai.usage.prompt_tokens" in attributes:
            fields |= genai.usage(attributes)
    return fields


def _given(envelope: dict[str, Any]) -> Any:
    """A LangChain run's `inputs`, or the arguments of a function that Traceloop decorates."""
    if "args" in envelope and "inputs" not in envelope:
        return next(iter(envelope["args"]), None) or envelope.get("kwargs")
    inputs = envelope.get("inputs")
    return envelope.get("input_str") if inputs is None else inputs


def _result(returned: Any) -> Any:
    if isinstance(returned, dict) and "kwargs" in returned:
        return returned.get("outputs", returned.get("output", returned))
    return returned
