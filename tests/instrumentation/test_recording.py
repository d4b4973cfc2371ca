import asyncio
from contextvars import copy_context

import pytest

import otel_agent_eval as oae
from tests.support.graph_shapes import ANSWER, AS_STATE, answer, as_async, line
from tests.support.tracing import Sent, probe, run_script

pytestmark = pytest.mark.quick


def test_concurrent_recordings_under_one_span_each_get_their_own_run():
    Sent()
    graph = line(as_async(answer))

    async def case(number):
        with oae.record(session_id=f"s{number}") as recording:
            await graph.ainvoke({"question": f"q{number}"})
        return recording.trace.input, recording.trace.session_id, len(recording.trace.spans)

    async def cases():
        with probe("suite"):
            return await asyncio.gather(*map(case, range(20)))

    assert asyncio.run(cases()) == [(f"q{n}", f"s{n}", 3) for n in range(20)]


def test_its_options_hold_for_the_block_and_the_spans_still_reach_the_destinations():
    sent = Sent(app="shop", version="v1", output=lambda state: state["answer"].upper())

    with oae.record(version="v2", input=lambda state: "picked") as recording:
        line(answer).invoke(AS_STATE)
    line(answer).invoke(AS_STATE)

    assert [(trace.app, trace.version) for trace in sent.traces] == [("shop", "v2"), ("shop", "v1")]
    assert (recording.trace.input, recording.trace.output) == ("picked", ANSWER.upper())


def test_a_recording_inside_a_traced_function_is_a_record_of_its_own():
    @oae.instrument
    def suite(name):
        with oae.record() as inner:
            line(answer).invoke(AS_STATE)
        return inner.trace.output

    with oae.record() as outer:
        assert suite("nightly") == ANSWER

    assert outer.trace.trajectory == ["answer"]


def test_trace_says_when_there_is_not_exactly_one():
    with oae.record() as recording:
        with pytest.raises(LookupError, match="nothing was recorded"):
            _ = recording.trace
        line(answer).batch([AS_STATE] * 2)

    with pytest.raises(LookupError, match=r"2 runs were recorded; use recording\.traces"):
        _ = recording.trace


def test_it_works_unconfigured_and_leaves_the_process_as_it_was(tmp_path):
    done = run_script(
        tmp_path,
        """
        import otel_agent_eval as oae
        from opentelemetry import trace
        from tests.support.graph_shapes import AS_STATE, answer, line, research

        with oae.record() as recording:
            line(research, answer).invoke(AS_STATE)
        print(recording.trace.trajectory, type(trace.get_tracer_provider()).__name__)
        """,
    )

    assert (done.stdout, done.stderr) == ("['research', 'answer'] ProxyTracerProvider\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_a_block_in_a_generator_may_end_in_another_context_or_out_of_order():
    graph, sent = line(answer), Sent()

    def stream(user):
        with oae.record(user_id=user):
            yield graph.invoke(AS_STATE)

    moved, first, second = stream("ann"), stream("bob"), stream("cy")
    for _ in range(2):  # as Starlette runs a StreamingResponse
        copy_context().run(next, moved, None)
    for each in (first, second, first, second):
        next(each, None)
    graph.invoke(AS_STATE)

    assert [trace.user_id for trace in sent.traces] == ["ann", "bob", "cy", None]
