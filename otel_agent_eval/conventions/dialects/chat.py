"""Rewrites the chat messages of OpenAI, Anthropic, Gemini, Bedrock and Vercel in the GenAI form.

In the result, a tool's response is always in a message of the role "tool".
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from otel_agent_eval.conventions.dialects.values import first, is_withheld, parsed, text
from otel_agent_eval.model.blocks import is_commentary
from otel_agent_eval.model.messages import role_of, spoken, text_of, without_reasoning

GenAIMessage = dict[str, Any]

CALL, RESPONSE = "tool_call", "tool_call_response"
# A reply that ended so is no answer, whatever it says.
_UNFINISHED = ("tool_call", "tool_calls", "tool-calls", "tool_use", "interrupt", "error")
_COMMENTARY = {"phase": "commentary"}
_OTHER_AGENT = "For context:"  # ADK shows an agent the others' words as the user's, under this


def messages(value: Any, role: str | None = None) -> list[GenAIMessage]:
    """Of one message or a list of them, or JSON of either. `role` is for those that name none."""
    value = parsed(value)
    listed = value if isinstance(value, list | tuple) else [value]
    return [each for item in listed if isinstance(item, Mapping) for each in _split(item, role)]


def question(said: list[GenAIMessage]) -> str | None:
    """What the user said last."""
    texts = (text_of(message) for message in reversed(said) if message["role"] == "user")
    return next((each for each in texts if not each.startswith(_OTHER_AGENT)), None) or None


def answer(said: list[GenAIMessage]) -> str | None:
    """What the assistant said last, unless it was still at work."""
    if not said or (last := said[-1])["role"] != "assistant":
        return None
    if parts([last], CALL) or str(last.get("finish_reason")).lower() in _UNFINISHED:
        return None
    words = without_reasoning(text_of(last)).strip()
    return None if words.startswith("{'") else words or None  # the repr of a message


def parts(said: list[GenAIMessage], kind: str) -> list[dict[str, Any]]:
    return [part for message in said for part in message["parts"] if part.get("type") == kind]


def result_text(result: Any) -> str | None:
    """What a tool returned, out of the JSON string or the content blocks that it was sent in."""
    value = parsed(result)
    match value:
        case {"type": "text" | "json" | "error-text" | "error-json", "value": inner}:
            return text(inner)
        case [{"json": inner} as block] if len(block) == 1:
            return text(inner)
        case [_, *_] if all(map(_is_text_block, value)):
            return "\n".join(block["text"] for block in value)
    return None if is_withheld(value) else text(value if isinstance(value, str) else result)


def _is_text_block(block: Any) -> bool:
    is_plain = isinstance(block, dict) and block.keys() <= {"type", "text", "block_type"}
    return is_plain and isinstance(block.get("text"), str) and block.get("type", "text") == "text"


def _split(message: Mapping[str, Any], default_role: str | None) -> Iterator[GenAIMessage]:
    role = role_of({"role": str(message.get("role") or default_role).lower(), "parts": ()})
    if role is None:
        return
    content = first(message, "parts", "content")
    if role == "assistant" and not content:
        content = spoken(message)
    blocks = content if isinstance(content, list | tuple) else [content]
    found = [part for block in blocks if (part := _part(block))]
    if "phase" in message and is_commentary(message):
        found = [part | _COMMENTARY for part in found]
    if role == "tool" and not any(part.get("type") in (CALL, RESPONSE) for part in found):
        call_id = first(message, "tool_call_id", "id")
        found = [_response(call_id, message.get("name"), content)] if found else []
    calls = parsed(message.get("tool_calls"))
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, Mapping) and isinstance(body := call.get("function", call), Mapping):
            found.append(_call(call.get("id"), body.get("name"), first(body, "arguments", "args")))
    # One with no parts is kept: an older question must not pass for the one that was withheld.
    runs = [list(run) for _, run in groupby(found, lambda p: p.get("type") == RESPONSE)] or [[]]
    for run in runs:
        is_result = bool(run) and run[0].get("type") == RESPONSE
        ending = message.get("finish_reason") if run is runs[-1] else None
        yield {"role": "tool" if is_result else role, "parts": run} | (
            {"finish_reason": ending} if ending else {}
        )


def _part(block: Any) -> dict[str, Any] | None:
    match block:
        case str():
            return {"type": "text", "content": block} if block and not is_withheld(block) else None
        case {"type": "text" | "input_text" | "output_text"}:
            words = first(block, "content", "text")
            part = _part(words) if isinstance(words, str) else None
            return part | _COMMENTARY if part and is_commentary(block) else part
        case {"type": "tool_call_response"}:
            return _response(block.get("id"), block.get("name"), first(block, "response", "result"))
        case {"type": "tool-call"}:
            arguments = first(block, "input", "args")
            return _call(block.get("toolCallId"), block.get("toolName"), arguments)
        case {"type": "tool-result"}:
            result = first(block, "output", "result")
            return _response(block.get("toolCallId"), block.get("toolName"), result)
        case {"type": "tool_use"}:
            return _call(block.get("id"), block.get("name"), block.get("input"))
        case {"type": "tool_result"}:
            return _response(block.get("tool_use_id"), None, block.get("content"))
        case {"type": str()}:
            return dict(block)
        case {"toolUse": dict(call)}:
            return _call(call.get("toolUseId"), call.get("name"), call.get("input"))
        case {"toolResult": dict(result)}:
            return _response(result.get("toolUseId"), None, result.get("content"))
        case {"function_call": dict(call)} | {"functionCall": dict(call)}:
            return _call(call.get("id"), call.get("name"), call.get("args"))
        case {"function_response": dict(result)} | {"functionResponse": dict(result)}:
            return _response(result.get("id"), result.get("name"), result.get("response"))
        case {"text": str(words)}:
            return {"type": "reasoning", "content": words} if block.get("thought") else _part(words)
    return dict(block) if isinstance(block, Mapping) else None


def _call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    return {"type": CALL, "id": call_id, "name": name, "arguments": parsed(arguments)}


def _response(call_id: Any, name: Any, result: Any) -> dict[str, Any]:
    named = {"name": name} if name else {}
    return {"type": RESPONSE, "id": call_id, **named, "response": result_text(result)}
