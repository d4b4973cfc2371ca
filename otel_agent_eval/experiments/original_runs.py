"""Counts and scores the original of a resumed turn from its start, as its replay is.

The record of the last part keeps its own scores. Those of the whole turn are stored in the details
of the replayed run's scores, so that no view counts them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from otel_agent_eval.experiments.cases import RESUMES, Case
from otel_agent_eval.experiments.persistence import NOT_SCORED
from otel_agent_eval.experiments.resumed_turns import joined, whole_turn
from otel_agent_eval.experiments.runs import Run
from otel_agent_eval.feedback import Feedback
from otel_agent_eval.model import Score, Trace
from otel_agent_eval.statistics import total_usage
from otel_agent_eval.store import Store

_ORIGINAL = "original_turn"
_UNSCORED: dict[str, Any] = {
    "value": None,
    "status": "skipped",
    "reason": NOT_SCORED,
    "details": {},
}


def split_turns(store: Store, replayed: Iterable[Run]) -> dict[str, list[Trace]]:
    """The parts of each replayed turn that has several records, by the id of its last."""
    resumed = {run.case_id for run in replayed if run.case and RESUMES in run.case.metadata}
    turns = (whole_turn(trace, store) for trace in store.traces(resumed)) if resumed else ()
    return {parts[-1].trace_id: parts for parts in turns if len(parts) > 1}


def score_turns(
    store: Store,
    turns: Mapping[str, list[Trace]],
    replayed: Iterable[Run],
    feedbacks: Sequence[Feedback],
    cases: Mapping[str, Case | None],
) -> None:
    for trace_id, run in {run.case_id: run for run in replayed if run.case_id in turns}.items():
        if (trace := joined(turns[trace_id])).status == "ok":
            store.add_scores(
                _with_original(run.scores[each.name], each(trace, case=cases[trace_id]))
                for each in feedbacks
            )


def with_whole_turns(store: Store, originals: list[Run], replayed: list[Run]) -> list[Run]:
    turns = split_turns(store, replayed)
    replays = {run.case_id: run for run in replayed}
    return [
        _whole(run, turns[run.trace_id], replays[run.trace_id]) if run.trace_id in turns else run
        for run in originals
    ]


def _with_original(score: Score, original: Score) -> Score:
    kept = {name: getattr(original, name) for name in ("value", "status", "reason", "details")}
    return replace(score, details={**score.details, _ORIGINAL: kept})


def _whole(run: Run, parts: list[Trace], replay: Run) -> Run:
    def total(name: str) -> Any:
        return total_usage((getattr(part, name), part.n_model_calls) for part in parts)

    scores = {
        name: replace(score, trace_id=run.trace_id, **score.details.get(_ORIGINAL, _UNSCORED))
        for name, score in replay.scores.items()
        if run.status == "ok" and name in run.scores
    }
    return replace(
        run,
        trajectory=joined(parts).trajectory,
        scores={**run.scores, **scores},
        n_model_calls=sum(part.n_model_calls for part in parts),
        **{name: total(name) for name in ("input_tokens", "output_tokens", "cost_usd")},
    )
