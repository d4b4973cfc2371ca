"""What holds for a whole process: its imports, its provider, its exit and its workers."""

import pytest

import otel_agent_eval as oae
from tests.support.tracing import run_script


def inputs(folder):
    rows = oae.Store(folder / "traces.duckdb").sql("SELECT input FROM records ORDER BY 1")
    return [row["input"] for row in rows]


def test_importing_sets_nothing_up_and_loads_nothing_heavy(tmp_path):
    done = run_script(
        tmp_path,
        """
        import sys, threading
        from otel_agent_eval import Feedback, Select, configure, feedback, flush, instrument, record
        from opentelemetry import trace

        heavy = {"duckdb", "langchain_core", "numpy", "onnxruntime", "openai"}
        print(heavy & set(sys.modules), threading.active_count())
        print(type(trace.get_tracer_provider()).__name__)
        """,
    )

    assert (done.stdout, done.stderr) == ("set() 1\nProxyTracerProvider\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


@pytest.mark.parametrize(("ending", "code"), [("pass", 0), ("1 / 0", 1), ("sys.exit(3)", 3)])
def test_every_ended_span_is_stored_however_the_script_ends(ending, code, tmp_path):
    done = run_script(
        tmp_path,
        f"""
        import atexit, os, sys
        import otel_agent_eval as oae
        from tests.support.scripted_model import ScriptedModel

        atexit.register(lambda: oae.instrument(lambda text: text)("during exit"))
        oae.configure()
        os.chdir("..")
        ScriptedModel(reply=lambda messages: "Hi.").invoke("before exit")
        {ending}
        """,
    )

    assert (done.returncode, inputs(tmp_path)) == (code, ["before exit", "during exit"])
    assert "otel_agent_eval:" not in done.stderr


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("pool", ["context.Pool(2)", "ProcessPoolExecutor(2, context)"])
def test_pool_workers_store_their_spans(pool, method, tmp_path):
    done = run_script(
        tmp_path,
        f"""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        import otel_agent_eval as oae

        oae.configure()

        @oae.instrument
        def work(name):
            return name

        if __name__ == "__main__":
            work("parent")
            context = multiprocessing.get_context("{method}")
            with {pool} as workers:
                list(workers.map(work, "abcd"))
        """,
    )

    assert (done.returncode, inputs(tmp_path)) == (0, [*"abcd", "parent"]), done.stderr


def test_losses_at_exit_are_reported(tmp_path):
    done = run_script(
        tmp_path,
        """
        from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
        import otel_agent_eval as oae

        class Failing(SpanExporter):
            def export(self, spans):
                return SpanExportResult.FAILURE

        oae.configure(exporters=[Failing()])
        for number in range(2000):
            oae.instrument(lambda number: number)(number)
        """,
    )

    (report,) = (line for line in done.stderr.splitlines() if "spans dropped" in line)
    assert done.returncode == 0
    assert "Failing: 2000 spans dropped (ConnectionError" in report


def test_sampling_keeps_whole_traces_and_spares_recordings(tmp_path):
    done = run_script(
        tmp_path,
        """
        import otel_agent_eval as oae
        from tests.support.graph_shapes import AS_STATE, answer, line
        from tests.support.tracing import Sent, outline

        sent, graph = Sent(), line(answer)
        graph.batch([AS_STATE] * 200)
        print(10 < len(sent.traces) < 100, set(map(outline, sent.traces)))
        with oae.record() as recording:
            graph.batch([AS_STATE] * 30)
        print(len(recording.traces), set(map(outline, recording.traces)))
        """,
        OTEL_TRACES_SAMPLER="parentbased_traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.25",
    )

    whole = "{'graph(answer(probe))'}"
    assert done.stdout.splitlines() == [f"True {whole}", f"30 {whole}"], done.stderr


@pytest.mark.parametrize("switch_on", ["oae.configure(exporters=[])", "oae.instrument(answer)"])
def test_a_provider_of_the_users_is_joined(switch_on, tmp_path):
    done = run_script(
        tmp_path,
        f"""
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        import otel_agent_eval as oae
        from tests.support.graph_shapes import answer, line

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(oae.DuckDBSpanExporter("traces.duckdb")))
        trace.set_tracer_provider(provider)
        {switch_on}
        line(answer).invoke({{"question": "When?"}})
        """,
    )

    assert (done.stderr, inputs(tmp_path)) == ("", ["When?"])


def test_a_run_resumed_by_another_process_reads_as_one_trajectory(tmp_path):
    script = """
        import sqlite3, sys
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.graph import START, StateGraph
        from langgraph.types import Command, interrupt
        import otel_agent_eval as oae

        def quote(state):
            return {"price": 12}

        def confirm(state):
            return {"answer": f"Booked: {interrupt('Shall I book it?')}"}

        builder = StateGraph(dict).add_sequence([quote, confirm]).add_edge(START, "quote")
        saver = SqliteSaver(sqlite3.connect("threads.db", check_same_thread=False))
        given = Command(resume=sys.argv[1]) if sys.argv[1:] else {"question": "Book the ferry."}
        oae.configure()
        builder.compile(saver).invoke(given, {"configurable": {"thread_id": "trip"}})
        """

    halves = [run_script(tmp_path, script), run_script(tmp_path, script, "yes")]

    assert [(done.returncode, done.stderr) for done in halves] == [(0, ""), (0, "")]
    (session,) = oae.Store(tmp_path / "traces.duckdb").sql("FROM sessions")
    assert (session["session_id"], session["n_records"], session["status"]) == ("trip", 2, "ok")
    assert session["trajectory"] == ["quote", "confirm"]
    assert (session["input"], session["output"]) == ("Book the ferry.", "Booked: yes")
