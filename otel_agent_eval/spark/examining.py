"""Runs the detectors on Spark's executors, a batch of records to a task."""

from functools import partial
from pathlib import Path

from pyspark import SparkContext

from otel_agent_eval.spark.task_payload import TaskPayload
from otel_agent_eval.store import Store, examining, storage_of
from otel_agent_eval.store.tables.examinations import TABLE

_BATCHES_A_TASK = 16  # each task writes one file


def examine(
    context: SparkContext, store: Store, scope: examining.Scope, payload: TaskPayload
) -> None:
    """`payload` holds the scope's detectors."""
    if batches := examining.pending(storage_of(store), scope, "if large"):
        tasks = max(min(len(batches), context.defaultParallelism), len(batches) // _BATCHES_A_TASK)
        context.parallelize(batches, tasks).glom().foreach(partial(_task, store.path, payload))


def _task(database: Path, payload: TaskPayload, batches: list[examining.Batch]) -> None:
    storage = storage_of(Store(database))
    with payload.opened() as detectors:
        rows = [row for batch in batches for row in examining.examined(storage, batch, detectors)]
    storage.append(TABLE.name, rows)
