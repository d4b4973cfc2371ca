"""A question's meaning as bytes, and as a vector that can be compared with others.

It has two halves. A multilingual model fills the first. It matches paraphrases, but is poor at
telling that "refund" and "return label" are one subject, so an English model fills the second.
"""

from collections.abc import Sequence

import numpy as np

from otel_agent_eval.judges.local.languages import ENGLISH, language
from otel_agent_eval.judges.local.models import Model, embeddings
from otel_agent_eval.judges.local.network import Floats

ENGLISH_EMBEDDING = Model(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
SIZE = 2 * 384  # a half that is missing is zeros


def embedded(texts: Sequence[str]) -> list[bytes]:
    english = [text for text in texts if language(text) == ENGLISH]
    found = ENGLISH_EMBEDDING.run([ENGLISH_EMBEDDING.encode(text) for text in english])
    second = dict(zip(english, map(_packed, found), strict=True))
    both = zip(texts, map(_packed, embeddings(texts)), strict=True)
    return [(first + second.get(text, b"")).ljust(SIZE, b"\0") for text, first in both]


def mean(given: Sequence[bytes]) -> Floats:
    """Of each half, over those that have it."""
    halves = _halves(given)
    found: Floats = halves.sum(0) / halves.any(2, keepdims=True).sum(0).clip(1)
    return found.astype(np.float32)


def centred(given: Sequence[bytes], centre: Floats) -> Floats:
    """Unit vectors, with `centre` taken out."""
    halves = _halves(given)
    return _unit(_unit(halves - centre * halves.any(2, keepdims=True)).reshape(len(given), SIZE))


def _packed(vector: Floats) -> bytes:
    """A byte for each dimension. Only its direction is kept."""
    return bytes(np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8))


def _halves(given: Sequence[bytes]) -> Floats:
    rows = np.frombuffer(b"".join(each.ljust(SIZE, b"\0") for each in given), np.int8)
    return _unit(rows.reshape(len(given), 2, SIZE // 2).astype(np.float32))


def _unit(rows: Floats) -> Floats:
    found: Floats = rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-9)
    return found
