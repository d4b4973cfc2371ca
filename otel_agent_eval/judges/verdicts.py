"""What a judge is given, what it gives back, and what it must be able to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from otel_agent_eval.judges.claims import Claim

History = Sequence[Mapping[str, str]]  # earlier turns, each with a "role" and its "content"

_MOST_TURNS, _LONGEST_TURN = 12, 2000  # messages, and characters


@dataclass(frozen=True, slots=True)
class Evidence:
    """A retrieved chunk or a tool's result. Bare rows mean little without the query behind them."""

    text: str
    query: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    value: float | None  # from 0 to 1; None if the text holds nothing to judge
    reason: str | None = None
    source: int | None = None  # which piece of evidence it rests on
    quote: str | None = None  # the words of that evidence which matter most
    unsure: bool = False  # the value is a guess, so it accuses no one
    contradicted: bool = False  # of a claim: the evidence says otherwise, and is not just silent
    refusal: bool = False  # of an answer's relevance: it declines, or says that it does not know

    @property
    def verdict(self) -> Literal["supported", "unsure", "unsupported"] | None:
        """The value in a word. For relevance, "supported" means relevant."""
        if self.value is None:
            return None
        return "unsure" if self.unsure else "supported" if self.value >= 0.5 else "unsupported"


NOT_RUN = Verdict(None, "a dry run")


def best(verdicts: Sequence[Verdict]) -> Verdict:
    """The verdict on a text that was judged in parts."""

    def merit(each: Verdict) -> tuple[float, bool]:
        return -1 if each.value is None else each.value, each.contradicted

    return max(verdicts, key=merit, default=NOT_RUN)


def recent(history: History) -> list[dict[str, str]]:
    """As much of a conversation as a follow-up can refer to, for a judge that charges by length."""
    return [
        {"role": turn["role"], "content": turn["content"][:_LONGEST_TURN]}
        for turn in history[-_MOST_TURNS:]
    ]


class Judge(Protocol):
    """Methods raise `NoVerdict` for one bad text and `JudgeUnavailable` if none can be judged."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Changes with anything that changes the scores: prompts, weights, parameters."""

    def support(
        self, claims: Sequence[Claim], evidence: Sequence[Evidence], question: str | None
    ) -> list[Verdict]:
        """One verdict for each claim."""

    def answer_relevance(self, question: str, answer: str, history: History = ()) -> Verdict: ...

    def context_relevance(self, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
        """One verdict for each query and chunk."""


@runtime_checkable
class ComparesAnswers(Judge, Protocol):
    def correctness(self, question: str | None, answer: str, reference: str) -> Verdict: ...


@runtime_checkable
class FollowsRubrics(Judge, Protocol):
    def criteria(self, rubric: str, material: Mapping[str, Any]) -> Verdict: ...
