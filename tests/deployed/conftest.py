import pytest

import otel_agent_eval as oae
from otel_agent_eval.instrumentation import tool_calls


@pytest.fixture(autouse=True)
def _no_earlier_sub_agents():
    """Scripted calls share their ids, so one test's reply would be known in the next."""
    tool_calls._sub_agent_replies.clear()


@pytest.fixture(params=["live", "stored"])
def traced(request, tmp_path):
    """Runs a function, and gives its last trace: as recorded, or as read back from a store."""
    store = oae.Store(tmp_path / "traces.duckdb")

    def run(function, *args, **options):
        with oae.record(**options) as recording:
            function(*args)
        trace = recording.traces[-1]
        if request.param == "live":
            return trace
        store.add_spans(trace.spans)
        (row,) = store.sql("FROM records WHERE trace_id = ?", [trace.trace_id])
        assert (row["input"], row["output"]) == (trace.input, trace.output)
        return store.trace(trace.trace_id)

    def diagnosis(trace, *scores):
        if request.param == "live":
            found = oae.diagnose(trace, scores)
            return found and (found.cause, trace.span(found.span_id))
        store.add_scores(scores)
        rows = store.sql("FROM diagnoses WHERE trace_id = ?", [trace.trace_id])
        return next(((row["cause"], trace.span(row["span_id"])) for row in rows), None)

    def findings(trace):
        is_live = request.param == "live"
        found = oae.findings(trace) if is_live else store.findings(trace.trace_id)
        return [(each.cause, each.span_name, each.node) for each in found]

    run.diagnosis, run.findings = diagnosis, findings
    return run
