"""What a judge is shown of a whole run, and what it finds in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from otel_agent_eval.judges.verdicts import Evidence, Judge


@dataclass(frozen=True, slots=True)
class Step:
    """A message, or a tool call with its result."""

    role: Literal["user", "assistant", "tool"]
    text: str
    tool: str | None = None
    arguments: Mapping[str, Any] | None = None
    failed: bool = False
    span_id: str | None = None  # a call of an earlier turn has none


@dataclass(frozen=True, slots=True)
class Run:
    """One turn of an agent, with all that came before it."""

    system: str
    tools: Sequence[Mapping[str, Any]]  # their definitions
    earlier: Sequence[Step]
    question: str
    calls: Sequence[Step]
    answer: str  # empty if the run is paused, or gave none
    evidence: Sequence[Evidence]  # what groundedness checks the answer against
    is_partial: bool = False  # the model saw more than the trace holds
    is_cut: bool = False  # so that even what seems to contradict the answer may not
    shows_actions: bool = True  # whatever the agent did, the trace has a call for it
    suspected: Sequence["Accusation"] = ()  # found with no model, for the judge to keep or drop


@dataclass(frozen=True, slots=True)
class Accusation:
    cause: str
    reason: str
    quote: str | None = None
    span_id: str | None = None  # None for the writer of the answer


@dataclass(frozen=True, slots=True)
class Review:
    accusations: Sequence[Accusation] = ()
    skipped: str | None = None  # why the judge could not read the run


@runtime_checkable
class ReviewsRuns(Judge, Protocol):
    def conduct(self, run: Run) -> Review: ...
