"""Two apps that use one session id have two conversations."""

import pytest

from otel_agent_eval import Store
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.annotations import annotate
from tests.server.dashboard.visiting import get, links, listed, submit, text
from tests.support.serving import serving
from tests.support.stored_spans import record


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("sessions") / "traces.duckdb")
    for number, app in enumerate(["shop", "shop", None, "bank"], 1):
        store.add_spans(record(number, start=100 * number, app=app, session_id="1"))
    with serving(store.path) as running:
        yield running


def test_each_is_listed_and_shown_apart(server):
    addresses = [link for link in links(get(server, "/sessions")) if link.startswith("/session?")]

    assert [listed(get(server, address)) for address in addresses] == [[4], [3], [1, 2]]
    assert len(server.store.sql("FROM sessions")) == 3
    assert len(server.store.session("1", app="shop")) == 2


def test_an_address_without_the_app_shows_the_latest_and_offers_the_others(server):
    page = get(server, "/session", id="1")

    assert listed(page) == [4]
    assert "/session?id=1&app=shop" in links(page)


def test_a_note_stays_with_its_app(server):
    apps = ("shop", "bank", "(no app)")
    for app in apps:
        assert (
            submit(server, "/annotations", session_id="1", app=app, note=f"On {app}").status == 303
        )

    for app in apps:
        page = text(get(server, "/session", id="1", app=app))
        assert [each for each in apps if f"On {each}" in page] == [app]
    with pytest.raises(InputError, match="each have a session '1'"):
        annotate(server.store, session_id="1", note="Whose?")
