"""`import`: reads files of traces into the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DetectorOption,
    Format,
    FormatOption,
)
from otel_agent_eval.cli.printing import note, print_rows
from otel_agent_eval.model import InputError

if TYPE_CHECKING:
    from otel_agent_eval.otlp.requests import Rejections
    from otel_agent_eval.server.ingest import IngestBuffer


def command(
    files: Annotated[
        list[Path],
        typer.Argument(help="OTLP, or an export of Phoenix, MLflow, Tempo or Jaeger."),
    ],
    detector: DetectorOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Store the spans and evaluations in files of traces. Importing twice changes nothing."""
    from otel_agent_eval.conventions.prices import prices_in_environment
    from otel_agent_eval.otlp.requests import Rejections
    from otel_agent_eval.scoring.loader import detectors_named
    from otel_agent_eval.server.ingest import IngestBuffer
    from otel_agent_eval.store import Store, examining, prompt_versions, storage_of

    prices_in_environment()  # a bad file would leave costs unknown for good
    store, detectors = Store(database), detectors_named(detector)
    rows, faults, is_stored = [], [], False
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
            note(f"{path}: log records with messages of model calls: {buffer.logs_written}.")
        if buffer.annotations_written:
            note(f"{path}: ratings and notes: {buffer.annotations_written}.")
        if passed := rejections.passed_over:
            note(f"{path}: not stored: {passed} log records without messages, or metrics requests.")
        is_stored |= any([buffer.logs_written, buffer.annotations_written, *counts.values()])
        if buffer.traces_restored:
            note(f"{path}: pruned traces that are now stored again: {buffer.traces_restored}.")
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
        print_rows(rows, format)
    for fault in faults:
        note(f"error: {fault}")
    if faults:
        raise typer.Exit(2)


def _take(path: Path, buffer: "IngestBuffer", rejections: "Rejections") -> str | None:
    """Returns why the file could not be read to its end. What came before that is kept."""
    from otel_agent_eval.otlp import files

    requests = files.read(path, rejections)
    while True:
        try:
            signal, request = next(requests)
        except StopIteration:
            return None
        except InputError as error:  # the file's; one from `add` is the store's
            return str(error)
        buffer.add(signal, request, request.ByteSize(), rejections)
