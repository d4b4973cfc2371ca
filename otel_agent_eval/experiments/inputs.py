"""Reads from a record all that its agent was given: the state, the history and any approval."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.experiments.messages import with_plain_messages
from otel_agent_eval.model import InputError, Span, Trace
from otel_agent_eval.model.conversation import parsed_json
from otel_agent_eval.model.messages import message_fields, role_of

_CUT = re.compile(r"\[cut(?:: \d+ (?:more characters|items))?\]")
_MANAGED_KEYS = ("remaining_steps", "is_last_step")  # LangGraph works them out at each step
_COMMAND_KEYS = {"graph", "update", "resume", "goto"}
_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class RecordedInput:
    value: Any
    spans: Sequence[Span]  # where it was read
    resumes: list[Any] = field(default_factory=list)  # for each pause, its answers in order
    starts_at_pause: bool = False  # the run's first part is in another record

    @property
    def is_cut(self) -> bool:
        was_cut = any({"input", "record_input"} & {*span.truncated} for span in self.spans)
        return was_cut and bool(_CUT.search(repr(self.value)))


def recorded_input(trace: Trace, *, as_state: bool = False) -> RecordedInput:
    """With `as_state`, what the graph was given, though a function of the user's called it."""
    entry, runs = trace.entry, graph_runs(trace)
    if runs and (runs[0].input is not None or is_resume(trace, runs[0])):
        found = _graph_input(trace, runs)
        is_outermost = entry is None or any(run is entry for run in runs)
        if as_state or is_outermost or found.resumes or _has_history(found.value):
            return found
    if entry is None:
        nodes = [span for span in trace.roots if span.is_node]
        value, spans = _state_before(nodes)
        if value:
            return RecordedInput(_simplest(value), spans)
    elif entry.scope == keys.SCOPE and isinstance(value := parsed_json(entry.input), dict | list):
        return RecordedInput(_simplest(value), [entry])
    if trace.input is None:
        raise InputError(f"record {trace.trace_id} has no input to make a case of")
    asked = [*trace.history, {"role": "user", "content": trace.input}]
    return RecordedInput(asked if len(asked) > 1 else trace.input, [entry] if entry else [])


def node_input(trace: Trace, node: str) -> RecordedInput:
    """The state that the node read when it first ran."""
    nodes = [span for span in trace.spans if span.is_node]
    if (span := next((each for each in nodes if each.node == node), None)) is None:
        names = ", ".join(dict.fromkeys(str(each.node) for each in nodes)) or "no node"
        raise InputError(f"record {trace.trace_id} did not run the node {node!r}; it ran {names}")
    if span.input is None:
        raise InputError(f"the input of {node} in record {trace.trace_id} was not captured")
    value = _value(span)
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in _MANAGED_KEYS}
    return RecordedInput(with_plain_messages(value), [span])


def graph_runs(trace: Trace) -> list[Span]:
    """The span of the record's graph, and then those of the calls that resumed it."""
    parents = {span.parent_span_id for span in trace.spans if span.is_node}
    graphs = [
        span
        for span in trace.run_spans
        if span.span_id in parents
        and not span.is_node
        and not any(a.is_node or a.tool_name for a in trace.ancestors(span))
    ]
    if (entry := trace.entry) is None or not graphs:
        return []
    # Of several that one function called, the agent is the one with a thread, or the most steps.
    main = next((each for each in graphs if each is entry), None) or max(
        graphs, key=lambda each: (each.session_id is not None, len(trace.children(each)))
    )
    alike = [
        each for each in graphs if (each.name, each.session_id) == (main.name, main.session_id)
    ]
    start = end = next(n for n, each in enumerate(alike) if each is main)
    while start and is_resume(trace, alike[start]):
        start -= 1
    while end + 1 < len(alike) and is_resume(trace, alike[end + 1]):
        end += 1
    return alike[start : end + 1]


def is_resume(trace: Trace, run: Span) -> bool:
    """Whether a graph was called with `Command(resume=...)`, or with None to go on."""
    if run.input is None:  # or else nothing at all was captured
        return run.session_id is not None and any(node.input for node in trace.children(run))
    return _command(run).get("resume") is not None


def is_command(data: Any) -> bool:
    """Whether it is the JSON of a LangGraph Command."""
    return isinstance(data, dict) and data.keys() == _COMMAND_KEYS


def _graph_input(trace: Trace, runs: list[Span]) -> RecordedInput:
    first = runs[0]
    resumes = [_answers(run) for run in runs if is_resume(trace, run)]
    nodes = [span for span in trace.children(first) if span.is_node]
    if is_resume(trace, first):
        state, spans = _state_before(nodes)
        if isinstance(messages := state.get("messages"), list):
            asked = [n for n, message in enumerate(messages) if role_of(message) == "user"]
            state["messages"] = messages[: asked[-1] + 1] if asked else messages
        value = _simplest(state) if state else trace.input
        if value is None:
            raise InputError(f"record {trace.trace_id} resumes a run, whose input it does not hold")
        return RecordedInput(value, spans, resumes, starts_at_pause=True)
    given = _command(first).get("update") or _value(first)
    if first.session_id is None or not isinstance(given, dict):
        return RecordedInput(_simplest(given), [first], resumes)
    # On a thread the input is only what is new. The nodes read it joined to the rest.
    state, spans = _state_before(nodes)
    return RecordedInput(_simplest(given | state), [first, *spans], resumes)


def _state_before(nodes: list[Span]) -> tuple[dict[str, Any], list[Span]]:
    """Each key as a node read it before any wrote to it. A node may read only some keys."""
    state: dict[str, Any] = {}
    known, sources = set(_MANAGED_KEYS), []
    for number, (_, parallel) in enumerate(groupby(nodes, key=lambda node: node.step)):
        written: set[str] = set()
        for node in parallel:
            read = _value(node)
            if isinstance(read, dict) and "tool_call" in read:  # sent, with the state inside
                read = read.get("state")
            elif number and isinstance(read, dict) and not read.keys() >= state.keys():
                read = (
                    {"messages": read["messages"]} if "messages" in read else {}
                )  # or it was sent
            if isinstance(read, dict) and (new := [key for key in read if key not in known]):
                state |= {key: read[key] for key in new if read[key] not in (None, [], {})}
                known.update(new)
                sources.append(node)
            written.update(_written_keys(parsed_json(node.output)))
        known |= written
    return state, sources


def _written_keys(update: Any) -> list[str]:
    if isinstance(update, list):
        return [key for each in update for key in _written_keys(each)]
    if is_command(update):
        return _written_keys(update["update"])
    return list(update) if isinstance(update, dict) else []


def _value(span: Span) -> Any:
    parsed = parsed_json(span.input)
    return span.input if parsed is None else parsed


def _command(run: Span) -> Mapping[str, Any]:
    given = parsed_json(run.input)
    return given if is_command(given) else {}


def _answers(run: Span) -> list[Any]:
    if (resume := _command(run).get("resume")) is None:
        return []
    is_by_id = isinstance(resume, dict) and resume and all(map(_INTERRUPT_ID.fullmatch, resume))
    return list(resume.values()) if is_by_id else [resume]


def _has_history(value: Any) -> bool:
    messages = value.get("messages") if isinstance(value, dict) else None
    return isinstance(messages, list) and any(role_of(each) == "assistant" for each in messages)


def _simplest(value: Any) -> Any:
    """One plain message of the user's is its text, which any chat graph takes."""
    value = with_plain_messages(value)
    if not (isinstance(value, dict) and value.keys() == {"messages"}):
        return value
    match value["messages"]:
        case (
            [["user" | "human", str(text)]]
            | ["user" | "human", str(text)]
            | [str(text)]
            | str(text)
        ):
            return text or value
        case [{"content": str(text)} as message] if role_of(message) == "user":
            return text if text and len(message_fields(message)) == 2 else value
    return value
