"""Counts the LLM calls that judge="local+openai:MODEL" makes, and what they buy.

    python benchmarks/judges/cascade.py LABELLED_FOLDER

No LLM is called. Calls are counted by a dry run of the triad. For accuracy, the scores that GPT-4o
and Ragas once gave stand in for the LLM wherever the cascade would ask it.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from labelled import rag_trace
from splits import rows, sample

from otel_agent_eval import feedback
from otel_agent_eval.judges.cache import CACHE_VARIABLE
from otel_agent_eval.judges.usage import dry_run

TRIAD = (feedback.groundedness, feedback.answer_relevance, feedback.context_relevance)
# For each set: the feedback, the list in its details, the stored score and its pass mark.
STORED = {
    "trec_dl": (feedback.context_relevance, "chunks", "gpt4o_gaurav", 2),
    "mtrag": (feedback.groundedness, "claims", "ragas_faithfulness", 0.5),
}


def count_calls(name, data):
    triad = [build(judge="local+openai:gpt-4o") for build in TRIAD]
    with dry_run() as usage:
        for trace in map(rag_trace, data):
            for each in triad:
                each(trace)
    print(f"{name}: {usage.calls / len(data):.2f} calls a record, of {len(data)} records")


def compare(name, data):
    build, items, stored, mark = STORED[name]
    table = []
    for row in (row for row in data if row["meta"][stored] is not None):
        if (score := build()(rag_trace(row))).status == "ok":
            doubted = any(
                item.get("unsure") or item.get("verdict") in ("unsure", "unsupported")
                for item in score.details[items]
            )
            table.append((row["label"], score.value >= 0.5, row["meta"][stored] >= mark, doubted))
    good, local, llm, doubted = np.array(table, dtype=bool).T
    print(f"{name}: {len(good)} rows")
    for title, asked in (("local", good & False), ("cascade", doubted), (stored, good | True)):
        passed = np.where(asked, llm, local)
        accuracy = (passed[good].mean() + 1 - passed[~good].mean()) / 2
        print(f"  {title:20} {asked.mean():.2f} calls a row, balanced accuracy {accuracy:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    folder = parser.parse_args().labelled
    os.environ[CACHE_VARIABLE] = "off"  # a cached reply would not count as a call
    count_calls("helpdesk", rows(folder, "helpdesk", "test"))
    answers = [sample(folder, "modern_qa", "test", label=label, size=30) for label in (0, 1)]
    count_calls("modern_qa", [row for each in answers for row in each])
    for name in STORED:
        compare(name, rows(folder, name, "test"))


if __name__ == "__main__":
    main()
