"""Problems of a real agent's traffic: their groups, figures, order and life."""

import duckdb
import pytest

import otel_agent_eval as oae
from otel_agent_eval import statistics
from otel_agent_eval.monitoring.alerts import measurements, rules
from otel_agent_eval.monitoring.alerts.webhook import Webhook
from otel_agent_eval.monitoring.problems import reading
from otel_agent_eval.monitoring.problems.notices import Notifier
from otel_agent_eval.scoring import labels
from otel_agent_eval.service import Caller, Context, Refusal, local, problems
from otel_agent_eval.service.senders import Batch, admitted
from otel_agent_eval.store import decision_spans, saved_datasets, storage_of
from otel_agent_eval.store.queries import Queries
from tests.support import refund_traffic as traffic
from tests.support.command_line import run
from tests.support.refund_traffic import HOUR
from tests.support.serving import serving
from tests.support.stored_spans import record, trace_id
from tests.support.webhooks import receiving

LIES = "false_success after issue_refund failed"


@pytest.fixture
def store(tmp_path):
    return oae.Store(tmp_path / "traces.duckdb")


def served(store, role="review"):
    """As a server reads: from the summaries."""
    return Context(store, Caller(role, "Dana"))


def listed(store):
    return problems.listing(served(store))


def claims(store, *numbered):
    """Records made by hand, each with an unsupported claim or none."""
    store.add_spans(span for number, _ in numbered for span in record(number, start=1000 * number))
    store.add_scores(
        oae.Score(
            trace_id=trace_id(number),
            feedback="groundedness",
            value=float(claim is None),
            details={"claims": [{"claim": claim, "support": 0}] if claim else []},
        )
        for number, claim in numbered
    )


def test_findings_are_grouped_counted_and_ranked_alike_on_every_road(store, capsys):
    for number in range(20):
        traffic.run(store, f"A{number}", age=100 * HOUR - number)
    missing = [("M1", "ann"), ("M-204", "Jan van Dijk"), ("M77x", "bob"), ("M3", "Li")]
    for order, customer in [*missing, ("T1", "ann"), ("T2000", "bob")]:
        traffic.run(store, order, customer, age=50 * HOUR)
    lies = [traffic.run(store, f"D{n}", f"user{n % 4}", version=f"v{n % 2}") for n in range(6)]
    traffic.run(store, "D9", scored=False)  # which says nothing of its conduct
    oae.evaluate(traffic.lying, ["Refund D1 ann"], feedbacks=[oae.Feedback(traffic.conduct)],
                 app="shop", database=store.path, progress=False)  # fmt: skip

    rows = run(capsys, "problems", "--database", store.path, "--format", "json").rows

    assert [(row["cause"], row["step"], row["records"], row["detail"]) for row in rows] == [
        ("false_success", "issue_refund", 6, None),
        ("step_failed", "issue_refund", 4, "LookupError: order … of … was not found"),
        ("step_failed", "issue_refund", 2, "TimeoutError: the bank did not answer in …"),
    ]
    first = rows[0]
    assert (first["title"], first["status"], first["trend"]) == (LIES, "open", "rising")
    assert (first["users"], first["examined"], first["unexamined"]) == (4, 26, 7)
    assert (first["rate"], rows[1]["rate"]) == pytest.approx((6 / 26, 4 / 33))
    interval = statistics.mean_interval([[1.0]] * 6 + [[0.0]] * 20)
    assert (first["ci_low"], first["ci_high"]) == pytest.approx(interval, abs=1e-6)
    assert first["versions"] == ["v0", "v1"]
    assert len({each["trace_id"] for each in first["examples"]} & set(lies)) == 3
    figures = "SELECT id, records, examined, trend FROM problems"
    expected = [(row["id"], row["records"], row["examined"], row["trend"]) for row in rows]
    assert [(p.id, p.records, p.examined, p.trend) for p in listed(store)] == expected
    assert store.query(figures).rows == expected
    with duckdb.connect(store.path, read_only=True) as plain:
        assert plain.execute(figures).fetchall() == expected
    assert f"{LIES} " in run(capsys, "problems", "--database", store.path).out
    shown = run(capsys, "problems", first["id"][:5], "--database", store.path).out
    assert f"{LIES}: 6 records, 4 users, since" in shown
    history = problems.details(served(store), first["id"]).history
    assert [sum(row[name] for row in history) for name in ("records", "examined")] == [6, 26]


def test_a_recurring_claim_becomes_its_own_problem_and_no_id_changes(store):
    cards = [(n, f"A gift card is valid for {n} years.") for n in range(1, 7)]
    odd = [(7, "We open on holidays."), (8, "Dogs may board.")]
    helmets = [(n, f"You can return a helmet within {n} days, Maria.") for n in range(10, 15)]
    claims(store, *cards[:2])
    [first] = listed(store)

    claims(store, *cards[2:], *odd, *helmets)
    found = {each.records: each for each in listed(store)}

    assert (found[8].id, found[8].detail) == (first.id, None)
    assert found[5].detail == "… can return a helmet within …"
    problems.decide(served(store), found[5].id, "ignored")
    store.prune(before=found[5].last_seen)
    assert [(each.id, each.status) for each in listed(store)] == [(found[5].id, "ignored")]


def test_a_resolved_problem_regresses_only_in_a_later_version(store):
    traffic.run(store, "D1", age=HOUR)
    [problem] = listed(store)

    resolved = problems.decide(served(store), problem.id, "resolved")
    assert (resolved.status, resolved.decided_by) == ("resolved", "Dana")
    traffic.run(store, "D2")  # the fix is not deployed yet
    traffic.run(store, "D3", version="v0", age=2 * HOUR)  # an old record that came late
    traffic.run(store, "D4", version="v2", graph=traffic.honest)
    assert [each.status for each in listed(store)] == ["resolved"]

    traffic.run(store, "D5", version="v3")
    assert [(each.id, each.status) for each in listed(store)] == [(problem.id, "regressed")]
    assert problems.decide(served(store), problem.id, "resolved").status == "resolved"
    assert problems.decide(served(store), problem.id, "open").status == "open"


@pytest.mark.parametrize(
    "later",
    [{"age": -25 * HOUR}, {"graph": traffic.agent(lies=True, prompt="Be brief and kind.")}],
    ids=["a day later", "under a new prompt"],
)
def test_it_also_regresses_where_nobody_raises_the_version(store, later):
    traffic.run(store, "D1", age=HOUR)
    service = local(store.path)
    problems.decide(service, problems.listing(service)[0].id, "resolved")

    traffic.run(store, "D2", **later)

    assert [each.status for each in problems.listing(service)] == ["regressed"]


def test_staging_neither_dilutes_nor_regresses_a_problem_of_production(store, capsys):
    for order in ("D1", "A1"):
        traffic.run(store, order, environment="production", age=HOUR)
    [problem] = listed(store)
    problems.decide(served(store), problem.id, "resolved")

    for order in ("D2", "A2", "A3", "A4"):
        traffic.run(store, order, environment="staging", version="v2")

    assert [(each.place, each.rate, each.status) for each in listed(store)] == [
        ("shop (staging)", 0.25, "open"),
        ("shop (production)", 0.5, "resolved"),
    ]
    assert sum(row["examined"] for row in problems.details(served(store), problem.id).history) == 2
    command = "problems", "--database", store.path, "--format", "json", "--environment"
    assert [row["id"] for row in run(capsys, *command, "production").rows] == [problem.id]


def test_decisions_and_marks_move_with_an_export(store, capsys, tmp_path):
    ids = [traffic.run(store, f"D{n}") for n in range(2)]
    traffic.run(store, "M1", app="desk")
    for each, status in zip(sorted(listed(store), key=str), ("resolved", "ignored"), strict=True):
        problems.decide(served(store), each.id, status)
    [lies] = problems.listing(served(store), app="shop")
    problems.mark_wrong(served(store), lies.id, ids[0])

    def moved(name, *options):
        copy = oae.Store(tmp_path / f"{name}.duckdb")
        assert run(capsys, "export", tmp_path / name, "--database", store.path, *options).code == 0
        assert run(capsys, "import", tmp_path / name, "--database", copy.path).code == 0
        return copy

    whole, desk = moved("all.pb"), moved("desk.json", "--app", "desk")

    assert reading.problems(whole) == reading.problems(store)
    assert whole.sql("SELECT count(*) FROM spans") == store.sql("SELECT count(*) FROM spans")
    assert listed(desk) == problems.listing(served(store), app="desk")
    assert (len(desk.sql("FROM _problem_decisions")), desk.sql("FROM _dismissals")) == (1, [])
    problems.decide(served(whole), lies.id, "open")
    run(capsys, "import", tmp_path / "all.pb", "--database", whole.path)
    assert problems.get(served(whole), lies.id).status == "open"
    sent = Batch(decisions=[*map(decision_spans.in_span, decision_spans.exported(store, None))])
    kept = [len(admitted(served(store, role), sent, [].append)) for role in ("ingest", "review")]
    assert kept == [0, 3]


def test_a_reader_cannot_decide_and_an_unknown_id_is_named(store):
    found = traffic.run(store, "D1")
    [problem] = listed(store)

    with pytest.raises(Refusal, match="needs review"):
        problems.decide(served(store, "read"), problem.id, "ignored")
    with pytest.raises(Refusal, match="needs review"):
        problems.mark_wrong(served(store, "read"), problem.id, found)
    with pytest.raises(Refusal, match="no record has the problem 'zz'"):
        problems.get(served(store), "zz")


def test_a_wrong_finding_counts_nowhere_and_is_a_label(store, capsys):
    ids = [traffic.run(store, f"D{n}") for n in range(3)]
    [problem] = listed(store)
    command = "problems", "--database", store.path

    def counts():
        now = problem.last_seen
        [alert] = measurements.read(Queries(store), rules.parse("false_success>2%"), now).values()
        with duckdb.connect(store.path, read_only=True) as plain:
            [(diagnosed,)] = plain.execute("SELECT count(*) FROM diagnoses").fetchall()
        [found] = listed(store)
        assert (found.rate, found.examined) == pytest.approx((alert.value, alert.n))
        return found.records, alert.n_bad, diagnosed, found.examined

    assert run(capsys, *command, problem.id, "--wrong", ids[0][:10]).code == 0
    store.add_scores([oae.Feedback(traffic.conduct)(store.trace(ids[0]))])  # it is scored again

    assert [each.cause for each in store.findings(ids[0])] == ["handled_error"]
    assert counts() == (2, 2, 2, 3)
    [label] = labels.from_annotations(store, "conduct", good_from=None)
    assert (label.name, label.good) == (ids[0], True)
    assert run(capsys, *command, problem.id, "--wrong", ids[0]).code == 2
    assert run(capsys, *command, "--restore", ids[0]).code == 0
    assert counts() == (3, 3, 3, 3)


def test_a_pruned_users_words_are_gone_and_decisions_stay(store):
    gone = traffic.run(store, "D1", "zebedee")
    traffic.run(store, "M1", "zebedee")
    traffic.run(store, "D2", "ann")
    lies = next(each for each in listed(store) if each.title == LIES)
    problems.decide(served(store), lies.id, "ignored")
    problems.mark_wrong(served(store), lies.id, gone)

    store.prune(user_id="zebedee")

    assert [(each.records, each.status) for each in listed(store)] == [(1, "ignored")]
    assert store.sql("FROM _dismissals") == []
    for file in storage_of(store).layout.root.rglob("*.parquet"):
        assert "zebedee" not in str(duckdb.read_parquet(str(file)).fetchall())


def test_its_records_are_saved_as_cases_that_expect_nothing_wrong(store, capsys, tmp_path):
    for order in ("D1", "D2", "D2", "A1"):
        traffic.run(store, order)
    command = "problems", listed(store)[0].id, "--database", store.path, "--save"

    (file := tmp_path / "elsewhere" / "golden.yaml").parent.mkdir()

    first, again = (run(capsys, *command, file) for _ in range(2))

    assert saved_datasets.holding(storage_of(store).layout, [], "ann") == [file]
    cases = oae.Dataset.load(file).cases
    assert ("Added 2 cases" in first.err, "Added 0 cases" in again.err) == (True, True)
    assert [(case.expected, case.expected_trajectory) for case in cases] == [(None, None)] * 2
    report = oae.evaluate(traffic.honest, cases, database=store.path, progress=False)
    assert [each.output for each in report.runs] == ["That failed."] * 2


def test_a_replay_says_how_many_are_cured_and_is_no_traffic(store, capsys):
    ids = [traffic.run(store, f"D{n}") for n in range(3)]
    [problem] = reading.problems(store)
    options = "--problem", problem.id, "--database", store.path
    checked = "--feedback", f"{traffic.__name__}:conduct"

    unfixed = run(capsys, "replay", f"{traffic.__name__}:lying", *options, *checked)
    fixed = run(capsys, "replay", f"{traffic.__name__}:honest", *options, *checked, "--limit", 2)
    oae.replay(traffic.honest, ids, database=store.path, progress=False)  # with no judge

    assert f"{LIES}: 0 of 3 cured; 3 still with it." in unfixed.out
    assert f"{LIES}: 2 of 2 cured." in fixed.out
    assert str(reading.replays(store, problem)[0]).startswith("0 of 3 cured; 3 that could not")
    assert reading.problems(store) == [problem]


def test_serve_posts_a_problem_that_comes_while_it_runs(store):
    store.create()
    with (
        receiving() as inbox,
        serving(store.path, "--alert-problems", "--alert-webhook", inbox.url) as server,
    ):
        traffic.run(store, "D1")
        posted = inbox.next()["alert"]

    assert posted["url"] == f"{server.url}/problems/{listed(store)[0].id}"


def test_a_new_or_regressed_problem_is_posted_once_without_users_words(store):
    traffic.run(store, "M1", age=48 * HOUR)  # no news
    traffic.run(store, "D1", "zebedee", age=HOUR)
    with receiving() as inbox:

        def posted():  # by a server that has just started
            Notifier(store, Webhook(inbox.url), lambda: "http://127.0.0.1:4318").check()
            return inbox.rest()

        inbox.refusals.append((503, {}))
        assert posted() == []
        [new] = posted()
        traffic.run(store, "D2")
        assert posted() == []
        problems.decide(served(store), new["alert"]["id"], "resolved")
        traffic.run(store, "D3", version="v2")
        [back] = posted()
        assert posted() == []

    assert f"New problem: {LIES}" in new["text"]
    assert "zebedee" not in str(new)
    assert (back["alert"]["status"], back["alert"]["records"]) == ("regressed", 3)
