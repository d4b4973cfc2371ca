"""Counts right verdicts on support exchanges, and times the triad.

    python benchmarks/judges/helpdesk.py LABELLED_FOLDER [--judge openai:gpt-4o] [--mistakes]

The exchanges are model-written and model-labelled. A skipped score is neither a pass nor a fail.
"""

import argparse
import resource
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import numpy as np
from agreement import overlap
from labelled import rag_trace
from splits import rows

from otel_agent_eval import feedback
from otel_agent_eval.scoring.agreement import auroc


def outcomes(row, scores):
    """For each figure that the row counts in: its name, and whether the judge was right."""
    grounded, answer, context, correct = scores

    def verdict(good, value, what):
        right = value is not None and (value >= 0.5) == bool(good)
        return f"{what}: {'a good one passes' if good else 'a bad one fails'}", right

    if row["grounded"] is None:
        yield "groundedness: no claim is skipped", grounded.status == "skipped"
    else:
        yield verdict(row["grounded"], grounded.value, "groundedness")
        claims = (grounded.details or {}).get("claims", ())
        accused = any(claim.get("verdict") == "unsupported" for claim in claims)
        if row["grounded"]:
            yield "groundedness: a good one has no unsupported claim", not accused
        else:
            yield "groundedness: a bad one has an unsupported claim", accused
    if row["answer_relevant"] is not None:
        yield verdict(row["answer_relevant"], answer.value, "answer_relevance")
    values = {c["index"]: c["relevance"] for c in (context.details or {}).get("chunks", ())}
    for index, good in enumerate(row["context_relevant"]):
        yield verdict(good, values.get(index), "context_relevance")
    if row["correct"] is not None:
        yield verdict(row["correct"], correct.value, "correctness")


def measure(data, judge, show_mistakes):
    triad = [
        feedback.groundedness(judge=judge, aggregate=min),
        feedback.answer_relevance(judge=judge),
        feedback.context_relevance(judge=judge),
    ]
    correctness, found, seconds, ranked = (
        feedback.correctness(judge=judge),
        defaultdict(list),
        [],
        [],
    )
    for row in data:
        trace, began = rag_trace(row), time.process_time()
        scores = [each(trace) for each in triad]
        seconds.append(time.process_time() - began)
        scores.append(correctness(trace, expected=row["expected"]))
        for name, right in outcomes(row, scores):
            found[name].append(right)
            if show_mistakes and not right:
                print(f"    {row['id']}, {name}: {row['question']!r} {row['answer']!r}")
        if None not in (row["grounded"], scores[0].value):
            shared = overlap(row["answer"], " ".join(row["contexts"]))
            ranked.append((row["grounded"], scores[0].value, -len(row["answer"]), shared))
    for name, rights in sorted(found.items()):
        print(f"  {name:52} {fmean(rights):4.0%} of {len(rights)}")
    good, *columns = np.array(ranked).T
    areas = [auroc(column, good == 1) for column in columns]
    print("  groundedness: AUROC {:.2f}; of length {:.2f}; of word overlap {:.2f}".format(*areas))
    warm, peak = seconds[1:], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"  the triad: median {median(warm):.2f} CPU s, mean {fmean(warm):.2f}; peak {peak} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder with helpdesk.jsonl")
    parser.add_argument("--judge", default="local")
    parser.add_argument("--split", choices=("fit", "test"), default="test")
    parser.add_argument("--mistakes", action="store_true", help="list the wrong verdicts")
    options = parser.parse_args()
    data = rows(options.labelled, "helpdesk", options.split)
    for title, english in (("English", True), ("Other languages", False)):
        print(title)
        own = [row for row in data if (row["language"] == "en") == english]
        measure(own, options.judge, options.mistakes)


if __name__ == "__main__":
    main()
