"""Fits the numbers of judges/local/weights.py on rows that the adapter was not trained on.

python -m training.fit LABELLED_FOLDER

It prints them, and writes the multilingual sentence classifier into the package.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from benchmarks.judges.splits import sample
from otel_agent_eval.judges.claims import split_claims
from otel_agent_eval.judges.local import multilingual, relevance, sentences, support, weights
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import SENTENCE_LABELS, claim_text
from otel_agent_eval.judges.verdicts import Evidence
from training.exchanges import HELD_OUT, Exchange, read_exchanges
from training.public_examples import plain_claims
from training.support_examples import labelled_sentences, other_documents

Case = tuple[dict[str, float], bool]  # signals, and whether it is good

_FALSE_ALARMS = {"modern_qa": 0.10, "modern_summary": 0.15, "modern_data2txt": 0.20}  # at most
_HIGHEST_ACCUSATION = 0.4  # a claim that is any nearer to the boundary is unsure
_ANSWERS_A_SET = 50
_PUBLIC_CLAIMS = 900


def logistic(cases: list[Case], good_weight: float = 1) -> dict[str, float]:
    """Logistic regression in which the bad cases together weigh 1, and the good ones as given."""
    names = list(cases[0][0])
    x = np.array([[1, *signals.values()] for signals, _ in cases], dtype=float)
    good = np.array([is_good for _, is_good in cases])
    weight = np.where(good, good_weight / good.sum(), 1 / (~good).sum())

    def loss(w: np.ndarray) -> float:
        margins = np.where(good, 1, -1) * (x @ w)
        return float(weight @ np.logaddexp(0, -margins) + 0.002 * w[1:] @ w[1:])

    w = minimize(loss, np.zeros(x.shape[1])).x
    passed = expit(x @ w) >= 0.5
    print(f"# {passed[good].mean():.0%} of {good.sum()} good cases pass, ", end="")
    print(f"and {1 - passed[~good].mean():.0%} of {(~good).sum()} bad ones fail")
    return {name: round(float(v), 2) for name, v in zip(["intercept", *names], w, strict=True)}


def support_cases(exchanges: list[Exchange], *, english: bool) -> Iterator[Case]:
    read = support.read if english else multilingual.read
    for each in exchanges:
        documents = [each.document, *other_documents(each, exchanges)[:1]]
        index = EvidenceIndex([Evidence(text) for text in documents])
        for marks in ("+", "-?"):
            for reading in read(each.marked(marks), index, each.question):
                yield reading.signals, marks == "+"


def chunk_cases(exchanges: list[Exchange], *, english: bool) -> Iterator[Case]:
    for each in (each for each in exchanges if not each.earlier and each.marked("+=")):
        for chunk in (each.document, *other_documents(each, exchanges)[:2]):
            match = relevance.match(each.question, chunk, english=english)
            yield {"match": match}, chunk == each.document


def answer_cases(exchanges: list[Exchange], random: Random, *, english: bool) -> Iterator[Case]:
    for each in (each for each in exchanges if not each.earlier):
        others = [
            answer
            for other in exchanges
            if other.business == each.business and other.document != each.document
            for answer in other.marked("+")
            if len(answer.split()) > 4 or not english
        ]
        for answers, good in ((each.marked("+-=")[:2], True), (random.sample(others, 1), False)):
            for answer in answers:
                yield relevance.answer_signals(each.question, answer, (), english=english), good


def accusation_threshold(folder: Path, fitted: dict[str, float]) -> float:
    """The highest value under which few enough faithful answers of current LLMs have a claim."""
    limits = []
    for name, share in _FALSE_ALARMS.items():
        worst = []
        for row in sample(folder, name, "fit", label=1, size=_ANSWERS_A_SET):
            found = split_claims(row["answer"])
            kinds = sentences.sentence_kinds(found, english=True)
            claims = [claim_text(c) for c, k in zip(found, kinds, strict=True) if k == "claim"]
            index = EvidenceIndex([Evidence(text) for text in row["contexts"]])
            readings = support.read(claims, index, row["question"])
            worst.append(min((weights.probability(r.signals, fitted) for r in readings), default=1))
        limits.append(float(np.quantile(worst, share)))
        print(f"# {name}: {share:.0%} of faithful answers have a claim under {limits[-1]:.2f}")
    return round(min(*limits, _HIGHEST_ACCUSATION), 2)


def sentence_classifier(folder: Path, exchanges: list[Exchange], random: Random) -> np.ndarray:
    """Softmax regression on multilingual embeddings, so English examples serve every language."""
    claims = [(text, "claim") for text in plain_claims(folder, random, _PUBLIC_CLAIMS)]
    texts, kinds = zip(*labelled_sentences(exchanges, random), *claims, strict=True)
    x = np.array([[*vector, 1] for vector in sentences.embeddings(texts)])
    y = np.eye(len(SENTENCE_LABELS))[[SENTENCE_LABELS.index(kind) for kind in kinds]]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        w = flat.reshape(x.shape[1], -1)
        logs = log_softmax(x @ w, axis=1)
        gradient = x.T @ (np.exp(logs) - y) + 0.1 * w
        return -(y * logs).sum() + 0.05 * flat @ flat, gradient.ravel()

    found = minimize(loss, np.zeros(x.shape[1] * y.shape[1]), jac=True, method="L-BFGS-B")
    return found.x.reshape(x.shape[1], -1).astype(np.float32)


def fit_multilingual(folder: Path, random: Random) -> None:
    exchanges = read_exchanges("multilingual.txt")
    np.save(
        sentences.MULTILINGUAL_WEIGHTS,
        sentence_classifier(folder, read_exchanges() + exchanges, random),
    )
    for name, cases in (
        ("SUPPORT", support_cases(exchanges, english=False)),
        ("CHUNK_RELEVANCE", chunk_cases(exchanges, english=False)),
        ("ANSWER_RELEVANCE", answer_cases(exchanges, random, english=False)),
    ):
        print(f"MULTILINGUAL_{name} = {logistic(list(cases))}")


def fit_english(folder: Path, random: Random) -> None:
    exchanges = [each for each in read_exchanges() if each.business in HELD_OUT]
    # An answer has several claims and fails with its worst, so a false alarm costs more.
    print(f"SUPPORT = {(fitted := logistic(list(support_cases(exchanges, english=True)), 1.5))}")
    print(f"CHUNK_RELEVANCE = {logistic(list(chunk_cases(exchanges, english=True)))}")
    print(f"ANSWER_RELEVANCE = {logistic(list(answer_cases(exchanges, random, english=True)), 2)}")
    print(f"UNSUPPORTED_BELOW = {accusation_threshold(folder, fitted)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    parser.add_argument("--only", choices=("english", "multilingual"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.only != "multilingual":
        fit_english(options.labelled, Random(options.seed))
    if options.only != "english":
        fit_multilingual(options.labelled, Random(options.seed))


if __name__ == "__main__":
    main()
