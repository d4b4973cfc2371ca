"""Reads the judges' verdicts on claims and chunks. A custom feedback's details may be anything."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from otel_agent_eval.model import Score, Span

Relevances = dict[tuple[str, int], Mapping[str, Any]]

_ORIGINS = {"earlier_turn": "an earlier turn", "prompt": "the prompt", "user": "the user"}


@dataclass(frozen=True)
class Claim:
    number: int
    text: str
    support: float
    evidence: str | None
    span_id: str | None
    reason: str | None
    source: str | None
    given_verdict: str | None

    @property
    def verdict(self) -> str:
        if self.given_verdict == "unsure":
            return "unsure"
        return "supported" if self.support >= 0.5 else "unsupported"

    @property
    def origin(self) -> str | None:
        """Where its evidence came from, unless the name of that span says so."""
        return _ORIGINS.get(self.source or "")


@dataclass(frozen=True)
class Answer:
    """`pieces` spell out the whole answer, each with the claim that it makes, if any."""

    pieces: list[tuple[str, Claim | None]]
    claims: list[Claim]
    score: Score | None

    @classmethod
    def of(cls, output: str | None, scores: list[Score]) -> Self:
        text = output or ""
        score = next((s for s in scores if any(entries(s, "claims", "support"))), None)
        pieces: list[tuple[str, Claim | None]] = []
        claims: list[Claim] = []
        done = 0
        for row in entries(score, "claims", "support") if score else ():
            texts = (
                _text(row, key) for key in ("evidence", "span_id", "reason", "source", "verdict")
            )
            claim = Claim(len(claims) + 1, str(row.get("claim")), row["support"], *texts)
            claims.append(claim)
            match row:
                case {"start": int(start), "end": int(end)} if done <= start < end <= len(text):
                    pieces += [(text[done:start], None), (text[start:end], claim)]
                    done = end
        return cls([*pieces, (text[done:], None)], claims, score)

    @property
    def unplaced(self) -> list[Claim]:
        """The claims that do not say where in the answer they stand."""
        placed = {claim for _, claim in self.pieces}
        return [claim for claim in self.claims if claim not in placed]


@dataclass(frozen=True)
class Chunk:
    text: str
    relevance: float | None
    reason: str | None


def relevances(scores: list[Score]) -> Relevances:
    """By span and place. Where judges overlap, the first score's verdict stands."""
    return {
        (row["span_id"], row["index"]): row
        for score in reversed(scores)
        for row in entries(score, "chunks", "relevance")
        if isinstance(row.get("span_id"), str) and isinstance(row.get("index"), int)
    }


def chunks(span: Span, judged: Relevances) -> list[Chunk]:
    listed = []
    for index, text in enumerate(span.retrieved_context or ()):
        verdict = judged.get((span.span_id, index), {})
        listed.append(Chunk(text, verdict.get("relevance"), _text(verdict, "reason")))
    return listed


def entries(score: Score, key: str, number: str) -> Iterator[Mapping[str, Any]]:
    """The items of a list in the details that have a `number`."""
    listed = score.details.get(key)
    for row in listed if isinstance(listed, list) else ():
        if isinstance(row, Mapping) and isinstance(row.get(number), int | float):
            yield row


def _text(row: Mapping[str, Any], key: str) -> str | None:
    return None if row.get(key) is None else str(row[key])
