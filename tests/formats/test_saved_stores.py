"""A store of each format there has been opens whole, and goes on working."""

import json
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

import otel_agent_eval as oae
from otel_agent_eval.scoring.reviews import add_review
from otel_agent_eval.store import catalog, creation, storage_of
from otel_agent_eval.store.files import compaction
from otel_agent_eval.store.files.layout import FORMAT, Layout
from otel_agent_eval.store.table_export import write_duckdb
from tests.formats.contents import contents
from tests.support.command_line import run
from tests.support.otlp_requests import as_protobuf, raw
from tests.support.stored_spans import record, trace_id


@pytest.fixture(params=range(1, FORMAT + 1), ids="format {}".format)
def store(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return oae.Store(tmp_path / "traces.duckdb")


@pytest.fixture
def saved(store, tmp_path):
    found = json.loads((tmp_path / "contents.json").read_text(encoding="utf-8"))
    # The first release took two repetitions of one case for two cases. One case tells less.
    for row in found["leaderboard"]:
        if row["feedback"] == "is_expected":
            row["ci_low"] = round(1 / (1 + 1.959964**2), 9)
    for row in found.get("topics", ()):  # one with no phrase showed its id
        if row["topic"] and row["name"] == row["topic"]:
            row["name"] = "(unnamed)"
    return found


def assert_whole(store, saved):
    """A view may have gained columns since."""
    found = contents(store)
    for name, rows in saved.items():
        assert rows, name
        now = [json.dumps([row[column] for column in rows[0]]) for row in found[name]]
        assert sorted(now) == sorted(json.dumps(list(row.values())) for row in rows), name


def test_every_view_gives_what_it_gave(store, saved):
    assert_whole(store, saved)


def test_its_records_gain_findings_and_those_of_a_users_detector_are_kept(store):
    is_older = json.loads(Layout(store.path).format_file.read_bytes())["format"] < 3
    crashed = store.sql("SELECT trace_id FROM records WHERE status = 'error' ORDER BY 1")

    found = store.sql("SELECT trace_id FROM diagnoses WHERE cause = 'step_failed' ORDER BY 1")

    assert found == crashed != []
    assert store.sql("FROM examinations WHERE status = 'pending'") == []
    own = store.query("SELECT span_name, quote FROM findings WHERE cause = 'asked_fare'").rows
    assert own == ([] if is_older else [("fare", "pier")] * 4)


def test_a_plain_connection_reads_it_once_it_has_been_opened(store, saved):
    store.sql("SELECT 1")

    with duckdb.connect(store.path, read_only=True) as connection:
        for view in saved.keys() & catalog.public_views():
            assert connection.table(view).shape[0] == len(saved[view]), view


def test_its_segments_merge_with_new_ones_and_can_be_pruned(store, saved, monkeypatch):
    monkeypatch.setattr(compaction, "_FAN_IN", 2)
    store.add_spans(record(99, app="new"))
    store.compact()
    with storage_of(store).pinned() as files:
        assert {len(paths) for paths in files.values()} <= {1, 2}  # with the empty one

    assert store.prune(app="new") == 1
    assert_whole(store, saved)


def test_a_read_only_one_is_read_without_the_tables_that_it_lacks(store, saved, monkeypatch):
    def refuse(layout):  # permissions would not stop a test that runs as root
        raise PermissionError(layout.root)

    shutil.rmtree(Layout(store.path).folder("reviews"), ignore_errors=True)
    for name in ("reviews", "leaderboard"):  # it shows their counts
        saved.pop(name, None)
    with monkeypatch.context() as patch:
        patch.setattr(creation, "prepare", refuse)
        assert_whole(store, saved)
        assert write_duckdb(store, store.path.with_name("copy.duckdb")) > 0
        assert store.sql("FROM diagnoses WHERE cause = 'step_failed'")
    with duckdb.connect(store.path.with_name("copy.duckdb")) as copy:
        assert copy.execute("FROM findings WHERE cause = 'step_failed'").fetchall()
    assert not Layout(store.path).folder("reviews").exists()

    owner = oae.Store(store.path)
    add_review(owner, trace_id=trace_id(2), rating=1, sampled_until=datetime.now(UTC))
    assert store.query("SELECT rating FROM reviews").rows == [(1,)]


def test_its_experiments_can_be_compared(store):
    with pytest.warns(match="left out: 2 runs"):
        comparison = oae.compare("v1", "v2", app="ferry", database=store.path)

    assert "is_expected" in str(comparison)


@pytest.mark.parametrize(
    "words",
    [
        ["sql", "FROM spans"],
        ["show", "0"],
        ["score"],
        ["compare", "v1", "v2"],
        ["import", "spans.pb"],
        ["export", "copy.pb"],
        ["export", "copy.duckdb"],
        ["prune", "--app", "ferry"],
        ["serve", "--port", "0", "--grpc-port", "0"],
    ],
    ids=" ".join,
)
def test_a_command_refuses_a_newer_format_and_changes_nothing(
    store, tmp_path, monkeypatch, capsys, words
):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    monkeypatch.chdir(tmp_path)
    Path("spans.pb").write_bytes(as_protobuf(raw()))
    Layout(store.path).format_file.write_text(json.dumps({"format": FORMAT + 1}))
    before = files()

    done = run(capsys, *words, "--database", store.path)

    assert done.code == 2
    assert f"a store of format {FORMAT + 1}" in done.err
    assert "upgrade otel-agent-eval" in done.err
    assert files() == before
