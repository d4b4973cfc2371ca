"""Finds a finished run's question and answer. The view `_exchanges` states the same rules in SQL.

They are those of its entry. Where another tracer's entry has none, its model calls have them.
"""

from collections.abc import Sequence

from otel_agent_eval.model.span import SCOPE, Span


def exchange(spans: Sequence[Span], entry: Span | None) -> tuple[str | None, str | None]:
    question, answer = (entry.record_input, entry.record_output) if entry else (None, None)
    if entry and entry.scope == SCOPE:
        return question, answer
    during = [s for s in spans if not entry or entry.start_ns <= s.start_ns <= entry.end_ns]
    calls = [span for span in during if _is_call_with_text(span)]
    asked = (call for call in calls if call.record_input is not None)
    first = min(asked, key=lambda call: (call.start_ns, call.span_id), default=None)
    first_question = first.record_input if first else None
    # A graph's state tells whether it answered, and a failed run did not.
    may_borrow = not (any(span.is_node for span in during) or (entry and entry.status == "error"))
    if any(span.paused for span in during):  # other tracers mark only the node that paused
        answer = None
    elif answer is None and may_borrow:
        answer = _last_reply(calls, first_question)
    return first_question if question is None else question, answer


def _is_call_with_text(span: Span) -> bool:
    has_text = span.record_input is not None or span.record_output is not None
    return has_text and span.span_type == "generation" and span.scope != SCOPE


def _last_reply(calls: list[Span], question: str | None) -> str | None:
    """Beside a reply in prose to the question, one in JSON is a guardrail's verdict."""
    prose = [call for call in calls if not (call.record_output or "").startswith("{")]
    if question is not None and any(c.record_output and c.record_input == question for c in prose):
        calls = prose
    last = max(calls, key=lambda call: (call.end_ns, call.span_id), default=None)
    return last.record_output if last else None
