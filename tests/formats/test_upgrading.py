"""A store gains columns and formats, and the first release never harms it."""

import json
import os
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import duckdb
import pytest

from otel_agent_eval import Store
from otel_agent_eval.store import creation, migrations, schema, storage_of
from otel_agent_eval.store.files import segments
from otel_agent_eval.store.files.layout import FORMAT, Layout
from otel_agent_eval.store.table_export import write_parquet
from otel_agent_eval.store.tables import spans as span_rows
from tests.support.interruption import copied_at_each_step
from tests.support.stored_spans import record
from tests.support.tracing import ROOT

FIRST_RELEASE = "c48c738"
OLD_WRITER = """
import sys
from otel_agent_eval import Span, Store

store = Store(sys.argv[1], auto_compact=False)
for number, line in enumerate(sys.stdin, 100):
    try:
        if line == "write\\n":
            ids = {"trace_id": f"{number:032x}", "span_id": "1" * 16}
            store.add_spans([Span(name="old", start_ns=1, end_ns=2, is_entry=True, **ids)])
        elif line == "merge\\n":
            store.compact()
        else:
            store.prune(app="ferry")
        print("done", flush=True)
    except Exception as error:
        print(error, flush=True)
"""


@pytest.mark.parametrize("placeholder", ["kept", "lost"])
def test_a_new_column_is_null_in_old_rows_on_read_merge_and_prune(
    tmp_path, monkeypatch, placeholder
):
    old = Store(tmp_path / "traces.duckdb", auto_compact=False)
    for number in range(1, 12):
        old.add_spans(record(number, app=f"app {number}"))
    if placeholder == "lost":
        (Layout(old.path).folder("spans") / segments.EMPTY).unlink()
    wider = replace(span_rows.TABLE, columns={"region": "text", **span_rows.TABLE.columns})
    monkeypatch.setitem(schema.tables(), "spans", wider)
    store = Store(old.path, auto_compact=False)
    storage_of(store).append("spans", [{"trace_id": "t", "span_id": "s", "region": "eu"}])
    regions = "SELECT region, count(*) FROM _spans_written GROUP BY ALL ORDER BY 2"

    with duckdb.connect(store.path, read_only=True) as plain:
        assert (
            store.query(regions).rows
            == plain.execute(regions).fetchall()
            == [("eu", 1), (None, 22)]
        )
    assert write_parquet(store, tmp_path / "spans.parquet", "spans") == 23
    assert store.prune(app="app 1") == 1
    storage_of(store).append("spans", [{"trace_id": "t", "span_id": "z", "region": "eu"}])
    store.compact()

    assert len(segments.live(Layout(store.path), wider)) == 1
    assert store.query(regions).rows == [("eu", 2), (None, 20)]
    assert len(storage_of(store).reader().snapshot("always")["summaries"]) == 1
    assert len(store.sql("FROM records")) == 10


def test_a_migration_that_stops_at_any_step_is_finished_by_the_next_process(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path / "live", filter="data")
    saved = json.loads((tmp_path / "live" / "contents.json").read_text(encoding="utf-8"))
    monkeypatch.setattr(creation, "_write_views", lambda *_: False)  # slow, and not read here
    with copied_at_each_step(tmp_path / "live") as moments:
        Store(tmp_path / "live" / "traces.duckdb").create()

    formats = set()
    for moment in moments:
        store = Store(moment / "traces.duckdb")
        formats.add(json.loads(Layout(store.path).format_file.read_bytes())["format"])
        assert len(store.sql("SELECT name FROM spans")) == len(saved["spans"])
        assert Layout(store.path).migrations == list(migrations.MIGRATIONS)
    assert formats == {1, FORMAT}


@contextmanager
def first_release(folder, database):
    """Gives a function that has a process of that release do something, and returns its reply."""
    command = ["git", "archive", FIRST_RELEASE, "otel_agent_eval"]
    if (found := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=BytesIO(found.stdout)) as archive:
        archive.extractall(folder, filter="data")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"PYTHONPATH": str(folder)}
    command = [sys.executable, "-c", OLD_WRITER, database]
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as process:

        def ask(work):
            print(work, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield ask


def test_a_running_agent_of_the_first_release_is_refused_once_the_store_is_upgraded(tmp_path):
    store = Store(tmp_path / "traces.duckdb", auto_compact=False)
    with first_release(tmp_path / "release", store.path) as old:
        assert [old("write") for _ in range(12)] == ["done"] * 12
        assert not Layout(store.path).is_current
        store.add_spans(record(1))
        before = segments.listed(Layout(store.path), "spans")

        assert "upgrade otel-agent-eval" in old("write")
        assert "upgrade otel-agent-eval" in old("prune")
        old("merge")

    assert segments.listed(Layout(store.path), "spans") == before
    assert len(store.sql("FROM records")) == 13
