"""Puts labelled rows through real traces, and prints how well the scores agree with the labels.

    python benchmarks/judges/agreement.py LABELLED_FOLDER [--judge openai:gpt-4o] [--sets trec_dl]

The figures are those of the `calibrate` command. Beside them stand controls that need no model,
and the scores of other judges that are stored in the sets. Only test groups are read (splits.py).
"""

import argparse
import re
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from labelled import rag_trace, tool_trace
from splits import rows, sample

from otel_agent_eval import feedback
from otel_agent_eval.scoring import agreement
from otel_agent_eval.scoring.calibration import calibrate, score_all
from otel_agent_eval.scoring.labels import Labelled

STATE_CHANGING = [
    *("book_reservation", "cancel_reservation", "send_certificate"),
    *(f"update_reservation_{part}" for part in ("baggages", "flights", "passengers")),
]
TASKS = ("qa", "summary", "data2txt")
MEMERAG = [f"memerag_{language}" for language in ("en", "de", "es", "fr", "hi")]
BY_WORST_CLAIM = [*(f"{by}_{task}" for by in ("ragtruth", "modern") for task in TASKS), *MEMERAG]
BY_WORST_CLAIM += ["summedits", "wice", "begin"]
SETS = {
    **dict.fromkeys(
        BY_WORST_CLAIM, lambda judge: feedback.groundedness(judge=judge, aggregate=min)
    ),
    "mtrag": lambda judge: feedback.groundedness(judge=judge),
    **dict.fromkeys(
        ("trec_dl", "squad2", "clapnq"), lambda judge: feedback.context_relevance(judge=judge)
    ),
    "feedbackqa": lambda judge: feedback.answer_relevance(judge=judge),
    "tau_airline": lambda judge: feedback.trajectory_match(mode="unordered", only=STATE_CHANGING),
}


def overlap(part, whole):
    words, known = (set(re.findall(r"\w+", text.lower())) for text in (part, whole))
    return len(words & known) / max(len(words), 1)


def controls(row):
    if "contexts" in row and row["answer"]:  # a short answer has fewer chances to go wrong
        length, shared = -len(row["answer"]), overlap(row["answer"], " ".join(row["contexts"]))
    else:
        text = row.get("answer") or row.get("context") or row["contexts"][0]
        length, shared = len(text), overlap(row.get("question") or row["query"], text)
    stored = ("ragas_faithfulness", "gpt4o_gaurav", "gpt4o_umbrela", "gpt4o_categorical")
    others = {name: row["meta"][name] for name in stored if name in row["meta"]}
    return {"length": length, "word overlap": shared, **others}


def print_controls(data):
    values = [controls(row) for row in data]
    for name in values[0]:
        known = [(v[name], r) for v, r in zip(values, data, strict=True) if v[name] is not None]
        column = np.array([value for value, _ in known], dtype=float)
        good, groups = np.array([r["label"] == 1 for _, r in known]), [r["group"] for _, r in known]
        print(f"  {name:22} AUROC {agreement.estimate(agreement.auroc, column, good, groups)}")


def measure(name, data, judge):
    is_path = name == "tau_airline"
    labelled = [
        Labelled(
            row["id"],
            tool_trace(row) if is_path else rag_trace(row),
            row["label"] == 1,
            row.get("group") or row["id"].rpartition("-")[0],
            row.get("expected"),
        )
        for row in data
    ]
    began = time.process_time()
    scores = score_all(SETS[name](judge), labelled)
    seconds = (time.process_time() - began) / len(data)
    found = calibrate(labelled, scores, threshold=1 if is_path else 0.5)
    print(f"{name}: {dict(found.counts)}, {seconds:.2f} CPU s a row")
    print(f"  {judge:22} AUROC {found.auroc}, balanced accuracy {found.balanced_accuracy}")
    print(f"  {'':22} kappa {found.kappa}, best threshold {found.best_threshold:.2f}")
    if name in (*BY_WORST_CLAIM, "mtrag"):
        print_accusations(labelled, scores)
    if not is_path:
        print_controls(data)
    return found.balanced_accuracy.value


def print_accusations(labelled, scores):
    for word, verdicts in (
        ("unsupported", {"unsupported"}),
        ("or unsure", {"unsupported", "unsure"}),
    ):
        shares = []
        for good in (True, False):
            own = [
                s.details or {} for row, s in zip(labelled, scores, strict=True) if row.good == good
            ]
            marked = [any(c["verdict"] in verdicts for c in d.get("claims", ())) for d in own]
            shares.append(f"{fmean(marked):.0%} of {len(own)} {'' if good else 'un'}faithful")
        print(f"  {f'a claim {word}':22} {', '.join(shares)}")


def test_rows(folder, name, size):
    if name in ("summedits", "begin", "squad2"):  # these have thousands of short rows
        size *= 3
    elif not name.startswith("modern"):
        return rows(folder, name, "test")
    return [row for label in (1, 0) for row in sample(folder, name, "test", label=label, size=size)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    parser.add_argument("--judge", default="local")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--answers", type=int, default=80, help="of each label, in a large set")
    options = parser.parse_args()
    accuracy = {
        name: measure(name, test_rows(options.labelled, name, options.answers), options.judge)
        for name in options.sets
    }
    if accuracy.keys() >= set(MEMERAG):
        print(f"MEMERAG: mean balanced accuracy {fmean(accuracy[name] for name in MEMERAG):.2f}")


if __name__ == "__main__":
    main()
