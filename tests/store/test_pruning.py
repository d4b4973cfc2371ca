"""What was pruned stays gone, whatever else was going on."""

from datetime import UTC, datetime

import duckdb
import pytest

from otel_agent_eval import Feedback, Score, Store, feedback
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.annotations import annotate
from otel_agent_eval.scoring.batch import score_records, unscored
from otel_agent_eval.store import creation, schema, storage_of
from otel_agent_eval.store.schema import TableSchema
from tests.support.command_line import run
from tests.support.interruption import copied_at_each_step
from tests.support.judge_server import Reply, judge_server, material
from tests.support.otlp_requests import as_protobuf, raw
from tests.support.stored_spans import EPOCH_NS, record, span, trace_id

SECRET = "my diagnosis"


def stored_text(store):
    """Every value in every Parquet file of the store, retired ones too."""
    paths = [str(path) for path in store.path.parent.rglob("*.parquet") if path.exists()]
    return repr(duckdb.read_parquet(paths, union_by_name=True).fetchall())


@pytest.mark.parametrize(
    "selection",
    [
        {"app": "old"},
        {"session_id": "s"},
        {"before": datetime.fromtimestamp(EPOCH_NS / 1e9 + 1, UTC)},
        {"app": "old", "session_id": "s"},
    ],
)
def test_prune_removes_a_record_and_its_scores_from_every_file(store, selection):
    root, child = record(1, question=SECRET, app="old", session_id="s")
    store.add_spans([root])
    for number in range(2, 16):
        store.add_spans([child, *record(number, start=5000)])
    store.add_scores(
        Score(value=1, feedback="f", trace_id=trace_id(number), reason=reason)
        for number, reason in [(1, SECRET), (2, "fine")]
    )
    assert store.prune(**selection, dry_run=True) == 1
    assert SECRET in stored_text(store)

    assert store.prune(**selection) == 1
    assert SECRET not in stored_text(store)
    assert trace_id(1) not in stored_text(store)
    assert (len(store.sql("FROM spans")), store.query("SELECT reason FROM scores").rows) == (
        28,
        [("fine",)],
    )


def test_prune_judges_a_row_without_a_trace_by_its_own_columns(store, monkeypatch):
    columns = {"id": "text", "app": "text"}
    monkeypatch.setitem(schema.tables(), "runs", TableSchema("runs", key=("id",), columns=columns))
    storage_of(store).append(
        "runs", [{"id": "1", "app": "old"}, {"id": "2", "app": "new"}, {"id": "3"}]
    )

    store.prune(session_id="s")
    store.prune(app="old")
    assert store.query("SELECT id FROM _runs ORDER BY id").rows == [("2",), ("3",)]
    store.prune(before=datetime(2200, 1, 1, tzinfo=UTC))
    assert store.sql("FROM _runs") == []


def test_prune_needs_a_condition(store):
    with pytest.raises(InputError, match="say what to prune"):
        store.prune()


@pytest.fixture
def pair(tmp_path):
    """A store with a record to prune, and one to keep."""
    store = Store(tmp_path / "live" / "traces.duckdb")
    store.add_spans([*record(1, question=SECRET, session_id="s"), *record(2)])
    return store


def test_late_spans_and_scores_of_a_pruned_record_are_not_stored(pair, caplog):
    def quote(input):
        pair.prune(session_id="s")
        return 1, input

    score_records(pair, unscored(pair, [Feedback(quote)]))
    pair.add_spans([span(1, 3, parent=1, input=SECRET), span(2, 3, parent=1)])

    assert SECRET not in stored_text(pair)
    assert pair.query("SELECT trace_id FROM scores").rows == [(trace_id(2),)]
    assert len(pair.sql("FROM spans")) == 3
    assert "were pruned are not stored again" in caplog.text


@pytest.mark.parametrize("when", ["after", "during"])
def test_the_judges_cached_replies_go_too(pair, tmp_path, monkeypatch, when):
    def cached():
        return " ".join(path.read_text() for path in (tmp_path / "cache").rglob("*.json"))

    def quoting(request):
        if when == "during":
            pair.prune(session_id="s")
        return Reply({"reasoning": material(request)["question"], "rating": 3})

    with judge_server(monkeypatch, tmp_path / "cache") as server:
        server.script = quoting
        score_records(pair, unscored(pair, [feedback.answer_relevance(judge="openai:gpt-4o")]))
        if when == "after":
            assert SECRET in cached()
            pair.prune(session_id="s")

    assert SECRET not in cached()
    assert "When?" in cached()


def test_a_prune_that_stops_at_any_step_is_all_or_nothing(pair, monkeypatch):
    pair.add_spans([span(1, 3, parent=1, input=SECRET)])  # only its root says whose it is
    pair.add_scores([Score(value=1, feedback="f", trace_id=trace_id(1), reason=SECRET)])
    annotate(pair, session_id="s", note=SECRET)
    storage_of(pair).reader().snapshot("always")
    with copied_at_each_step(pair.path.parent) as moments:
        pair.prune(session_id="s")
    monkeypatch.setattr(creation, "_write_views", lambda *_: False)  # slow, and not read here

    outcomes = []
    for moment in moments:
        left = Store(moment / "traces.duckdb")
        outcomes.append(count := left.query("SELECT count(*) FROM spans").rows[0][0])
        if count == 5:
            assert left.prune(session_id="s") == 1
        assert SECRET not in stored_text(left)

    assert set(outcomes) == {5, 2}
    assert outcomes.count(2) > 5


def test_import_brings_a_pruned_trace_back_and_says_so(pair, tmp_path, capsys):
    pair.prune(session_id="s")
    (tmp_path / "spans.pb").write_bytes(as_protobuf(raw(1)))

    done = run(capsys, "import", tmp_path / "spans.pb", "--database", pair.path)

    assert "pruned traces that are now stored again: 1" in done.err
    assert len(pair.trace(trace_id(1)).spans) == 1
