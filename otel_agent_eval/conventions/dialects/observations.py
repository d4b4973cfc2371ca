"""Reads a span that holds a call's arguments and result whole, as Langfuse's and MLflow's do."""

from collections.abc import Mapping
from typing import Any

from otel_agent_eval.conventions.dialects import chat, runs
from otel_agent_eval.conventions.dialects.values import first, text
from otel_agent_eval.conventions.record_text import input_text, texts_of
from otel_agent_eval.model import RawSpan
from otel_agent_eval.model.messages import message_fields


def read(
    span: RawSpan,
    span_type: str,
    given: Any,
    result: Any,
    metadata: Mapping[str, Any],
    *,
    is_outermost: bool,
) -> dict[str, Any]:
    """`metadata` is that of a LangChain run. `is_outermost` is among this tracer's spans."""
    is_chain = span_type in ("agent", "other")
    fields = runs.graph_place(metadata, span.name if is_chain else None, metadata.get("tags"))
    fields |= {"span_type": span_type, "input": given, "output": result}
    if span_type == "generation":
        shown, replies = _prompt(given), _replies(result)
        fields |= {"input": shown or given, "output": replies or result, "is_entry": is_outermost}
        return fields | runs.call_texts(shown, replies)
    if span_type == "retrieval":
        chunks = None if result is None else texts_of(result)
        fields |= {"query_text": input_text(given), "retrieved_context": chunks}
    elif span_type == "tool":
        call_id = first(metadata, "tool_call_id", "lc_tool_call_id")
        fields |= {"tool_name": span.name, "tool_args": given, **runs.tool_result(result)}
        fields["tool_call_id"] = call_id or message_fields(result).get("tool_call_id")
    elif fields["node"] is not None:  # Langfuse calls any run with "agent" in its name an agent
        return fields | {"span_type": "other"}
    elif is_outermost or runs.is_graph(metadata):
        fields["span_type"] = "agent"
    if is_outermost or fields["span_type"] == "agent":
        if isinstance(result, dict) and "choices" in result:  # it returned the model's response
            result = _replies(result) or result
        fields |= runs.entry(given, result, is_thread="thread_id" in metadata) | {"is_entry": True}
    return fields


def _prompt(request: Any) -> list[chat.GenAIMessage]:
    """Of messages, a text, or a whole request to OpenAI, Anthropic, Gemini or Bedrock."""
    system = None
    if isinstance(request, dict) and "role" not in request:
        system = first(request, "system", "instructions", "system_instruction")
        request = first(request, "messages", "input", "contents", "prompt")
    opening = chat.messages({"content": system}, "system") if system else []
    return opening + _messages(request, "user")


def _replies(response: Any) -> list[chat.GenAIMessage]:
    match response:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            response = message | {"finish_reason": choice.get("finish_reason")}
        case {"choices": [{"text": str(words)}, *_]} | {"generations": [[{"text": str(words)}]]}:
            response = words
        case {"candidates": [{"content": dict(message)} as choice, *_]}:
            response = message | {"finish_reason": choice.get("finish_reason")}
        case {"role": _, "stop_reason": reason}:
            response = response | {"finish_reason": reason}
        case {"output": {"message": inner}} | {"output": [dict(), *_] as inner}:
            response = inner
        case dict() if not response.keys() & {"role", "type", "content"}:  # a structured reply
            response = text(response)
    return _messages(response, "assistant")


def _messages(value: Any, role: str) -> list[chat.GenAIMessage]:
    items = value if isinstance(value, list) else [value]
    if len(items) == 1 and isinstance(items[0], list):  # LangChain's batch of one prompt
        items = items[0]
    return chat.messages([_message(item, role) for item in items])


def _message(item: Any, role: str) -> Any:
    match item:
        case str():
            return {"role": role, "content": item}
        # Langfuse lists the tools that the model may call among its messages.
        case {"role": "tool", "content": dict()} if "tool_call_id" not in item:
            return None
        case {"role": _}:
            return item
        case {"type": "function_call"}:  # of OpenAI's Responses API
            return {"role": "assistant", "tool_calls": [item | {"id": item.get("call_id")}]}
        case {"type": "function_call_output"}:
            return {"role": "tool", "id": item.get("call_id"), "content": item.get("output")}
        case dict():
            fields = message_fields(item)
            return {"role": fields.get("type") or role, **fields}
    return None
