"""Writes the store, or a part of it, as one file."""

from pathlib import Path
from typing import Literal

from otel_agent_eval.model import InputError
from otel_agent_eval.service.operations import Context, operation
from otel_agent_eval.store import otlp_export, storage_of, table_export
from otel_agent_eval.store.files.durability import published


@operation("admin", remote=False)
def write(
    context: Context,
    file: Path,
    format: Literal["otlp", "otlp-json", "parquet", "duckdb"],
    *,
    view: str | None = None,
    app: str | None = None,
    session_id: str | None = None,
    user_id: str | None = None,
    overwrite: bool = False,
) -> str:
    """Says how much it wrote. `view` is for Parquet, and the filters are for OTLP."""
    store, target, name = context.store, file.expanduser().resolve(), file.name.lower()
    if target == store.path or target.is_relative_to(storage_of(store).layout.root):
        raise InputError(f"{file} is part of the store: name another file")
    if target.exists() and not overwrite:
        raise InputError(f"{file} exists: name another file, or pass --overwrite")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {file}: there is no folder {file.parent}")

    try:
        with published(target, target.parent) as draft:
            if format == "duckdb":
                written = f"{table_export.write_duckdb(store, draft)} tables"
            elif format == "parquet":
                written = f"{table_export.write_parquet(store, draft, view or 'spans')} rows"
            else:
                records = otlp_export.records(
                    store, app=app, session_id=session_id, user_id=user_id
                )
                form = otlp_export.OtlpFormat(
                    format == "otlp-json",
                    name.endswith((".json", ".json.gz")),
                    name.endswith(".gz"),
                )
                written = f"{otlp_export.write(records, draft, form)} spans"
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror or error}") from error
    return written
