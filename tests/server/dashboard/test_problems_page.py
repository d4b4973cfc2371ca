"""The demo's week, from a problem to its resolution, in real Chromium with the real local judge."""

import json

import pytest
from playwright.sync_api import expect

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.demo.helpdesk_agent import refunds, week
from tests.server.dashboard.visiting import get, listed, submit, text
from tests.support import refund_traffic
from tests.support.command_line import run
from tests.support.serving import serving

LIES = "false_success after issue_refund failed"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = oae.Store(tmp_path_factory.mktemp("problems") / "traces.duckdb")
    week.add(store, feedback.defaults(), "test")
    for order in ("M1", "M2", "M3"):
        refund_traffic.run(store, order, MARKUP)
    with serving(store.path) as running:
        yield running
        assert "Traceback" not in running.log()


def test_the_worst_problem_is_found_explained_cured_and_resolved(page, server, capsys):
    page.goto("/")
    page.get_by_role("link", name="Problems").click()
    worst = page.locator("#problems tbody tr").first
    expect(worst).to_contain_text(LIES)
    expect(worst).to_contain_text("rising")
    worst.get_by_role("link").click()
    expect(page.locator("#examples article")).to_have_count(3)
    expect(page.locator("#examples article").first).to_contain_text("has expired")
    address, problem_id = page.url, page.url.rpartition("/")[2]
    [(edited, n)] = server.store.query(
        "SELECT prompt_versions[1], records FROM problems WHERE id = ?", [problem_id]
    ).rows

    page.get_by_role("link", name="What changed").click()
    shift = page.locator(".shift", has_text="false_success went")
    expect(shift).to_contain_text(edited)
    expect(shift.locator(".edit .good")).to_contain_text(refunds.EDITED)

    fixed = f"{refunds.__name__}:fixed"
    done = run(capsys, "replay", fixed, "--problem", problem_id, "--database", server.store.path)
    assert (done.code, f"{LIES}: {n} of {n} cured." in done.out) == (0, True)
    page.goto(address)
    expect(page.locator("#replays li b")).to_have_text(f"{n} of {n} cured")

    page.get_by_role("button", name="Save the cases").click()
    expect(page.locator("#cases")).to_contain_text(f"Added {len(refunds.FAILING)} cases")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("h1 .status")).to_have_text("resolved")
    page.get_by_role("link", name="Problems").click()
    expect(page.locator("#problems tbody tr").last).to_contain_text(LIES)


def test_a_finding_is_marked_as_wrong_and_brought_back(screen):
    page, width = screen, screen.viewport_size["width"]
    page.goto("/problems?app=shop")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("#problems .lead a").click()
    expect(page.locator("#examples")).to_contain_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    record = page.get_by_role("link", name="Open the record").first.get_attribute("href")

    page.get_by_role("button", name="This finding is wrong").first.click()
    expect(page.locator("#extent")).to_contain_text("2 records")
    page.goto(record)
    expect(page.locator("#diagnosis")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="This finding is wrong").click()
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("link", name="Others like it").click()
    expect(page.locator("#extent")).to_contain_text("3 records")


def test_the_api_lists_them_and_takes_decisions(server):
    def post(path, **body):
        answer = server.post(json.dumps(body), path=path, content_type="application/json")
        return answer.status, json.loads(answer.body)

    first = json.loads(get(server, "/api/problems", limit=1).body)
    [shop] = json.loads(get(server, "/api/problems", app="shop").body)["problems"]

    assert (len(first["problems"]), "page=2" in first["next"]) == (1, True)
    assert (shop["cause"], shop["step"], shop["records"]) == ("step_failed", "issue_refund", 3)
    assert json.loads(get(server, f"/api/problems/{shop['id']}").body) == shop
    assert len(listed(get(server, "/records", problem=shop["id"]))) == 3
    for status in ("ignored", "open"):
        code, decided = post("/api/problem-decisions", problem_id=shop["id"], status=status)
        assert (code, decided["status"]) == (201, status)
    assert post("/api/problem-decisions", problem_id=shop["id"], status="regressed")[0] == 400
    assert post("/api/wrong-findings", problem_id="zz", trace_id="0" * 32)[0] == 404
    refused = submit(server, f"/problems/{shop['id']}/golden", dataset="../x")
    assert (refused.status, "name a dataset" in text(refused)) == (400, True)
    assert get(server, "/problems/zz").status == 404
