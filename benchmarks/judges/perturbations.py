"""Spoils supported claims in one place each, and counts how many the judge then marks under 0.5.

    python benchmarks/judges/perturbations.py LABELLED_FOLDER

The claims are sentences of answers that RAGTruth's annotators found fully supported. A spoilt
claim is false by construction, or nearly always so: no person has checked them.
"""

import argparse
import random
import re
from pathlib import Path

import splits

from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.factory import as_judge
from otel_agent_eval.judges.verdicts import Evidence

AUXILIARY = re.compile(r"\b(is|are|was|were|can|will|should|must|may)\b(?! not)")
NUMBER = re.compile(r"(?<![\w.,:])(?<!assage )(?<!tep )\d+(?![.,:]?\d)(?=[ %.,])")
NAME = re.compile(r"(?<=[a-z,] )(?!Passage|Step)[A-Z][a-z]{2,}\b")
STRANGERS = ["Denver", "Okafor", "Portugal", "Siemens", "Margaret", "Toronto", "Nakamura"]


def negate(claim, context, chance):
    if " not " in claim:
        return claim.replace(" not ", " ", 1)
    return AUXILIARY.sub(r"\1 not", claim, count=1)


def change_number(claim, context, chance):
    return NUMBER.sub(lambda n: str(int(n[0]) + chance.randint(1, 9)), claim, count=1)


def borrow(pattern):
    """Puts in something of the same kind from elsewhere in the evidence, which is harder to see."""

    def spoil(claim, context, chance):
        others = sorted(set(pattern.findall(context)) - set(re.findall(r"\w+", claim)))
        return pattern.sub(chance.choice(others), claim, count=1) if others else claim

    return spoil


def swap_name(claim, context, chance):
    return NAME.sub(chance.choice(STRANGERS), claim, count=1)


SPOILERS = {
    "negation flipped": negate,
    "number changed": change_number,
    "name swapped": swap_name,
    "number from elsewhere in the evidence": borrow(NUMBER),
    "name from elsewhere in the evidence": borrow(NAME),
}


def pairs(rows, spoil, count):
    """Rows with a claim and its spoilt form, at most one from an answer."""
    chance, found = random.Random(0), []
    for row in (row for row in rows if row["label"] == 1):
        context = " ".join(row["contexts"])
        claims = [claim.text for claim in split_claims(row["answer"])]
        # Remarks about the passages are no facts to spoil.
        claims = [c for c in claims if c.endswith(".") and not re.search("passage|answer", c, re.I)]
        changed = [(row, c, new) for c in claims if (new := spoil(c, context, chance)) != c]
        found += chance.sample(changed, min(1, len(changed)))
    return chance.sample(found, min(count, len(found)))


def support(judge, row, text):
    evidence = [Evidence(context) for context in row["contexts"]]
    return judge.support([Claim(text, 0, len(text))], evidence, row["question"])[0].value


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder with ragtruth_qa.jsonl")
    parser.add_argument("--judge", default="local")
    parser.add_argument("--claims", type=int, default=150, help="of each kind, at most")
    options = parser.parse_args()
    judge = as_judge(options.judge)
    rows = splits.rows(options.labelled, "ragtruth_qa", "test")
    print(f"{'change':40}{'claims':>7}{'spoilt < 0.5':>14}{'intact >= 0.5':>15}")
    for name, spoil in SPOILERS.items():
        cases = pairs(rows, spoil, options.claims)
        spoilt = [support(judge, row, new) for row, _, new in cases]
        intact = [support(judge, row, old) for row, old, _ in cases]
        caught = sum(value is not None and value < 0.5 for value in spoilt) / len(cases)
        passed = sum(value is not None and value >= 0.5 for value in intact) / len(cases)
        print(f"{name:40}{len(cases):7}{caught:14.0%}{passed:15.0%}")


if __name__ == "__main__":
    main()
