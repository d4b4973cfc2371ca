"""The local judge: finds each text's language and its claims, and hands them to the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.local import multilingual, relevance, support
from otel_agent_eval.judges.local.correctness import correctness
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import claim_text
from otel_agent_eval.judges.local.languages import COVERED, ENGLISH, language
from otel_agent_eval.judges.local.sentences import sentence_kinds
from otel_agent_eval.judges.usage import is_dry_run
from otel_agent_eval.judges.verdicts import NOT_RUN, Evidence, History, Verdict

_USE_AN_LLM = 'use judge="openai:MODEL"'
_SHORT_ANSWER = 30  # characters; too few to tell a language by, or to match a question
_REFUSAL = Verdict(0.0, "the answer declines", refusal=True)
_ASKS_NOTHING = Verdict(None, "the input asks nothing")


@dataclass(frozen=True)
class LocalJudge:
    name = "local"
    version = "2"  # raise it with any change that moves a released score

    def support(
        self, claims: Sequence[Claim], evidence: Sequence[Evidence], question: str | None
    ) -> list[Verdict]:
        answer = _with_question(" ".join(claim.text for claim in claims), question)
        if declined := _declined(answer):
            return [declined] * len(claims)
        asserts = are_claims(claims, question)
        texts = [claim_text(claim) for claim in compress(claims, asserts)]
        verdicts = iter(_support(texts, evidence, question or "", english=_is_english(answer)))
        return [next(verdicts) if is_claim else Verdict(None) for is_claim in asserts]

    def answer_relevance(self, question: str, answer: str, history: History = ()) -> Verdict:
        if declined := _declined(question, answer):
            return declined
        if answer.strip().casefold() == question.strip().casefold() and "?" in question:
            return Verdict(0.0, "the answer repeats the question")
        english = _is_english(question, answer)
        sentences = split_claims(answer)
        kinds = sentence_kinds(sentences, english=_is_english(_with_question(answer, question)))
        if "claim" not in kinds:
            return _without_claim(kinds, is_small_talk=_is_small_talk(question))
        # "I could not find when the ferry leaves" would match its question very well.
        for sentence, kind in reversed(list(zip(sentences, kinds, strict=True))):
            if kind in ("refusal", "courtesy", "question"):
                answer = answer[: sentence.start] + answer[sentence.end :]
        answer = answer.strip()
        verdict = relevance.answer_relevance(question, answer, history, english=english)
        if relevance.matches_clearly(question, answer, english=english):
            return verdict
        passes = (verdict.value or 0) >= 0.5
        # After an offer, "ok thanks" accepts it.
        if not (history and passes) and _is_small_talk(question):
            return _ASKS_NOTHING
        if passes:
            return verdict
        if "refusal" in kinds:
            return _REFUSAL
        return replace(verdict, unsure=verdict.unsure or len(answer) < _SHORT_ANSWER)

    def context_relevance(self, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
        return [_declined(query, chunk) or _chunk_relevance(query, chunk) for query, chunk in pairs]

    def correctness(self, question: str | None, answer: str, reference: str) -> Verdict:
        texts = _with_question(answer, question), reference
        return _declined(*texts) or correctness(
            question or "", answer, reference, english=_is_english(*texts)
        )


def are_claims(sentences: Sequence[Claim], question: str | None) -> list[bool]:
    """Which of an answer's sentences assert something. All, if the models cannot say."""
    answer = _with_question(" ".join(sentence.text for sentence in sentences), question)
    if language(answer) not in COVERED:
        return [True] * len(sentences)
    return [kind == "claim" for kind in sentence_kinds(sentences, english=_is_english(answer))]


def _is_small_talk(question: str) -> bool:
    kinds = sentence_kinds(split_claims(question)[:4], english=_is_english(question))
    return set(kinds) <= {"courtesy"}


def _without_claim(kinds: Sequence[str], *, is_small_talk: bool) -> Verdict:
    if "refusal" in kinds and not is_small_talk:
        return _REFUSAL
    if "question" in kinds:
        return Verdict(None, "the answer asks a question back")
    return (
        _ASKS_NOTHING if is_small_talk else Verdict(0.0, "the answer makes no claim", unsure=True)
    )


def _support(
    claims: Sequence[str], evidence: Sequence[Evidence], question: str, *, english: bool
) -> list[Verdict]:
    if not claims:
        return []
    index = EvidenceIndex(evidence)
    if not index.facts:
        return [Verdict(0.0, "there is no evidence")] * len(claims)
    languages = [language(piece.text) for piece in evidence]
    if COVERED.isdisjoint(languages):
        return [_declined(evidence[0].text) or NOT_RUN] * len(claims)
    if not english or ENGLISH not in languages:
        return multilingual.support(claims, index, question)
    verdicts = support.support(claims, index, question)
    # What the English evidence lacks may be in a piece of another language.
    if any(each != ENGLISH and each in COVERED for each in languages):
        for n, verdict in enumerate(verdicts):
            if (verdict.value or 0) < 0.5:
                (other,) = multilingual.support([claims[n]], index, question)
                if (other.value or 0) >= 0.5 and languages[other.source or 0] != ENGLISH:
                    verdicts[n] = other
    return verdicts


def _chunk_relevance(query: str, chunk: str) -> Verdict:
    if any(map(str.isdigit, chunk)) and not any(map(str.isalpha, chunk)):
        reason = f"the local judge cannot place bare numbers; {_USE_AN_LLM}"
        return Verdict(None, reason, unsure=True)
    return relevance.chunk_relevance(query, chunk, english=_is_english(query, chunk))


def _with_question(answer: str, question: str | None) -> str:
    return f"{question} {answer}" if question and len(answer) < _SHORT_ANSWER else answer


def _is_english(*texts: str) -> bool:
    return all(language(text) == ENGLISH for text in texts)


def _declined(*texts: str) -> Verdict | None:
    if is_dry_run():
        return NOT_RUN
    for code in (code for code in map(language, texts) if code not in COVERED):
        reason = f'the local judge cannot read the language "{code}"; {_USE_AN_LLM}'
        return Verdict(None, reason, unsure=True)
    return None
