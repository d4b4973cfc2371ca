"""Alerts on a real store, posted to a real receiver on loopback."""

import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

import otel_agent_eval as oae
from otel_agent_eval.monitoring.alerts import webhook
from otel_agent_eval.monitoring.alerts.messages import Message
from otel_agent_eval.monitoring.alerts.rules import parse
from otel_agent_eval.monitoring.alerts.watcher import Watcher
from otel_agent_eval.store import examining
from otel_agent_eval.store.store import storage_of
from tests.server.dashboard.visiting import get, links
from tests.support.command_line import run
from tests.support.live_records import add_live
from tests.support.serving import serving
from tests.support.webhooks import receiving

BAD, GOOD = [0.0] * 12 + [1.0] * 8, [1.0] * 100


@pytest.fixture
def store(tmp_path):
    return oae.Store(tmp_path / "traces.duckdb").create()


@pytest.fixture
def inbox():
    with receiving() as inbox:
        yield inbox


def watcher(store, inbox, *rules, with_text=False):
    hook = inbox and webhook.Webhook(inbox.url, with_text=with_text)
    made = Watcher(store, map(parse, rules or ["groundedness<0.8"]), hook)
    made.dashboard = "http://127.0.0.1:4318"
    return made


def news(inbox):
    return [each["alert"]["resolution"] or each["alert"]["status"] for each in inbox.rest()]


def test_serve_fires_once_survives_a_kill_and_resolves(store, inbox):
    options = ("--alert", "groundedness<0.8", "--alert-webhook", inbox.url)
    inbox.refusals.append((503, {}))
    with serving(store.path, *options) as server:
        ids = add_live(store, BAD)
        fired = inbox.next()
        address = urlsplit(fired["alert"]["url"])
        listed = links(get(server, f"{address.path}?{address.query}"))
        worst = [link[9:41] for link in listed if link.startswith("/records/")]
        assert (address.port, set(worst[:12])) == (server.port, set(ids[:12]))
        while store.sql("FROM _alerts WHERE len(unsent) > 0"):
            time.sleep(0.1)
        server.process.kill()
        assert "s3cret" not in server.log()

    with serving(store.path, *options):
        add_live(store, GOOD)
        resolved = inbox.next()

    assert (resolved["alert"]["id"], resolved["alert"]["status"]) == (
        fired["alert"]["id"],
        "resolved",
    )
    assert (inbox.attempts, len(store.sql("FROM alerts"))) == (3, 1)


def test_its_figures_are_the_leaderboards(store, inbox):
    add_live(store, [n / 30 for n in range(25)] + ["skipped", "error", None])

    watcher(store, inbox).check()

    [board], alert = store.sql("FROM leaderboard"), inbox.next()["alert"]
    assert [alert[name] for name in ("value", "ci_low", "ci_high", "n")] == pytest.approx(
        [board[name] for name in ("mean", "ci_low", "ci_high", "n_ok")], abs=1e-5
    )


def test_each_app_version_and_judge_has_its_own(store, inbox):
    add_live(store, GOOD)
    add_live(store, BAD, version="v2")
    add_live(store, BAD, judge="strict")
    add_live(store, BAD, app=None, version=None)
    add_live(store, BAD, app="old", ago=3700)
    tried = add_live(store, BAD, app="experiment")
    runs = [{"experiment_id": "e", "case_id": each, "trace_id": each} for each in tried]
    storage_of(store).append("experiment_runs", runs)

    for _ in range(2):
        watcher(store, inbox).check()

    found = [
        tuple(map(each["alert"].get, ("app", "version", "judged_by"))) for each in inbox.rest()
    ]
    assert sorted(found) == [
        ("(no app)", "(no version)", "local"),
        ("shop", "v1", "strict"),
        ("shop", "v2", "local"),
    ]


def fired(inbox, *names):
    return [(*map(each["alert"].get, names), len(each["alert"]["worst"])) for each in inbox.rest()]


@pytest.mark.parametrize("rule", ["error_rate>10%", "groundedness<0.8", "step_failed>10%"])
def test_one_environment_neither_hides_nor_fires_anothers(store, inbox, rule):
    ids = add_live(store, [0] * 12, environment="prod", status_code=2)
    add_live(store, [1] * 300, environment="staging")
    add_live(store, [1] * 12)

    watcher(store, inbox, rule).check()

    [sent] = inbox.rest()
    assert (sent["alert"]["environment"], "(prod)" in sent["text"]) == ("prod", True)
    assert {each["trace_id"] for each in sent["alert"]["worst"]} < set(ids)


def test_killed_runs_count_at_once_and_running_ones_only_as_slow(store, inbox):
    now = time.time_ns()
    for first, state in ((100, "killed"), (200, "running")):
        add_live(store, [None] * 12, version=state)
        step = {"name": "shop", "app": "shop", "version": state, "is_entry": True}
        times = {"start_ns": now - 30 * 10**9, "end_ns": now, "open_state": state}
        ids = (f"{first + n:032x}" for n in range(12))
        store.add_spans(oae.Span(trace_id=each, span_id="1" * 16, **step, **times) for each in ids)
    examining.examine(storage_of(store))

    watcher(store, inbox, "error_rate>10%", "hung>10%", "latency_p95_ms>8000").check()

    assert sorted((row[0][:4], row[1]) for row in fired(inbox, "rule", "version")) == [
        ("erro", "killed"),
        ("hung", "killed"),
        ("late", "killed"),
        ("late", "running"),
    ]


def test_runs_that_hang_or_take_longer_than_the_window_count(store, inbox):
    def add_unfinished(version, ago):
        add_live(store, [None] * 12, version=version)
        store.add_spans(
            oae.Span(
                trace_id=f"{ago + n:032x}",
                span_id="1" * 16,
                parent_span_id="f" * 16,
                name="plan",
                node="plan",
                is_node=True,
                app="shop",
                version=version,
                start_ns=(start := time.time_ns() - ago * 10**9),
                end_ns=start + 10**9,
            )
            for n in range(12)
        )

    for version, ago in (("running", 1), ("waiting", 300), ("hung", 1200), ("forgotten", 7200)):
        add_unfinished(version, ago)
    add_live(store, [None] * 12, version="long", ago=1000, ms=990_000)

    watcher(store, inbox, "error_rate>10% over 15m", "latency_p95_ms>8000 over 15m").check()

    assert [(rule[:5], *rest) for rule, *rest in fired(inbox, "rule", "version", "n")] == [
        ("error", "hung", 24, 3),
        ("laten", "hung", 24, 3),
        ("laten", "long", 12, 3),
        ("laten", "waiting", 24, 3),
    ]


def test_a_thumb_counts_from_when_it_was_given(store, inbox):
    long_ago = time.time_ns() - 2 * 3600 * 10**9
    for version, stamp in (("late", None), ("stale", long_ago)):
        ids = add_live(store, [None] * 12, version=version, ago=3 * 3600)
        rating = {"rating": 0.0, "source": "user", "author": "u7", "written_ns": stamp}
        storage_of(store).append("annotations", [rating | {"trace_id": each} for each in ids])
    for each in ids:
        oae.annotate(each, note="Still wrong.", author="u7", database=store.path)

    watcher(store, inbox, "thumbs<0.7").check()

    assert fired(inbox, "version") == [("late", 3)]


def test_a_cause_is_measured_on_the_records_that_were_scored_for_it(store):
    add_live(store, [1] * 12)
    add_live(store, [None] * 100 + ["error"] * 5)
    watching = watcher(store, None, "false_success>2%", "loop>2%", "broken_rule>2%", "typo>2%")

    watching.check()

    counts = [[each.n for each in found.values()] for found in watching.readings.values()]
    assert counts == [[12], [117], [], []]


def test_a_users_own_cause_fires_and_recovers_on_what_the_detector_has_seen(store, inbox):
    @oae.detector
    def refunds(trace, scores):
        return oae.Finding("over_limit", reason="900") if trace.output == "Paid 900." else None

    def check(*, examined):
        if examined:
            examining.examine(storage_of(store), examining.Scope(detectors=[refunds]))
        watcher(store, inbox, "over_limit>10%").check()

    add_live(store, [None] * 12, record_output="Paid 900.")
    check(examined=True)
    [sent] = inbox.rest()
    assert ("100.0%" in sent["text"], len(sent["alert"]["worst"])) == (True, 3)
    add_live(store, [None] * 300)
    check(examined=False)
    assert news(inbox) == []
    check(examined=True)
    assert news(inbox) == ["recovered"]


def test_serve_with_no_rules_ends_the_open_alerts_and_says_so(store, inbox):
    add_live(store, BAD)
    watcher(store, inbox).check()
    inbox.rest()

    with serving(store.path, env={"OTEL_AGENT_EVAL_ALERT_WEBHOOK": inbox.url}):
        assert inbox.next()["alert"]["resolution"] == "unwatched"


def test_a_server_with_no_rules_leaves_the_alerts_of_one_that_watches(store, monkeypatch):
    monkeypatch.setattr("otel_agent_eval.monitoring.alerts.watcher._HANDOVER_SECONDS", 0)
    add_live(store, BAD)
    watcher(store, None).check()
    idle = Watcher(store, [])

    with storage_of(store).layout.lock("alerts"), idle.running():
        assert idle._checking.closed.wait(60)

    assert store.query("SELECT resolution FROM alerts").rows == [(None,)]


def test_discord_and_teams_get_their_own_bodies_in_which_text_stays_text(store, inbox):
    add_live(store, BAD, record_input="@everyone [a](b) " + "_" * 9000)
    root = inbox.url.partition("/services")[0]

    inbox.url = f"{root}/api/webhooks/123/s3cret"
    watcher(store, inbox, with_text=True).check()
    discord = inbox.next(0)
    inbox.url = f"{root}/workflows/1a2b/triggers/manual/paths/invoke?sig=s3cret"
    watcher(store, inbox, "groundedness<0.8", "groundedness<0.9", with_text=True).check()
    [attachment] = inbox.next(0)["attachments"]

    assert "in shop v1" in discord["content"]
    assert r"@everyone \[a\](b)" in discord["embeds"][0]["description"]
    assert discord["allowed_mentions"] == {"parse": []}
    card = attachment["content"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert [block["type"] for block in card["body"]] == ["RichTextBlock"] * 6
    assert [action["url"][:29] for action in card["actions"]] == [
        "http://127.0.0.1:4318/records"
    ] * 4


def test_every_measure_fires_on_the_version_that_has_the_trouble(store, inbox):
    call = {"span_type": "generation", "model": "m", "input_tokens": 900, "output_tokens": 100}
    sound = add_live(store, [1] * 12, version="sound")
    add_live(store, [1] * 12, version="failing", status_code=2)
    add_live(store, [1] * 12, version="slow", ms=9000)
    add_live(store, [1] * 12, version="dear", cost_usd=0.5, **call)
    add_live(store, ["skipped"] * 12, version="skipping")
    add_live(store, ["error"] * 12, version="unjudged")
    disliked = add_live(store, [1] * 12, version="disliked")
    ratings = [{"trace_id": each, "rating": 0.0, "source": "user"} for each in disliked]
    storage_of(store).append(
        "annotations", ratings + [{"trace_id": t, "rating": 0.0} for t in sound]
    )
    expected = {
        "error_rate>5%": "failing",
        "latency_ms>2000": "slow",
        "latency_p95_ms>2000": "slow",
        "cost_usd>0.01": "dear",
        "tokens>500": "dear",
        "skip_rate>0.5": "skipping",
        "groundedness.error_rate>0.1": "unjudged",
        "thumbs<0.7": "disliked",
    }

    watcher(store, inbox, *expected, "groundedness<0.8").check()

    alerts = [each["alert"] for each in inbox.rest()]
    assert [(each["rule"], each["version"], len(each["worst"])) for each in alerts] == [
        (str(parse(rule)), version, 3) for rule, version in expected.items()
    ]


def test_it_stays_open_until_it_is_surely_well_and_can_fire_again(store, inbox):
    watching = watcher(store, inbox)
    for values, expected in [
        (BAD, ["firing"]),
        ([1.0] * 45, []),  # 0.82, which may be chance
        ([1.0] * 55, ["recovered"]),
        ([0.0] * 40, ["firing"]),
    ]:
        add_live(store, values)
        watching.check()
        assert news(inbox) == expected


def test_a_mean_that_is_barely_back_resolves_it_after_a_whole_window(store, inbox):
    watching, now = watcher(store, inbox), datetime.now(UTC)
    add_live(store, BAD)
    watching.check(now)
    for minutes, good, expected in [
        (70, 17, ["firing"]),
        (140, 15, []),  # a relapse, which starts the wait again
        (210, 17, []),
        (280, 17, ["recovered"]),
    ]:
        add_live(store, [1.0] * good + [0.0] * (20 - good), ago=-60 * minutes)
        watching.check(now + timedelta(minutes=minutes))
        assert news(inbox) == expected


def test_silence_or_a_dropped_rule_closes_it_without_calling_it_well(store, inbox):
    add_live(store, BAD)
    watcher(store, inbox, "groundedness<0.8", "groundedness<0.9").check()
    inbox.rest()

    watcher(store, inbox).check(datetime.now(UTC) + timedelta(hours=2))

    closed = inbox.rest()
    assert {each["alert"]["resolution"] for each in closed} == {"no_data", "unwatched"}
    assert all(
        "may be going on" in each["text"] and "Resolved" not in each["text"] for each in closed
    )


@pytest.mark.parametrize("status", [500, 404, 302, 429])
def test_refused_messages_wait_and_arrive_in_order_after_a_restart(store, inbox, status):
    inbox.refusals.append((status, {"Retry-After": "200", "Location": inbox.url}))
    watching = watcher(store, inbox)
    for values in (BAD, GOOD):
        add_live(store, values)
        watching.check()
    assert (inbox.attempts, str(status) in watching.problem) == (1, True)

    watcher(store, inbox).check()

    assert news(inbox) == ["firing", "recovered"]


def test_a_receiver_that_is_down_is_reported_without_its_secret_url():
    with receiving() as gone:
        hook = webhook.Webhook(gone.url)

    assert not hook.post(Message("x", "y", [], {}))
    assert hook.problem == "the webhook could not be reached (ConnectionError)"


def test_a_webhook_that_is_added_later_hears_only_of_open_alerts(store, inbox):
    for version, values in (("v1", BAD), ("v1", GOOD), ("v2", BAD)):
        add_live(store, values, version=version)
        watcher(store, None).check()

    watcher(store, inbox).check()

    assert [each["alert"]["version"] for each in inbox.rest()] == ["v2"]


@pytest.mark.parametrize("with_text", [False, True])
def test_text_is_posted_only_if_asked_for_and_stays_text(store, inbox, with_text):
    add_live(store, BAD, app="<!channel>", record_input="card 4111 <@U1> & co\n" + "x" * 9000)

    watcher(store, inbox, with_text=with_text).check()

    sent = inbox.next()
    assert ("card 4111" in json.dumps(sent)) == with_text
    assert ("card 4111 &lt;@U1&gt; &amp; co" in sent["text"]) == with_text
    assert sent["text"].count("<") == sent["text"].count("<http://127.0.0.1:4318/records") == 4
    assert len(sent["text"]) < 2000
    assert "card" not in str(store.sql("FROM _alerts_written"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--alert", "groundedness"], "NAME<NUMBER"),
        (["--alert", "a<1", "--alert-window", "soon"], "such as 30m"),
        (["--alert", "a<1", "--alert-webhook", "hooks/s3cret"], "--alert-webhook takes a URL"),
        (["--alert", "a<1", "--dashboard-url", "evals"], "--dashboard-url takes a URL"),
        (["--alert-webhook", "http://127.0.0.1/s3cret"], "give a rule with --alert"),
    ],
)
def test_serve_refuses_bad_options_before_it_starts(store, capsys, options, said):
    done = run(capsys, "serve", "--database", store.path, "--port", 0, "--grpc-port", 0, *options)

    assert (done.code, said in done.err, "s3cret" in done.err) == (2, True, False)


def test_a_second_watcher_of_a_store_is_refused(store, monkeypatch):
    monkeypatch.setattr("otel_agent_eval.monitoring.alerts.watcher._HANDOVER_SECONDS", 0)
    with (
        watcher(store, None).running(),
        pytest.raises(oae.InputError, match="another `serve --alert`"),
        watcher(store, None).running(),
    ):
        pass
