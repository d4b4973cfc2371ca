"""Finds a topic's key phrases: those that many of its questions have, and that mean the same."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from statistics import mode

from otel_agent_eval.judges.local.languages import language
from otel_agent_eval.judges.local.network import Floats
from otel_agent_eval.judges.local.words import FUNCTION_WORDS, stem
from otel_agent_eval.monitoring.topics.embedding import centred, embedded

PHRASES = 3
_CANDIDATES = 24
_LONGEST = 40  # characters; a sentence with no spaces, as in Chinese, is one word here
_FILLERS = FUNCTION_WORDS - {"data", "document", "documents"} | {"hello", "hi", "need", "want"}
# Addresses, numbers and masked text end a phrase, as punctuation does.
_BREAK = re.compile(
    r"\S*[\d@/_]\S*|\[\w+\]|[!-&(-,.:-?[-`{-~¡¿“”„«»…\u3001\u3002\uff01\uff0c\uff1f\n]"
)
_CONTRACTION = re.compile(r"\w+n['\u2019]t|.+['\u2019](?:s|re|ve|ll|d|m)")


def key_phrases(questions: Mapping[str, str], meaning: Floats, centre: Floats) -> dict[str, str]:
    """The best phrases first, each with the id of the first of these questions that has it.

    `meaning` is the mean of the questions' vectors, with `centre` taken out.
    """
    usual = mode(map(language, questions.values()))  # a name reads badly in three languages
    questions = {key: text for key, text in questions.items() if language(text) == usual}
    askers = _askers(questions, _phrases)
    if 2 * len({trace_id for own in askers.values() for trace_id in own}) < len(questions):
        askers = _askers(questions, _clauses)  # greetings and thanks are all fillers
    candidates = sorted(askers, key=lambda p: (-len(askers[p]), p.count(" ")))[:_CANDIDATES]
    if not candidates:
        return {}
    likeness = centred(embedded(candidates), centre) @ meaning
    likeness /= (meaning @ meaning) ** 0.5
    merit = {
        phrase: like + 0.4 * len(askers[phrase]) / len(questions)
        for phrase, like in zip(candidates, likeness, strict=True)
    }
    chosen: dict[str, str] = {}
    said: set[str] = set()
    best = max(merit.values())
    for phrase in sorted(merit, key=lambda p: (len(askers[p]) == 1, -merit[p])):
        stems = {stem(word) for word in phrase.split()}
        if len(chosen) < PHRASES and not stems & said and merit[phrase] >= min(best / 2, best):
            chosen[phrase] = askers[phrase][0]
            said |= stems
    return chosen


def _askers(
    questions: Mapping[str, str], phrases: Callable[[str], Iterator[str]]
) -> dict[str, list[str]]:
    found = defaultdict(list)
    for trace_id, question in questions.items():
        for phrase in dict.fromkeys(phrases(question)):
            found[phrase].append(trace_id)
    return found


def _clauses(question: str) -> Iterator[str]:
    clauses = (" ".join(clause.split()) for clause in _BREAK.split(question.lower()))
    return (clause[:_LONGEST] for clause in clauses if clause)


def _phrases(question: str) -> Iterator[str]:
    """Each word, and each pair of neighbours, but for fillers."""
    for clause in _BREAK.split(question.lower()):
        before = None
        for word in (each.strip("'-\u2019") for each in clause.split()):
            is_word = 1 < len(word) <= _LONGEST and word[0].isalpha()
            if not is_word or word in _FILLERS or _CONTRACTION.fullmatch(word):
                before = None
                continue
            yield word
            if before and len(pair := f"{before} {word}") <= _LONGEST:
                yield pair
            before = word
