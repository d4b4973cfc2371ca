"""From a real `ChatOpenAI` and a real LLM judge, against servers on loopback, to the page."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_openai import ChatOpenAI
from playwright.sync_api import expect

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.scoring.annotations import annotate
from tests.deployed.agents import BIKES, QUESTION, Shelf, line
from tests.server.dashboard.visiting import stored
from tests.support.built_traces import retrieval
from tests.support.command_line import run
from tests.support.judge_server import Reply, judge_server, literal_judge
from tests.support.serving import serving

INVENTED = "Shipping is free."
ANSWER = f"{BIKES} {INVENTED}"


class _Streamer(BaseHTTPRequestHandler):
    """As OpenAI does, it reports usage only on request, in a last chunk with no choices."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        deltas = [{"role": "assistant", "content": BIKES}, {"content": f" {INVENTED}"}]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
        if request.get("stream_options", {}).get("include_usage"):
            usage = {"prompt_tokens": 1200, "completion_tokens": 34, "total_tokens": 1234}
            chunks.append({"choices": [], "usage": usage})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        common = {"id": "1", "object": "chat.completion.chunk", "model": request["model"]}
        for data in (*(json.dumps(common | chunk) for chunk in chunks), "[DONE]"):
            self.wfile.write(f"data: {data}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("openai") / "traces.duckdb") as running:
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture
def judge(monkeypatch, tmp_path):
    with judge_server(monkeypatch, tmp_path / "cache") as running:
        yield running


@pytest.fixture
def streamed(server):
    """Runs an agent whose model streams its answer, and stores the trace."""

    def stream(*, has_usage, app):
        url = f"http://127.0.0.1:{provider.server_port}/v1"
        model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none", stream_usage=has_usage)

        def reply(state):
            (found,) = Shelf(texts=[BIKES]).invoke(QUESTION)
            return {
                "messages": [model.invoke([("system", found.page_content), *state["messages"]])]
            }

        with oae.record(app=app, version="v1") as recording:
            given = {"messages": [("user", QUESTION)]}
            assert len(list(line(reply).stream(given, stream_mode="messages"))) > 1
        server.store.add_spans(recording.trace.spans)
        return recording.trace

    with ThreadingHTTPServer(("127.0.0.1", 0), _Streamer) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        yield stream
        provider.shutdown()


@pytest.mark.parametrize("has_usage", [True, False])
def test_a_streamed_calls_usage_is_shown_or_said_to_be_unknown(has_usage, page, streamed):
    trace = streamed(has_usage=has_usage, app=f"usage {has_usage}")

    page.goto(f"/records/{trace.trace_id}")
    page.get_by_role("treeitem", name="ChatOpenAI").click()

    expect(page.locator("#answer")).to_have_text(ANSWER)
    expect(page.locator("#span [data-role=assistant]")).to_contain_text(ANSWER)
    expect(page.locator("#span .facts")).to_contain_text("first token after")
    spent = ["1,234 tokens", "$0.0033"] if has_usage else ["tokens unknown", "cost unknown"]
    expect(page.locator("main > .bar .facts li")).to_contain_text(spent)
    page.goto(f"/?app={trace.app}")
    expect(page.locator("[data-label='Per record']")).to_have_text(" ".join(spent))


def test_two_judges_of_one_record_are_each_named(screen, server, streamed, judge):
    def one_is_lenient(request):
        reply = literal_judge(request)
        for claim in reply.content["claims"] if request["model"] == "lenient" else ():
            claim |= {
                "verdict": "supported",
                "evidence_id": reply.content["claims"][0]["evidence_id"],
            }
        return reply

    judge.script = one_is_lenient
    trace = streamed(has_usage=True, app="two judges")
    judges = ("openai:strict", "openai:lenient")
    server.store.add_scores([feedback.groundedness(judge=each)(trace) for each in judges])

    screen.goto(f"/records/{trace.trace_id}")

    expect(screen.locator("#diagnosis")).to_contain_text("according to the judge openai:strict")
    expect(screen.locator("#judges")).to_contain_text("Marked by openai:strict: 1 unsupported")
    expect(screen.locator("#answer .unsupported")).to_have_text(INVENTED)
    screen.get_by_role("link", name="See the marks of openai:lenient").click()
    screen.locator("#answer .supported", has_text=INVENTED).click()
    expect(screen.locator(".evidence:visible")).to_contain_text(
        "by openai:lenient. The evidence, from a retrieval"
    )
    expect(screen.locator("#diagnosis")).to_contain_text("according to the judge openai:strict")


def test_background_scoring_is_shown_as_pending_and_then_as_stopped(page, judge, tmp_path):
    asked, answered = threading.Event(), threading.Event()

    def refuse_the_key(request):
        asked.set()
        answered.wait(120)
        return Reply(status=401)

    judge.script = refuse_the_key
    flags = ["--feedback", "groundedness", "--judge", "openai:gpt-4o"]
    with serving(tmp_path / "traces.duckdb", *flags) as scoring:
        try:
            key = stored(scoring, retrieval("search", QUESTION, [BIKES]), output=ANSWER)
            assert asked.wait(120)
            page.goto(f"{scoring.url}/records/{key}")
            expect(page.locator("#scoring")).to_have_text("Scoring: 1 record pending")
            expect(page.locator("#scores")).to_contain_text("background scoring is pending")
        finally:
            answered.set()

        page.get_by_role("button", name="New data").click()

        expect(page.locator("#scoring")).to_contain_text("Background scoring has stopped:")
        expect(page.locator("#scoring")).to_contain_text("key", ignore_case=True)
        page.goto(scoring.url)
        expect(page.locator(".board")).to_contain_text("background scoring has stopped")
        expect(page.locator("main")).not_to_contain_text("otel-agent-eval score")


def test_ratings_of_an_experiments_records_calibrate_correctness(judge, tmp_path, capsys):
    cases = [oae.Case(BIKES, expected=BIKES), oae.Case(INVENTED, expected=BIKES)]
    database = tmp_path / "traces.duckdb"
    report = oae.evaluate(str.strip, cases, database=database, progress=False)
    for each in report.runs:
        annotate(report.store, trace_id=each.trace_id, rating=each.output == BIKES)
    capsys.readouterr()

    flags = ["--feedback", "correctness", "--judge", "openai:gpt-4o", "--format", "json"]
    (found,) = run(capsys, "calibrate", "--database", database, *flags).rows

    assert (found["ok"], found["skipped"], found["auroc"]) == (2, 0, 1)
