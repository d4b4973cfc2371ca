"""How long `problems` takes on a large store, of which one record in five has a fault.

python -m benchmarks.monitoring.problems [SPANS]

The floor is one pass over the same summaries, which counts the findings by cause and step.
Records are examined and summarised first, as `serve` does while they come.
"""

import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import otel_agent_eval as oae
from otel_agent_eval.service import local, problems
from tests.support import refund_traffic

FLOOR = "SELECT cause, span_name, count(DISTINCT trace_id) FROM findings GROUP BY ALL"
MONTH_NS = 30 * 86_400 * 10**9


def fill(store, spans):
    """Copies of a few real runs, of 5,000 users over a month."""
    seeds = oae.Store(store.path.with_name("seeds.duckdb"))
    ids = [refund_traffic.run(seeds, order) for order in ("A1", "D1", "M1", "T1")]
    runs = [(seeds.trace(each), seeds.scores(each)) for each in ids]
    draw, count = random.Random(0), spans // len(runs[0][0].spans)
    for start in range(0, count, 2000):
        rows, scores = [], []
        for number in range(start, min(start + 2000, count)):
            [(trace, own)] = draw.choices(runs, (80, 10, 5, 5))
            by, trace_id = MONTH_NS * (number - count) // count, f"{draw.getrandbits(128):032x}"
            labels = {"user_id": f"u{draw.randrange(5000)}", "version": f"v{5 * number // count}"}
            rows += (
                replace(
                    s, trace_id=trace_id, start_ns=s.start_ns + by, end_ns=s.end_ns + by, **labels
                )
                for s in trace.spans
            )
            scores += (replace(score, trace_id=trace_id) for score in own)
        store.add_spans(rows)
        store.add_scores(scores)


def timed(work):
    """The best of three, in seconds: elapsed, and of this process's CPU."""
    times = []
    for _ in range(3):
        began = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    return [min(each) for each in zip(*times, strict=True)]


def main(spans):
    with tempfile.TemporaryDirectory() as folder:
        store = oae.Store(Path(folder, "traces.duckdb"))
        fill(store, spans)
        found = problems.listing(local(store.path))
        print(
            f"{spans:,} spans; {sum(p.records for p in found):,} records in {len(found)} problems"
        )
        service = local(store.path)
        floor = timed(lambda: store.sql(FLOOR))
        for name, work in {
            "list": lambda: problems.listing(service),
            "one problem": lambda: problems.details(service, found[0].id),
        }.items():
            elapsed, cpu = timed(work)
            print(f"{name}: {elapsed:.2f} s, {cpu:.2f} s of CPU, {cpu / floor[1]:.1f}x the floor")
        command = [sys.executable, "-m", "otel_agent_eval", "problems", "--database", store.path]
        elapsed, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        print(f"the command, with its start: {elapsed:.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
