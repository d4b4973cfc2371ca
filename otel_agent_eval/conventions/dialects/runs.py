"""Reads what all dialects have in common: a run's node, its record and its usage."""

import re
from collections.abc import Mapping
from typing import Any

from otel_agent_eval.conventions.dialects import chat
from otel_agent_eval.conventions.dialects.values import is_withheld, text, whole_number
from otel_agent_eval.conventions.prices import Call
from otel_agent_eval.conventions.record_text import (
    documents_in,
    input_text,
    output_text,
    question_in,
)
from otel_agent_eval.model import RawSpan
from otel_agent_eval.model.messages import calls_tools, is_handoff, message_fields, role_of, text_of
from otel_agent_eval.model.span import STATUS_ERROR

_COMMAND_KEYS = {"graph", "update", "resume", "goto"}
_PAUSES = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred")
_NO_TEXT = re.compile(r"""[A-Z]\w+\((?:\w+=|\)\Z)|<[\w.]+ object\b|\[?\{["']""")


def graph_place(metadata: Mapping[str, Any], name: Any, tags: Any = None) -> dict[str, Any]:
    """From the metadata that LangGraph gives every run. `name` is None unless it is a chain's."""
    node = metadata.get("langgraph_node")
    session = metadata.get("thread_id") or metadata.get("session_id")
    if name is None or node == "__start__":
        is_node = False
    elif tags:
        is_node = "graph:step:" in str(tags)
    else:  # a subgraph may share its node's name, but it runs in that node's namespace
        namespace = metadata.get("langgraph_checkpoint_ns", "")
        is_node = name == node and metadata.get("checkpoint_ns") != namespace
    return {
        "node": node,
        "is_node": is_node and node is not None,
        "step": metadata.get("langgraph_step") if is_node else None,
        "session_id": session,
    }


def is_graph(metadata: Mapping[str, Any]) -> bool:
    """Whether a chain that ran outside every node is a graph."""
    return metadata.get("ls_integration") in ("langgraph", "langchain_create_agent", "deepagents")


def entry(given: Any, result: Any, *, is_thread: bool = False) -> dict[str, Any]:
    """The fields of a run that can be its record's entry. If runs are nested, the outermost is.

    `is_thread` says that it has a checkpointer, and so can pause.
    """
    if given is None and result is None:
        return {}
    is_resumed = isinstance(given, str) and given.startswith("Command(")  # as its repr
    given, result = readable(given), readable(result)
    if isinstance(given, dict) and given.keys() == _COMMAND_KEYS:
        is_resumed, given = given["resume"] is not None, given["update"]
    question = question_in(result, is_final=True) if is_resumed else input_text(given)
    if isinstance(given, str) and isinstance(result, dict):  # a state of one key, without the key
        given = {key: value for key, value in result.items() if value == given}
    fields = {"is_entry": True, "record_input": question}
    match result:
        case {"__interrupt__": [_, *_]}:
            return fields | {"paused": True}
        case {"messages": [*_, last]} if is_thread and calls_tools(last) and not is_handoff(last):
            return fields  # it stopped before its tools, and what it said only announces them
    return fields | {"record_output": output_text(result, given)}


def readable(value: Any) -> Any:
    """None for what holds no text: nothing, a placeholder, an object's repr, or JSON cut short."""
    is_junk = isinstance(value, str) and (
        is_withheld(value) or (_NO_TEXT.match(value) and not _goes_on_in_prose(value))
    )
    return None if is_junk or value in ("", [], {}) else value


def _goes_on_in_prose(text: str) -> bool:
    """As `{"error": "declined"} What does this mean?` does."""
    depth = 0
    for bracket in re.finditer(r"[][(){}]", text):
        depth += 1 if bracket[0] in "([{" else -1
        if depth == 0:
            return bool(re.fullmatch(r"\s+\w.*[^])}\s]\s*", text[bracket.end() :], re.DOTALL))
    return False


def call_texts(given: list[chat.GenAIMessage], replies: list[chat.GenAIMessage]) -> dict[str, Any]:
    """What a model call can tell a record whose entry has no text."""
    return {"record_input": chat.question(given), "record_output": chat.answer(replies)}


def tool_result(result: Any) -> dict[str, Any]:
    """What a tool returned, out of the message that LangChain wraps it in."""
    if role_of(result) != "tool":
        return {"output": text(result)}
    message, output = message_fields(result), text_of(result)
    fields = {"output": output, "retrieved_context": documents_in(message.get("artifact")) or None}
    return fields | failure(output) if message.get("status") == "error" else fields


def failure(message: str) -> dict[str, Any]:
    """The fields of a tool call that returned an error, where it could have raised one."""
    return {"status_code": STATUS_ERROR, "status_message": f"ToolError: {message[:2000]}"}


def usage(
    model: Any,
    input_tokens: Any,
    output_tokens: Any,
    *,
    provider: Any = None,
    service_tier: Any = None,
    address: Any = None,
    **details: Any,
) -> dict[str, Any]:
    """Takes the fields of a `Call`, as values of any type. `read_span` works out its cost."""
    model, given, produced = text(model), whole_number(input_tokens), whole_number(output_tokens)
    counts = {name: whole_number(count) for name, count in details.items() if count is not None}
    cached = (counts.get("cache_read_tokens") or 0) + (counts.get("cache_write_tokens") or 0)
    if given is not None and given < cached:  # counted apart, as Anthropic and Bedrock do
        given += cached
    return {
        "model": model,
        "input_tokens": given,
        "output_tokens": produced,
        "cached_input_tokens": counts.get("cache_read_tokens"),
        "cost_usd": Call(
            model,
            given,
            produced,
            provider=text(provider),
            service_tier=text(service_tier),
            address=text(address),
            **counts,
        ),
    }


def control_flow(span: RawSpan) -> dict[str, Any]:
    """LangGraph and Pydantic AI pause by raising, which instrumentors report as a failure."""
    for event in span.events:
        if event.name == "exception":
            kind = str(event.attributes.get("exception.type")).rpartition(".")[2]
            if kind == "Exception":  # LangSmith sends the error's repr
                kind = str(event.attributes.get("exception.message")).partition("(")[0]
            if kind in _PAUSES or kind == "ParentCommand":
                return {"paused": kind in _PAUSES, "status_code": 0}
    return {}
