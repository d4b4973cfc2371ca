"""Chooses and orders the spans that make a trajectory. The view `_steps` has the same rules in SQL.

A step is a graph node or a tool call, once: however many spans report it, and however often code
tried it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from otel_agent_eval.model.span import Span

_SERVER, _CLIENT = 2, 3  # in OTLP's SpanKind
_LEVELS_IN_ATTEMPT = 3  # as in the view, where each costs a join


def steps_of(spans: Sequence[Span]) -> list[Span]:
    """`spans` are in the order of a `Trace`."""
    named = [span for span in spans if span.step_name is not None]
    left_out = {*repeated_reports(named), *_earlier_attempts(spans, named)}
    return [step for step in _ordered(named) if step.span_id not in left_out]


def repeated_reports(spans: Collection[Span]) -> Iterator[str]:
    """The ids of the spans of a tool call that another span has reported already.

    A framework's tool, an MCP client and an MCP server may each have one, and so may two tracers.
    """
    calls = {span.span_id: span for span in spans if span.tool_name is not None}
    ends: dict[tuple[str | None, int], int] = defaultdict(lambda: -1)
    scopes: dict[tuple[str | None, str], str] = {}
    for call in sorted(calls.values(), key=lambda c: (c.start_ns, _distance(c), c.scope or "")):
        name, distance, scope = call.tool_name or "", _distance(call), call.scope or ""
        above = calls.get(call.parent_span_id or "")
        # A framework may put the server's name before the tool's.
        is_passed_on = (
            above is not None
            and (distance + _distance(above) > 0 or (above.scope or "") != scope)
            and (above.tool_name or "").endswith(name)
        )
        # By time, since other spans may lie between them, and SQL on Spark cannot walk a tree.
        is_inside = any(ends[name, nearer] >= call.end_ns for nearer in range(distance))
        is_traced_twice = (
            distance == 0
            and call.tool_call_id is not None
            and scopes.setdefault((name, call.tool_call_id), scope) != scope
        )
        ends[name, distance] = max(ends[name, distance], call.end_ns)
        if is_passed_on or is_inside or is_traced_twice:
            yield call.span_id


def _distance(call: Span) -> int:
    """0 for the agent's own span of a call, 1 for a client's and 2 for a server's."""
    if call.kind == _SERVER or call.has_remote_parent:
        return 2
    return int(call.kind == _CLIENT or call.name.startswith("tools/call"))


def _earlier_attempts(spans: Sequence[Span], named: list[Span]) -> Iterator[str]:
    """The ids of the steps that failed and were tried again, and of those repeated with them."""
    if all(step.status != "error" for step in named):
        return
    spans, named = [s for s in spans if not s.is_open], [s for s in named if not s.is_open]
    attempts: dict[tuple[object, ...], list[Span]] = defaultdict(list)
    replies: Counter[str | None] = Counter()  # after a new reply, it is the model that asks again
    for _, group in groupby(spans, key=lambda span: span.start_ns):
        together = list(group)
        replies.update(s.parent_span_id for s in together if s.span_type == "generation")
        for span in (span for span in together if span.step_name is not None):
            above = span.parent_span_id
            call = span.tool_call_id, repr(span.tool_args), replies[above]
            attempts[above, span.step_name, span.step, call].append(span)
    retried: dict[str | None, int] = {}
    for alike in attempts.values():
        last = max(alike, key=lambda s: (s.start_ns, s.end_ns, s.status == "ok", s.span_id))
        for attempt in alike:
            if (
                attempt.status == "error"
                and attempt is not last
                and last.start_ns >= attempt.end_ns
            ):
                retried[attempt.span_id] = attempt.end_ns
    yield from filter(None, retried)
    parents = {span.span_id: span.parent_span_id for span in spans}
    last_start = {(step.step_name, step.step): step.start_ns for step in named}
    # A tool call that succeeded twice has acted twice, so it stays.
    for step in (step for step in named if step.is_node or step.status == "error"):
        above = step.parent_span_id
        for _ in range(_LEVELS_IN_ATTEMPT):
            latest = last_start[step.step_name, step.step]
            if above in retried and latest >= retried[above] and latest > step.start_ns:
                yield step.span_id
            above = parents.get(above or "")


def _ordered(named: list[Span]) -> Iterator[Span]:
    """On a coarse clock, steps start together. Then supersteps and ends tell their order."""
    by_id = {step.span_id: step for step in named}

    def holder(step: Span) -> Span:
        return step if step.is_node else by_id.get(step.parent_span_id or "", step)

    for _, group in groupby(named, key=lambda step: step.start_ns):
        if len(together := list(group)) == 1:
            yield from together
            continue
        ends: dict[str, int] = {}  # of each set of siblings; the outer ones end later
        for step in together:
            ends.setdefault(holder(step).parent_span_id or "", step.end_ns)
        places = {}
        for step in together:
            held = holder(step)
            above = held.parent_span_id or ""
            place = -ends[above], above, held.step or 0, held.end_ns, held is not step, step.end_ns
            places[*place, step.span_id] = step
        yield from (places[place] for place in sorted(places))
