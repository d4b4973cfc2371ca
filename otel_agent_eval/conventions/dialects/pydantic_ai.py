"""Reads the span of a Pydantic AI run. Its other spans follow the GenAI conventions."""

from typing import Any

from otel_agent_eval.conventions.dialects import chat, genai
from otel_agent_eval.conventions.dialects.values import parsed
from otel_agent_eval.model import RawSpan

_MESSAGES = "pydantic_ai.all_messages"


def recognises(span: RawSpan) -> bool:
    return _MESSAGES in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    """The question is left to the first model call: among these messages, retries pose as one."""
    result, messages = span.attributes.get("final_result"), span.attributes[_MESSAGES]
    fields = genai.usage(span.attributes)
    fields |= {"span_type": "agent", "is_entry": True, "output": messages}
    match parsed(result):
        case {"calls": list(), "approvals": list()}:  # DeferredToolRequests
            return fields | {"paused": True}
    is_told = result is not None or span.status == "error"
    return fields | {"record_output": result if is_told else chat.answer(chat.messages(messages))}
