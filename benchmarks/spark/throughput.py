"""`score` on a standalone cluster of one and of two workers, beside the plain command.

python -m benchmarks.spark.throughput

Each way is timed on a few records and on many, which gives its start-up and its rate. Last, an
executor is killed in mid-job. Every run must store the scores that the plain command stored.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.spark import records
from benchmarks.spark.cluster import Cluster
from otel_agent_eval import Store
from otel_agent_eval.store import storage_of

FEW = 8
PLAIN = "plain, 1 thread"
FEEDBACKS = {"triad": [], "code": ["--feedback", f"{Path(__file__).parent}/checks.py:word_overlap"]}
SCORES = "SELECT * EXCLUDE (scored_at) FROM scores ORDER BY trace_id, feedback"


@dataclass
class Timing:
    few: float
    many: float
    count: int

    @property
    def seconds_a_record(self):
        return (self.many - self.few) / (self.count - FEW)

    @property
    def start_up(self):
        return self.few - FEW * self.seconds_a_record

    def pays_from(self, other):
        """The size at which the time saved on each record has made up for the start-up."""
        saved = other.seconds_a_record - self.seconds_a_record
        return f"{(self.start_up - other.start_up) / saved:,.0f} records" if saved > 0 else "never"


class Workload:
    def __init__(self, folder, name, count):
        self.name, self.count, self._folder = name, count, folder / name
        self._expected = {}
        for size in (FEW, count):
            self.spans = records.fill(self._folder / str(size) / "traces.duckdb", size)
        with storage_of(Store(self._folder / str(count) / "traces.duckdb")).pinned() as live:
            self.bytes = sum(segment.stat().st_size for segment in live["spans"])

    def timing(self, options, rounds):
        """The fastest of the rounds, since other work on the machine only ever adds time."""
        best = (min(self.run(n, options) for _ in range(rounds)) for n in (FEW, self.count))
        return Timing(*best, self.count)

    def run(self, size, options, meanwhile=None):
        """Scores a fresh copy of the store. Returns the seconds."""
        shutil.rmtree(self._folder / "run", ignore_errors=True)
        shutil.copytree(self._folder / str(size), self._folder / "run", symlinks=True)
        self.store = Store(self._folder / "run/traces.duckdb")
        command = [sys.executable, "-m", "otel_agent_eval", "score", "--database", self.store.path]
        with (self._folder / "log").open("w+") as log:
            began = time.monotonic()
            arguments = [*command, *FEEDBACKS[self.name], *options]
            with subprocess.Popen(arguments, stdout=log, stderr=log) as process:
                if meanwhile:
                    meanwhile(process)
            seconds = time.monotonic() - began
            log.seek(0)
            self.log = log.read()
        scores = self.store.query(SCORES).rows
        is_all_ok = scores and not self.store.sql("FROM scores WHERE status <> 'ok'")
        if process.returncode or not is_all_ok or scores != self._expected.setdefault(size, scores):
            raise SystemExit(f"{self.name} {options}: not the plain command's scores\n{self.log}")
        return seconds

    def rows(self, relation):
        return self.store.query(f"SELECT count(*) FROM {relation}").rows[0][0]


def report(workload, timings):
    print(f"\n{workload.name}: {workload.count:,} records, {workload.spans:,} spans\n")
    print(
        "| Way | Seconds | Start-up | Records a second | Ratio | Pays from |",
        "|---" * 6 + "|",
        sep="\n",
    )
    plain = timings[PLAIN]
    for way, timing in timings.items():
        print(
            f"| {way} | {timing.many:.0f} | {timing.start_up:.0f} s "
            f"| {1 / timing.seconds_a_record:,.1f} "
            f"| {plain.seconds_a_record / timing.seconds_a_record:.2f} "
            f"| {timing.pays_from(plain) if 'worker' in way else ''} |"
        )


def estimate(timings):
    """For a billion spans, if every core did as well as each of the two workers."""
    print(
        "\n| Feedback | Records | Parquet | Core-hours | On 400 cores |", "|---" * 5 + "|", sep="\n"
    )
    for workload, own in timings.items():
        scale = 10**9 / workload.spans
        hours = scale * workload.count * own["2 workers"].seconds_a_record * 2 / 3600
        print(
            f"| {workload.name} | {scale * workload.count / 1e6:.0f} million "
            f"| {scale * workload.bytes / 1e9:,.0f} GB | {hours:,.0f} | {hours / 400:.1f} hours |"
        )


def lose_an_executor(workload, cluster):
    def kill(process):
        while workload.rows("scores") < total / 3:
            if process.poll() is not None:
                return
            time.sleep(0.5)
        cluster.kill_an_executor()
        print(f"\n{workload.name}: an executor is killed at {workload.rows('scores')} of {total}")

    total = workload.count * (3 if workload.name == "triad" else 1)
    seconds = workload.run(workload.count, ["--spark", cluster.url], kill)
    if "ExecutorLostFailure" not in workload.log:
        raise SystemExit("the kill ended no task; use more records")
    print(
        f"{seconds:.1f} s. {workload.rows('scores')} scores, equal to the plain command's, "
        f"in {workload.rows('_scores_written')} written rows"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triad", type=int, default=400, help="records for the local judge")
    parser.add_argument("--code", type=int, default=20_000, help="records for a plain function")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch)) as cluster:
        counts = {name: count for name in FEEDBACKS if (count := getattr(options, name))}
        timings = {Workload(Path(scratch), name, count): {} for name, count in counts.items()}

        def measure(way, *arguments):
            for workload, own in timings.items():
                own[way] = timing = workload.timing(arguments, options.rounds)
                load = os.getloadavg()[0]
                print(f"{workload.name}, {way}: {timing}, load {load:.1f}", file=sys.stderr)

        measure(PLAIN, "--concurrency", "1")
        measure("plain, 2 threads", "--concurrency", "2")
        for way in ("1 worker", "2 workers"):
            cluster.add_worker()
            measure(way, "--spark", cluster.url)
        if any(each.many <= each.few for own in timings.values() for each in own.values()):
            print("No rates: a few records took as long as many. Use more, or a quieter machine.")
        else:
            for workload, own in timings.items():
                report(workload, own)
            estimate(timings)
        for workload in timings:
            lose_an_executor(workload, cluster)


if __name__ == "__main__":
    main()
