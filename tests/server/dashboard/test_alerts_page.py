"""Open alerts on the dashboard, in real Chromium against a real `serve`."""

import pytest
from playwright.sync_api import expect

import otel_agent_eval as oae
from tests.server.dashboard.visiting import get, text
from tests.support.live_records import add_live
from tests.support.serving import serving
from tests.support.webhooks import receiving

APP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Version v1 is in trouble, v2 has recovered, and one rule has a typing mistake."""
    store = oae.Store(tmp_path_factory.mktemp("alerts") / "traces.duckdb")
    for version in ("v1", "v2"):
        add_live(store, [0.1] * 12 + [0.9] * 3, app=APP, version=version)
    rules = ("--alert", "groundedness<0.8", "--alert", "groundednes<0.8")
    with receiving() as inbox, serving(store.path, *rules, "--alert-webhook", inbox.url) as running:
        inbox.next(), inbox.next()
        add_live(store, [1.0] * 135, app=APP, version="v2")
        inbox.next()
        yield running
        assert "Traceback" not in running.log()


@pytest.mark.parametrize("width", [1280, 360])
def test_an_open_alert_shows_on_other_pages_and_leads_to_the_worst_records(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    for path in ("/sessions", "/sql"):
        page.goto(path)
        banner = page.locator("#open-alerts")
        expect(banner).to_contain_text(f"groundedness<0.8 over 1h, in {APP} v1")
    page.get_by_role("link", name="1 open alert").click()

    expect(page.locator("#open tbody tr")).to_contain_text("0.26 (95% interval")
    expect(page.locator("#resolved tbody tr")).to_contain_text("Now 0.926")
    expect(page.locator("#rules")).to_contain_text("No score of a feedback named groundednes in")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    labels = page.locator("#resolved td:not(.lead)").evaluate_all(
        "cells => cells.map((cell) => getComputedStyle(cell, '::before').content)"
    )
    assert labels == (['"When it fired"', '"When it ended"'] if width == 360 else ["none"] * 2)

    page.locator("#open .lead a").click()
    expect(page.locator("#total")).to_have_text("15 records")
    expect(page.locator("#records .value").first).to_have_text("0.10")


def test_a_name_that_no_score_has_is_warned_of(server):
    assert "no feedback is named 'groundednes' yet; did you mean groundedness?" in server.log()


def test_a_server_with_no_rule_shows_open_alerts_and_leaves_them_open(server):
    with serving(server.store.path) as other:
        said = text(get(other, "/alerts"))

    assert f"{APP} v1" in said
    assert "this server does not watch the rule" in said
