"""A failure is in plain sight on every page that has to do with it."""

import re

import pytest
from playwright.sync_api import expect

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.server.dashboard.visiting import get, stored, text
from tests.support.built_traces import node, span, tool
from tests.support.serving import serving

ERROR = {"status_code": 2, "status_message": "TimeoutError: the stock\nservice is down"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("failures") / "my traces.duckdb") as running:
        yield running
        assert "Traceback" not in running.log()


def run(server, target, cases, feedbacks, **labels):
    options = {"database": server.store.path, "progress": False}
    return oae.evaluate(target, cases, feedbacks=feedbacks, **options, **labels)


def is_whole_within(inner, outer):
    inner, outer = inner.bounding_box(), outer.bounding_box()
    return outer["x"] <= inner["x"] <= outer["x"] + outer["width"] - inner["width"] + 1


@pytest.fixture(scope="module")
def long_run(server):
    steps = [node(f"step {n}", tool(f"fetch {n}", {"page": n})) for n in range(155)]
    broken = tool("look_up_" + "very_" * 30 + "long", **ERROR)
    steps.insert(120, node("stock", span("client", broken)))
    return stored(server, *steps, app="long")


def test_the_one_failed_span_of_a_long_run_is_open_marked_and_found(screen, long_run):
    screen.goto(f"/records/{long_run}")

    expect(screen.locator("#trace h2")).to_have_text("Trace · 314 spans · 1 failed")
    failed = screen.locator("#tree .failed")
    screen.locator("#tree").scroll_into_view_if_needed()
    expect(failed).to_be_in_viewport()
    assert is_whole_within(failed.get_by_text("failed"), failed.locator("> span"))
    expect(screen.locator("#tree a:has(.inside) span span")).to_have_text(
        ["agent", "stock", "client"]
    )
    screen.locator("#find").fill("stock service")
    expect(screen.get_by_role("treeitem")).to_have_count(1)
    screen.locator("#find").fill("no such thing")
    expect(screen.locator("#found")).to_contain_text("No span has that")
    screen.get_by_role("link", name="1 failed span").click()
    expect(screen.locator("#span .error")).to_contain_text("service is down")


def test_the_list_finds_a_record_by_an_error_that_the_agent_survived(screen, server):
    handled = tool("stock", status_code=2, status_message="E4711: no\nanswer")
    app = f"handled {screen.viewport_size['width']}"
    stored(server, node("look", handled), node("answer"), app=app)
    stored(server, node("look"), app=app)

    screen.goto(f"/records?app={app}&q=e4711: no answer")

    expect(screen.locator("#total")).to_have_text("1 record")
    expect(screen.locator("#records")).to_contain_text("1 failed span")


@pytest.fixture(scope="module")
def compared(server):
    def before(question):
        return {"a": "fine", "b": "fine"}[question]

    def after(question):
        return "odd" if question == "b" else "fine"

    def tone(output):
        return {"fine": 1}[output]

    for version, target in (("v1", before), ("v2", after)):
        run(server, target, ["a", "b", "c"], [tone], app="gate", version=version)
    return "/compare?app=gate&baseline=v1&candidate=v2"


def test_a_comparison_shows_the_gate_a_failed_score_and_a_fixed_crash(screen, compared):
    screen.goto(compared)

    expect(screen.locator("#gate")).to_contain_text("Fails the gate")
    expect(screen.locator("#gate")).to_contain_text("1 of 3 runs could not be judged")
    expect(screen.locator(".facts")).to_contain_text("1 got worse 1 got better")
    expect(screen.locator("#cases .chips")).to_have_text(
        [re.compile("error tone: KeyError"), "fixed it no longer crashes", "no change in any score"]
    )
    last = screen.locator("#differences td").last
    assert is_whole_within(last, screen.locator("main"))


def test_a_traced_version_is_compared_with_an_experiment_without_edited_cases(server, compared):
    key = stored(server, node("a"), input="a", app="gate", version="live")
    server.store.add_scores([oae.Score(value=1, feedback="tone", trace_id=key)])

    said = text(get(server, "/compare", app="gate", baseline="live", candidate="v2"))

    assert "1 paired case" in said
    assert "edited" not in said


def test_worst_first_starts_with_failures_and_no_best_count_is_a_low_score(screen, server):
    app = f"worst {screen.viewport_size['width']}"
    count = {"feedback": "extra_steps", "higher_is_better": False}
    scores = {
        "perfect": [{"value": 1, "feedback": "tone"}, {"value": 0, **count}],
        "unjudged": [{"status": "error", "feedback": "tone"}, {"value": 0, **count}],
        "crashed": [],
        "low": [{"value": 0.002, "feedback": "tone"}],
    }
    for question, given in scores.items():
        key = stored(server, input=question, app=app, **(ERROR if question == "crashed" else {}))
        server.store.add_scores(oae.Score(trace_id=key, **each) for each in given)
    questions = screen.locator("#records .lead a")

    screen.goto(f"/records?app={app}&sort=worst")
    expect(questions).to_have_text(["crashed", "unjudged", "low", "perfect"])
    screen.goto(f"/records?app={app}&max=0.3")
    expect(questions).to_have_text(["low"])
    expect(screen.locator("#records .value")).to_have_text("0.002")
    screen.goto(f"/records?app={app}&max=0.3&feedback=extra_steps")
    expect(questions).to_have_count(2)


@pytest.fixture(scope="module")
def simulations(server):
    def bot(messages):
        return {"Hello": "Welcome.", "Refund?": "Go away.", "Why?": "Sorry."}[
            messages[-1]["content"]
        ]

    def is_polite(output):
        return oae.Score(value=0, reason="rude") if "away" in output else 1

    def simulated(*lines):
        remaining = iter(lines)
        target = oae.simulate(bot, user=lambda _: next(remaining))
        feedbacks = [feedback.per_turn(is_polite)]
        (only,) = run(server, target, ["A buyer"], feedbacks, app="talk", version="v7").runs
        return f"/session?id={only.session_id}"

    return {
        "rude": simulated("Hello", "Hello", "Refund?", "Why?", "Hello", "FINISHED"),
        "bot crashed": simulated("Hello", "Boom"),
        "user crashed": simulated("Hello"),
    }


def test_a_simulation_shows_each_turns_score_and_a_crash(screen, simulations):
    screen.goto(simulations["rude"])
    turns = screen.locator(".turn")
    expect(turns.locator(".value")).to_have_text(["1.00", "1.00", "0.00", "1.00", "1.00"])
    expect(turns.nth(2)).to_contain_text(re.compile(r"Turn 3\s+v7.*is_polite: rude", re.DOTALL))

    screen.goto(simulations["bot crashed"])
    expect(turns.nth(1).locator(".error")).to_contain_text("This turn failed. KeyError: 'Boom'")
    screen.goto(simulations["user crashed"])
    expect(screen.locator(".error")).to_contain_text("The simulation failed.")


@pytest.fixture(scope="module")
def wide_board(server):
    key = stored(server, node("a"), app="wide", version="v1")
    values = {f"check_{n:02}": float(n < 11) for n in range(12)}
    server.store.add_scores(oae.Score(value=v, feedback=k, trace_id=key) for k, v in values.items())
    return "/?app=wide"


def test_a_bad_score_is_on_the_screen_or_the_table_says_that_it_scrolls(screen, wide_board):
    screen.goto(wide_board)
    is_phone = screen.viewport_size["width"] < 500

    assert is_whole_within(screen.locator(".mean b.bad"), screen.locator("main")) == is_phone
    expect(screen.get_by_text("Scroll sideways")).to_be_visible(visible=not is_phone)


def test_a_suggested_command_names_the_store(page, server, long_run):
    for path in ("/?app=long", f"/records/{long_run}", "/review?app=long"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(f"score --database '{server.store.path}'")
