"""Makes a trace of its stored rows, and fills in what only a span's neighbours can tell."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from otel_agent_eval.conventions import keys, provider_tools, refused_calls
from otel_agent_eval.conventions.dialects import adk, chat
from otel_agent_eval.conventions.dialects.openinference import with_argument_names
from otel_agent_eval.conventions.dialects.values import parsed, text
from otel_agent_eval.conventions.logs import with_logs
from otel_agent_eval.conventions.open_steps import so_far
from otel_agent_eval.conventions.reading import read_spans
from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.messages import message_fields, role_of
from otel_agent_eval.model.span import SCOPE
from otel_agent_eval.model.steps import repeated_reports

Part = dict[str, Any]

_OPENLLMETRY = "opentelemetry.instrumentation.langchain"
_CALL_TEXTS = ("input", "output", "tool_args")


def assembled(rows: Collection[Span], heard_ns: int | None = None) -> Trace | None:
    """None if no span has come. `heard_ns` is when the last row was stored."""
    if not (spans := with_logs(so_far(rows, heard_ns))):
        return None
    named = _with_positional_arguments(with_argument_names(_with_provider_calls(spans)))
    return Trace(_with_tool_texts(_with_remote_texts(named)))


def _with_provider_calls(spans: Collection[Span]) -> Collection[Span]:
    """OpenLLMetry leaves a provider's tool calls out of a reply. Its node's result has them."""
    replies = {
        span.parent_span_id: span
        for span in sorted(spans, key=lambda span: span.end_ns)
        if span.scope == _OPENLLMETRY and span.span_type == "generation" and not span.is_open
    }
    if not replies:
        return spans
    by_id = {span.span_id: span for span in spans}
    for node in spans:
        if not (node.span_id in replies and provider_tools.calls_in(node.output)):
            continue
        *_, last = None, *refused_calls.messages_in(parsed(node.output))
        reply = replies[node.span_id]
        whole = text(chat.messages(message_fields(last), "assistant"))
        if role_of(last) == "assistant" and provider_tools.calls_in(whole):
            again = replace(reply, attributes={**reply.attributes, keys.OUTPUT_MESSAGES: whole})
            by_id.update((span.span_id, span) for span in read_spans(again))
    return list(by_id.values())


def _with_positional_arguments(spans: Collection[Span]) -> Collection[Span]:
    """A decorated tool's span has only their values. The call that asked for it has their names."""
    unnamed = [s for s in spans if s.tool_name and s.tool_args is None and s.input]
    if not unnamed:
        return spans
    replies = (chat.messages(s.output) for s in spans if s.span_type == "generation")
    asked = [_request(part) for reply in replies for part in chat.parts(reply, chat.CALL)]
    named = {}
    for tool in unnamed:
        match parsed(tool.input):
            case {"args": list(values), "kwargs": dict(given)}:
                passed = sorted(map(repr, [*values, *given.values()]))
                for name, arguments in asked:
                    is_alike = name == tool.tool_name and isinstance(arguments, dict)
                    if is_alike and sorted(map(repr, arguments.values())) == passed:
                        named[tool.span_id] = replace(tool, tool_args=arguments)
    return [named.get(span.span_id, span) for span in spans]


def _with_remote_texts(spans: Collection[Span]) -> Collection[Span]:
    """Of the spans of one MCP call, only the server's may have the arguments and the result."""
    if all(span.input or span.output or not span.tool_name for span in spans):
        return spans
    by_id, repeated = {span.span_id: span for span in spans}, set(repeated_reports(spans))
    for inner in (span for span in spans if span.span_id in repeated):
        texts: dict[str, Any] = {key: getattr(inner, key) for key in _CALL_TEXTS}
        while (outer := by_id.get(inner.parent_span_id or "")) and inner.span_id in repeated:
            if outer.input or outer.output or not (outer.tool_name and texts["output"]):
                break
            inner = by_id[outer.span_id] = replace(outer, **texts)
    return list(by_id.values())


def _with_tool_texts(spans: Collection[Span]) -> Collection[Span]:
    """Some tools' spans have only a name. The model calls around them have the rest."""
    blank = [s for s in spans if s.tool_name and s.scope != SCOPE and not (s.input or s.output)]
    if not blank:
        return spans
    calls = sorted((s for s in spans if s.span_type == "generation"), key=lambda s: s.start_ns)
    requests = {c.span_id: chat.parts(chat.messages(c.output), chat.CALL) for c in calls}
    asked_by: dict[tuple[int, str | None], list[Span]] = defaultdict(list)
    for tool in sorted(blank, key=lambda span: span.start_ns):
        askers = [
            (call.parent_span_id == tool.parent_span_id, number)  # a sibling, else the latest
            for number, call in enumerate(calls)
            if call.start_ns <= tool.start_ns
            and any(part.get("name") == tool.tool_name for part in requests[call.span_id])
        ]
        if askers:
            asked_by[max(askers)[1], tool.tool_name].append(tool)
    filled = {}
    for (number, _), tools in asked_by.items():
        asked = requests[calls[number].span_id]
        responses = _responses(asked, calls[number + 1 :])
        for tool, place in _places(tools, asked):
            filled[tool.span_id] = _filled(tool, asked[place], responses.get(place))
    return [filled.get(span.span_id, span) for span in spans]


def _places(tools: list[Span], asked: list[Part]) -> Iterator[tuple[Span, int]]:
    """The request that each span of one tool served: by its id, or else in order."""
    named = [n for n, part in enumerate(asked) if part.get("name") == tools[0].tool_name]
    by_id = {text(asked[n].get("id")): n for n in named if asked[n].get("id")}
    if all(tool.tool_call_id in by_id for tool in tools):
        yield from ((tool, by_id[tool.tool_call_id]) for tool in tools)
    elif len(tools) == len(named):
        yield from zip(tools, named, strict=True)


def _responses(asked: list[Part], later: list[Span]) -> dict[int, Part]:
    """By the place of their requests, from the first prompt that ends with both."""
    for call in later:
        shown = chat.messages(call.input)
        last = next((n for n in reversed(range(len(shown))) if shown[n]["role"] != "tool"), 0)
        again = chat.parts(shown[last : last + 1], chat.CALL)
        if list(map(_request, again)) != list(map(_request, asked)):
            continue
        found = chat.parts(shown[last + 1 :], chat.RESPONSE)
        by_id = {text(part["id"]): part for part in found if part["id"]}
        if len(by_id) == len(found):
            ids = (text(part.get("id")) for part in again)
            return {place: by_id[each] for place, each in enumerate(ids) if each in by_id}
        return dict(enumerate(found)) if len(found) == len(asked) else {}
    return {}


def _request(part: Part) -> tuple[Any, Any]:
    return part.get("name"), parsed(part.get("arguments"))


def _filled(tool: Span, request: Part, response: Part | None) -> Span:
    arguments, result = parsed(request.get("arguments")), response and response["response"]
    output = adk.tool_result(result)["output"] if tool.scope == adk.SCOPE else text(result)
    named = arguments if isinstance(arguments, dict) else None
    return replace(tool, input=text(arguments), tool_args=named, output=output)
