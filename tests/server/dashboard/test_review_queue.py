"""The review queue, from the choice of a sample to the estimate on the leaderboard."""

import html
import re
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

import otel_agent_eval as oae
from otel_agent_eval.server.dashboard import formats
from tests.server.dashboard.visiting import get, links, submit, text
from tests.support.built_traces import build_trace, retrieval, span, tool
from tests.support.stored_spans import record, trace_id

QUEUE = "/review/queue"


@pytest.fixture
def queue(server, request):
    """An app of this test's own with 40 records. The even ones are good, and score higher."""
    app = request.node.name
    first = 1000 * len(server.store.sql("SELECT DISTINCT app FROM records"))

    def add(numbers):
        server.store.add_spans(
            s
            for n in numbers
            for s in record(first + n, start=n, question=f"Is {n} even?", app=app)
        )
        server.store.add_scores(
            oae.Score(trace_id=trace_id(first + n), feedback="tone", value=0.91 - n % 2 * 0.3)
            for n in numbers
        )

    add(range(40))
    return Queue(server, {"app": app, "version": "v1"}, add)


class Queue:
    def __init__(self, server, names, add):
        self.server, self.names, self.add = server, names, add

    def open(self, author="", **query):
        cookie = {"Cookie": f"otel_agent_eval_author={quote(author)}"}
        return get(self.server, QUEUE, cookie, **self.names | query)

    def answer(self, page, rating="good", **fields):
        return submit(self.server, QUEUE, **hidden(page) | fields, rating=rating)

    def standing(self):
        [row] = self.server.store.sql("FROM leaderboard WHERE app = ?", [self.names["app"]])
        return row


def hidden(page):
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.body.decode())
    return {name: html.unescape(value) for name, value in fields}


def test_rating_by_key_puts_the_views_estimate_on_the_leaderboard(page, queue):
    page.goto(f"/?app={queue.names['app']}")
    page.get_by_role("link", name="Rate a random sample").click()
    page.get_by_role("link", name="tone").click()
    page.get_by_label("Your name").fill("tester")
    page.keyboard.press("Enter")  # with no rating chosen, it must not save one
    page.locator("#question").click()
    seen = []
    for done in range(12):
        page.wait_for_load_state()
        seen.append(int(page.locator("#question").inner_text().split()[1]))
        page.keyboard.press("b" if seen[-1] % 2 else "g")
        expect(page.locator("#progress")).to_contain_text(f"{done + 1} rated")
    page.goto(f"/?app={queue.names['app']}")

    row = queue.standing()
    share, low, high = (formats.figure(row[f"good_{n}"]) for n in ("share", "ci_low", "ci_high"))
    expect(page.locator(".rated")).to_have_text(
        f"People would rate good {share} {low}\N{EN DASH}{high} 12 rated"
    )
    assert len(set(seen)) == 12
    assert seen not in (sorted(seen), sorted(seen, reverse=True))
    assert row["good_ci_low"] < 0.5 < row["good_ci_high"] < row["mean"] + 0.1
    rated = "FROM annotations WHERE author = 'tester' AND feedback = 'tone'"
    assert len(queue.server.store.sql(rated)) == 12


def test_on_a_phone_a_skip_can_be_reopened_and_a_slip_corrected(page, queue):
    def choose(rating, progress):
        page.get_by_role("radio", name=rating).check()
        page.get_by_role("button", name="Save and next").click()
        expect(page.locator("#progress")).to_contain_text(progress)

    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"{QUEUE}?{urlencode(queue.names)}")
    skipped = page.locator("#question").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_label("Note").fill("Hard to say.")
    choose("Skip", "0 rated and 1 unrated")
    choose("Good", "1 rated and 1 unrated")

    page.get_by_role("link", name="Previous").click()
    expect(page.get_by_role("radio", name="Good")).to_be_checked()
    choose("Bad", "1 rated and 1 unrated")
    page.get_by_role("link", name="Reopen a skipped record").click()
    expect(page.locator("#question")).to_have_text(skipped)
    expect(page.get_by_label("Note")).to_have_value("Hard to say.")
    choose("Bad", "2 rated of 40")

    saved = queue.server.store.query(
        "SELECT rating, note FROM annotations WHERE app = ? ORDER BY note", [queue.names["app"]]
    )
    assert saved.rows == [(0, "Hard to say."), (0, None)]
    assert "Too few ratings: 2" in text(get(queue.server, "/", app=queue.names["app"]))


def test_it_shows_the_evidence_but_no_score_cause_or_other_rating(server):
    trace = build_trace(
        retrieval("search", "hours", ["We open at nine."]),
        tool("clock", {"zone": "UTC"}, output="It is noon."),
        span("model", span_type="generation", input="Be brief."),
        app="blind",
        version="v1",
        session_id="talk",
    )
    server.store.add_spans(record(7, app="blind", session_id="talk", start=-(10**12)))
    server.store.add_spans(trace.spans)
    details = {"claims": [{"claim": "answer", "support": 0.13, "start": 0, "end": 6}]}
    judged = {"value": 0.13, "reason": "invented", "details": details}
    server.store.add_scores([oae.Score(trace_id=trace.trace_id, feedback="groundedness", **judged)])
    submit(server, "/annotations", trace_id=trace.trace_id, rating=0, note="Awful", author="other")

    blind = get(server, QUEUE, app="blind", version="v1")

    for shown in ("We open at nine.", "It is noon.", "Be brief.", "At nine."):
        assert shown in text(blind)
    for kept_back in (b"0.13", b"invented", b"unsupported", b"Awful"):
        assert kept_back in get(server, f"/records/{trace.trace_id}").body
        assert kept_back not in blind.body
    assert not [link for link in links(blind) if trace.trace_id in link]


def test_two_reviewers_get_different_records_and_a_reload_gets_the_same(queue):
    first, second = queue.open("first"), queue.open("second")
    assert hidden(first)["trace_id"] != hidden(second)["trace_id"]
    assert hidden(queue.open("first")) == hidden(first)

    queue.answer(second, author="second")
    assert queue.standing()["n_rated"] == 0
    assert "1 answer will count once" in text(queue.open("second"))

    queue.answer(first, author="first")
    assert queue.standing()["n_rated"] == 2


def test_newer_records_join_the_sample_only_when_asked(queue):
    for _ in range(10):
        queue.answer(queue.open())
    queue.add(range(40, 45))
    board = text(get(queue.server, "/", app=queue.names["app"]))
    assert "People would rate good, as a whole 1.00" in board
    assert "Leaves out 5 newer records" in board
    page = queue.open()
    assert "10 rated of 40 records" in text(page)

    [include] = [link for link in links(page) if "until=" in link]
    queue.answer(get(queue.server, include))
    while "will count once" in text(page := queue.open()):
        queue.answer(page)

    assert "rated of 45 records" in text(page)
    assert queue.standing()["n_population"] == 45


def test_a_queue_ends_and_its_text_stays_text(server):
    markup = "\"'></textarea><zz>"
    labels = dict.fromkeys(("input", "output", "app", "version"), markup)
    trace = build_trace(retrieval(markup, markup, [markup]), tool(markup, {markup: 1}), **labels)
    server.store.add_spans(trace.spans)
    server.store.add_scores([oae.Score(trace_id=trace.trace_id, feedback=markup, value=1)])
    queue = Queue(server, dict.fromkeys(("app", "version", "feedback"), markup), None)

    assert queue.answer(queue.open(), note=markup, author=markup).status == 303

    pages = [queue.open(markup, record=trace.trace_id), get(server, "/review"), queue.open()]
    assert "Every record of this sample is answered" in text(pages[-1])
    for page in [*pages, get(server, "/", app=markup)]:
        assert (page.status, b"&lt;zz&gt;" in page.body, b"<zz" in page.body) == (200, True, False)


def test_bad_requests_are_explained_and_store_nothing(queue, ids):
    page = queue.open()
    refusals = [
        (queue.open(version=""), 400, "needs an app and a version"),
        (queue.open(feedback="style"), 404, "has no record scored for 'style'"),
        (queue.open(until="soon"), 400, "until is a time"),
        (queue.open(until="2001-01-01"), 404, "has no record scored by 1 Jan 2001"),
        (queue.open(record=hidden(page)["trace_id"]), 400, "the queue chooses the records"),
        (queue.answer(page, "0.5"), 400, "choose a rating: good, bad, skip"),
        (queue.answer(page, trace_id=ids["none"]), 400, "is not in this queue"),
        (queue.answer(page, author="x" * 101), 400, "at most 100 characters"),
        (queue.answer(page, headers={"Sec_Fetch_Site": "cross-site"}), 403, "another site"),
    ]

    for answer, status, said in refusals:
        assert (answer.status, said in text(answer)) == (status, True), said
    assert "0 rated of 40" in text(queue.open())
