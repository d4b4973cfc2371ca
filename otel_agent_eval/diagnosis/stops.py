"""Finds the replies that a limit on tokens cut off."""

from collections.abc import Iterator, Sequence

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects.values import whole_number
from otel_agent_eval.conventions.finish_reasons import token_limit_reason
from otel_agent_eval.conventions.simulated_turns import turns_of
from otel_agent_eval.diagnosis.finding import Finding, detector
from otel_agent_eval.diagnosis.writers import reply_of
from otel_agent_eval.model import Score, Span, Trace

_LABEL_TOKENS = 16  # a classifier or a guard is given so few on purpose
_ENDING = 80  # characters


@detector(version="1")
def cut_off(trace: Trace, scores: Sequence[Score]) -> Iterator[Finding]:
    """A fault if the run ends on the cut reply. One that other steps made up for is info."""
    for turn in turns_of(trace) or [trace]:
        calls = [span for span in turn.run_spans if span.span_type == "generation"]
        cut = {call.span_id: why for call in calls if (why := token_limit_reason(call, turn))}
        if not cut:
            continue
        # A framework's span may repeat what the span of the provider's client says.
        wrappers = {above.span_id for key in cut for above in turn.ancestors(turn.span(key))}
        calls = sorted((c for c in calls if c.span_id not in wrappers), key=lambda c: c.end_ns)
        endings = [reply_of(call)[-_ENDING:] for call in calls]
        answer = (turn.output or "").strip()
        reach = [answer.rfind(end) + len(end) if end and end in answer else 0 for end in endings]
        furthest = max(reach, default=0)  # a later call may have gone on from where one was cut
        for call, ending, reached in zip(calls, endings, reach, strict=True):
            if call.span_id not in cut:
                continue
            is_label = _is_label(call)
            ends_answer = 0 < reached == furthest and (ending == answer or not is_label)
            is_last = call is calls[-1] and not is_label and not (furthest and ending)
            if ends_answer or is_last or not is_label:
                yield _finding(call, cut[call.span_id], ending, is_fault=ends_answer or is_last)


def _is_label(call: Span) -> bool:
    limit = whole_number(call.attributes.get(keys.MAX_TOKENS)) or call.output_tokens
    return limit is not None and 0 < limit <= _LABEL_TOKENS


def _finding(call: Span, why: str, ending: str, *, is_fault: bool) -> Finding:
    after = f" after {call.output_tokens:,} tokens" if call.output_tokens else ""
    remedy = "shorten the prompt" if "context" in why else "raise max_tokens, or ask for less"
    reply = "the reply" if is_fault else "a reply before the answer"
    return Finding(
        "cut_off",
        call.span_id,
        reason=f"{reply} was cut off{after}, with the finish reason {why}: {remedy}",
        severity="fault" if is_fault else "info",
        quote=ending or None,
    )
