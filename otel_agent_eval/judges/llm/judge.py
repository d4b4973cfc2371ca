"""The LLM judge: one call for each feedback, and more only if the material is too long."""

import os
from collections.abc import Iterator, Mapping, Sequence
from string import Template
from typing import Any

from otel_agent_eval.judges.cache import fingerprint
from otel_agent_eval.judges.claims import Claim
from otel_agent_eval.judges.llm.asking import ask, prompt
from otel_agent_eval.judges.llm.chat import Chat
from otel_agent_eval.judges.llm.replies import (
    TOP_RATING,
    AnswerRating,
    ChunkRatings,
    ClaimVerdicts,
    Rating,
)
from otel_agent_eval.judges.verdicts import NOT_RUN, Evidence, History, Verdict, best, recent
from otel_agent_eval.model import InputError

SIZE_VARIABLE = "OTEL_AGENT_EVAL_JUDGE_CHARACTERS"
_DEFAULT_SIZE = 48_000  # characters of evidence in a call: about 12,000 tokens
_MOST_VERDICTS = 40  # in one reply, to stay clear of limits on output
_TASKS = ("frame", "support", "context_relevance", "answer_relevance", "correctness", "criteria")
_SUPPORT = {"supported": 1.0, "partly_supported": 1 / 3, "unsupported": 0.0, "contradicted": 0.0}

Item = dict[str, Any]


class LLMJudge:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        size = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_SIZE)
        if not size.isdecimal() or int(size) < 1000:
            raise InputError(f"{SIZE_VARIABLE} must be a whole number from 1000, not {size!r}")
        self._size = int(size)
        self.name = chat.name
        self.version = fingerprint([prompt(task) for task in _TASKS], chat.parameters)[:8]

    def support(
        self, claims: Sequence[Claim], evidence: Sequence[Evidence], question: str | None
    ) -> list[Verdict]:
        numbered = [{"id": n, "text": claim.text} for n, claim in enumerate(claims, 1)]
        pieces = self._parts([(piece.query, piece.text) for piece in evidence])
        found: list[list[Verdict]] = [[] for _ in claims]
        for some_evidence in list(self._batches(pieces)) or [[]]:
            for some_claims in self._batches(numbered, _MOST_VERDICTS):
                material = {"question": question, "evidence": some_evidence, "claims": some_claims}
                reply = ask(self._chat, prompt("support"), material, ClaimVerdicts)
                for each in reply.claims if reply else ():
                    value = _SUPPORT.get(each.verdict)
                    source = None if each.evidence_id is None else each.evidence_id - 1
                    reason = None if value is None else each.reasoning
                    denied = each.verdict == "contradicted"
                    found[each.id - 1].append(Verdict(value, reason, source, contradicted=denied))
        return [best(verdicts) for verdicts in found]

    def context_relevance(self, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
        found: list[list[Verdict]] = [[] for _ in pairs]
        for batch in self._batches(self._parts(pairs), _MOST_VERDICTS):
            chunks = [part | {"id": n} for n, part in enumerate(batch, 1)]
            reply = ask(self._chat, prompt("context_relevance"), {"chunks": chunks}, ChunkRatings)
            for each in reply.chunks if reply else ():
                verdict = Verdict(each.rating / TOP_RATING, each.reasoning)
                found[batch[each.id - 1]["id"] - 1].append(verdict)
        return [best(verdicts) for verdicts in found]

    def answer_relevance(self, question: str, answer: str, history: History = ()) -> Verdict:
        earlier = {"history": recent(history)} if history else {}
        material = earlier | {"question": question, "answer": answer}
        reply = ask(self._chat, prompt("answer_relevance"), material, AnswerRating)
        if reply is None:
            return NOT_RUN
        return Verdict(reply.rating / TOP_RATING, reply.reasoning, refusal=reply.declines)

    def correctness(self, question: str | None, answer: str, reference: str) -> Verdict:
        material = {"question": question, "reference": reference, "answer": answer}
        return self._rate(prompt("correctness"), material)

    def criteria(self, rubric: str, material: Mapping[str, Any]) -> Verdict:
        return self._rate(Template(prompt("criteria")).substitute(rubric=rubric), material)

    def _rate(self, task: str, material: Mapping[str, Any]) -> Verdict:
        reply = ask(self._chat, task, material, Rating)
        return Verdict(reply.rating / TOP_RATING, reply.reasoning) if reply else NOT_RUN

    def _parts(self, texts: Sequence[tuple[str | None, str]]) -> list[Item]:
        """Texts with their queries. Parts of a long one overlap, so a cut loses no sentence."""
        overlap = min(500, self._size // 4)
        return [
            {"id": n, "query": query, "text": text[start : start + self._size]}
            for n, (query, text) in enumerate(texts, 1)
            for start in range(0, max(len(text) - overlap, 1), self._size - overlap)
        ]

    def _batches(self, items: list[Item], most: int | None = None) -> Iterator[list[Item]]:
        batch: list[Item] = []
        used = 0
        for item in items:
            size = len(item["text"]) + len(item.get("query") or "")
            if batch and (used + size > self._size or len(batch) == most):
                yield batch
                batch, used = [], 0
            batch.append(item)
            used += size
        if batch:
            yield batch
