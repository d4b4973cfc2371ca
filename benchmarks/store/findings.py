"""How long the built-in detectors take as a trace grows, and how long a store takes to examine.

python -m benchmarks.store.findings

The floor for a trace is reading its spans back from stored rows, which any examination must do.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

from langchain.agents import create_agent

import otel_agent_eval as oae
from benchmarks.store import filling, traffic
from otel_agent_eval.store import examining, storage_of
from otel_agent_eval.store.tables import spans as span_rows
from tests.support.scripted_model import ScriptedModel, calls

SENTENCE = "The morning ferry leaves from the north pier."


def search_docs(query: str):
    """Searches the help pages."""
    return "Error: timed out" if query.endswith("1") else [{"content": SENTENCE * 10}] * 4


def recorded(rounds):
    """A run that gives every detector work: errors, searches, and scores with bad verdicts."""
    replies = [*(calls(("search_docs", {"query": f"ferry {n}"})) for n in range(rounds)), SENTENCE]
    agent = create_agent(ScriptedModel(reply=lambda messages: replies.pop(0)), [search_docs])
    with oae.record() as recording:
        agent.invoke({"messages": "When does the ferry leave?"}, {"recursion_limit": 10_000})
    searches = [span for span in recording.trace.spans if span.tool_name]
    details = {
        "groundedness": {"claims": [{"claim": f"claim {n}", "support": n / 8} for n in range(8)]},
        "context_relevance": {"chunks": [{"span_id": s.span_id, "relevance": 0} for s in searches]},
        "answer_relevance": {},
        "conduct": {"findings": [{"cause": "false_success", "quote": "claim 1"}]},
    }
    scores = [oae.Score(value=0.2, feedback=name, details=d) for name, d in details.items()]
    return recording.trace, scores


def cpu_ms(work, repeats=1):
    def once():
        began = time.process_time()
        work()
        return 1000 * (time.process_time() - began)

    return median(once() for _ in range(repeats))


def one_trace(folder, rounds):
    trace, scores = recorded(rounds)
    store = oae.Store(folder / f"{rounds}.duckdb")
    store.add_spans(trace.spans)
    rows = storage_of(store).rows(span_rows.SELECT)
    # A new Trace each time, since it keeps what it has worked out.
    ours = cpu_ms(lambda: oae.findings(oae.Trace(trace.spans), scores), 31)
    floor = cpu_ms(lambda: list(span_rows.traces(rows, [trace.trace_id])), 31)
    size = len(trace.spans)
    print(
        f"{size:5} spans: {ours:6.2f} ms, {1000 * ours / size:3.0f} µs a span, {ours / floor:.2f}x"
    )


def a_store(folder, spans=50_000):
    store = oae.Store(folder / "large.duckdb").create()
    filling.send(store, range(spans // traffic.spans_per_run()))
    ids = [trace_id for (trace_id,) in store.query("SELECT trace_id FROM records").rows]
    store.add_scores(oae.Score(value=1, feedback="new", trace_id=each) for each in ids)
    ours = cpu_ms(lambda: examining.examine(storage_of(store)))
    floor = cpu_ms(lambda: sum(1 for _ in store.traces(ids)))
    print(f"{len(ids)} stored records: {ours / len(ids):.2f} ms each, {ours / floor:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for count in (4, 40, 400):
            one_trace(Path(name), count)
        a_store(Path(name))
