"""Finds the calls that a model made to a tool that does not exist, in another tracer's spans.

LangGraph answers such a call itself and makes no callback, so only its node's span tells of it.
"""

from typing import Any

from otel_agent_eval.conventions.dialects.values import parsed, parsed_object
from otel_agent_eval.conventions.provider_tools import ProviderCall
from otel_agent_eval.model import Span
from otel_agent_eval.model.messages import message_fields, text_of

NO_SUCH_TOOL = "is not a valid tool"  # in LangGraph's answer


def calls_of(node: Span) -> list[ProviderCall]:
    """Only those that it was to run: its result may hold a subgraph's or an earlier turn's too."""
    if NO_SUCH_TOOL not in (node.output or ""):
        return []
    errors = {
        str(fields.get("tool_call_id")): text_of(message)
        for message in messages_in(parsed(node.output))
        if (fields := message_fields(message)).get("status") == "error"
    }
    refused = []
    for call in _requests(parsed(node.input)):
        name, call_id = str(call.get("name")), str(call.get("id"))
        if f"{name} {NO_SUCH_TOOL}" in (error := errors.get(call_id, "")):
            arguments = parsed_object(call.get("args"))
            refused.append(ProviderCall(name, call_id, arguments, error, error, is_hidden=False))
    return refused


def _requests(given: Any) -> list[dict[str, Any]]:
    """The calls that were sent to the node, or else those of its state's last message."""
    if isinstance(given, dict) and isinstance(sent := given.get("tool_call"), dict):
        return [sent]
    items = list(map(message_fields, messages_in(given)))
    if items and isinstance(calls := items[-1].get("tool_calls"), list):
        items = list(map(message_fields, calls))
    return [dict(item) for item in items if "args" in item]


def messages_in(value: Any) -> list[Any]:
    """Of a state, an update, a `Command` or a list of them."""
    match value:
        case {"messages": inner} | {"update": inner} | {"output": inner} | {"input": inner}:
            return messages_in(inner)
        case list():
            return [message for item in value for message in messages_in(item)]
    return [value]
