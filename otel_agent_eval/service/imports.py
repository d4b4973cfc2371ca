"""Reads files of traces into the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otel_agent_eval.conventions.prices import prices_in_environment
from otel_agent_eval.diagnosis import Detector
from otel_agent_eval.model import InputError
from otel_agent_eval.otlp.files import read
from otel_agent_eval.otlp.requests import Rejections
from otel_agent_eval.service.ingest import IngestBuffer
from otel_agent_eval.service.operations import Context, Row, operation
from otel_agent_eval.store import examining, prompt_versions, storage_of


@dataclass(frozen=True)
class Imported:
    rows: list[Row]  # each file's counts; none if there were only faults
    notes: list[str]
    faults: list[str]


@operation("admin", remote=False)
def store_files(context: Context, files: Sequence[Path], detectors: Sequence[Detector]) -> Imported:
    """Stores what can be read of each file, and examines its records."""
    prices_in_environment()  # a bad file would leave costs unknown for good
    store = context.store
    rows, notes, faults, is_stored = [], [], [], False
    trace_ids: set[str] = set()
    for path in files:
        buffer, rejections = IngestBuffer(store, restores=True), Rejections()
        try:
            fault = _take(path, buffer, rejections)
            buffer.write()
        except OSError as error:
            raise InputError(f"cannot write to {store.path}: {error.strerror or error}") from error
        trace_ids |= buffer.trace_ids
        counts = {"spans": buffer.spans_written, "evaluations": buffer.evaluations_written}
        rows.append({"file": str(path), **counts, "rejected": rejections.count})
        if buffer.logs_written:
            notes.append(
                f"{path}: log records with messages of model calls: {buffer.logs_written}."
            )
        if buffer.annotations_written:
            notes.append(f"{path}: ratings and notes: {buffer.annotations_written}.")
        if buffer.decisions_written:
            notes.append(f"{path}: decisions on problems and findings: {buffer.decisions_written}.")
            is_stored = True
        if passed := rejections.passed_over:
            notes.append(
                f"{path}: not stored: {passed} log records without messages, or metrics requests."
            )
        is_stored |= any([buffer.logs_written, buffer.annotations_written, *counts.values()])
        if buffer.traces_restored:
            notes.append(
                f"{path}: pruned traces that are now stored again: {buffer.traces_restored}."
            )
        if rejections.count:
            faults.append(f"{path}: {rejections.count} rejected: {rejections}")
        if fault:
            faults.append(f"{path}: {fault}")
    if not faults or is_stored:
        store.create()
        try:
            examining.examine(
                storage_of(store), examining.Scope(detectors=detectors, trace_ids=trace_ids)
            )
            prompt_versions.update(storage_of(store))
        except OSError as error:
            faults.append(f"cannot write findings to {store.path}: {error.strerror or error}")
    return Imported(rows if not faults or is_stored else [], notes, faults)


def _take(path: Path, buffer: IngestBuffer, rejections: Rejections) -> str | None:
    """Returns why the file could not be read to its end. What came before that is kept."""
    requests = read(path, rejections)
    while True:
        try:
            signal, request = next(requests)
        except StopIteration:
            return None
        except InputError as error:  # the file's; one from `add` is the store's
            return str(error)
        buffer.add(signal, request, request.ByteSize(), rejections)
