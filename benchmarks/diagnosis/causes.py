"""Counts the correct runs that get a cause, and the faults that get the right cause and span.

    python benchmarks/diagnosis/causes.py LABELLED_FOLDER [--judges labels local] [--misses]

Each row of helpdesk.jsonl is played by a real tool-calling agent in four settings, and its records
are diagnosed by the store's view. The judge `labels` returns the file's labels, so it tests the
evidence and the rules alone.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from runs import SETTINGS, play

import otel_agent_eval as oae
from otel_agent_eval import feedback

TRIAD = (feedback.groundedness, feedback.answer_relevance, feedback.context_relevance)


class Labels:
    """Knows one row. It passes nothing unless it is given that row's own texts."""

    name, version = "labels", "1"

    def __init__(self, row):
        self.row = row

    def support(self, claims, evidence, question):
        row, given = self.row, "\n".join(piece.text for piece in evidence)
        if row["grounded"] is None:
            return [oae.Verdict(None)] * len(claims)
        has_evidence = all(context.strip() in given for context in row["contexts"])
        return [
            oae.Verdict(row["grounded"] * has_evidence * (claim.end <= len(row["answer"])))
            for claim in claims
        ]

    def answer_relevance(self, question, answer, history=()):
        label = self.row["answer_relevant"]
        is_right = (question, answer) == (self.row["question"], self.row["answer"].strip())
        return oae.Verdict(label and label * is_right)

    def context_relevance(self, pairs):
        row = self.row
        right = [
            c for c, label in zip(row["contexts"], row["context_relevant"], strict=True) if label
        ]
        return [oae.Verdict(float(any(c in text for c in right))) for _, text in pairs]


def truth(row, setting):
    """The kind of run, its cause and the name of the span at fault."""
    if row["grounded"] is None and row["answer_relevant"] != 0:
        return "no claim", None, None
    if row["grounded"] != 0 and row["answer_relevant"] != 0:
        return "correct", None, None
    if not any(row["context_relevant"]):
        if setting == "follow-up":  # the search that missed is an earlier record's
            if row["grounded"] == 0:
                return "skipped search", "skipped_search", "writer"
        elif not row["tool"]:
            return "bad retrieval", "off_topic_retrieval", "index"
    if row["grounded"] == 0:
        return "invention", "unsupported_answer", "writer"
    return "off-topic answer", "off_topic_answer", "writer"


def cause_of_refusal(row):
    """No label tells a refusal from small talk, so a row with no claim may have this or none."""
    if not any(row["context_relevant"]):
        return "off_topic_retrieval", "index"
    return ("false_refusal", "writer") if row["correct"] == 0 else (None, None)


def measure(judge, played, folder, show_misses):
    store = oae.Store(folder / f"{judge.replace(':', '-')}.duckdb")
    store.add_spans(span for *_, trace in played for span in trace.spans)
    store.add_scores(
        build(judge=Labels(row) if judge == "labels" else judge)(trace)
        for row, _, trace in played
        for build in TRIAD
    )
    rows = store.query("SELECT trace_id, cause, span_name FROM diagnoses").rows
    found = {trace_id: (cause, name) for trace_id, cause, name in rows}
    counts = defaultdict(Counter)
    for row, setting, trace in played:
        kind, *wanted = truth(row, setting)
        got = found.get(trace.trace_id, (None, None))
        if kind == "no claim" and got == cause_of_refusal(row):
            wanted = got
        group = kind if kind in ("correct", "no claim") else "all faults"
        if kind in ("correct", "no claim"):
            counts["correct or no claim, and no cause"][got[0] is None] += 1
        language = "English" if row["language"] == "en" else "other languages"
        for key in {kind, group, f"{group}, {setting}", f"{group}, {language}"}:
            counts[key][got == tuple(wanted)] += 1
        if show_misses and got != tuple(wanted):
            print(f"  {row['id']} ({row['kind']}, {setting}): {got}, not {tuple(wanted)}")
    print(f"{judge}: runs that got the right cause and span, or rightly none")
    for key, count in sorted(counts.items()):
        print(f"  {key:32} {count[True] / count.total():6.1%} of {count.total()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder that holds helpdesk.jsonl")
    parser.add_argument("--judges", nargs="+", default=["labels", "local"])
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=SETTINGS)
    parser.add_argument("--misses", action="store_true", help="list the runs that went wrong")
    options = parser.parse_args()
    lines = (options.labelled / "helpdesk.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines]
    played = [(row, setting, play(row, setting)) for row in rows for setting in options.settings]
    with tempfile.TemporaryDirectory() as folder:
        for judge in options.judges:
            measure(judge, played, Path(folder), options.misses)


if __name__ == "__main__":
    main()
