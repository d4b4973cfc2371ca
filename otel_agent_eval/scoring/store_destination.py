"""A store as a destination of spans, and of the ratings that travel as spans."""

from collections.abc import Iterable
from pathlib import Path

from otel_agent_eval.conventions import annotations
from otel_agent_eval.conventions.problems import warn_once
from otel_agent_eval.conventions.reading import read_spans
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.conventions.sdk import from_sdk
from otel_agent_eval.instrumentation.destination import Destination
from otel_agent_eval.instrumentation.spool import Spool
from otel_agent_eval.model import RawSpan, Span
from otel_agent_eval.store import Store, storage_of


def store_destination(path: Path, redactor: Redactor) -> Destination:
    store = Store(path)
    try:
        store.create()
    except OSError as error:  # a full disk must not stop the agent from starting
        warn_once(("create", path), f"cannot write to {path} ({error}); spans will wait for it")

    def add(masked: Iterable[RawSpan]) -> None:
        spans: list[Span] = []
        for raw in masked:
            if annotation := annotations.in_span(raw):
                storage_of(store).add_annotations([annotation])
            else:
                spans += read_spans(raw)
        store.add_spans(spans)

    return Destination(
        name=str(path),
        send=lambda spans: add(redactor.span(from_sdk(span)) for span in spans),
        spool=Spool(str(path), redactor, add),
        is_local=True,
        takes_open_steps=True,
        batch_spans=4096,
        batch_characters=16_000_000,
    )
