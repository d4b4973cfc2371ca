"""Prompt versions as the command, the API and the page show them."""

import json

import pytest
from playwright.sync_api import expect

from tests.server.dashboard.visiting import get, stored
from tests.support.built_traces import node, span
from tests.support.serving import serving

RULES = "You are a <b>help desk</b>.\nRefund an order within {} days."


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("prompts") / "traces.duckdb") as running:
        for days in (30, 30, 14):
            messages = json.dumps([{"role": "system", "content": RULES.format(days)}])
            call = span("model", span_type="generation", input=messages)
            stored(running, node("answer", call), app="shop")
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture
def versions(server):
    """The one with 30 days, and the one with 14."""
    rows = server.store.query("SELECT prompt_version FROM prompts ORDER BY n_records DESC").rows
    return [name for (name,) in rows]


def test_the_page_shows_the_edited_line_and_leads_to_the_records(page, versions):
    page.goto(f"/prompts?version={versions[1]}&baseline={versions[0]}")
    expect(page.locator("#prompt del")).to_have_text("Refund an order within 30 days.")
    expect(page.locator("#prompt ins")).to_have_text("Refund an order within 14 days.")
    expect(page.locator("#prompt .edit")).to_contain_text("<b>help desk</b>")
    page.get_by_role("link", name="2 records").click()
    expect(page.locator("#total")).to_have_text("2 records")


def test_the_api_filters_by_prompt_version(server, versions):
    found = json.loads(get(server, "/api/records", prompt_version=versions[1]).body)["records"]
    assert [record["prompt_version"] for record in found] == versions[1:]
    assert get(server, "/prompts", version="none-such").status == 400


def test_the_command_lists_prints_and_diffs(cli, server, versions):
    listed = json.loads(cli("prompts", "--format", "json", on=server.store).out)
    assert {row["prompt_version"] for row in listed} == set(versions)
    assert RULES.format(30) in cli("prompts", versions[0], on=server.store).out
    diff = cli("prompts", *versions, on=server.store).out
    assert "- Refund an order within 30 days.\n+ Refund an order within 14 days." in diff
    assert cli("prompts", "none-such", on=server.store).code == 2
