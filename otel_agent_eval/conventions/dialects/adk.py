"""Reads the spans of Google's Agent Development Kit, which add to the GenAI conventions."""

from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects import chat, genai, runs
from otel_agent_eval.conventions.dialects.values import parsed, parsed_object, text
from otel_agent_eval.model import RawSpan

SCOPE = "gcp.vertex.agent"
_ASKS_FOR_APPROVAL = "This tool call requires confirmation"


def recognises(span: RawSpan) -> bool:
    return span.scope == SCOPE and genai.recognises(span)


def read(span: RawSpan) -> dict[str, Any]:
    if span.attributes.get(keys.TOOL_NAME) == "(merged tools)":  # it repeats parallel calls
        return {}
    fields = genai.read(span)
    # Its first schema has keys of its own, which hold "{}" when content is off.
    request, reply, arguments, result = (
        parsed_object(span.attributes.get(f"{SCOPE}.{name}")) or None
        for name in ("llm_request", "llm_response", "tool_call_args", "tool_response")
    )
    if fields["span_type"] == "tool":
        if fields["input"] is None and (arguments or result):
            fields |= {"input": arguments or {}, "tool_args": arguments or {}}
        return fields | tool_result(fields["output"] or result)
    if fields["span_type"] == "generation" and request and not fields["input"]:
        instructions = parsed_object(request.get("config")).get("system_instruction")
        given = chat.messages({"content": instructions}, "system") if instructions else []
        given += chat.messages(request.get("contents"))
        replies = chat.messages((reply or {}).get("content"), "assistant")
        fields |= {"input": given, "output": replies or None, **runs.call_texts(given, replies)}
    return fields


def tool_result(result: Any) -> dict[str, Any]:
    """ADK puts whatever is not a dict into one, under "result"."""
    match parsed(result):
        case {"result": inner, **rest} if not rest:
            return {"output": text(inner)}
        case {"error": str(error)} if error.startswith(_ASKS_FOR_APPROVAL):
            return {"output": None, "paused": True, "status_code": 0}
    return {"output": text(result)}
