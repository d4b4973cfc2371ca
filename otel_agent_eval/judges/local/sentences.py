"""Tells an answer's claims from its courtesy, refusals, questions and remarks on its sources."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from otel_agent_eval.judges.claims import Claim
from otel_agent_eval.judges.local.inputs import (
    SENTENCE_LABELS,
    sentence_input,
    sentence_text,
    statement_before_question,
    task_probabilities,
)
from otel_agent_eval.judges.local.models import ENTAILMENT, MULTILINGUAL_EMBEDDING
from otel_agent_eval.judges.local.weights import softmax

if TYPE_CHECKING:
    from otel_agent_eval.judges.local.network import Floats

MULTILINGUAL_WEIGHTS = Path(__file__).with_name("multilingual_sentences.npy")
_LEAST_CLAIM = 0.35  # under a half, since a claim that is passed over is never checked
_SIGNATURE = re.compile(r"[^\d.!]{1,50}")  # on the line after "Kind regards,"


def sentence_kinds(sentences: Sequence[Claim], *, english: bool) -> list[str]:
    """One of SENTENCE_LABELS for each."""
    by_form = [_kind_by_form(sentence) for sentence in sentences]
    texts = [sentence_text(s) for s, kind in zip(sentences, by_form, strict=True) if not kind]
    learned = iter((_english_kinds if english else _multilingual_kinds)(texts))
    kinds = [kind or next(learned) for kind in by_form]
    for n in range(2, len(kinds)):
        signs_off = kinds[n - 1] == "courtesy" and sentences[n - 1].text.endswith(",")
        if signs_off and _SIGNATURE.fullmatch(sentences[n].text):
            kinds[n] = "courtesy"
    return kinds


def _kind_by_form(sentence: Claim) -> str | None:
    if sentence.text.endswith(("?", "\uff1f", "\u061f")):
        return None if statement_before_question(sentence.text) else "question"
    announces = sentence.is_heading or sentence.text.endswith((":", "\uff1a"))
    return "remark" if announces and not any(map(str.isdigit, sentence.text)) else None


def _english_kinds(texts: Sequence[str]) -> list[str]:
    outputs = ENTAILMENT.run([sentence_input(text) for text in texts])
    found = [task_probabilities(logits, SENTENCE_LABELS) for logits in outputs]
    return [_most_likely(each) for each in found]


def _most_likely(probabilities: dict[str, float]) -> str:
    claim = probabilities.pop("claim")
    return "claim" if claim >= _LEAST_CLAIM else max(probabilities, key=probabilities.__getitem__)


def _multilingual_kinds(texts: Sequence[str]) -> list[str]:
    weights = _multilingual_weights()
    scores = [vector @ weights[:-1] + weights[-1] for vector in embeddings(texts)]
    shares = map(softmax, scores)
    return [_most_likely(dict(zip(SENTENCE_LABELS, each, strict=True))) for each in shares]


def embeddings(texts: Sequence[str]) -> list["Floats"]:
    """Unit vectors that lie close for texts of like meaning, in any covered language."""
    vectors = MULTILINGUAL_EMBEDDING.run([MULTILINGUAL_EMBEDDING.encode(text) for text in texts])
    return [(vector / (vector @ vector) ** 0.5).astype("float32") for vector in vectors]


@cache
def _multilingual_weights() -> "Floats":
    import numpy as np

    weights: Floats = np.load(MULTILINGUAL_WEIGHTS)
    return weights
