"""The local judge: declines what it cannot read, and hands the rest to the models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.local import relevance
from otel_agent_eval.judges.local.assertions import assertion, in_context, is_pleasantry, is_refusal
from otel_agent_eval.judges.local.correctness import correctness
from otel_agent_eval.judges.local.grounds import Grounds
from otel_agent_eval.judges.local.support import support
from otel_agent_eval.judges.local.weights import ANSWER_RELEVANCE, CHUNK_RELEVANCE
from otel_agent_eval.judges.local.words import all_stems, content_stems, is_english
from otel_agent_eval.judges.usage import is_dry_run
from otel_agent_eval.judges.verdicts import NOT_RUN, Evidence, History, Verdict

_USE_AN_LLM = 'use judge="openai:MODEL"'


@dataclass(frozen=True)
class LocalJudge:
    name = "local"
    version = "1"  # raise it with any change that moves a released score

    def support(
        self, claims: Sequence[Claim], evidence: Sequence[Evidence], question: str | None
    ) -> list[Verdict]:
        if declined := _declined(" ".join(claim.text for claim in claims)):
            return [declined] * len(claims)
        if evidence and not any(is_english(piece.text) for piece in evidence):
            return [_declined(evidence[0].text) or NOT_RUN] * len(claims)
        grounds = Grounds(evidence, question)
        texts = map(in_context, claims)
        return [support(text, grounds) if text else Verdict(None) for text in texts]

    def answer_relevance(self, question: str, answer: str, history: History = ()) -> Verdict:
        if declined := _declined(question, answer):
            return declined
        if is_pleasantry(question):
            return Verdict(None, "the input asks nothing")
        claims = split_claims(answer)
        if len(answer.split()) <= 2 and not all_stems(answer) & set(content_stems(question)):
            return Verdict(None, f"the local judge cannot place so short an answer; {_USE_AN_LLM}")
        if not any(map(assertion, claims)):
            declines = any(is_refusal(claim.text) for claim in claims)
            return Verdict(0.0, "the answer declines, or makes no claim", refusal=declines)
        # "I could not find when the ferry leaves" would match its question very well.
        refusals = [claim for claim in claims if is_refusal(claim.text)]
        for claim in reversed(refusals):
            answer = f"{answer[: claim.start]}{assertion(claim) or ''}{answer[claim.end :]}"
        # A follow-up leans on the question before it.
        asked = [turn["content"] for turn in history if turn["role"] == "user"][-1:]
        readings = [question, *(f"{earlier} {question}" for earlier in asked)]
        return Verdict(max(relevance.read(q, answer).value(ANSWER_RELEVANCE) for q in readings))

    def context_relevance(self, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
        return [_declined(query, chunk) or _chunk_relevance(query, chunk) for query, chunk in pairs]

    def correctness(self, question: str | None, answer: str, reference: str) -> Verdict:
        return _declined(answer, reference) or correctness(question, answer, reference)


def _chunk_relevance(query: str, chunk: str) -> Verdict:
    if re.search(r"\d", chunk) and not content_stems(chunk):
        return Verdict(None, f"the local judge cannot place bare numbers; {_USE_AN_LLM}")
    return Verdict(relevance.read(query, chunk).value(CHUNK_RELEVANCE))


def _declined(*texts: str) -> Verdict | None:
    if is_dry_run():
        return NOT_RUN
    if not all(map(is_english, texts)):
        return Verdict(None, f"the local judge reads English only; {_USE_AN_LLM}")
    return None
