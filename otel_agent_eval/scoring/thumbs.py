"""`annotate`: takes an end user's thumbs to wherever the agent's spans go."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import EllipsisType
from uuid import UUID

from otel_agent_eval.conventions import annotations
from otel_agent_eval.conventions.annotations import Annotation
from otel_agent_eval.conventions.environment import default_database, local_path, names_endpoint
from otel_agent_eval.conventions.evaluations import to_sdk
from otel_agent_eval.conventions.redaction import configured_redactor
from otel_agent_eval.instrumentation.exporting import endpoint_destination
from otel_agent_eval.instrumentation.pipeline import pipeline
from otel_agent_eval.model import InputError
from otel_agent_eval.store import Store, storage_of


def annotate(
    trace_id: str,
    *,
    rating: str | float | EllipsisType | None = ...,
    note: str | EllipsisType | None = ...,
    author: str | int | UUID | None = None,
    source: str = "user",
    feedback: str | None = None,
    database: str | os.PathLike[str] | None = None,
    endpoint: str | None = None,
) -> None:
    """Records what a person thinks of an answer. The trace's spans need not have arrived.

    It changes the same author's earlier annotation: a rating or a note that is left out keeps its
    value. If both are left out, both are withdrawn. Without `database` and `endpoint`, it goes
    where `configure` sends spans.

    Args:
        trace_id: All 32 digits of the record's id.
        rating: `"good"`, `"bad"`, a boolean, or a number from 0 to 1. None withdraws it.
        note: Up to 10,000 characters. `""` withdraws it. None beside a rating leaves it as it is.
        author: Who gave it. Without one, each call counts as another person.
        source: `"user"` for an end user, or `"reviewer"`.
        feedback: What was rated, if not the whole answer.
        database: The path of a store to write it to.
        endpoint: An OTLP address to send it to at once.

    Raises:
        InputError: An argument is malformed, or a withdrawal names no author.
        OSError: The store cannot be written, or `endpoint` did not accept it.

    Example:
        oae.annotate(trace_id, rating="bad", note="It is 30 days.", author="u7")
    """
    if note is None and rating not in (None, ...):  # as a form's optional field is passed on
        note = ...
    annotation = annotations.checked(trace_id, rating, note, author, feedback, source)
    spans = [to_sdk(annotations.to_span(annotation))]
    is_sent_here = endpoint is not None
    if database is None and endpoint is None:
        if pipeline.configured is None:
            is_sent_here = names_endpoint()
            database = None if is_sent_here else default_database()
        elif (database := pipeline.database) is None and not pipeline.exports:
            raise InputError("configure() named no destination, so the annotation would be lost")
        else:
            pipeline.export(spans)
    if database is not None:
        save(_store_at(local_path(database), os.getpid()), annotation)
    if is_sent_here:
        destination = endpoint_destination(endpoint, configured_redactor())
        try:
            destination.send(spans)
        finally:
            destination.close()


def save(store: Store, annotation: Annotation) -> Annotation:
    """Masks it, and returns it once it is on disk."""
    mask = configured_redactor().text
    note, author = annotation.note, annotation.author
    masked = replace(annotation, note=note and mask(note), author=author and mask(author))
    storage_of(store).add_annotations([masked])
    return masked


@lru_cache(maxsize=8)
def _store_at(path: Path, process: int) -> Store:
    """A new one would check the store's files at each click."""
    return Store(path)
