"""Writes the store, or a part of it, as one file."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from otel_agent_eval.conventions.problems import logger
from otel_agent_eval.model import InputError
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Context, Download, Service, operation
from otel_agent_eval.store import Store, otlp_export, storage_of, table_export
from otel_agent_eval.store.files.durability import published

_CHUNK_BYTES = 2**20
_one_at_a_time = threading.Lock()  # each takes a core and some hundred megabytes


@dataclass(frozen=True, kw_only=True)
class Export:
    format: Literal["otlp", "otlp-json", "parquet", "duckdb"]
    is_one_document: bool = False  # of OTLP/JSON, and otherwise JSON lines
    is_gzip: bool = False
    view: str | None = None  # for Parquet
    app: str | None = None  # this and the rest: for OTLP
    session_id: str | None = None
    user_id: str | None = None


def save(service: Service, file: Path, export: Export, *, overwrite: bool) -> str:
    """Writes a file on this machine, and says how much it holds."""
    if isinstance(service, Context):
        return write(service, file, export, overwrite)
    with _new_file(file, overwrite) as draft, draft.open("wb") as output:
        found = download(service, export)
        output.writelines(found.chunks)
        if output.tell() != found.size:
            raise Refusal(503, f"the download broke off at {output.tell()} of {found.size} bytes")
    for warning in found.warnings:
        logger.warning("%s", warning)
    return found.summary


@operation("admin", remote=False)
def write(context: Context, file: Path, export: Export, overwrite: bool) -> str:
    """Writes a file on the store's machine, and says how much it holds."""
    store, target = context.store, file.expanduser().resolve()
    if target == store.path or target.is_relative_to(storage_of(store).layout.root):
        raise InputError(f"{file} is part of the store: name another file")
    with _new_file(file, overwrite) as draft:
        return _write(store, draft, export, logger.warning)


@operation("read")
def download(context: Context, export: Export) -> Download:
    """Gives the file's bytes. One whose writing fails is never begun."""
    warnings: list[str] = []
    if not _one_at_a_time.acquire(timeout=60):
        raise Refusal(503, "another export is being written: try again later")
    with ExitStack() as stack:
        try:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "export")
            summary = _write(context.store, file, export, warnings.append)
        finally:
            _one_at_a_time.release()
        folder = stack.pop_all()  # collected, and so deleted, also if nobody reads the chunks

    def chunks() -> Iterator[bytes]:
        with folder, file.open("rb") as opened:
            while chunk := opened.read(_CHUNK_BYTES):
                yield chunk

    return Download(summary, warnings, file.stat().st_size, chunks())


@contextmanager
def _new_file(file: Path, overwrite: bool) -> Iterator[Path]:
    target = file.expanduser().resolve()
    if target.exists() and not overwrite:
        raise InputError(f"{file} exists: name another file, or pass --overwrite")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {file}: there is no folder {file.parent}")
    try:
        with published(target, target.parent) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror or error}") from error


def _write(store: Store, file: Path, export: Export, warn: Callable[[str], None]) -> str:
    if export.format == "duckdb":
        return f"{table_export.write_duckdb(store, file)} tables"
    if export.format == "parquet":
        return f"{table_export.write_parquet(store, file, export.view or 'spans')} rows"
    records = otlp_export.records(
        store, app=export.app, session_id=export.session_id, user_id=export.user_id, warn=warn
    )
    is_json = export.format == "otlp-json"
    form = otlp_export.OtlpFormat(is_json, export.is_one_document, export.is_gzip)
    return f"{otlp_export.write(records, file, form)} spans"
