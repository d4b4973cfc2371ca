"""Each page's time in a large store, beside its time in a small one.

python benchmarks/dashboard/pages.py

Both servers run at once and take turns, so that noise falls on both alike.
"""

import argparse
import itertools
import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.parse import quote

import stores
from served import get, milliseconds, served

from otel_agent_eval import Store

WORST = "app=data-agent&version=v1&feedback=groundedness&sort=worst"
COMPARED = "/compare?app=support-agent&baseline={}&candidate={}"


def addresses(store):
    span = store.trace(stores.trace_id_of(501)).spans[-1]
    (experiment,) = store.sql("FROM experiments WHERE version = 'v2'")
    return {
        "leaderboard": "/",
        "its problems, fetched later": "/?part=problems",
        "its changes, fetched later": "/?part=changes",
        "records": "/records",
        "a preview": f"/records?preview={span.trace_id}",
        "records, worst first": f"/records?{WORST}",
        "records, searched": "/records?q=warranty&cause=any",
        "records, page 20": "/records?page=20",
        "a record": f"/records/{span.trace_id}",
        "a record, from a list": f"/records/{span.trace_id}?{WORST}",
        "a span": f"/records/{span.trace_id}/spans/{span.span_id}",
        "experiments": "/experiments",
        "an experiment": f"/experiments/{experiment['experiment_id']}",
        "sessions": "/sessions",
        "a session": "/session?id=session-7",
        "SQL": "/sql",
        "SQL, FROM leaderboard": f"/sql?q={quote('FROM leaderboard')}",
    }


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return f"{int(found[1]) / 1024:,.0f} MB" if found else "unknown"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, nargs=2, default=[10_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the stores")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pair = [Store(folder / f"{size}.duckdb") for size in options.spans]
        for store, size in zip(pair, options.spans, strict=True):
            if not store.exists():
                stores.fill(store, size)
                stores.add_experiments(store)
        print(f"{'ms at this many spans':32}{options.spans[0]:>10,}{options.spans[1]:>11,}  ratio")

        def report(name, small, large):
            print(f"{name:32}{small:10.0f}{large:11.0f}{large / small:7.1f}", flush=True)

        servers, firsts = [], []
        for store in pair:
            servers.append(stack.enter_context(served(store.path)))
            firsts.append(milliseconds(get, servers[-1][0]))
        report("first page after starting", *firsts)

        def measure(name, paths, before=lambda side: None):
            times = [[], []]
            for _, side in itertools.product(range(options.rounds), (0, 1)):
                before(side)
                times[side].append(milliseconds(get, servers[side][0] + paths[side]))
            report(name, *map(median, times))

        def compare_others(side):
            """The server keeps its last comparison."""
            get(servers[side][0] + COMPARED.format("v2", "v2"))

        def add_a_record(side):
            spans, scores = stores.copy(time.time_ns(), time.time_ns())
            pair[side].add_spans(spans)
            pair[side].add_scores(scores)

        small, large = map(addresses, pair)
        for name in small:
            measure(name, [small[name], large[name]])
        measure("a comparison", [COMPARED.format("v1", "v2")] * 2, compare_others)
        measure("leaderboard, after a new record", ["/"] * 2, add_a_record)
        print("peak memory:", " and ".join(peak_megabytes(pid) for _, pid in servers))


if __name__ == "__main__":
    main()
