"""One store of real runs, one for each planted fault, and a real server and browser to show it."""

import shutil
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.scoring.batch import score_trace
from tests.support.planted_faults import EXPECTED_PATH, FAULTS, QUESTION
from tests.support.requirements import require
from tests.support.serving import serving

expect.set_options(timeout=20_000)  # CI's machines are slow; a passing check never waits


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """The store, and each fault's trace id. Version v2 has the sound run and v1 all the others."""
    store = oae.Store(tmp_path_factory.mktemp("planted") / "traces.duckdb")
    triad = [feedback.groundedness(), feedback.answer_relevance(), feedback.context_relevance()]
    feedbacks = [*triad, feedback.trajectory_match(mode="in_order")]
    case = oae.Case(QUESTION, expected_trajectory=EXPECTED_PATH)
    traces = {}
    for fault, build in FAULTS.items():
        labels = {"app": "bikes", "version": "v2" if fault == "none" else "v1"}
        session = "talk/../1" if "retrieval" in fault else None
        with suppress(ConnectionError), oae.record(**labels, session_id=session) as recording:
            build().invoke({"question": QUESTION})
        traces[fault] = recording.trace
    store.add_spans(span for trace in traces.values() for span in trace.spans)
    store.add_scores(s for trace in traces.values() for s in score_trace(trace, feedbacks, case))
    return store, {fault: trace.trace_id for fault, trace in traces.items()}


@pytest.fixture(scope="session")
def ids(planted):
    return planted[1]


@pytest.fixture(scope="module")
def server(planted, tmp_path_factory):
    """Serves a copy of the planted store, which a module's tests may write to."""
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(planted[0].path.parent, folder, dirs_exist_ok=True, symlinks=True)
    with serving(folder / "traces.duckdb") as running:
        yield running
        assert "Traceback" not in running.log()


# Not for the session: Playwright holds an event loop, and other tests call asyncio.run.
@pytest.fixture(scope="module")
def browser():
    program = require(shutil.which("chromium"), "needs Chromium: run .ci/steps/chromium.sh")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, server):
    """Fails the test if a script throws, breaks the security policy or calls another host."""
    problems = []
    with browser.new_context(base_url=server.url, viewport={"width": 1280, "height": 720}) as tab:
        page = tab.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
        page.on(
            "request",
            lambda sent: sent.url.startswith("http://127.0.0.1:") or problems.append(sent.url),
        )
        yield page
    assert problems == []


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def screen(request, page):
    """The page, once at each width."""
    page.set_viewport_size({"width": request.param, "height": 720})
    return page
