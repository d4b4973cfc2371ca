"""What the share rated good costs the leaderboard, without ratings and with them.

python -m benchmarks.review.speed [--records 50000]

The floor is the means alone, with no interval. Each record has three scores.
"""

import argparse
import random
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.dashboard.served import get, milliseconds, served
from otel_agent_eval import Score, Store
from otel_agent_eval.store import storage_of
from tests.support.stored_spans import record, trace_id

FLOOR = """
    SELECT app, version, feedback, avg(value) FROM scores JOIN _traces USING (trace_id) GROUP BY ALL
"""
RATINGS = 200


def fill(store, size):
    chance = random.Random(0)
    for first in range(1, size + 1, 10_000):
        numbers = range(first, min(first + 10_000, size + 1))
        store.add_spans(span for n in numbers for span in record(n, start=n))
        store.add_scores(
            Score(trace_id=trace_id(n), feedback=name, value=chance.random())
            for n in numbers
            for name in "abc"
        )


def rate(store):
    first = store.sql("SELECT trace_id FROM _traces ORDER BY md5(trace_id) LIMIT ?", [RATINGS])
    rows = [row | {"rating": float(place % 2)} for place, row in enumerate(first)]
    storage_of(store).append("annotations", rows)
    storage_of(store).append(
        "reviews", [row | {"sampled_until": datetime.now(UTC)} for row in rows]
    )


def measure(store, address):
    work = {
        "the floor": partial(store.sql, FLOOR),
        "the view": partial(store.sql, "FROM leaderboard"),
        "the leaderboard page": partial(get, address),
        "the queue's page": partial(get, f"{address}/review/queue?app=ferry&version=v1"),
    }
    # In turns, so that noise falls on all alike. The first round warms up.
    rounds = [[milliseconds(each) for each in work.values()] for _ in range(10)][1:]
    times = [median(column) for column in zip(*rounds, strict=True)]
    print(store.sql("SELECT max(n_rated) AS ratings FROM leaderboard")[0])
    for name, ms in zip(work, times, strict=True):
        print(f"  {name:22}{ms:7.0f} ms{ms / times[0]:6.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=50_000)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "traces.duckdb"))
        fill(store, parser.parse_args().records)
        with served(store.path) as (address, _):
            measure(store, address)
            rate(store)
            measure(store, address)
