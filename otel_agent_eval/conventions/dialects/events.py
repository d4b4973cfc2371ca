"""Reads the GenAI events that hold a call's messages, be they span events or log records."""

from collections.abc import Iterable, Mapping
from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects import chat
from otel_agent_eval.conventions.dialects.values import first, parsed, parsed_object
from otel_agent_eval.model import Event

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"
NAMES = frozenset(
    {
        "gen_ai.client.inference.operation.details",
        *_ROLES,  # these, and the rest, are of earlier versions of the conventions
        _CHOICE,
        "gen_ai.content.prompt",
        "gen_ai.content.completion",
    }
)


def messages(events: Iterable[Event]) -> tuple[list[chat.GenAIMessage], list[chat.GenAIMessage]]:
    """The input messages and the output messages."""
    given: list[chat.GenAIMessage] = []
    replies: list[chat.GenAIMessage] = []
    for event in (event for event in events if event.name in NAMES):
        fields = {**event.attributes, **parsed_object(event.attributes.get("gen_ai.event.content"))}
        if event.name in _ROLES:
            given += chat.messages(_message(fields, "content"), _ROLES[event.name])
        elif event.name == _CHOICE:
            reply = _message(fields, "message" if "message" in fields else "content")
            is_first = fields.get("index") in (None, 0, "0")  # the others are alternatives to it
            ending = {"finish_reason": fields.get("finish_reason")}
            replies += chat.messages(reply | ending, "assistant") if is_first else []
        else:
            if instructions := parsed(fields.get(keys.SYSTEM_INSTRUCTIONS)):
                given += chat.messages({"parts": instructions}, "system")
            given += _listed(first(fields, keys.INPUT_MESSAGES, "gen_ai.prompt"), "user")
            replies += _listed(
                first(fields, keys.OUTPUT_MESSAGES, "gen_ai.completion"), "assistant"
            )
    return given, replies


def _message(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Under the key is a whole message, content blocks, or text, which may itself be JSON."""
    match value := parsed(fields.get(key)):
        case {"role": _} | {"parts": _}:
            return dict(value)
        case {"content": _} | {"tool_calls": _} if key == "message":
            return dict(value)
        case [dict(block), *_] if block.keys() & {"text", "type", "toolUse", "toolResult"} or (
            block.keys() & {"image", "document", "reasoningContent", "interruptResponse"}
        ):
            return {**fields, "content": value}
    return {**fields, "content": fields.get(key) or None}


def _listed(value: Any, role: str) -> list[chat.GenAIMessage]:
    if isinstance(parsed(value), str) and not str(value).startswith(("[{", "{")):
        return chat.messages({"content": value}, role)
    return chat.messages(value, role)
