"""Chooses the run that a record is about, when one request holds several.

A request may run a moderation graph, the agent, and a graph that writes a title. The view
`_entries` states the same rules in SQL.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter

from otel_agent_eval.model.span import SCOPE, Span

_start = attrgetter("start_ns")
_attempt = attrgetter("name", "session_id", "record_input")


def main_entry(spans: Sequence[Span]) -> Span | None:
    """The entry that did the work, or None if no entry has ended."""
    entries = [span for span in spans if span.is_entry]
    if len(entries) < 2:
        return next(iter(entries), None)
    lookups = sorted((s for s in spans if s.span_type in ("retrieval", "tool")), key=_start)
    has_agent_text = any(each.span_type == "agent" and not _is_blank(each) for each in entries)
    # Many frameworks put no text on their outer spans, so prefer an agent span that has some.
    holders = [e for e in entries if e.scope == SCOPE or not (_is_blank(e) and has_agent_text)]
    nested = set(_nested(entries, holders))
    last_attempts = {_attempt(entry): entry for entry in sorted(entries, key=_start)}

    def rank(entry: Span) -> tuple[object, ...]:
        is_agent, output = entry.span_type == "agent", entry.record_output or ""
        first = bisect_left(lookups, entry.start_ns, key=_start)
        begun = lookups[first : bisect_right(lookups, entry.end_ns, key=_start)]
        return (
            # Ours is blank if `run_name` passed it over.
            _is_blank(entry) and (entry.scope == SCOPE or has_agent_text),
            entry.span_type in ("retrieval", "tool"),  # it only served the run that answered
            entry.span_id in nested,
            is_continued_by(entry, last_attempts[_attempt(entry)]),
            entry.session_id is None,
            -sum(_is_during(span, entry) for span in begun),
            not is_agent,
            entry.status != "error",
            output.startswith("{"),
            -len(output),
            -entry.end_ns,
            entry.span_id,
        )

    return min(entries, key=rank)


def is_continued_by(entry: Span, later: Span) -> bool:
    """Whether a later run resumed this one, or tried it again."""
    return (
        (entry.paused or entry.status == "error")
        and later.start_ns > entry.start_ns
        and _attempt(later) == _attempt(entry)
    )


def _is_blank(entry: Span) -> bool:
    return entry.record_input is None and entry.record_output is None


def _nested(entries: list[Span], holders: list[Span]) -> Iterator[str]:
    """The ids of the entries inside a holder. Each is compared only with those still running."""
    by_id = {holder.span_id: holder for holder in holders}
    running: list[Span] = []
    for entry in sorted(entries, key=lambda span: (span.start_ns, -span.end_ns)):
        running = [other for other in running if other.end_ns >= entry.start_ns]
        outer = filter(None, (by_id.get(entry.parent_span_id or ""), *running))
        is_agent = entry.span_type == "agent"
        if any(_is_inside(entry, o) for o in outer if o.span_type == "agent" or not is_agent):
            yield entry.span_id
        if entry.span_id in by_id:
            running.append(entry)


def _is_inside(entry: Span, other: Span) -> bool:
    # By time, since SQL on Spark cannot walk a tree. Runs side by side share their parent.
    is_shorter = entry.duration_ms < other.duration_ms
    return entry.parent_span_id == other.span_id or (
        entry.parent_span_id != other.parent_span_id and _is_during(entry, other) and is_shorter
    )


def _is_during(span: Span, entry: Span) -> bool:
    return entry.start_ns <= span.start_ns and span.end_ns <= entry.end_ns
