"""Finds in a trace the values that a selector stands for."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.model import Span, Trace

SPAN_FIELDS = frozenset(
    [field.name for field in dataclasses.fields(Span)] + ["status", "duration_ms", "step_name"]
)


@dataclass(frozen=True, slots=True)
class Selected:
    """A value, the span that it was read from, and its place if it was an item of a list."""

    value: Any
    span: Span | None
    index: int | None = None


@dataclass(frozen=True, kw_only=True)
class SpanQuery:
    """Which spans a selector reads. Selectors with equal queries are paired span by span."""

    span_type: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    node: tuple[str, ...] = ()
    attributes: tuple[tuple[str, Any], ...] = ()
    under: "SpanQuery | None" = None
    where: Callable[[Span], object] | None = None

    def find(self, trace: Trace) -> list[Span]:
        spans = [span for span in trace.spans if self._accepts(span)]
        if self.under is None:
            return spans
        above = {span.span_id for span in self.under.find(trace)}
        return [span for span in spans if any(a.span_id in above for a in trace.ancestors(span))]

    def _accepts(self, span: Span) -> bool:
        return bool(
            (not self.span_type or span.span_type in self.span_type)
            and (not self.name or span.name in self.name or span.step_name in self.name)
            and (not self.node or span.node in self.node)
            and all(_read(span, key) == value for key, value in self.attributes)
            and (self.where is None or self.where(span))
        )

    def __str__(self) -> str:
        parts = [
            f"{option} {' or '.join(map(repr, values))}"
            for option in ("span_type", "name", "node")
            if (values := getattr(self, option))
        ]
        parts += [f"{key} = {value!r}" for key, value in self.attributes]
        if self.under:
            parts.append(f"an ancestor {self.under}")
        if self.where:
            parts.append(f"where={getattr(self.where, '__name__', 'a predicate')}")
        return f"span with {' and '.join(parts)}" if parts else "span"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The options that a `Selector` has been given."""

    source: SpanQuery | str  # or "input", "output", "trace"
    field: str | Callable[[Span], Any] | None = None
    fans_out: bool = False
    pools: bool = False
    optional: bool = False
    keeps_span: bool = False

    def select(self, trace: Trace) -> list[Selected]:
        return [item for match in self.matches(trace) for item in self.items(match)]

    def matches(self, trace: Trace) -> list[Selected]:
        """One whole value per span that has one."""
        if isinstance(self.source, SpanQuery):
            spans = self.source.find(trace)
            if "retrieval" in self.source.span_type or self.field == "retrieved_context":
                spans = _without_wrapped_retrievals(spans, trace)
            found = [Selected(_read(span, self.field), span) for span in spans]
        elif self.source == "input":
            found = [Selected(trace.input, trace.entry)]
        elif self.source == "output":
            found = [Selected(trace.output, trace.entry)]
        else:
            found = [Selected(trace, None)]
        return [match for match in found if match.value is not None]

    def items(self, match: Selected) -> list[Selected]:
        if (self.fans_out or self.pools) and isinstance(match.value, list | tuple):
            return [Selected(item, match.span, index) for index, item in enumerate(match.value)]
        return [match]

    def was_cut(self, span: Span) -> bool:
        """Whether the payload cap cut the text that this selector reads from the span."""
        field = self.field if isinstance(self.source, SpanQuery) else f"record_{self.source}"
        return field in span.truncated

    def why_empty(self, trace: Trace) -> str:
        if not isinstance(self.source, SpanQuery):
            return _why_no(self.source, trace)
        if not self.source.find(trace):
            return f"the trace has no {self.source}"
        field = getattr(self.field, "__name__", self.field)
        if self.matches(trace):
            return f"{field} is empty on every {self.source}"
        return f"no {self.source} has {field}"


def how_to_name(option: str) -> str:
    return f"name its key with {option}= in configure(), record() or evaluate()"


def _why_no(text: str, trace: Trace) -> str:
    """Why a record has no input or no output, and what to do about it."""
    missing, entry = f"the record has no {text}", trace.entry
    if trace.duration_ms is None:
        return f"{missing}: its run has not ended, or was killed"
    if entry is None:
        return f"{missing}: put @instrument on the function that answers"
    if name := entry.attributes.get(keys.MAIN_RUN):
        return f"{missing}: run_name is {name!r}, but the run is named {entry.name!r}"
    if text == "output" and (trace.status == "error" or trace.paused):
        return f"{missing}: the run {'is paused' if trace.paused else 'failed'}"
    if entry.input is None and entry.output is None and trace.input is None:
        return f"{missing}: no text was captured; see capture_content="
    return f"{missing}; if the state holds it, {how_to_name(text)}"


def _read(span: Span, field: str | Callable[[Span], Any] | None) -> Any:
    if field is None:
        return span
    if callable(field):
        return field(span)
    value = getattr(span, field) if field in SPAN_FIELDS else None
    return span.attributes.get(field) if value is None else value


def _without_wrapped_retrievals(spans: list[Span], trace: Trace) -> list[Span]:
    # The outer retrieval's context is what went on to the answer, after any filter or reranker.
    outer = {
        span.span_id
        for span in spans
        if span.span_type == "retrieval" and span.retrieved_context is not None
    }
    return [
        span
        for span in spans
        if span.span_type != "retrieval"
        or not any(ancestor.span_id in outer for ancestor in trace.ancestors(span))
    ]
