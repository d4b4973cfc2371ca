"""What the store asks of a machine: memory for a large trace, threads, and disk."""

import os
import random
import subprocess
import sys

import pytest

import otel_agent_eval as oae
from otel_agent_eval.store import databases, storage_of
from otel_agent_eval.store.files import segments
from otel_agent_eval.store.files.layout import Layout
from tests.support.stored_spans import record, span
from tests.support.tracing import ROOT

THREADS = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from otel_agent_eval import Store, feedback
from otel_agent_eval.scoring.batch import default_concurrency

print(Store(sys.argv[1]).query("SELECT current_setting('threads')").rows[0][0])
print(default_concurrency([feedback.groundedness()]))
"""


def test_a_trace_of_many_calls_and_pauses_is_summed_up_in_little_memory(store, monkeypatch):
    def within_limit(cursor, memory_mb):
        cursor.execute(f"SET memory_limit = '{memory_mb}MB'; SET temp_directory = ''")
        return lambda sql: cursor.execute(sql).fetchall()

    monkeypatch.setattr(databases, "low_memory", within_limit)
    call = {"span_type": "generation", "input_tokens": 2, "is_node": True, "node": "ask"}
    calls = [span(1, n, parent=1, paused=True, **call) for n in range(3, 5003)]
    store.add_spans([*record(1, session_id="s"), *calls])

    assert "summaries" in storage_of(store).reader().snapshot("always")
    query = "SET memory_limit = '160MB'; SELECT input_tokens, len(trajectory) FROM sessions"
    assert store.query(query).rows == [(10_000, 5001)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it cannot limit a process's CPUs")
def test_threads_follow_the_cpus_that_the_process_may_use(store):
    command = [sys.executable, "-c", THREADS, store.create().path]
    assert subprocess.check_output(command, cwd=ROOT, text=True, timeout=120).split() == ["1", "1"]


def stored_conversations(path, turns, count):
    """The bytes of conversations that went on side by side, a segment for each round of turns."""
    store, noise, histories = oae.Store(path, auto_compact=False), random.Random(0), [""] * count
    for turn in range(turns):
        spans = []
        for number in range(count):
            histories[number] = text = histories[number] + noise.randbytes(800).hex()
            given = {"input": text, "attributes": {"input": text}, "session_id": str(number)}
            spans.append(span(turn * count + number + 1, start=turn, **given))
        store.add_spans(spans)
    store.compact()
    assert store.sql("SELECT count(*) AS n, max(len(input)) AS longest FROM spans") == [
        {"n": turns * count, "longest": 1600 * turns}
    ]
    return sum(segment.stat().st_size for segment in segments.listed(Layout(path), "spans"))


def test_the_history_that_each_turn_repeats_is_stored_about_once(tmp_path):
    said = 23 * 40 * 800  # bytes that no compression can save, in each of two columns

    assert stored_conversations(tmp_path / "traces.duckdb", turns=23, count=40) < 2 * said * 2
