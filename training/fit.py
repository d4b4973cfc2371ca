"""Fits a bundle's heads on rows that its adapters were not trained on, and writes bundle.json.

python -m training.fit LABELLED_FOLDER [--bundle FOLDER] [--only english]
"""

import argparse
import json
import math
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from otel_agent_eval.judges.local.bundle import FOLDER, Head, Reader, load_bundle, log_odds
from training.cases import Case, Collector

# The first model's log odds between which the second one reads too. They set the judge's cost.
_UNCLEAR = {
    "tools": (-99, 1.0),
    "action": (-99, 2.5),
    "refusal": (-99, 1.5),
    "prose": (-99, 2.5),
    "request": (-99, 1.5),
    "reply": (-99, 0),
    "chunk": (-2, 2.5),
}
# For each head: what its good cases weigh beside the bad ones, and the share of a population's good
# texts in which it may find a fault. The shares of runs leave room for the causes with no head.
_RUNS = ("runs", "tau")
_AIMS = {
    "tools": (2, dict.fromkeys(_RUNS, 0.018)),
    "action": (2, dict.fromkeys(_RUNS, 0.011)),
    "request": (2, dict.fromkeys(_RUNS, 0.004)),
    "refusal": (2, dict.fromkeys(_RUNS, 0.003)),
    "reply": (2, dict.fromkeys(_RUNS, 0.003)),
    "follow_up": (2, {"runs": 0.005}),
    "prose": (3, {"support": 0.022, "runs": 0.004}),
    "correctness": (1, {"support": 0.03}),
    "topic": (1, {}),
    "chunk": (1.6, {"squad2": 0.05}),
}
# A marked sentence costs less than a finding, so these heads may mark more texts.
_MARKS = {
    "tools": dict.fromkeys(_RUNS, 0.055),
    "prose": {"modern_qa": 0.07, "modern_summary": 0.05, "modern_data2txt": 0.11, "support": 0.08},
}
_PER_CHANCE = 0.35  # of the heads of claims
_LEAST_DOUBT = -1  # log odds; a few hundred runs cannot show that a higher threshold is safe
_LEAST_DOUBT_OF_REFUSALS = -2.6  # fewer still hold one, and most refusals are right
_PENALTY = 0.002


def logistic(cases: list[Case], good_weight: float) -> dict[str, float]:
    """Logistic regression in which the bad cases together weigh 1, and the good ones as given."""
    names = list(cases[0].signals)
    x = np.array([[1, *case.signals.values()] for case in cases], dtype=float)
    good = np.array([case.good for case in cases])
    # The sets of passages differ in kind and in size, and no one of them may decide.
    groups = [(case.good, case.population if case.head == "chunk" else "") for case in cases]
    sizes = Counter(groups)
    weight = np.where(good, good_weight, 1) * [2 / len(sizes) / sizes[each] for each in groups]

    def loss(w: np.ndarray) -> float:
        margins = np.where(good, 1, -1) * (x @ w)
        return float(weight @ np.logaddexp(0, -margins) + _PENALTY * w[1:] @ w[1:])

    # A model's doubt, or a wrong value, never speaks for a text.
    signs = dict.fromkeys(("first", "second", "match", "shares_a_word"), (0, None))
    signs |= dict.fromkeys(("wrong_value", "new_value", "new_words", "states"), (None, 0))
    if cases[0].head == "tools":  # its worst false alarms are right sums that were not traced
        signs["new_value"] = 0, 0
    bounds = [(None, None), *(signs.get(name, (None, None)) for name in names)]
    w = minimize(loss, np.zeros(x.shape[1]), bounds=bounds).x
    return {name: round(float(v), 3) for name, v in zip(["intercept", *names], w, strict=True)}


def fitted(
    name: str, everything: list[Case], unclear: tuple[float, float], *, english: bool
) -> Head:
    cases = [case for case in everything if case.head == name]
    if len({case.good for case in cases}) < 2:  # the model's own odds must then do
        return Head({"intercept": 0, "second": 1}, float(expit(_LEAST_DOUBT)))
    good_weight, shares = _AIMS[name]
    if name == "prose" and not english:  # one model alone doubts less than two do
        good_weight = 1
    per_chance = _PER_CHANCE * any(case.chances > 1 for case in cases)
    head = Head(logistic(cases, good_weight), 0.5, per_chance, unclear)

    def margin(case: Case) -> float:
        return log_odds(head.value(case.signals)) + per_chance * math.log2(case.chances)

    def boundary(shares: dict[str, float]) -> float:
        least = _LEAST_DOUBT_OF_REFUSALS if name == "refusal" else _LEAST_DOUBT
        limits = [least if shares.keys() >= {*_RUNS} else 0]
        for population, share in shares.items():  # a text is accused by its worst case
            own = [c for c in everything if c.good and c.population == population]
            worst = dict.fromkeys((case.text for case in own), 99.0)
            for case in (case for case in own if case.head == name):
                worst[case.text] = min(worst[case.text], margin(case))
            limits += [float(np.quantile([*worst.values()], share))] if worst else []
        return min(limits)

    found, marked = boundary(shares), boundary(_MARKS.get(name, shares))
    borderline = round(max(marked - found, 0), 2)
    head = replace(head, accuse_below=round(float(expit(marked)), 4), borderline=borderline)
    print(f"{name}: {head}")
    groups = defaultdict(list)
    for case in cases:
        groups[case.population, case.good].append(case)
    for (population, good), own in sorted(groups.items()):
        values = [head.value(case.signals) for case in own]
        accused = [head.accuses(v, case.chances) for v, case in zip(values, own, strict=True)]
        again = [unclear[0] < case.signals.get("first", 99) < unclear[1] for case in own]
        print(
            f"  {population:16} {len(own):5} {'good' if good else 'bad ':4} "
            f"{np.mean(np.array(values) < 0.5):6.1%} fail, {np.mean(accused):6.1%} accused, "
            f"{np.mean(again):4.0%} read twice"
        )
    return head


def fitted_heads(folder: Path, reader: Reader, scale: float) -> dict[str, Head]:
    bands = {name: _UNCLEAR.get(name, (0, 0)) if reader.models[1:] else (0, 0) for name in _AIMS}
    unfitted = {name: Head({}, unclear=band) for name, band in bands.items()}
    cases = list(Collector(folder, replace(reader, heads=unfitted), scale).cases())
    return {
        name: fitted(name, cases, band, english=reader.is_english) for name, band in bands.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    parser.add_argument("--bundle", type=Path, default=FOLDER)
    parser.add_argument("--only", choices=("english", "multilingual"))
    parser.add_argument("--scale", type=float, default=1, help="the share of the rows to read")
    options = parser.parse_args()
    bundle, path = load_bundle(options.bundle), options.bundle / "bundle.json"
    for name, scale in (("english", 1), ("multilingual", 0.15)):
        if options.only in (None, name):
            heads = fitted_heads(options.labelled, getattr(bundle, name), scale * options.scale)
            listed = json.loads(path.read_bytes())
            listed["readers"][name]["heads"] = {key: asdict(head) for key, head in heads.items()}
            path.write_text(json.dumps(listed, indent=1) + "\n")


if __name__ == "__main__":
    main()
