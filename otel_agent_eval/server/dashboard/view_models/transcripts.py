"""Splits a simulated conversation, which is one record, into its turns and their scores."""

from dataclasses import dataclass, replace
from typing import Self

from otel_agent_eval.conventions.simulated_turns import turns_of
from otel_agent_eval.model import Score, Span, Trace


@dataclass(frozen=True)
class Turn:
    trace: Trace
    scores: list[Score]

    @property
    def span(self) -> Span:
        return self.trace.roots[0]


@dataclass(frozen=True)
class Transcript:
    turns: list[Turn]
    error: str | None  # a failure outside every turn, such as the simulated user's

    @classmethod
    def of(cls, trace: Trace, scores: list[Score]) -> Self:
        by_turn = [turn_scores(score) for score in scores]
        turns = [
            Turn(turn, [each[number] for each in by_turn if number in each])
            for number, turn in enumerate(turns_of(trace), 1)
        ]
        if trace.status != "error" or any(turn.span.status == "error" for turn in turns):
            return cls(turns, None)
        return cls(turns, trace.spans[0].status_message or "no reason was given")


def turn_scores(score: Score) -> dict[int, Score]:
    """By the turn's number, the scores that `per_turn` aggregated. Empty for any other score."""
    calls = score.details.get("calls")
    found = {}
    for call in calls if isinstance(calls, list) else ():
        match call:
            case {"turn": int(turn), "status": "ok", "value": int() | float()} | {
                "turn": int(turn),
                "status": "skipped" | "error",
                "value": None,
            }:
                own = {name: call.get(name) for name in ("status", "value", "reason")}
                found[turn] = replace(score, details={}, **own)
    return found
