"""The local judge's fitted numbers, as `python -m training.fit` prints them."""

import math
from collections.abc import Iterable, Mapping

SUPPORT = {"intercept": 0.57, "supported": 0.6}
MULTILINGUAL_SUPPORT = {"intercept": -0.18, "entailed": 0.45, "new_number": -2.87}
CHUNK_RELEVANCE = {"intercept": 6.77, "match": 0.69}
MULTILINGUAL_CHUNK_RELEVANCE = {"intercept": 2.92, "match": 0.86}
ANSWER_RELEVANCE = {"intercept": 9.18, "match": 0.87, "reply": 0.39}
MULTILINGUAL_ANSWER_RELEVANCE = {"intercept": -0.53, "match": 0.53, "similarity": 4.72}
UNSUPPORTED_BELOW = 0.4

# A verdict with a value in its range is unsure.
UNSURE_SUPPORT = (UNSUPPORTED_BELOW, 0.5)
UNSURE_ANSWER = (0.3, 0.6)


def probability(signals: Mapping[str, float], weights: Mapping[str, float]) -> float:
    logit = weights["intercept"] + sum(weights[name] * value for name, value in signals.items())
    return 1 / (1 + math.exp(-logit))


def softmax(logits: Iterable[float]) -> list[float]:
    odds = [math.exp(logit) for logit in logits]
    return [each / sum(odds) for each in odds]


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))
