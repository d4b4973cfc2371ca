"""After a user is pruned, their words are in no file, and everyone else's still are."""

import errno
import json
import os
import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import duckdb
import pytest
from langgraph.graph import START, StateGraph

import otel_agent_eval as oae
from otel_agent_eval.judges import cache
from otel_agent_eval.model import Event
from otel_agent_eval.store import storage_of
from otel_agent_eval.store.files import segments
from otel_agent_eval.store.tables import spans as span_rows
from tests.support.command_line import run
from tests.support.stored_spans import record, span, trace_id

ANN, BOB = "I live at 4 Quince Lane", "Send it to 12 Medlar Road"


def text_in_files(store):
    paths = [path for path in storage_of(store).layout.root.rglob("*") if path.is_file()]
    whole = [str(path) for path in paths if segments.is_parquet(path)]
    rows = [duckdb.read_parquet(path).fetchall() for path in whole]
    return repr([rows, *(path.read_bytes() for path in paths)])


def assert_only_ann_is_forgotten(store, user_id="ann"):
    assert "Quince" in text_in_files(store)
    store.prune(user_id=user_id)
    text = text_in_files(store)
    assert ("Quince" in text, "Medlar" in text) == (False, True)


def traces_left(store):
    return sorted(int(each, 16) for (each,) in store.query("SELECT trace_id FROM _traces").rows)


@pytest.fixture
def graph():
    builder = StateGraph(dict).add_node("answer", lambda state: {"answer": "On Monday."})
    return builder.add_edge(START, "answer").compile()


@pytest.fixture
def traces(store, graph):
    with oae.record() as recording:
        for user, question in (("ann", ANN), ("bob", BOB)):
            graph.invoke({"question": question}, {"metadata": {"user_id": user}})
    store.add_spans(each for trace in recording.traces for each in trace.spans)
    return recording.traces


def test_copies_of_copies_go_and_other_cases_stay(store, graph, traces):
    replayed = oae.replay(graph, traces, version="v2", database=store.path)
    copies = store.traces(each.trace_id for each in replayed.runs)
    oae.evaluate(graph, oae.Dataset.from_records(copies), version="v3", database=store.path)
    storage_of(store).reader().snapshot("always")

    assert store.prune(user_id="ann", dry_run=True) == 3
    assert_only_ann_is_forgotten(store)
    assert (len(store.sql("FROM records")), len(store.sql("FROM experiment_runs"))) == (3, 2)


def test_a_copy_outlives_its_records_age_but_not_its_user(store, graph, traces):
    expiry = datetime.now(UTC)
    oae.evaluate(graph, oae.Dataset.from_records(traces), database=store.path)
    oae.replay(graph, traces, database=store.path)
    assert store.prune(before=expiry) == 2
    assert_only_ann_is_forgotten(store)


def test_datasets_of_the_user_are_named_and_left_alone(store, traces, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_AGENT_EVAL_DATABASE", str(store.path))
    folder = store.path.parent
    theirs = [folder / "golden" / "a.jsonl", folder / "tests" / "data" / "b.csv"]
    for path in theirs:
        path.parent.mkdir(parents=True)
        oae.Dataset.from_records(traces).save(path)
    oae.Dataset.from_records(traces[1:]).save(folder / "bobs.yaml")

    store.prune(user_id="ann")

    assert [str(path) in caplog.text for path in theirs] == [True, True]
    assert "bobs.yaml" not in caplog.text
    assert all(ANN in path.read_text("utf-8") for path in theirs)


def test_parts_that_a_thread_pool_split_off_go_with_their_own_run(store):
    def whole(number, question, **labels):
        texts = {"record_input": question, "record_output": "Found it."}
        return span(number, **{"end": 100, "span_type": "agent", "is_entry": True} | texts | labels)

    def part(number, query, **fields):
        given = {"start": 10, "span_type": "retrieval", "is_entry": True, "query_text": query}
        return span(number, **given | fields)

    store.add_spans(
        [
            whole(1, ANN, user_id="ann"),
            whole(2, BOB, user_id="bob"),
            part(3, "quince delivery, found"),
            part(4, "medlar delivery, found"),
            whole(5, f"Summarise: {ANN}", start=20, end=30),  # a graph in the pool
            whole(6, "Where do I live? Is it a lane?", start=20, end=30),  # an anonymous user
            part(7, "lane closures", start=200),
            part(8, "lane closures", resource={"host.name": "another"}),
            span(9, name="GET /healthz", start=10),
            part(10, "nightly check of live stock levels"),  # a job that shares a word by chance
        ]
    )

    assert_only_ann_is_forgotten(store)
    assert traces_left(store) == [2, 4, 6, 7, 8, 9, 10]


@pytest.mark.parametrize(
    "named",
    [
        lambda user: {"enduser.id": user},
        lambda user: {"metadata": json.dumps({"user_id": user})},
    ],
)
@pytest.mark.parametrize("kind", ["format 1", "log record"])
def test_a_user_who_is_named_only_in_an_attribute(store, kind, named):
    for number, user, text in ((1, 'zoë "z"', ANN), (2, 'zoë "z" 2', BOB)):
        row = span(number, input=text, attributes=named(user))
        if kind == "log record":
            event = Event("gen_ai.user.message", 1, named(user))
            store.add_spans([replace(row, attributes={}, events=(event,), is_log=True)])
        else:
            batch = span_rows.to_arrow([row])
            old = batch.select(
                [name for name in batch.schema.names if name not in ("user_id", "is_log")]
            )
            storage_of(store).write(span_rows.TABLE, span_rows.TABLE.filled(old))

    assert_only_ann_is_forgotten(store, 'zoë "z"')


def test_an_export_takes_what_a_prune_would_but_no_words_of_others(store, graph, traces, capsys):
    (copy,) = oae.replay(graph, traces[:1], database=store.path).runs
    for number, user, session in ((1, "ann", "a"), (2, "bob", "b"), (3, "ann", "b")):
        labels = {"session_id": session, "attributes": {"enduser.id": user}}
        old = span_rows.to_arrow([span(number, is_entry=True, **labels)])
        old = old.select([name for name in old.schema.names if name not in ("user_id", "is_log")])
        storage_of(store).write(span_rows.TABLE, span_rows.TABLE.filled(old))

    file = store.path.with_name("ann.json")
    assert run(capsys, "export", file, "--user-id", "ann", "--database", store.path).code == 0

    exported = set(re.findall(r'"traceId": ?"(\w+)"', file.read_text()))
    assert exported == {traces[0].trace_id, copy.trace_id, trace_id(1)}


def test_pruning_by_age_deletes_damaged_files_that_are_as_old(store):
    store.add_spans(record(1))
    between = datetime.now(UTC)
    store.add_spans(record(2))
    layout = storage_of(store).layout
    paths = segments.listed(layout, "spans")
    for path in paths:
        path.write_bytes(path.read_bytes()[:-20])

    store.prune(before=between, app="another")
    assert len(list(layout.damaged.iterdir())) == 2
    store.prune(before=between)
    assert [path.name for path in layout.damaged.iterdir()] == [f"spans-{paths[1].name}"]


def test_turns_with_no_user_go_only_from_a_session_that_is_all_theirs(store):
    turns = [("ann", "a"), (None, "a"), ("ann", "b"), (None, "b"), ("bob", "b"), (None, "c")]
    for number, (user, session) in enumerate(turns, 1):
        store.add_spans(record(number, user_id=user, session_id=session))

    assert store.prune(user_id="ann") == 3
    assert traces_left(store) == [4, 5, 6]


def test_damaged_files_drafts_and_unlisted_replies(store, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "cache"))
    cache.put(unlisted := cache.fingerprint(1), {"reason": ANN})
    with cache.judging(trace_id(2)):
        cache.put(bobs := cache.fingerprint(2), {"reason": BOB})
    for number, (user, question) in enumerate([("ann", ANN), ("bob", BOB), ("ann", ANN)], 1):
        store.add_spans(record(number, user_id=user, question=question))
    layout = storage_of(store).layout
    paths = segments.listed(layout, "spans")
    (layout.drafts / ".killed.draft").write_bytes(paths[0].read_bytes())
    store.add_spans([span(1, 3, parent=1, input=ANN)])  # only a damaged row says whose it is
    for path in paths[:2]:
        path.write_bytes(path.read_bytes().replace(b"parquet-rs", b"parquet-xx"))
    paths[2].write_bytes(paths[2].read_bytes()[:-20])

    assert_only_ann_is_forgotten(store)
    assert [path.name for path in layout.damaged.iterdir()] == [f"spans-{paths[1].name}"]
    assert f"{paths[2].name} was deleted" in caplog.text
    assert (cache.get(unlisted), BOB in cache.get(bobs)) == (None, True)


def test_a_write_that_is_under_way_survives_a_prune(store, monkeypatch):
    store.add_spans(record(1, user_id="ann", question=ANN))
    place = segments.place

    def prune_first(*arguments):
        monkeypatch.setattr(segments, "place", place)
        store.prune(user_id="ann")
        return place(*arguments)

    monkeypatch.setattr(segments, "place", prune_first)
    store.add_spans(record(2, question=BOB))

    assert store.query("SELECT input FROM records").rows == [(BOB,)]


@contextmanager
def disk_full_after(count):
    """Lets that many files be put in place."""
    room, put = iter(range(count)), os.replace

    def put_if_room(*arguments):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        put(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", put_if_room)
        yield


@pytest.mark.parametrize("room", range(3))
def test_a_prune_that_fails_says_what_will_happen(store, room, capsys, caplog):
    store.add_spans([*record(1, user_id="ann"), *record(2, user_id="bob")])
    with disk_full_after(room):
        done = run(capsys, "prune", "--user-id", "ann", "--database", store.path)
        assert traces_left(store) == [1, 2]
        assert ("prune is unfinished" in caplog.text) == bool(room)

    assert done.code == 2
    assert ("will finish it" if room else "Nothing was deleted") in done.err
    assert traces_left(store) == ([2] if room else [1, 2])
    assert ("prune has now deleted its records" in caplog.text) == bool(room)
