"""What the agent did between the question and its answer, with each finding at its place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from otel_agent_eval.conventions.tool_errors import reported_error
from otel_agent_eval.diagnosis import Finding
from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.conversation import messages_in
from otel_agent_eval.model.steps import repeated_reports

_SHORT_RUN = 5  # more steps than this in a row, with nothing wrong in them, are folded
_MOST_SHOWN = 100  # of the steps with something wrong, and of the others


@dataclass
class Step:
    """A tool call, a search, what a model said beside its calls, or a span with a finding."""

    span: Span
    said: str | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_call(self) -> bool:
        return self.span.tool_name is not None or self.span.span_type in ("tool", "retrieval")

    @property
    def error(self) -> str | None:
        if self.span.status == "error" and not self.span.cancelled:
            return self.span.status_message or "no reason was given"
        return reported_error(self.span.output) if self.is_call else None


@dataclass(frozen=True)
class Stretch:
    steps: list[Step]
    is_folded: bool
    n_left_out: int


@dataclass(frozen=True)
class Conversation:
    stretches: list[Stretch]
    of_answer: list[Finding]  # and those of the run as a whole


def of(trace: Trace, findings: Sequence[Finding]) -> Conversation:
    steps, repeated = {}, set(repeated_reports(trace.spans))
    for span in trace.run_spans:
        if (step := Step(span, _remark(span, trace))).said or step.is_call:
            is_inner = span.tool_name is None and any(s.tool_name for s in trace.ancestors(span))
            if not is_inner and span.span_id not in repeated:
                steps[span.span_id] = step
    spans = {span.span_id: span for span in trace.spans}
    of_answer = []
    for finding in findings:
        place = spans.get(finding.span_id or "")
        if place is None or _is_of_answer(finding, place, trace):
            of_answer.append(finding)
        else:
            steps.setdefault(place.span_id, Step(place)).findings.append(finding)
    ordered = [steps[span_id] for span_id in spans if span_id in steps]
    return Conversation(_stretches(ordered), of_answer)


def _remark(span: Span, trace: Trace) -> str | None:
    """What a model wrote in a message that also calls tools."""
    if span.span_type != "generation" or trace.children(span):
        return None
    said = "\n\n".join(m.text for m in messages_in(span.output) if m.calls_tools and m.text.strip())
    return said if said and said != trace.output else None


def _is_of_answer(finding: Finding, span: Span, trace: Trace) -> bool:
    if Step(span).is_call:
        return False
    answer = (trace.output or "").strip()
    quote = (finding.quote or "").removesuffix("…")
    is_writer = any(message.text.strip() == answer for message in messages_in(span.output)[-1:])
    return span is trace.entry or bool(answer and (is_writer or (quote and quote in answer)))


def _stretches(steps: list[Step]) -> list[Stretch]:
    stretches: list[Stretch] = []
    room = dict.fromkeys((True, False), _MOST_SHOWN)
    for is_wrong, group in groupby(steps, lambda step: bool(step.findings or step.error)):
        run = list(group)
        shown = run[: room[is_wrong]]
        room[is_wrong] -= len(shown)
        n_left_out = len(run) - len(shown)
        if not shown and stretches and not stretches[-1].steps:
            n_left_out += stretches.pop().n_left_out
        stretches.append(Stretch(shown, not is_wrong and len(shown) > _SHORT_RUN, n_left_out))
    return stretches
