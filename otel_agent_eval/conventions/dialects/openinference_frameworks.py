"""What OpenInference's instrumentors of some frameworks put in `input.value` and its kin."""

from typing import Any

from otel_agent_eval.conventions.dialects import chat, runs
from otel_agent_eval.conventions.dialects.values import first, parsed, parsed_object
from otel_agent_eval.conventions.record_text import INPUT_KEYS
from otel_agent_eval.model import RawSpan


def corrections(span: RawSpan, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that differ from those read by OpenInference's own conventions."""
    match span.scope:
        case "openinference.instrumentation.crewai" if fields.get("is_entry"):
            return _crewai(parsed_object(fields["input"]), parsed(fields["output"]))
        case "openinference.instrumentation.llama_index":
            return _llama_index(span, fields)
        case "openinference.instrumentation.smolagents" if fields["span_type"] == "tool":
            names = list(parsed_object(span.attributes.get("tool.parameters")))
            return _smolagents_tool(fields["tool_args"], names)
    return {}


def _smolagents_tool(given: Any, names: list[str]) -> dict[str, Any]:
    """What is recorded is the signature of `Tool.__call__`, which also takes one dict for all."""
    match given:
        case {"args": [dict(named)], "kwargs": rest} if not rest and named.keys() <= set(names):
            return {"tool_args": named, "input": named}
        case {"args": list(values), "kwargs": dict(named)} if len(values) <= len(names):
            arguments = dict(zip(names, values, strict=False)) | named
            return {"tool_args": arguments, "input": arguments}
    return {"tool_args": None}


def _crewai(given: dict[str, Any], result: Any) -> dict[str, Any]:
    """A crew's inputs only fill in its tasks' descriptions, unless one is plainly the question."""
    asked = first(given, *INPUT_KEYS)
    match result:
        case {"raw": raw, "tasks_output": [{"description": task}, *_]}:
            return {"record_input": asked if isinstance(asked, str) else task, "record_output": raw}
        case {"raw": raw, "description": task}:
            return {"record_input": task, "record_output": raw}
        case {"raw": raw}:
            return {"record_output": raw}
    return {"record_input": None} if "agent" in given else {}


def _llama_index(span: RawSpan, fields: dict[str, Any]) -> dict[str, Any]:
    given, result = parsed_object(fields["input"]), parsed(span.attributes.get("output.value"))
    if fields["span_type"] == "tool":
        return _llama_index_tool(given, result)
    if fields["span_type"] == "generation":  # it takes every method of a model for a call
        is_call = "._" not in span.name or fields["input_tokens"] is not None
        return {} if is_call else {"span_type": "other", "model": None, "is_entry": False}
    if not fields.get("is_entry"):
        return {}
    blank = {"record_input": None, "record_output": None}
    if "ev" in given:  # a step of a workflow, whose events are sent as reprs cut short
        return blank | {"is_entry": False}
    if given.keys() & {"init_state", "start_event"} or str(result).startswith("StopEvent("):
        asked = first(parsed_object(given.get("kwargs")), "user_msg", *INPUT_KEYS)
        return blank | {"span_type": "agent", "record_input": runs.readable(asked)}
    return {}


def _llama_index_tool(given: dict[str, Any], result: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if given.keys() == {"kwargs"}:
        fields["tool_args"] = given["kwargs"]
    if isinstance(result, dict) and "raw_output" in result:
        output = chat.result_text(first(result, "content", "blocks", "raw_output"))
        fields |= {"output": output} | (
            runs.failure(output or "") if result.get("is_error") else {}
        )
    return fields
