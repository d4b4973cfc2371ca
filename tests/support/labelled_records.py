"""Six records of a few users. Record N scores N / 10, and end users rated the first four."""

import otel_agent_eval as oae
from otel_agent_eval.model import Score
from tests.support.stored_spans import record, trace_id

ODD = "<b>a/b.c~\"'$tag @x ü"
LONG_QUESTION = "When? " * 200
_LABELS = [
    ("ann", "prod", ["beta", "eu"], {"plan": "gold", "seats": 2}),
    ("ann", "prod", ["eu"], {"plan": "gold"}),
    ("bob", "prod", ["beta"], {"plan": "free", "trial": True}),
    ("bob", "prod", None, {"plan": "free"}),
    (ODD, "staging", ["beta"], {ODD: ODD}),
    (None, None, None, None),
]


def fill(store):
    for n, labels in enumerate(_LABELS, 1):
        named = dict(zip(("user_id", "environment", "tags", "metadata"), labels, strict=True))
        question = LONG_QUESTION if n == 1 else "When?"
        store.add_spans(record(n, start=n * 100, question=question, **named))
    store.add_scores(
        Score(trace_id=trace_id(n), feedback="f", value=n / 10, reason="because")
        for n in range(1, 7)
    )
    for n, rating in [(1, "good"), (2, "bad"), (3, "bad"), (4, "good")]:
        oae.annotate(trace_id(n), rating=rating, author=_LABELS[n - 1][0], database=store.path)
    return store
