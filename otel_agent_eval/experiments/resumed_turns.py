"""Finds the records that make up one turn, which an approval splits over several requests."""

from dataclasses import replace
from typing import Any

from otel_agent_eval.experiments.inputs import graph_runs, is_resume
from otel_agent_eval.experiments.runs import Run
from otel_agent_eval.model import Trace
from otel_agent_eval.statistics import total_usage
from otel_agent_eval.store import Store


def whole_turn(trace: Trace, store: Store) -> list[Trace]:
    """The records that this one resumes, oldest first, and then itself."""
    parts = [trace]
    if trace.session_id is None or not _resumes(trace):
        return parts
    name, started = graph_runs(trace)[0].name, trace.spans[0].start_ns
    for earlier in reversed(store.session(trace.session_id, app=trace.app)):
        is_same_graph = any(run.name == name for run in graph_runs(earlier))
        if is_same_graph and earlier.spans[0].start_ns < started:
            parts.insert(0, earlier)
            if not _resumes(earlier):
                break
    return parts


def _resumes(trace: Trace) -> bool:
    return any(is_resume(trace, run) for run in graph_runs(trace)[:1])


def with_usage_of_turn(run: Run, store: Store) -> Run:
    """A replay goes through the approval in one run, so its original counts from the start too."""
    parts = whole_turn(run.trace, store)

    def total(name: str) -> Any:
        return total_usage((getattr(part, name), part.n_model_calls) for part in parts)

    usage = {name: total(name) for name in ("input_tokens", "output_tokens", "cost_usd")}
    return replace(run, n_model_calls=sum(part.n_model_calls for part in parts), **usage)
