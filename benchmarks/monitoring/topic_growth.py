"""The time and memory of `otel-agent-eval topics` as a store grows.

    python benchmarks/monitoring/topic_growth.py 5000 50000

No two questions are the same, so each has to be embedded.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

from question_stores import add_records, own_questions

from otel_agent_eval import Store

OPENINGS = ("", "", "Hi, ", "Hello! ", "Quick question: ", "Sorry, ", "hey ", "Urgent - ")
MORE = 100


def questions(count, first=0):
    asked, chance = [text for text, _ in chain(*own_questions())], random.Random(first)
    numbers = range(first, first + count)
    return [f"{chance.choice(OPENINGS)}{chance.choice(asked)} (#{n})" for n in numbers]


def topics(store):
    """Its CPU seconds, its peak resident MB, and the number of topics."""
    command = [sys.executable, "-m", "otel_agent_eval", "topics", "--format", "json"]
    with subprocess.Popen([*command, "--database", store.path], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return usage.ru_utime + usage.ru_stime, megabytes, len(json.loads(printed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[5000, 50_000])
    sizes = parser.parse_args().sizes
    print(f"| Records | Topics | CPU s | CPU ms a record | Peak MB | CPU s for {MORE} more |")
    print("|--:|--:|--:|--:|--:|--:|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            store = Store(Path(folder, "traces.duckdb"))
            add_records(store, questions(size))
            seconds, megabytes, count = topics(store)
            add_records(store, questions(MORE, size), size)
            figures = f"{seconds:.0f} | {1000 * seconds / size:.1f} | {megabytes:,.0f}"
            print(f"| {size:,} | {count} | {figures} | {topics(store)[0]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
