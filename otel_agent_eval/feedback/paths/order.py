"""Which of a trace's steps came before which. Steps in parallel branches have no order."""

from collections import defaultdict
from collections.abc import Sequence

from otel_agent_eval.feedback.paths.requests import last_requests_in, requests_in
from otel_agent_eval.model import Span, Trace


def steps_taken(trace: Trace) -> list[Span]:
    """The trace's steps. One that paused and was run again on resume counts once."""
    steps = trace.steps
    return [
        step
        for index, step in enumerate(steps)
        if not step.paused
        or not any(
            later.step_name == step.step_name and later.start_ns >= step.end_ns
            for later in steps[index + 1 :]
        )
    ]


def predecessors(trace: Trace, chosen: Sequence[Span]) -> list[int]:
    """For each chosen step, a bit mask of the chosen steps that came before it."""
    bits = {span.span_id: 1 << index for index, span in enumerate(chosen)}
    inner: dict[str | None, list[Span]] = defaultdict(list)
    for step in trace.steps:
        outer = (span.span_id for span in trace.ancestors(step) if span.step_name is not None)
        inner[next(outer, None)].append(step)
    turns = _model_turns(trace)
    before: dict[str, int] = {}

    def visit(parent: str | None, inherited: int) -> int:
        branches: list[tuple[Span, int]] = []
        everything = 0
        for step in inner[parent]:
            mask = inherited
            for earlier, branch in branches:
                if branch and not _parallel(earlier, step, turns):
                    mask |= branch
            before[step.span_id] = mask
            own = bits.get(step.span_id, 0)
            branches.append((step, own | visit(step.span_id, mask | own)))
            everything |= branches[-1][1]
        return everything

    visit(None, 0)
    return [before.get(span.span_id, 0) for span in chosen]


def _parallel(first: Span, second: Span, turns: dict[str, str]) -> bool:
    of_one_graph = (
        first.is_node and second.is_node and first.parent_span_id == second.parent_span_id
    )
    if of_one_graph and first.step is not None and second.step is not None:
        return first.step == second.step
    if first.span_id in turns and turns[first.span_id] == turns.get(second.span_id):
        return True
    return second.start_ns < first.end_ns


def _model_turns(trace: Trace) -> dict[str, str]:
    """For each tool span, the span that holds the message which asked for it."""
    turns: dict[str, str] = {}
    asked_by: dict[str | None, str] = {}
    for span in trace.spans:
        if span.span_type == "generation":
            requests = requests_in(span.output)
        elif span.is_node and sum(bool(child.tool_name) for child in trace.children(span)) > 1:
            # No traced model may have written it: it came before a pause, or from plain code.
            requests = last_requests_in(span.input)
        else:
            requests = []
        for request in requests:
            asked_by[request.call_id or request.name] = asked_by[request.name] = span.span_id
        if span.tool_name and (turn := asked_by.get(span.tool_call_id or span.tool_name)):
            turns[span.span_id] = turn
    return turns
