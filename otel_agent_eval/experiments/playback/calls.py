"""The tool calls and retrievals of a record, and which of them a new call repeats."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

import orjson

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.payloads import to_json
from otel_agent_eval.conventions.redaction import configured_redactor
from otel_agent_eval.experiments.messages import comparable
from otel_agent_eval.experiments.pauses import questions_of
from otel_agent_eval.feedback.searches import query_in
from otel_agent_eval.instrumentation.open_span import OpenSpan
from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.conversation import parsed_json
from otel_agent_eval.tabular.terminal import one_line

_NO_SUCH_TOOL = "is not a valid tool"  # LangGraph's answer to a call that it could not make
_QUOTED = 30  # characters; a tool may shorten the documents that it found


@dataclass(frozen=True, kw_only=True)
class CallRequest:
    """A call that the agent is about to make."""

    names: tuple[str, ...]  # its name in a trace, then any other that `live=` may use
    arguments: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    is_tool: bool
    step: OpenSpan | None  # its own span, unless it is not traced

    @property
    def name(self) -> str:
        return self.names[0]

    def __str__(self) -> str:
        listed = ", ".join(f"{name}={to_json(value)}" for name, value in self.arguments.items())
        return f"{self.name}({one_line(listed, 200)})"


@dataclass(eq=False)
class RecordedCall:
    span: Span
    trace: Trace
    questions: list[Any]  # what it asked by `interrupt()`
    is_used: bool = False

    @property
    def inner(self) -> Iterator[Span]:
        level = [self.span]
        while level := [child for span in level for child in self.trace.children(span)]:
            yield from level


@dataclass(frozen=True)
class Match:
    call: RecordedCall
    is_exact: bool
    is_repeat: bool  # the record has fewer such calls


class RecordedCalls:
    """One for each run, since a call is used up once it has answered."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        self._lock = threading.Lock()
        self._by_name: dict[str, list[RecordedCall]] = defaultdict(list)
        for trace in traces:
            for span in trace.spans:
                if _is_call(span):
                    self._add(span, trace)

    def _add(self, span: Span, trace: Trace) -> None:
        calls = self._by_name[span.tool_name or span.name]
        questions = questions_of(span)
        for earlier in calls:
            # A call that paused is made again on resume. The two are one.
            if earlier.span.paused and _identity(earlier.span) == _identity(span):
                earlier.span, earlier.trace = span, trace
                earlier.questions += questions
                return
        calls.append(RecordedCall(span, trace, questions))

    def take(self, request: CallRequest) -> Match | None:
        """Equal calls answer in their order. One that pauses is used up by `finish`."""
        given = comparable({**request.defaults, **request.arguments})
        masked = parsed_json(configured_redactor().text(to_json(given)))
        node = request.step.attributes.get(keys.NODE) if request.step else None
        with self._lock:
            calls = self._by_name.get(request.name, [])
            forms = {call: list(_argument_forms(call.span, request)) for call in calls}
            exact = [call for call in calls if given in forms[call] or masked in forms[call]]
            found = exact or [call for call in calls if _is_reworded(call, forms[call], masked)]
            if not found:
                return None

            def rank(call: RecordedCall) -> tuple[bool, bool, float]:
                distance = 0.0 if exact else -_likeness(forms[call], masked)
                return call.span.node != node, call.is_used, distance

            call = min(found, key=rank)
            if is_repeat := call.is_used:
                call = min(reversed(found), key=rank)
            call.is_used = call.is_used or not call.questions
            return Match(call, bool(exact), is_repeat)

    def finish(self, call: RecordedCall) -> None:
        call.is_used = True

    def named(self, name: str) -> list[Span]:
        return [call.span for call in self._by_name.get(name, [])]


def _is_call(span: Span) -> bool:
    if span.tool_name is not None:
        return not (span.status == "error" and _NO_SUCH_TOOL in (span.output or ""))
    return span.span_type == "retrieval" or span.retrieved_context is not None


def _identity(span: Span) -> tuple[str | None, str | None]:
    return span.tool_call_id, span.input


def _argument_forms(span: Span, request: CallRequest) -> Iterator[Any]:
    """A span holds arguments by name, but a lone one bare, and text may read as JSON."""
    first = next(iter(request.arguments), "input")
    forms: list[Mapping[str, Any]] = [] if span.tool_args is None else [span.tool_args]
    if span.input is None and not span.tool_args and keys.RESULT_TYPES in span.attributes:
        forms.append({})
    if span.input is not None and (span.tool_args is None or keys.INPUT in span.attributes):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(span.input)
            forms += [{first: value}, value] if isinstance(value, dict) else [{first: value}]
        forms.append({first: span.input})
    return (comparable({**request.defaults, **form}) for form in forms)


def _is_reworded(call: RecordedCall, forms: list[Any], given: dict[str, Any]) -> bool:
    """Whether it only searched, and all that differs is the words that it searched for."""
    span, inner = call.span, list(call.inner)
    searches = [s for s in (span, *inner) if s.span_type == "retrieval" or s.retrieved_context]
    if not searches or any(each.tool_name for each in inner):
        return False
    if span.is_node:  # its argument is the whole state, which any change to the agent may touch
        return not span.tool_name
    queries = {each.query_text for each in searches}
    for form in forms:
        differing = [name for name in {**form, **given} if form.get(name) != given.get(name)]
        if len(differing) == 1 and isinstance(old := form.get(differing[0]), str):
            is_named_query = old == query_in(form)
            if (is_named_query or old in queries) and isinstance(given.get(differing[0]), str):
                return searches[0] is span or _gives_findings(call, old, is_named_query)
    return False


def _gives_findings(call: RecordedCall, query: str, is_named_query: bool) -> bool:
    """Whether a tool's result is what it found, and not the receipt of an action that it took."""
    rest = output = call.span.output or ""
    chunks = [chunk for each in call.inner for chunk in each.retrieved_context or ()]
    for chunk in chunks:
        rest = rest.replace(chunk, "").replace(to_json(chunk)[1:-1], "")
    if not is_named_query:
        return rest != output and query not in rest
    is_summary = any(each.span_type == "generation" for each in call.inner)
    return (
        is_summary
        or not chunks
        or any(chunk[:_QUOTED].strip() in output for chunk in chunks)
        or rest != output
    )


def _likeness(forms: list[Any], given: Any) -> float:
    words = to_json(given).lower().split()
    return max(
        (
            SequenceMatcher(None, to_json(form).lower().split(), words).quick_ratio()
            for form in forms
        ),
        default=0.0,
    )
