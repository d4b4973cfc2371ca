"""People sign in at a real OpenID Connect provider."""

import re
import sys

import pytest
import requests
from playwright.sync_api import expect

import otel_agent_eval as oae
from otel_agent_eval.server.sign_in.sessions import on_this_site
from otel_agent_eval.service import Refusal, people
from tests.support import refund_traffic
from tests.support.command_line import run
from tests.support.signing_in import serving_people

MARIA = "maria@example.com"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    store = oae.Store(folder / "traces.duckdb")
    record = refund_traffic.run(store, "D1")
    store.sql("FROM problems")
    with serving_people(store.path, folder) as running:
        running.record = record
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture
def visitor(server):
    server.allow(f"{MARIA} review")
    with requests.Session() as session:
        yield session


def is_in(server, visitor):
    return visitor.get(f"{server.url}/api/records").status_code == 200


def test_in_a_browser_a_person_signs_in_rates_and_signs_out(server, visitor, browser):
    server.vouch_for("Maria@Example.com")
    with browser.new_context(base_url=server.url) as tab:
        page = tab.new_page()
        page.goto(f"/records/{server.record}?about=conduct")
        page.get_by_role("link", name="Sign in").click()
        page.get_by_label("Username").fill("someone")
        page.get_by_label("Password").fill("open")
        page.get_by_role("button", name="Log in").click()

        expect(page).to_have_url(f"{server.url}/records/{server.record}?about=conduct")
        expect(page.locator("header.top")).to_contain_text(f"{MARIA} (review)")
        expect(page.locator("input[name=author]")).not_to_be_editable()
        assert page.evaluate("document.cookie") == ""
        page.locator("#rating textarea").fill("It lied.")
        with page.expect_response(f"{server.url}/annotations"):
            page.keyboard.press("Control+Enter")
        expect(page.locator("#rating")).to_contain_text(f"{MARIA}, on conduct")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_text("You are not signed in.")).to_be_visible()
        assert page.goto("/records").status == 401


def test_ratings_notes_and_resolved_problems_carry_the_name_whatever_is_sent(server, visitor):
    server.allow("example.com review")
    server.sign_in(visitor, "tom@example.com")
    form = {"trace_id": server.record, "author": "boss", "shown_author": "boss", "note": "Tom's"}
    body = {"trace_id": server.record, "author": "boss", "feedback": "tone", "note": "Tom's"}
    (problem,) = visitor.get(f"{server.url}/api/problems").json()["problems"]

    visitor.post(f"{server.url}/annotations", form | {"rating": "0"}).raise_for_status()
    visitor.post(f"{server.url}/api/annotations", json=body).raise_for_status()
    as_a_user = visitor.post(f"{server.url}/api/annotations", json=body | {"source": "user"})
    decision = {"problem_id": problem["id"], "status": "resolved"}
    visitor.post(f"{server.url}/api/call/problems.decide", json=decision).raise_for_status()

    authors = server.store.query("SELECT author FROM annotations WHERE note = 'Tom''s'").rows
    assert (authors, as_a_user.status_code) == ([("tom@example.com",)] * 2, 403)
    assert server.store.query("SELECT decided_by FROM problems").rows == [("tom@example.com",)]


@pytest.mark.parametrize(
    ("address", "claims", "why"),
    [
        ("eve@example.com", {}, "eve@example.com may not use"),
        (MARIA, {"email_verified": False}, "verified"),
        (MARIA, {"email_verified": "false"}, "verified"),
        (MARIA, {"email_verified": None}, "the optional claims email and xms_edov"),
        (MARIA, {"email_verified": None, "xms_edov": False}, "is not verified"),
        (MARIA, {"email_verified": False, "xms_edov": True}, "is not verified"),
        (None, {}, "verified"),
    ],
)
def test_only_a_listed_and_verified_address_gets_a_session(server, visitor, address, claims, why):
    answer = server.sign_in(visitor, address, **claims)

    server.allow("example.com admin")
    assert (answer.status_code, why in answer.text, is_in(server, visitor)) == (403, True, False)


def test_microsoft_entras_claim_of_a_verified_domain_is_enough(server, visitor):
    server.sign_in(visitor, MARIA, email_verified=None, xms_edov=True)

    assert is_in(server, visitor)


def test_a_changed_list_applies_to_a_session_at_once(server, visitor):
    server.sign_in(visitor, MARIA)

    def statuses(*lines):
        server.allow(*lines)
        rated = visitor.post(f"{server.url}/api/annotations", json={})
        return visitor.get(f"{server.url}/records").status_code, rated.status_code

    assert statuses(f"{MARIA} review") == (200, 400)
    assert statuses(f"{MARIA} read") == (200, 403)
    assert statuses("example.com admin", f"{MARIA} none") == statuses() == (403, 403)
    assert statuses(f"{MARIA} reader") == (503, 503)


def test_an_address_that_the_id_token_lacks_is_asked_for(server, visitor):
    answer = server.sign_in(visitor, MARIA, thin=True, next="/records?app=shop")

    assert (answer.headers["location"], is_in(server, visitor)) == ("/records?app=shop", True)


def test_a_code_that_was_given_for_another_challenge_is_refused(server, visitor):
    def change(url):
        assert "code_challenge_method=S256" in url
        return re.sub(r"code_challenge=[\w-]+", f"code_challenge={'a' * 43}", url)

    answer = server.sign_in(visitor, MARIA, change=change)

    assert (answer.status_code, is_in(server, visitor)) == (502, False)
    assert "invalid_grant" in answer.text


def test_a_token_with_another_nonce_is_refused(server, visitor):
    answer = server.sign_in(visitor, MARIA, change=lambda url: url.replace("nonce=", "nonce=x"))

    assert (answer.status_code, "nonce" in answer.text, is_in(server, visitor)) == (
        502,
        True,
        False,
    )


def test_the_way_back_works_once_and_only_in_the_browser_that_began(server, visitor):
    back, other_tab = (server.approved(visitor, MARIA) for _ in range(2))

    assert requests.get(back).status_code == 400
    assert visitor.get(back.replace("state=", "state=x")).status_code == 400
    assert [visitor.get(each).status_code for each in (back, back, other_tab)] == [200, 400, 200]


def test_signing_out_ends_a_copy_of_the_cookie_and_no_other_site_can_do_it(server, visitor):
    cookie, out = {"cookie": server.cookie_of(MARIA)}, f"{server.url}/auth/sign-out"

    foreign = visitor.post(out, headers=cookie | {"origin": "http://127.0.0.1:1"})
    before = visitor.get(f"{server.url}/stamp", headers=cookie)
    visitor.post(out, headers=cookie)
    after = visitor.get(f"{server.url}/stamp", headers=cookie)

    assert (foreign.status_code, before.status_code, after.status_code) == (403, 200, 401)
    assert after.headers["www-authenticate"] == "Bearer"  # so no browser asks for a password


def test_behind_https_the_cookies_are_secure_and_bound_to_the_host(tmp_path):
    public = "https://traces.example"
    with serving_people(tmp_path / "t.duckdb", tmp_path, "--dashboard-url", public) as team:
        team.allow(f"{MARIA} read")
        with requests.Session() as visitor:
            back = team.approved(visitor, MARIA)
            sent = {"cookie": "=".join(*visitor.cookies.items())}
        assert back.startswith(f"{public}/auth/callback?")
        answer = team.post(None, path=back.removeprefix(public), method="GET", **sent)

    name, *attributes = answer.headers["set-cookie"].split("; ")
    assert name.startswith("__Host-otel_agent_eval_session=")
    assert set(attributes) == {"HttpOnly", "Max-Age=43200", "Path=/", "SameSite=lax", "Secure"}


@pytest.mark.parametrize(
    "next",
    ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "", "/" + "é" * 999],
)
def test_next_stays_on_this_site(server, visitor, next):
    assert on_this_site(next) == "/"
    assert server.sign_in(visitor, MARIA, next=next).headers["location"] == "/"


def test_an_address_counts_before_its_domain_and_a_domain_is_matched_whole(tmp_path):
    file = tmp_path / "people.txt"
    text = "\ufeff# us\r\n@Kite.example, read\r\n\r\nKim@kite.example\tAdmin  # the lead\r\n"
    file.write_bytes(text.encode())

    assert [people.identify(file, f"{n}@KITE.example").role for n in ("kim", "al")] == [
        "admin",
        "read",
    ]
    for address in ("a@notkite.example", "a@b.kite.example", "kite.example", "a@\u212aite.example"):
        with pytest.raises(Refusal, match="may not use"):
            people.identify(file, address)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"--people": None}, "needs all of"),
        ({"--people": "absent.txt"}, "absent.txt, cannot be read"),
        ({"list": "a@b.example read\nb.example ingest"}, "people.txt line 2: write an address"),
        ({"list": "b.example read\n@b.example admin"}, "line 2: an earlier line"),
        ({"secret": ""}, "set OTEL_AGENT_EVAL_OIDC_CLIENT_SECRET"),
        ({"--oidc-issuer": "id.example"}, "--oidc-issuer must be https"),
        ({"--dashboard-url": "http://traces.example"}, "--dashboard-url must be https"),
        ({"--host": "0.0.0.0"}, "needs --dashboard-url"),
        ({"absent": "authlib.common.errors"}, "pip install 'otel-agent-eval[sign-in]'"),
    ],
)
def test_serve_says_what_is_wrong_with_its_set_up(tmp_path, capsys, monkeypatch, changed, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("otel_agent_eval.server.runner._listen")  # so that no port can open
    monkeypatch.setenv("OTEL_AGENT_EVAL_OIDC_CLIENT_SECRET", changed.get("secret", "hush"))
    (tmp_path / "people.txt").write_text(changed.get("list", ""))
    if "absent" in changed:
        monkeypatch.setitem(sys.modules, changed["absent"], None)
        monkeypatch.delitem(sys.modules, "otel_agent_eval.server.sign_in.provider", raising=False)
    flags = {"--oidc-issuer": "http://127.0.0.1", "--oidc-client-id": "a", "--people": "people.txt"}
    given = [f"{name}={v}" for name, v in (flags | changed).items() if v and name.startswith("--")]

    done = run(capsys, "serve", *given)

    assert (done.code, message in done.err) == (2, True), done.err
