"""End users' ratings, by each route, and one person's data handed over or forgotten."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

import otel_agent_eval as oae
from otel_agent_eval.conventions.annotations import checked, in_span, to_span
from otel_agent_eval.model import Score
from otel_agent_eval.scoring import annotations
from otel_agent_eval.store import storage_of
from tests.support.command_line import run
from tests.support.serving import serving
from tests.support.stored_spans import record, span, trace_id

RATED = "SELECT trace_id, app, rating, note, author, source FROM annotations ORDER BY ALL"


def test_a_rating_may_come_before_its_spans_and_be_changed_or_withdrawn(store):
    oae.configure(database=store.path)
    oae.annotate(trace_id(171).upper(), rating="bad", note=" Wrong. ", author="u7", source="user")
    assert store.query(RATED).rows == [(trace_id(171), None, 0, "Wrong.", "u7", "user")]
    assert store.sql("FROM records") == []

    store.add_spans(record(171))
    oae.annotate(trace_id(171), rating=True, author="u7")
    assert store.query(RATED).rows == [(trace_id(171), "ferry", 1, "Wrong.", "u7", "user")]

    oae.annotate(trace_id(171), author="u7")
    assert store.query(RATED).rows == []


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"note": "Late."}, [(0, "Late.")]),
        ({"rating": "good"}, [(1, "Wrong.")]),
        ({"rating": "good", "note": None}, [(1, "Wrong.")]),
        ({"rating": None}, [(None, "Wrong.")]),
        ({"note": ""}, [(0, None)]),
        ({"rating": None, "note": None}, []),
    ],
    ids=str,
)
def test_what_is_left_out_keeps_its_value(store, change, left):
    oae.annotate(trace_id(1), rating="bad", note="Wrong.", author="u7", database=store.path)
    oae.annotate(trace_id(1), **change, author="u7", database=store.path)

    assert store.query("SELECT rating, note FROM annotations").rows == left


def test_changes_may_arrive_as_spans_late_twice_and_in_any_order(store):
    draw, given, expected = random.Random(0), [], {}
    for number in range(300):
        change = {"rating": draw.choice([0, 1, None]), "note": draw.choice(["a", "b", None])}
        change = dict(draw.sample(sorted(change.items(), key=str), draw.randint(1, 2)))
        author = f"u{draw.randrange(40)}"
        given.append(replace(checked(trace_id(1), **change, author=author), time_ns=number + 1))
        expected[author] = expected.get(author, {"rating": None, "note": None}) | change
    sent = [in_span(to_span(each)) for each in draw.sample(given * 2, 600)]

    for start in range(0, 600, 20):  # enough writes for a merge
        storage_of(store).add_annotations(sent[start : start + 20])
    storage_of(store).merge()

    found = {
        row.pop("author"): row for row in store.sql("SELECT author, rating, note FROM annotations")
    }
    assert found == {who: own for who, own in expected.items() if set(own.values()) != {None}}


def test_raters_with_no_name_each_count_once_also_after_an_export(store, cli, tmp_path):
    store.add_spans(record(1))
    for rating in ("bad", "good", "good"):
        oae.annotate(trace_id(1), rating=rating, database=store.path)
    with pytest.raises(oae.InputError, match="name the author"):
        oae.annotate(trace_id(1), rating=None, database=store.path)

    assert (
        cli("export", tmp_path / "all.json").code == cli("import", tmp_path / "all.json").code == 0
    )

    assert store.query("SELECT rating FROM annotations ORDER BY 1").rows == [(0,), (1,), (1,)]


def test_a_reviewer_has_one_rating_by_any_route_and_a_user_of_that_name_another(store):
    oae.annotate(trace_id(1), rating="bad", author="ann", source="reviewer", database=store.path)
    oae.annotate(trace_id(1), rating="bad", author="ann", database=store.path)
    store.add_spans(record(1))
    annotations.annotate(store, trace_id=trace_id(1), rating=1, author="ann")

    found = store.query("SELECT source, rating FROM annotations ORDER BY source").rows
    assert found == [("reviewer", 1), ("user", 0)]


def test_it_reaches_an_endpoint_masked_and_makes_no_span(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    with serving(store.path, "--token", "open-sesame") as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20open-sesame")
        oae.annotate(trace_id(1), rating=0.5, endpoint=server.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        oae.annotate(trace_id(2), rating="good", source="reviewer")
        oae.configure(endpoint=server.url, mask=lambda text: text.replace("3", "#"))
        oae.annotate(trace_id(3), rating="bad", note="Call 333.", author=7)
        oae.flush()

    assert store.query(RATED).rows == [
        (trace_id(1), None, 0.5, None, None, "user"),
        (trace_id(2), None, 1, None, None, "reviewer"),
        (trace_id(3), None, 0, "Call ###.", "7", "user"),
    ]
    assert store.sql("FROM spans") == []
    assert not oae.Store().exists()


def test_a_local_note_is_masked(store):
    oae.configure(database=store.path, mask=lambda text: text.replace("Ann", "[name]"))
    oae.annotate(trace_id(1), note="I am Ann.")
    assert store.query("SELECT note FROM annotations").rows == [("I am [name].",)]


@pytest.mark.parametrize(
    "wrong",
    [
        *({"trace_id": each} for each in ("abc", "0" * 32, "g" * 32, "a" * 33, None, 7)),
        *({"rating": each} for each in ("fine", 5, -1, float("nan"), [1])),
        {"note": "x" * 10_001},
        {"author": ["u7"]},
        {"source": "robot"},
    ],
    ids=lambda wrong: f"{wrong!s:.30}",
)
def test_a_malformed_one_is_refused(store, wrong):
    with pytest.raises(oae.InputError, match=f"^{next(iter(wrong))} "):
        oae.annotate(**{"trace_id": trace_id(1), "rating": 1} | wrong, database=store.path)
    assert not store.exists()


def test_ratings_whose_trace_never_came_are_pruned_alone(store, capsys):
    store.add_spans(record(1, session_id="s"))
    annotations.annotate(store, session_id="s", note="A long talk.")
    for number in (1, 2, 3):
        oae.annotate(trace_id(number), rating="bad", database=store.path)

    def pruned(*flags):
        words = ("prune", "--orphaned-ratings", "--format", "json", "--database", store.path)
        return run(capsys, *words, *flags).rows[0]["ratings"]

    assert (pruned("--older-than", "1h"), pruned("--dry-run"), pruned(), pruned()) == (0, 2, 2, 0)
    assert [row[0] for row in store.query(RATED).rows] == [trace_id(1), None]
    store.add_spans(record(2))  # they were only late
    assert len(store.sql("FROM records")) == 2


def test_pruning_by_age_takes_them_too(store):
    oae.annotate(trace_id(1), rating="bad", database=store.path)
    store.prune(before=datetime.now(UTC) - timedelta(hours=1))
    assert len(store.query(RATED).rows) == 1
    store.prune(before=datetime.now(UTC))
    assert store.query(RATED).rows == []


@pytest.fixture
def two_users(store):
    """Ann's words all say "secret". Trace 4 is a batch that served both."""
    store.add_spans(record(1, user_id="ann", session_id="a", question="secret question"))
    store.add_spans(record(2, user_id="bob", session_id="b", question="Bob asks"))
    store.add_spans(record(4, user_id="bob", question="Bob again"))
    store.add_spans([span(4, 3, parent=1, start=2, user_id="ann", input="secret in a batch")])
    store.add_scores(Score(trace_id=trace_id(n), feedback="f", value=1) for n in (1, 2))
    for number, author, note in [(1, None, "secret 1"), (9, "ann", "secret 9"), (2, "bob", "Bob")]:
        oae.annotate(trace_id(number), note=note, author=author, database=store.path)
    annotations.annotate(store, trace_id=trace_id(2), note="by a reviewer", author="ann")
    annotations.annotate(store, session_id="a", note="secret session")
    annotations.annotate(store, session_id="b", note="Bob's session")
    storage_of(store).append("experiments", [{"experiment_id": "e", "app": "ferry"}])
    return store


def test_one_user_is_forgotten(two_users, capsys):
    done = run(capsys, "prune", "--user-id", "ann", "--database", two_users.path)

    assert "Records deleted: 2" in done.err
    assert two_users.query("SELECT user_id FROM records").rows == [("bob",)]
    notes = two_users.query("SELECT note FROM annotations ORDER BY note").rows
    assert notes == [("Bob",), ("Bob's session",), ("by a reviewer",)]
    assert len(two_users.sql("FROM experiments")) == 1
    files = [str(path) for path in two_users.path.parent.rglob("*.parquet")]
    assert "secret" not in str([two_users.sql("FROM read_parquet(?)", [file]) for file in files])


def test_one_users_data_is_handed_over(two_users, capsys, tmp_path, caplog):
    file, copy = tmp_path / "ann.json", oae.Store(tmp_path / "copy.duckdb")
    assert run(capsys, "export", file, "--user-id", "ann", "--database", two_users.path).code == 0
    assert run(capsys, "import", file, "--database", copy.path).code == 0

    assert "Bob" not in json.dumps(json.loads(file.read_text()))
    assert trace_id(4) in caplog.text
    assert copy.query("SELECT DISTINCT trace_id FROM spans").rows == [(trace_id(1),)]
    assert [row[3] for row in copy.query(RATED).rows] == ["secret 1", "secret 9"]
    assert len(copy.sql("FROM scores")) == 1


def test_a_users_file_holds_no_words_of_others_in_their_thread(store, cli, tmp_path, caplog):
    for number, user in enumerate(("ann", "bob", "ann"), 1):
        store.add_spans(record(number, start=number, user_id=user, session_id="group"))
    own_step = {"user_id": "anonymous", "scope": "otel_agent_eval"}  # configure's default user
    store.add_spans([span(1, 9, parent=1, start=2, **own_step)])
    oae.annotate(trace_id(1), note="Bob's note", author="bob", database=store.path)

    assert cli("export", tmp_path / "ann.json", "--user-id", "ann").code == 0
    refused = cli("export", tmp_path / "bob.json", "--user-id", "bob", "--session-id", "group")
    caplog.clear()
    cli("prune", "--user-id", "ann")

    text = (tmp_path / "ann.json").read_text()
    assert [trace_id(n) in text for n in (1, 2, 3)] + ["Bob" in text] == [True, False, False, False]
    assert (refused.code, "another user's words" in refused.err) == (2, True)
    assert "--session-id: group" in caplog.text
    assert "masked one" in cli("prune", "--user-id", "nobody").err


def test_calibrate_prefers_reviewers_and_can_use_thumbs(store, capsys):
    store.add_spans(s for n in range(1, 7) for s in record(n, question="?" * n))
    for n in range(1, 8):
        oae.annotate(trace_id(n), rating=n > 3, database=store.path)

    def calibrated(*flags):
        words = ("calibrate", "--feedback", f"{__name__}:is_long", "--format", "json")
        done = run(capsys, *words, "--database", store.path, *flags)
        return done.rows[0]["ok"], done.rows[0]["auroc"], "thumbs" in done.err

    assert calibrated() == (6, 1, True)
    for n in (1, 6):
        annotations.annotate(store, trace_id=trace_id(n), rating=n == 1)
    assert calibrated() == (2, 0, False)
    assert calibrated("--source", "user") == (6, 1, True)


def is_long(input):
    return len(input) > 3
