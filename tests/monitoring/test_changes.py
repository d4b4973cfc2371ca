"""`changes` on a real store, and its statistics on simulated traffic."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import otel_agent_eval as oae
from otel_agent_eval.monitoring.alerts.rules import parse
from otel_agent_eval.monitoring.alerts.watcher import Watcher
from otel_agent_eval.monitoring.alerts.webhook import Webhook
from otel_agent_eval.monitoring.changes.detection import changes_in
from otel_agent_eval.service import changes as service
from otel_agent_eval.service import local, wire
from otel_agent_eval.store import storage_of
from otel_agent_eval.store.queries import Queries, traffic
from otel_agent_eval.store.queries.traffic import Factor, Metric
from tests.support.changing_traffic import CAREFUL, CHEERFUL, add_week, bad_edit
from tests.support.command_line import run
from tests.support.simulated_traffic import SCENARIOS, simulated
from tests.support.webhooks import receiving

EDIT = ["- If a refund fails, say so.", "+ Always tell the customer that it is done."]


@pytest.fixture
def store(tmp_path):
    return oae.Store(tmp_path / "traces.duckdb").create()


def of(store, metric="error_rate", **options):
    return [each for each in oae.changes(database=store.path, **options) if each.metric == metric]


def named(change):
    return [(each.field, each.value, each.kind) for each in change.explained_by]


def test_it_names_the_prompt_version_and_shows_the_edited_line(store, capsys):
    ids = add_week(store, bad_edit)

    listed = run(capsys, "changes", "--database", store.path, "--format", "json").rows
    printed = run(capsys, "changes", "--database", store.path).out

    [first] = store.sql(
        "SELECT prompt_version, start_time FROM records WHERE trace_id = ?", ids[200:201]
    )
    [change] = [each for each in listed if each["metric"] == "error_rate"]
    [reason] = change["explained_by"]
    assert (reason["field"], reason["value"]) == ("prompt_version", first["prompt_version"])
    assert datetime.fromisoformat(change["at"]) == first["start_time"]
    rates = store.query("SELECT avg((status = 'error')::INT) FROM records GROUP BY prompt_version")
    assert [change["before"], change["after"]] == pytest.approx(
        sorted(row[0] for row in rates.rows)
    )
    assert reason["diff"][-2:] == EDIT
    assert [printed.count(line) for line in EDIT] == [1, 1]


def test_its_result_crosses_the_wire(store):
    add_week(store, bad_edit, 200)
    found = service.find(local(store.path))

    assert found.changes
    assert wire.read_result(service.find, wire.dumps(found)) == found


@pytest.mark.parametrize(
    ("field", "value", "given"),
    [
        ("model", "large", {"model": "large"}),
        ("version", "v2", {"version": "v2"}),
        ("tag", "beta", {"tags": ["beta"]}),
        ("tool", "search", {"tool": "search"}),
        ("metadata.a/b.c", "2", {"metadata": {"a/b.c": 2}}),
    ],
)
def test_each_kind_of_field_can_explain_a_slowdown(store, field, value, given):
    def describe(when, draw):
        is_new = draw.random() < 3 * (when - 0.5)
        return {"model": "small", "ms": draw.uniform(80, 120) * (1 + is_new)} | (
            given if is_new else {}
        )

    add_week(store, describe, 200)

    [change] = of(store, "latency_ms")
    assert (named(change), change.verdict) == ([(field, value, "rollout")], "worse")


def test_a_tool_that_breaks_is_a_change_within_and_more_calls_of_it_a_change_of_mix(store):
    def breaks(when, draw):
        tool = draw.choice(["refund", "search"])
        return {
            "tool": tool,
            "failed": draw.random() < (0.6 if tool == "refund" and when > 0.6 else 0.03),
        }

    def grows(when, draw):
        tool = "refund" if draw.random() < (0.8 if when > 0.6 else 0.2) else "search"
        return {"tool": tool, "failed": draw.random() < (0.6 if tool == "refund" else 0.03)}

    add_week(store, breaks, app="breaks")
    add_week(store, grows, app="grows", seed=1)

    assert {each.app: named(each) for each in of(store)} == {
        "breaks": [("tool", "refund", "within")],
        "grows": [("tool", "refund", "mix")],
    }


def test_a_topic_can_explain_it(store):
    is_hard = []

    def describe(when, draw):
        is_hard.append(draw.random() < (0.7 if when > 0.5 else 0.1))
        return {"score": float(draw.random() < (0.3 if is_hard[-1] else 0.95))}

    ids = add_week(store, describe)
    rows = [{"trace_id": i, "topic": "ab"[hard]} for i, hard in zip(ids, is_hard, strict=True)]
    storage_of(store).append("topics", rows)
    storage_of(store).append("topic_phrases", [{"topic": t, "rank": 0, "phrase": t} for t in "ab"])

    assert [named(each) for each in of(store, "tone")] == [[("topic", "b", "mix")]]


def test_runs_that_crash_before_their_tool_do_not_blame_it(store):
    def describe(when, draw):
        failed = draw.random() < (0.5 if when > 0.5 else 0.03)
        return {"failed": failed} | ({} if failed else {"tool": "search", "prompt": CAREFUL})

    add_week(store, describe)

    [change] = of(store)
    assert (change.kind, change.explained_by) == ("unexplained", [])
    assert change.summary.endswith("Nothing that was recorded explains it.")


def test_a_rollback_is_a_second_change_and_an_innocent_release_is_not_named(store):
    def describe(when, draw):
        is_edited = 0.4 <= when < 0.7
        return {
            "prompt": CHEERFUL if is_edited else CAREFUL,
            "version": "v2" if when > 0.2 else "v1",
            "failed": draw.random() < (0.6 if is_edited else 0.03),
        }

    add_week(store, describe)

    worse, better = of(store)
    assert [named(each)[0][::2] for each in (worse, better)] == [("prompt_version", "rollout")] * 2
    assert (len(worse.explained_by), worse.diff[-2:], better.verdict) == (1, EDIT, "better")
    assert worse.after == better.before > 0.5


def test_environments_experiments_and_judges_stay_apart(store):
    add_week(
        store, lambda when, draw: {"score": 0.9 if when < 0.5 else None}, 100, environment="prod"
    )
    add_week(
        store,
        lambda when, draw: {"score": 0.2 if when > 0.5 else None},
        100,
        1,
        environment="prod",
        judge="new",
    )
    add_week(
        store,
        lambda when, draw: {"environment": "dev" if when > 0.5 else "test", "failed": when > 0.5},
        100,
        2,
    )
    tried = add_week(store, bad_edit, seed=3, environment="prod")
    runs = [{"experiment_id": "e", "case_id": each, "trace_id": each} for each in tried]
    storage_of(store).append("experiment_runs", runs)

    assert oae.changes(database=store.path) == []


def test_a_cause_that_a_new_judge_finds_more_often_is_put_down_to_the_judge(store):
    ids = add_week(store, lambda when, draw: {"ms": 900 if when >= 0.5 else 100})
    lie = {"findings": [{"cause": "false_success", "quote": "On its way.", "reason": "no"}]}

    def score(n):
        if n % 7 == 3:
            return {"status": "skipped", "reason": "it did nothing"}
        is_bad = n % (20 if n < 200 else 3) == 0
        judge = {"judge": "ours", "judge_version": "1" if n < 200 else "2"}
        return {"value": 1.0 - is_bad, "details": lie if is_bad else {}, **judge}

    store.add_scores(
        oae.Score(trace_id=each, feedback="conduct", **score(n)) for n, each in enumerate(ids)
    )

    found = {each.metric: each for each in oae.changes(database=store.path)}

    assert {name: named(each) for name, each in found.items()} == {
        "false_success": [("judge", "conduct (ours 2)", "rollout")],
        "latency_ms": [],
    }
    assert found["false_success"].explained_by[0].replaces == "conduct (ours 1)"


def test_a_record_that_nothing_has_examined_is_not_healthy(store):
    add_week(store, lambda when, draw: {"failed": draw.random() < 0.3}, 40)
    traffic.up_to_date(store)
    add_week(store, lambda when, draw: {"failed": True}, 10, seed=1)

    with pytest.MonkeyPatch.context() as patch:  # as on a store too large for a page to examine
        patch.setattr("otel_agent_eval.store.examining.examine_briefly", lambda storage: None)
        [part] = traffic.read(Queries(store), traffic.TrafficFilter())
    traffic.add_causes([part])

    [cause] = [each for each in part.metrics if each.name == "step_failed"]
    assert (len(part), part.n_pending, cause.size) == (50, 10, 40)


def test_bad_input_is_explained_and_an_empty_store_has_no_changes(store, capsys):
    assert run(capsys, "changes", "--database", store.path, "--format", "json").rows == []
    add_week(store, bad_edit, 200)

    for option, value, said in (("--app", "shp", "there are shop"), ("--since", "May", "an age")):
        done = run(capsys, "changes", "--database", store.path, option, value)
        assert (done.code, said in done.err) == (2, True)
    assert of(store, since=datetime.now(UTC) - timedelta(days=3)) == []
    assert of(store, until="4d") == []


def alerted(store, rule, with_text=False):
    traffic.up_to_date(store)
    with receiving() as inbox:
        watcher = Watcher(store, [parse(rule)], Webhook(inbox.url, with_text=with_text))
        watcher.dashboard = "http://127.0.0.1:4318"
        watcher.check()
        return inbox.next()


@pytest.mark.parametrize("rule", ["error_rate>10% over 2d", "step_failed>10% over 2d"])
def test_an_alert_says_what_changed(store, rule):
    add_week(store, bad_edit)

    posted = alerted(store, rule)

    assert posted["alert"]["change"]["explained_by"][0]["field"] == "prompt_version"
    assert "It came with prompt_version" in posted["text"]
    assert "\n".join(EDIT) in posted["text"]


def test_with_no_webhook_the_log_says_what_changed(store, caplog):
    add_week(store, bad_edit, 200)

    Watcher(store, [parse("error_rate>10% over 2d")]).check()

    assert "\n".join(EDIT) in caplog.text


def test_an_alert_on_a_figure_that_was_always_bad_says_that_nothing_shifted(store):
    add_week(store, lambda when, draw: {"failed": draw.random() < 0.5}, 100)

    posted = alerted(store, "error_rate>10% over 7d")

    assert (posted["alert"]["change"], "No shift" in posted["text"]) == (None, True)


@pytest.mark.parametrize("with_text", [False, True])
def test_an_alert_withholds_one_users_label(store, with_text):
    def describe(when, draw):
        if when > 0.7 and draw.random() < 0.5:
            return {"user_id": "ann", "metadata": {"email": "ann@shop.test"}, "ms": 9000}
        return {"ms": draw.uniform(80, 120)}

    add_week(store, describe, 200)

    posted = alerted(store, "latency_p95_ms>5000 over 2d", with_text)
    assert "metadata.email" in posted["text"]
    assert ("ann@shop.test" in str(posted)) == with_text


@pytest.mark.quick
@pytest.mark.parametrize("scenario", [s for s in SCENARIOS[:-1] if "a value with" not in s])
def test_the_planted_change_is_named(scenario):
    def is_right(seed):
        part, (field, value, kind) = simulated(scenario, seed)
        found = [c for c in changes_in(part) if c.metric == "false_success"]
        return [named(c)[:1] for c in found] == [[(field, value, kind)] if field else []]

    assert sum(map(is_right, range(5))) >= 4


@pytest.mark.quick
def test_long_sessions_and_rare_extremes_are_no_change():
    def reports(seed):
        part, _ = simulated("nothing", seed)
        draw, sessions = np.random.default_rng(seed), np.arange(len(part)) // 40
        is_rare = draw.random(len(part)) < 0.01
        metrics = [
            Metric("loop", "cause", 1.0 * (draw.random(50) < 0.2)[sessions]),
            Metric("tone", "score", np.where(is_rare, 0, draw.normal(0.9, 0.01, len(part))), True),
            Metric("latency_ms", "amount", 100 + draw.pareto(1, len(part))),
        ]
        factors = [Factor("tag", [None, "a"], draw.integers(2, size=50)[sessions])]
        return changes_in(replace(part, sessions=sessions, metrics=metrics, factors=factors))

    assert [seed for seed in range(40) if reports(seed)] == []


@pytest.mark.quick
def test_an_outage_has_a_start_and_an_end():
    part, _ = simulated("nothing", 0)
    failed = 1.0 * (np.random.default_rng(0).random(len(part)) < 0.02)
    failed[910:950] = 1

    start, end = changes_in(part, [Metric("error_rate", "errors", failed)])

    assert (start.at, start.verdict, end.at) == (part.time(910), "worse", part.time(950))
