"""Processes that use one store at once: `python -m tests.store.workers ROLE DATABASE NUMBER`.

Each prints a line when it is ready, works until its standard input closes, and prints a line for
each thing that it knows to be done.
"""

import faulthandler
import itertools
import sys
import threading
import time

import duckdb

import otel_agent_eval as oae
from otel_agent_eval.scoring import batch
from otel_agent_eval.store import Store
from otel_agent_eval.store.files import garbage_collection
from tests.support.stored_spans import record, trace_id

COUNTS = "SELECT count(*), count(DISTINCT (trace_id, span_id)) FROM spans"


def writer(database, number):
    store = Store(database).create()
    yield "ready"
    for trace in itertools.count(number * 10**6 + 1):
        for _ in range(1 + (trace % 4 == 0)):  # as a sender does that missed its answer
            store.add_spans(record(trace))
        yield trace_id(trace)
        time.sleep(0.03)


def compactor(database, number):
    """Without the usual waits, so that hiding and deleting are among the moments of a kill."""
    garbage_collection.HIDE_AFTER_SECONDS = garbage_collection.KEEP_SECONDS = 0
    store = Store(database)
    yield "ready"
    while True:
        store.compact()
        yield "compacted"


def length(output):
    return len(output) / 10


def scorer(database, number):
    store, feedbacks = Store(database), [oae.Feedback(length)]
    yield "ready"
    while True:
        batch.score_records(store, todo := batch.unscored(store, feedbacks))
        yield " ".join(todo) or "nothing"


def reader(database, number):
    store = Store(database)
    return _watch(lambda: store.query(COUNTS).rows[0])


def plain_reader(database, number):
    connection = duckdb.connect(database, read_only=True)
    return _watch(lambda: connection.execute(COUNTS).fetchone())


def _watch(count):
    yield "ready"
    before = 0
    while True:
        rows, distinct = count()
        assert before <= rows == distinct, (before, rows, distinct)
        yield (before := rows)
        time.sleep(0.05)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(180, exit=True)  # a test that hangs fails instead
    role, database, number = sys.argv[1:]
    waiting = threading.Thread(target=sys.stdin.read, daemon=True)
    waiting.start()
    for line in globals()[role](database, int(number)):
        sys.stdout.write(f"{line}\n")
        sys.stdout.flush()
        if not waiting.is_alive():
            break
