"""Chooses the run that a record is about, when one request holds several.

A request may run a moderation graph, the agent, and a graph that writes a title. The view
`_entries` states the same rules in SQL.
"""

from collections.abc import Sequence

from otel_agent_eval.model.span import SCOPE, Span


def main_entry(spans: Sequence[Span]) -> Span | None:
    """The entry that did the work, or None if no entry has ended."""
    entries = [span for span in spans if span.is_entry]
    if len(entries) < 2:
        return next(iter(entries), None)
    lookups = [span for span in spans if span.span_type in ("retrieval", "tool")]
    has_agent_text = any(each.span_type == "agent" and not _is_blank(each) for each in entries)
    # Many frameworks put no text on their outer spans, so prefer an agent span that has some.
    holders = [e for e in entries if e.scope == SCOPE or not (_is_blank(e) and has_agent_text)]

    def rank(entry: Span) -> tuple[object, ...]:
        is_agent, output = entry.span_type == "agent", entry.record_output or ""
        outer = [other for other in holders if other.span_type == "agent" or not is_agent]
        return (
            # Ours is blank if `run_name` passed it over.
            _is_blank(entry) and (entry.scope == SCOPE or has_agent_text),
            entry.span_type in ("retrieval", "tool"),  # it only served the run that answered
            any(_is_inside(entry, other) for other in outer),
            any(is_continued_by(entry, other) for other in entries),
            entry.session_id is None,
            -sum(_is_during(span, entry) for span in lookups),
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
        and (later.name, later.session_id, later.record_input)
        == (entry.name, entry.session_id, entry.record_input)
    )


def _is_blank(entry: Span) -> bool:
    return entry.record_input is None and entry.record_output is None


def _is_inside(entry: Span, other: Span) -> bool:
    # By time, since SQL on Spark cannot walk a tree. Runs side by side share their parent.
    is_shorter = entry.duration_ms < other.duration_ms
    return entry.parent_span_id == other.span_id or (
        entry.parent_span_id != other.parent_span_id and _is_during(entry, other) and is_shorter
    )


def _is_during(span: Span, entry: Span) -> bool:
    return entry.start_ns <= span.start_ns and span.end_ns <= entry.end_ns
