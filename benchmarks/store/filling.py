"""Grows a store to so many spans, with 3 scores to a record and 5 records to a session."""

import hashlib
import random
import time

from arro3.core import Array, DataType, RecordBatch

from benchmarks.store import traffic
from otel_agent_eval import Score
from otel_agent_eval.store import storage_of
from otel_agent_eval.store.files import segments
from otel_agent_eval.store.schema import tables
from tests.support.serving import serving

TRIAD = ("context_relevance", "groundedness", "answer_relevance")
SENT_SPANS = 1_000_000


def size(store):
    return store.query("SELECT count(*) FROM _spans_written").rows[0][0]


def grow(store, spans):
    per_run = traffic.spans_per_run()
    if runs := range(size(store) // per_run, min(spans, SENT_SPANS) // per_run):
        send(store, runs)
    held, layout = size(store), storage_of(store).layout
    if not (shifts := [copy * held // per_run for copy in range(1, round(spans / held))]):
        return
    for table in (tables()["spans"], tables()["scores"]):
        for segment in segments.live(layout, table):
            for seconds in shifts:
                batches = (moved(batch, seconds) for batch in segments.read(segment))
                segments.add(layout, table, batches, row_bytes=segments.contents(segment).row_bytes)
    for _ in range(2):
        storage_of(store).merge()
        time.sleep(3)  # until the merged segments can be hidden


def send(store, runs):
    chance = random.Random(runs.start)
    with serving(store.path) as server:
        traffic.send(server.port, traffic.requests(runs, turns=5))
        for start in range(0, len(runs), 1000):
            ids = [traffic.trace_id(number).hex() for number in runs[start : start + 1000]]
            store.add_scores(
                Score(trace_id=trace_id, feedback=name, judge="local", value=chance.random())
                for trace_id in ids
                for name in TRIAD
            )
        time.sleep(3)  # for the last merge
        print(f"the receiver's peak: {traffic.peak_megabytes(server.process):.0f} MB")


def moved(batch, seconds):
    """The same rows as other traces, of other sessions, that came so much earlier."""
    changes = {
        "trace_id": lambda text: hashlib.md5(f"{text} {seconds}".encode()).hexdigest(),
        **dict.fromkeys(("session_id", "record_input"), lambda text: f"{text} {seconds}"),
        **dict.fromkeys(("start_ns", "end_ns", "written_ns"), lambda ns: ns - seconds * 10**9),
        **dict.fromkeys(("start_time", "end_time"), lambda us: us - seconds * 10**6),
    }
    columns = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if change := changes.get(name):
            plain = column.cast(DataType.int64()) if name.endswith("_time") else column
            values = [value and change(value) for value in plain.to_pylist()]
            column = Array(values, plain.type).cast(column.type)
        columns.append(column)
    return RecordBatch(columns, schema=batch.schema)
