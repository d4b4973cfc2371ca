"""One record for a model: its findings, its transcript and its tree, or one span whole."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from otel_agent_eval.model import InputError, Span, Trace
from otel_agent_eval.model.conversation import messages_in
from otel_agent_eval.model.tree import in_tree_order
from otel_agent_eval.server.mcp.answers import (
    LONG_LIMIT,
    as_text,
    cut,
    fenced,
    largest,
    line,
    shortened,
)
from otel_agent_eval.service import Row
from otel_agent_eval.service.records import RecordView

_FEW, _BRIEF = 4, 160  # the spans, and the characters of a text, that are worth showing at all
_DEEPEST = 12
_OF_RECORD = ("trace_id", "app", "version", "status", "session_id", "user_id")
_OF_FINDING = ("cause", "severity", "span_id", "span_name", "node", "reason", "quote", "judge")
_READ_LAST = ("attributes", "resource")  # they mostly repeat the other fields


class _Widths(NamedTuple):
    """Of the texts of the span at fault."""

    input: int
    output: int  # and its error


def overview(record: RecordView, ratings: list[Row], limit: int) -> str:
    """The span at fault has the first claim on the room. Then come more spans, then more text."""
    write = _Overview(record, ratings).write

    def room(widths: Callable[[int], _Widths], share: float) -> int:
        """All that it needs if that leaves room for a little else, or otherwise a share."""
        if len(write(widths(limit), _FEW, _BRIEF // 3)) < limit:
            return limit
        return largest(lambda width: write(widths(width), 0, 0), limit, limit * share)

    # What it gave is usually what is wrong, and what it was given may be a whole conversation.
    gave = room(lambda width: _Widths(min(width, 2 * _BRIEF), width), 0.6)
    given = room(lambda width: _Widths(width, gave), 0.7)
    fault = _Widths(max(given, min(gave, 2 * _BRIEF)), gave)
    most = min(
        len(record.trace.spans) + len(record.scores) + len(record.findings) + 20, limit // 40
    )
    count = largest(lambda count: write(fault, count, _BRIEF), most, limit)
    return write(fault, count, largest(lambda width: write(fault, count, width), limit, limit))


def whole_span(trace: Trace, span_id: str, offset: int) -> str:
    """Every field, uncut. `offset` counts through their texts, one after another."""
    span = next((each for each in trace.spans if each.span_id == span_id.strip().lower()), None)
    if span is None:
        raise InputError(f"the record has no span {span_id!r:.60}: leave span_id out to list them")
    values = {each.name: getattr(span, each.name) for each in dataclasses.fields(span)}
    values["events"] = [{"name": each.name, **each.attributes} for each in span.events]
    texts = {
        name: as_text(values[name])
        for name in sorted(values, key=_READ_LAST.__contains__)
        if values[name] or (values[name] is not None and name in ("retrieved_context", "output"))
    }
    total = sum(map(len, texts.values()))
    if offset >= total:
        raise InputError(f"the span has {total} characters, so offset must be lower")

    def write(size: int) -> str:
        lines, start = [], offset
        for name, text in texts.items():
            if (piece := text[max(start, 0) : max(start + size, 0)]) or (not text and start <= 0):
                lines.append(line({name: piece}))
            start -= len(text)
        more = f"It goes on, to {total} characters: call again with offset={offset + size}."
        return fenced(lines, [more if offset + size < total else "That is the end of the span."])

    return write(largest(write, min(total - offset, LONG_LIMIT), LONG_LIMIT))


class _Overview:
    def __init__(self, record: RecordView, ratings: list[Row]) -> None:
        self._record, self._ratings, trace = record, ratings, record.trace
        self._history = trace.history
        self._tree = list(in_tree_order(trace))
        self._first = next((each for each in record.findings if each.severity == "fault"), None)
        at = self._first.span_id if self._first else None
        self._fault = next((span for span in trace.spans if span.span_id == at), None)
        self._fault_texts = _texts(self._fault) if self._fault else {}
        self._causes = {each.span_id: each.cause for each in reversed(record.findings)}
        self._ranked = self._by_interest()
        self._facts = {name: getattr(trace, name) for name in _OF_RECORD}
        self._facts |= {"start_time": record.summary["start_time"], "spans": len(trace.spans)}
        self._exchange = trace.input, trace.output
        self._steps = [(span, step) for span in trace.spans if (step := _step(span))]

    def write(self, fault: _Widths, count: int, width: int) -> str:
        """`count` limits the spans and every other list, and `width` limits a text."""
        shown = {span.span_id for span in self._ranked[: count + 1]}
        found = [{name: getattr(f, name) for name in _OF_FINDING} for f in self._record.findings]
        scores = [
            {"feedback": s.feedback, "value": s.value and round(s.value, 3), "reason": s.reason}
            | ({} if s.status == "ok" else {"status": s.status})
            for s in self._record.scores
        ]
        ratings = [{k: r.get(k) for k in ("source", "rating", "note")} for r in self._ratings]
        sections = {
            "record": [line(shortened(self._facts, width))],
            "findings": [
                *_first(found[:1], 1, max(min(fault.output, 600), width)),
                *_first(found[1:], count // 2, width),
            ],
            "span at fault": [*self._at_fault(fault)],
            "scores": _first(scores, count // 2, width),
            "ratings": _first(ratings, count // 4, width),
            "transcript": [*self._transcript(shown, count // 4, width)],
            "tree [span_id, name, type, milliseconds, marks]": [*self._branches(shown, width)],
        }
        lines = (each for name, part in sections.items() if part for each in (f"{name}:", *part))
        return fenced(lines, self._notes(len(shown)))

    def _by_interest(self) -> list[Span]:
        """The fault and the way to it, other trouble, and then what happened nearest to it."""
        trace = self._record.trace
        centre = self._fault or trace.spans[-1]
        around = [span.span_id for span in trace.ancestors(centre)]
        way = {*around[:2], *around[-1:]}
        middle = next(n for n, span in enumerate(trace.spans) if span is centre)
        failed = [n for n, span in enumerate(trace.spans) if span.status == "error"]
        trouble = {*sorted(failed, key=lambda n: abs(n - middle))[:_FEW]}

        def rank(place: int) -> tuple[bool, bool, bool, int]:
            span = trace.spans[place]
            is_trouble = place in trouble or span.span_id in self._causes
            # The calls that a reply rests on tell more than the nodes around them.
            is_call = span.tool_name is not None or span.retrieved_context is not None
            distance = abs(place - middle) * (1 if is_call else 4)
            return span is not centre, span.span_id not in way, not is_trouble, distance

        return [trace.spans[place] for place in sorted(range(len(trace.spans)), key=rank)]

    def _at_fault(self, widths: _Widths) -> Iterator[str]:
        if self._fault and self._first:
            span, quote = self._fault, self._first.quote
            facts = {"span_id": span.span_id, "name": span.name, "type": span.span_type}
            yield line(
                shortened(facts | {"node": span.node, "model": span.model}, min(*widths, 80))
            )
            for name, text in self._fault_texts.items():
                yield line(
                    {name: cut(text, widths.input if name == "input" else widths.output, quote)}
                )

    def _transcript(self, shown: set[str], turns: int, width: int) -> Iterator[str]:
        earlier = [{"role": turn["role"], "text": turn["content"]} for turn in self._history]
        yield from reversed(_first(earlier[::-1], turns, width))
        question, answer = self._exchange
        yield line(shortened({"role": "user", "text": question}, 3 * width))
        skipped = 0
        for span, step in self._steps:
            if span.span_id not in shown:
                skipped += 1
            elif step.get("text") is None or step["text"] != answer:
                yield from _left_out(skipped)
                yield line(shortened(step, width))
                skipped = 0
        yield from _left_out(skipped)
        if answer is not None:
            quote = self._first and self._first.quote
            yield line({"role": "assistant", "text": cut(answer, 3 * width, quote or None)})

    def _branches(self, shown: set[str], width: int) -> Iterator[str]:
        skipped = 0
        for span, depth in self._tree:
            if span.span_id not in shown:
                skipped += 1
                continue
            status = "cancelled" if span.cancelled else None if span.status == "ok" else span.status
            marks = status, self._causes.get(span.span_id), span is self._fault and "AT FAULT"
            kind = "node" if span.is_node and span.span_type == "other" else span.span_type
            row = [span.span_id, span.name, kind, round(span.duration_ms), *filter(None, marks)]
            yield from _left_out(skipped)
            yield " " * min(depth, _DEEPEST) + line(shortened(row, min(width, 80)))
            skipped = 0
        yield from _left_out(skipped)

    def _notes(self, n_shown: int) -> Iterator[str]:
        if not any(score.status == "ok" for score in self._record.scores):
            yield "It has no scores, so its answer is unchecked: run `otel-agent-eval score`."
        elif not self._first:
            yield "No fault was found in it."
        if n_shown < len(self._tree):
            yield "To list every span, query the view `spans` with the tool sql."
        yield "For one span whole, call get_record with its span_id."


def _texts(span: Span) -> dict[str, str]:
    """What went in and what came out, each once."""
    given = {
        "error": span.status_message,
        "input": span.input or span.tool_args or span.query_text,
        "output": span.output if span.retrieved_context is None else span.retrieved_context,
    }
    return {name: as_text(value) for name, value in given.items() if value is not None}


def _step(span: Span) -> dict[str, Any] | None:
    """Its line of the transcript. A node has none, since it repeats the calls inside it."""
    if span.tool_name is not None or span.retrieved_context is not None:
        role = "tool" if span.tool_name else "retriever"
        name = span.tool_name or span.name
        # A node that retrieves has the whole state as its input.
        asked = {"input": span.query_text} if span.query_text and not span.tool_name else {}
        return {"role": role, "name": name, "span_id": span.span_id, **_texts(span), **asked}
    if span.span_type == "generation":
        said = messages_in(span.output)
        if text := "\n".join(filter(None, (each.text for each in said))) if said else span.output:
            return {"role": "model", "node": span.node, "text": text}
    return None


def _first(rows: Sequence[Any], count: int, width: int) -> list[str]:
    return [*(line(shortened(row, width)) for row in rows[:count]), *_left_out(len(rows) - count)]


def _left_out(count: int) -> list[str]:
    return [line({"left_out": count})] if count > 0 else []
