"""Tells an answer's claims and actions from its advice, courtesy, refusals and questions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from otel_agent_eval.judges.claims import QUESTION_MARKS, Claim
from otel_agent_eval.judges.local.bundle import Reader
from otel_agent_eval.judges.local.inputs import sentence_input
from otel_agent_eval.judges.local.tasks import TASKS

_LEAST_ASSERTION = 0.35  # under a half, since a claim that is passed over is never checked
_SIGNATURE = re.compile(r"[^\d.!]{1,50}")  # on the line after "Kind regards,"


@dataclass(frozen=True, slots=True)
class Kind:
    name: str  # a label of the task "sentence"
    states: float = 0  # the probability that it states a fact, which advice does not

    @property
    def is_checked(self) -> bool:
        return TASKS["sentence"][self.name]


def sentence_kinds(sentences: Sequence[Claim], reader: Reader) -> list[Kind]:
    by_form = [_kind_by_form(sentence) for sentence in sentences]
    unknown = [each for each, kind in zip(sentences, by_form, strict=True) if not kind]
    readings = reader.read("sentence", [sentence_input(each) for each in unknown])
    learned = map(_most_likely, unknown, (each.probabilities for each in readings))
    kinds = [kind or next(learned) for kind in by_form]
    for n in range(2, len(kinds)):
        signs_off = kinds[n - 1].name == "courtesy" and sentences[n - 1].text.endswith(",")
        if signs_off and _SIGNATURE.fullmatch(sentences[n].text):
            kinds[n] = Kind("courtesy")
    return kinds


def _kind_by_form(sentence: Claim) -> Kind | None:
    if any(map(str.isdigit, sentence.text)):
        return None
    if sentence.text.endswith(QUESTION_MARKS):
        return Kind("question")
    return Kind("remark") if sentence.is_heading else None


def _most_likely(sentence: Claim, probabilities: Mapping[str, float]) -> Kind:
    checked = [label for label, is_checked in TASKS["sentence"].items() if is_checked]
    share = sum(map(probabilities.__getitem__, checked))
    least = 0.5 if sentence.text.endswith(QUESTION_MARKS) else _LEAST_ASSERTION
    among = checked if share >= least else probabilities.keys() - checked
    return Kind(max(sorted(among), key=probabilities.__getitem__), share - probabilities["advice"])
