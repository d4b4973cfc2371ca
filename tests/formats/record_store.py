"""Saves a store of today's format, with rows in every table and what its views gave.

python -m tests.formats.record_store

Run it once for each new format. A saved store is never made again: it stands for users' stores.
"""

import json
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import otel_agent_eval as oae
from otel_agent_eval.model import Event, Link
from otel_agent_eval.monitoring.alerts import rules
from otel_agent_eval.monitoring.alerts.watcher import Watcher
from otel_agent_eval.monitoring.topics import updating
from otel_agent_eval.scoring.annotations import annotate
from otel_agent_eval.scoring.reviews import add_review
from otel_agent_eval.store import storage_of
from otel_agent_eval.store.files.layout import FORMAT
from tests.formats.contents import contents
from tests.support.otlp_requests import raw, receive, recorded_spans
from tests.support.scripted_model import ScriptedModel, calls
from tests.support.stored_spans import EPOCH_NS, span, trace_id
from tests.support.tracing import ROOT


@tool
def fare(route: str) -> str:
    """The price of a crossing."""
    return "3,20 €"


def reply(messages):
    if "storm" in messages[-1].text:
        raise RuntimeError("no sailings")
    return "It costs 3,20 €." if messages[-1].type == "tool" else calls(("fare", {"route": "pier"}))


def agent():
    model = ScriptedModel(reply=reply)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode([fare]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile()


def is_expected(output, expected):
    return float(output == expected)


@oae.detector(version="1")
def asks_the_fare(trace, scores):
    for call in (each for each in trace.spans if each.tool_name == "fare"):
        yield oae.Finding(
            "asked_fare", call.span_id, reason="it asked", severity="info", quote="pier"
        )


def run_experiments(store):
    def without_paths(text):
        return text.replace(sys.prefix, "").replace(sys.base_prefix, "").replace(str(ROOT), "")

    labels = {
        "user_id": "u7",
        "environment": "test",
        "tags": ["beta"],
        "metadata": {"plan": "gold"},
    }
    oae.configure(app="ferry", database=store.path, mask=without_paths, **labels)
    options = {"feedbacks": [is_expected], "detectors": [asks_the_fare], "repetitions": 2}
    cases = [
        oae.Case("How much is it?", expected="It costs 3,20 €."),
        oae.Case("And in a storm?", expected="Nothing sails."),
    ]
    golden = oae.Dataset(cases, name="golden")
    for version in ("v1", "v2"):
        report = oae.evaluate(agent(), golden, version=version, **options)
    oae.replay(agent(), report.runs[0].trace_id, version="again")
    user = ScriptedModel(reply=lambda messages: "And back?")
    simulation = oae.simulate(agent(), user=user, max_turns=2)
    oae.evaluate(simulation, [oae.Case("You want a ticket.")], feedbacks=[], version="talk")
    oae.flush()


def add_the_rest(store):
    """Foreign spans, and the columns that the runs above leave empty."""
    receive(store, recorded_spans("openinference"), recorded_spans("trulens"))
    verdict = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.5}
    receive(store, [raw(1, events=(Event("gen_ai.evaluation.result", EPOCH_NS, verdict),))])
    rare = {"cached_input_tokens": 8, "first_token_ms": 1.5, "trace_state": "a=b", "paused": True}
    odd = {"bytes": b"\xff", "nested": {"list": [1, 2.5, None]}, "text": "渡船"}
    links = (Link(trace_id(1), "0" * 15 + "1", {"why": "retry"}),)
    labels = {"app": "rare", "session_id": "talk-1", "is_entry": True, "truncated": ("input",)}
    store.add_spans([span(2, attributes=odd, links=links, **rare, **labels)])
    paid = {"judge_input_tokens": 90, "judge_output_tokens": 9, "judge_cost_usd": 0.001}
    judged = {"trace_id": trace_id(2), "judge": "openai:gpt-4o", "judge_version": "1", **paid}
    for value in (0.25, 0.75):
        store.add_scores([oae.Score(value=value, feedback="tone", details={"n": 1}, **judged)])
    store.add_scores([oae.Score(status="error", reason="timed out", feedback="style", **judged)])
    annotate(store, trace_id=trace_id(2), rating=1, note="Good.", feedback="tone", author="test")
    oae.annotate(trace_id(2), rating="bad", note="No.", author="u7", database=store.path)
    annotate(store, session_id="talk-1", rating=0)
    add_review(store, trace_id=trace_id(2), rating=0, sampled_until=datetime.now(UTC))
    store.add_spans([span(15, app="pruned", is_entry=True)])
    store.prune(app="pruned")
    for number in range(3, 15):  # so that the store is saved just after a merge
        store.add_spans([span(number, app="filler", is_entry=True)])
    now = datetime.fromtimestamp(EPOCH_NS / 1e9 + 600, UTC)
    Watcher(store, [rules.parse("latency_ms>0.001")]).check(now)
    updating.update(store)
    store.compact()
    storage_of(store).reader().snapshot("always")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = oae.Store(Path(folder, "traces.duckdb"))
        run_experiments(store)
        add_the_rest(store)
        Path(folder, "contents.json").write_text(json.dumps(contents(store)), encoding="utf-8")
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.xz"), "x:xz") as archive:
            for path in Path(folder).iterdir():
                archive.add(path, path.name, filter=anonymous)
