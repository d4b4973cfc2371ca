"""Labelled questions, and stores that hold them."""

import hashlib
import json
import time
from pathlib import Path

from otel_agent_eval.model import Span


def own_questions(name="questions.txt"):
    """For each business of such a file, its questions with their topics."""
    businesses = []
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line.startswith("=="):
            businesses.append([])
        elif line and not line.startswith("#"):
            businesses[-1] += [(question.strip(), line) for question in line.split("|")]
    return businesses


def helpdesk_questions(path):
    """The same of helpdesk.jsonl. A question's topic is its relevant chunk, if it has just one."""
    businesses = {}
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        if sum(row["context_relevant"] or ()) == 1:
            chunk = row["contexts"][row["context_relevant"].index(1)]
            businesses.setdefault(row["group"], []).append((row["question"], chunk))
    return list(businesses.values())


def add_records(store, questions, first=0):
    """Returns their trace ids."""
    spans = [
        Span(
            trace_id=hashlib.md5(str(number).encode()).hexdigest(),
            span_id="1" * 16,
            parent_span_id=None,
            name="agent",
            span_type="agent",
            is_entry=True,
            app="helpdesk",
            start_ns=(now := time.time_ns()),
            end_ns=now + 10**9,
            record_input=question,
            record_output="An answer.",
        )
        for number, question in enumerate(questions, first)
    ]
    store.add_spans(spans)
    return [span.trace_id for span in spans]
