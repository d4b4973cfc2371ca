"""Only the user's own sampler drops a run, and a guard sees the run even then."""

import pytest
from opentelemetry import propagate, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio

import otel_agent_eval as oae
from tests.support.graph_shapes import AS_STATE, line
from tests.support.tracing import Sent, named, outline, probe

pytestmark = pytest.mark.quick

CALLER = "a" * 32


@oae.instrument(span_type="retrieval")
def search(query):
    with probe():
        return ["The ferry leaves at 07:40."]


def run():
    """What a guard in the run is shown."""
    seen = []

    def answer(state):
        search("ferries")
        seen.append(oae.current_trace(output="At 09:15."))
        return {"answer": "At 07:40."}

    line(answer).invoke(AS_STATE)
    assert (seen[0].input, seen[0].output) == (AS_STATE["question"], "At 09:15.")
    assert list(named(seen[0], "search").retrieved_context) == ["The ferry leaves at 07:40."]
    return seen[0]


def unsampled_request():
    caller = propagate.extract({"traceparent": f"00-{CALLER}-{'c' * 16}-00"})
    return trace.get_tracer("web").start_as_current_span("request", caller)


@pytest.mark.parametrize("has_provider", [False, True])
def test_a_caller_cannot_drop_a_run(has_provider, store):
    if has_provider:
        trace.set_tracer_provider(TracerProvider(shutdown_on_exit=False))
    sent = Sent(database=store.path)

    with unsampled_request():
        run()

    assert "graph(answer(search(probe)))" in outline(sent.trace)
    assert store.query("SELECT trace_id, status, output FROM records").rows == [
        (CALLER, "ok", "At 07:40.")
    ]


def test_nor_one_that_goes_only_to_the_users_provider():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)

    with unsampled_request():
        oae.instrument(name="run")(lambda: None)()

    assert [span.name for span in exporter.get_finished_spans()] == ["run"]


@pytest.mark.parametrize("sampler", ["always_off", "parentbased_always_on", "in code"])
def test_the_users_sampler_drops_a_run_but_not_from_a_guard_or_a_recording(sampler, monkeypatch):
    if sampler == "in code":
        trace.set_tracer_provider(
            TracerProvider(ParentBasedTraceIdRatio(1), shutdown_on_exit=False)
        )
    else:
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    sent = Sent()

    with unsampled_request():
        run()
        assert sent.spans == []
        with oae.record() as recording:
            run()

    assert recording.trace.output == "At 07:40."


def test_a_dropped_run_leaves_no_stray_span_of_another_library(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    sent = Sent()

    guarded = [run() for _ in range(40)]

    assert {each.status for each in guarded} == {"ok"}
    assert 0 < len(sent.traces) < 40
    assert set(map(outline, sent.traces)) == {"graph(answer(search(probe)))"}
