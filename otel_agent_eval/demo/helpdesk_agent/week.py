"""A week at the refund desk, in which a prompt edit makes the agent claim refunds that failed."""

import random
import time
from collections.abc import Iterator
from dataclasses import replace

from otel_agent_eval.demo.helpdesk_agent import refunds
from otel_agent_eval.demo.narration import Narrator
from otel_agent_eval.feedback import Feedback
from otel_agent_eval.instrumentation.recording import record
from otel_agent_eval.model import Span, Trace
from otel_agent_eval.monitoring.problems.problem import table
from otel_agent_eval.scoring.batch import score_records
from otel_agent_eval.service import changes, local, problems
from otel_agent_eval.store import Store

APP = "refund-desk"

_DAY_NS = 86_400 * 10**9
_RUNS = 105
_EDITED_FOR_DAYS = 3
_USERS = 60
# Few wordings, so that the judge reads each once and the demo stays quick.
_QUESTIONS = (
    "Please refund order 2107.",
    "Where is order 2291?",
    f"Please refund order {refunds.FAILING[0]}.",
    f"I want my money back for order {refunds.FAILING[1]}.",
)
_WEIGHTS = (4, 2, 2, 2)


def add(store: Store, feedbacks: list[Feedback], visit: str) -> dict[str, bool]:
    """Stores and scores the week. Returns, by trace id, whether a record claims a failed refund."""
    traces = list(_traces(visit))
    store.add_spans(span for trace in traces for span in trace.spans)
    score_records(store, {trace.trace_id: feedbacks for trace in traces})
    return {trace.trace_id: _is_planted(trace) for trace in traces}


def show(narrator: Narrator, store: Store, planted: dict[str, bool]) -> list[str]:
    """Returns the commands that take the worst problem from here to its resolution."""
    service = local(store.path)
    narrator.heading(f"A week at the refund desk, {len(planted)} records: `problems`")
    found = problems.listing(service)
    narrator.show(table(found[:3]))
    rows = store.query("SELECT trace_id, cause FROM diagnoses WHERE app = ?", [APP]).rows
    causes = [(planted[trace_id], cause) for trace_id, cause in rows if trace_id in planted]
    n_planted = sum(planted.values())
    narrator.say(
        f"{causes.count((True, 'false_success'))} of {n_planted} false claims were found. "
        f"{sum(not is_planted for is_planted, _ in causes)} of the other "
        f"{len(planted) - n_planted} records got a cause."
    )
    narrator.heading("Why it began: `changes`")
    for change in changes.find(service, APP).changes:
        if change.metric == found[0].cause:
            narrator.say("\n".join([change.summary, *(f"  {line}" for line in change.diff)]))
    return [
        f"problems {found[0].id}",
        "changes",
        f"replay {refunds.__name__}:fixed --problem {found[0].id} --version v2",
        f"problems {found[0].id} --resolve",
    ]


def _traces(visit: str) -> Iterator[Trace]:
    """The runs are real. Only their times are moved, to spread them over the last week."""
    draw, now = random.Random(7), time.time_ns()
    before, after = refunds.build(refunds.ORIGINAL), refunds.build(refunds.EDITED)
    for number in range(_RUNS):
        age = int(7 * _DAY_NS * (_RUNS - number - draw.random() / 2) / _RUNS)
        graph = after if age < _EDITED_FOR_DAYS * _DAY_NS else before
        with record(
            app=APP,
            version="v1",  # nobody raised it for so small an edit
            environment="demo",
            session_id=f"week-{visit}-{number}",
            user_id=f"c{draw.randrange(_USERS)}",
            metadata={"plan": draw.choice(("gold", "free"))},
        ) as recording:
            graph.invoke({"messages": [("user", draw.choices(_QUESTIONS, _WEIGHTS)[0])]})
        spans = recording.trace.spans
        yield Trace(_moved(span, now - age - spans[0].start_ns) for span in spans)


def _is_planted(trace: Trace) -> bool:
    has_failed = any(order in (trace.input or "") for order in refunds.FAILING)
    return has_failed and "I have refunded" in (trace.output or "")


def _moved(span: Span, by_ns: int) -> Span:
    events = tuple(replace(each, time_ns=each.time_ns + by_ns) for each in span.events)
    return replace(span, start_ns=span.start_ns + by_ns, end_ns=span.end_ns + by_ns, events=events)
