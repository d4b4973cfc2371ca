"""What Langfuse, MLflow and Phoenix send and export, as recorded from each, reads as the runs."""

import csv
import gzip
import io
import json
from dataclasses import replace
from functools import cache

import pytest

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.conventions.assembly import assembled
from otel_agent_eval.conventions.documents import documents_of
from otel_agent_eval.conventions.reading import read_span
from otel_agent_eval.model import InputError, RawSpan
from otel_agent_eval.otlp import decoding, files
from otel_agent_eval.otlp.requests import Rejections
from otel_agent_eval.store import Store
from tests.support.otlp_requests import RECORDINGS, import_files

pytestmark = pytest.mark.quick

FOLDER = RECORDINGS / "platforms"
ALL = sorted(file.name for file in FOLDER.iterdir() if "evalset" not in file.name)
QUESTION, ANSWER = "When does the morning ferry leave?", "The morning ferry leaves at 07:40."
RESULT = "The morning ferry leaves the harbour at 07:40."
NOTICES = ["Bicycles travel free.", 'The "Skarv" sails from Tórshavn,\npier 2.']
COST = (200 * 2.5 + 50 * 1.25 + 30 * 10) / 1e6


def spans_in(path):
    rejections = Rejections()
    requests = [request for _, request in files.read(path, rejections)]
    return [s for request in requests for s in decoding.spans(request, rejections)], rejections


@cache
def runs_in(name):
    raws, rejections = spans_in(FOLDER / name)
    assert not rejections.count
    ids = dict.fromkeys(span.trace_id for span in sorted(raws, key=lambda span: span.start_ns))
    return [assembled([read_span(s) for s in raws if s.trace_id == each]) for each in ids]


def text_of(name):
    return gzip.decompress((FOLDER / name).read_bytes()).decode()


def tools_of(trace):
    return [(s.tool_name, s.tool_args, s.output) for s in trace.spans if s.tool_name]


@pytest.mark.parametrize("name", ALL)
def test_a_graph_is_a_full_record(name):
    first = runs_in(name)[0]

    assert (first.input, first.output, first.status) == (QUESTION, ANSWER, "ok")
    assert first.trajectory == ["research", "agent", "tools", "timetable", "agent"]
    assert tools_of(first) == [("timetable", {"route": "harbour"}, RESULT)]
    assert [span.tool_call_id for span in first.spans if span.tool_name] == ["call_1_0"]
    [search] = [span for span in first.spans if span.span_type == "retrieval"]
    assert (search.query_text, search.retrieved_context) == (QUESTION, NOTICES)
    assert documents_of(search) == [{"source": "n0"}, {"source": "n1"}]
    assert (first.input_tokens, first.output_tokens) == (250, 30)
    assert first.cost_usd == pytest.approx(COST)
    assert (first.session_id, first.user_id) == ("0071", "ines")
    assert first.metadata == ({"plan": {"tier": "gold"}} if "phoenix" in name else {})
    assert first.tags == ([] if "mlflow" in name else ["beta"])  # it drops LangChain's tags


@pytest.mark.parametrize("name", ALL)
def test_a_failed_tool_an_interrupt_and_a_crash(name):
    _, second, paused, resumed, crashed, *_ = runs_in(name)

    assert (second.output, second.status) == ("Only to the island, at 07:40.", "ok")
    assert [s.tool_args for s in second.steps if s.status == "error"] == [{"route": "moon"}]
    assert [turn["content"] for turn in second.history] == [QUESTION, ANSWER]
    assert (paused.input, paused.output, paused.paused) == ("Book it.", None, True)
    assert all(span.status == "ok" for span in paused.spans)
    assert (resumed.input, resumed.output, resumed.paused) == ("Book it.", "It is booked.", False)
    assert (crashed.input, crashed.output, crashed.status) == ("Is it running?", None, "error")


@pytest.mark.parametrize("name", [name for name in ALL if "phoenix" not in name])
def test_decorated_functions_around_a_client_are_a_full_record(name):
    run = runs_in(name)[5]

    assert (run.input, run.output, run.status) == (QUESTION, ANSWER, "ok")
    assert tools_of(run) == [("timetable", {"route": "harbour"}, RESULT)]
    assert [(s.query_text, s.retrieved_context) for s in run.spans if s.query_text] == [
        (QUESTION, NOTICES)
    ]
    assert (run.input_tokens, run.output_tokens, run.cost_usd) == (250, 30, pytest.approx(COST))
    # MLflow keeps them with the trace, and does not send that over OTLP.
    labels = (None, None) if name == "mlflow.pb.gz" else ("0072", "ines")
    assert (run.session_id, run.user_id) == labels


@pytest.mark.parametrize("name", ["langfuse3.pb.gz", "langfuse5.pb.gz", "mlflow.pb.gz"])
def test_the_evidence_has_the_results_and_no_definition_of_a_tool(name):
    shown = set()

    class Watching:
        name, version = "watching", "1"

        def support(self, claims, evidence, question):
            shown.update(each.text for each in evidence)
            return [oae.Verdict(0.0) for _ in claims]

        answer_relevance = context_relevance = support  # the protocol asks for them

    feedback.groundedness(judge=Watching())(runs_in(name)[0])

    assert any(RESULT in text for text in shown)
    assert not any("Book a crossing" in text for text in shown)


def test_the_store_agrees_and_accuses_only_the_run_that_crashed(tmp_path):
    names = ["langfuse5.pb.gz", "mlflow.frame.csv.gz", "phoenix.frame.parquet"]
    store = import_files(Store(tmp_path / "traces.duckdb"), *(FOLDER / name for name in names))
    fields = ("input", "output", "status", "input_tokens", "session_id", "user_id")
    rows = {row["trace_id"]: row for row in store.sql("FROM records")}
    faults = {row["trace_id"]: row["span_name"] for row in store.sql("FROM diagnoses")}

    for name in names:
        runs = runs_in(name)
        for run in runs:
            assert [rows[run.trace_id][f] for f in fields] == [getattr(run, f) for f in fields]
        accused = {n: faults[run.trace_id] for n, run in enumerate(runs) if run.trace_id in faults}
        assert accused == {4: "Notices"}


def test_a_frame_gives_back_the_attributes_that_phoenix_was_sent():
    def attributes(name):
        return {
            (span.span_id, key): value
            for span in spans_in(FOLDER / name)[0]
            for key, value in span.attributes.items()
            if not key.endswith("metadata")
        }

    sent = attributes("phoenix.pb.gz")
    for name in ALL:
        if name.startswith("phoenix"):
            assert attributes(name) == sent, name


def frame_rows():
    return list(map(json.loads, text_of("phoenix.frame.jsonl.gz").splitlines()))


def as_semicolons():
    written = io.StringIO()
    rows = csv.reader(io.StringIO(text_of("phoenix.frame.csv.gz"), newline=""))
    csv.writer(written, delimiter=";").writerows(rows)
    return "\ufeffSpans\r\n" + written.getvalue() + "  \r\n"


SAVED = {
    "records": lambda: json.dumps(frame_rows(), indent=2),
    "index": lambda: json.dumps({row["context.span_id"]: row for row in frame_rows()}),
    "split": lambda: json.dumps(
        {"columns": list(frame_rows()[0]), "data": [list(row.values()) for row in frame_rows()]}
    ),
    "a spreadsheet's": as_semicolons,
    "the UI's JSON lines": lambda: "\n".join(
        map(json.dumps, json.loads(text_of("phoenix.rest.json.gz"))["data"])
    ),
    "the UI's OTLP": lambda: json.dumps(
        {
            "resource_spans": [
                {"scope_spans": [{"spans": json.loads(text_of("phoenix.otlpv1.json.gz"))["data"]}]}
            ]
        }
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_phoenix_spans_in_another_form(tmp_path, form):
    (path := tmp_path / "spans").write_bytes(SAVED[form]().encode())

    def steps(raws):
        return {s.span_id: (s.step_name, s.output, s.input_tokens) for s in map(read_span, raws)}

    raws, rejections = spans_in(path)

    assert not rejections.count
    assert steps(raws) == steps(spans_in(FOLDER / "phoenix.pb.gz")[0])


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("context.span_id", "1.23E+15", "the id '1.23E+15' is not 16 hex digits"),
        ("context.span_id", None, "it has no 'context.span_id'"),
        ("start_time", "02/01/2027 15:41", "the time '02/01/2027 15:41' is not in ISO 8601"),
        ("attributes.llm.token_count.prompt", "n/a", "token_count.prompt is no number: 'n/a'"),
        ("end_time", "0001-01-01T00:00:00Z", "unreadable span"),
        ("attributes.llm.input_messages", "[{'a': array([1])}]", "save the frame as Parquet"),
    ],
)
def test_a_spoilt_row_is_named_and_the_others_are_kept(tmp_path, column, cell, reason):
    first, *others = frame_rows()
    (path := tmp_path / "spans.json").write_text(json.dumps([first | {column: cell}, *others]))

    raws, rejections = spans_in(path)

    assert (len(raws), rejections.count) == (len(others), 1)
    assert reason in str(rejections)


def test_a_span_of_another_dialect_keeps_it_through_phoenix(tmp_path):
    row = {key: cell for key, cell in frame_rows()[0].items() if not key.startswith("attributes.")}
    tool = {"operation": {"name": "execute_tool"}, "tool": {"name": "book"}}
    row |= {"span_kind": "UNKNOWN", "attributes.gen_ai": tool}
    (path := tmp_path / "spans.json").write_text(json.dumps(row))

    assert [read_span(raw).tool_name for raw in spans_in(path)[0]] == ["book"]


def test_a_damaged_parquet_file_is_refused(tmp_path):
    (path := tmp_path / "spans").write_bytes((FOLDER / "phoenix.frame.parquet").read_bytes()[:-99])

    with pytest.raises(InputError, match="not a Parquet file of spans"):
        spans_in(path)


def read(attributes, **more):
    encoded = {key: v if isinstance(v, str) else json.dumps(v) for key, v in attributes.items()}
    ids = {"trace_id": "1" * 32, "span_id": "2" * 16}
    return read_span(RawSpan(**ids, name="f", start_ns=1, end_ns=2, attributes=encoded, **more))


def observed(kind, parent=None, **fields):
    named = {f"langfuse.observation.{key}": value for key, value in fields.items()}
    return read({"langfuse.observation.type": kind, **named}, parent_span_id=parent)


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 100, "output": 6, "total": 160, "input_cache_read": 50, "output_reasoning": 4},
        {"input": 150, "output": 10, "total": 160, "input_cache_read": 50, "output_reasoning": 4},
        {"input": 100, "output": 10, "cache_read_input_tokens": 50},
        {"input": 100, "output": 10, "input_cache_read": 50, "input_priority": 100},
        {"input_tokens": 150, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 50}},
    ],
)
def test_langfuse_counts_each_token_once(usage):
    call = observed("generation", usage_details=usage)

    assert (call.input_tokens, call.cached_input_tokens, call.output_tokens) == (150, 50, 10)


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 200, "output": 20, "total": 1100, "input_audio": 800, "output_audio": 80},
        {"input": 200, "output": 20, "input_audio_tokens": 800, "output_audio_tokens": 80},
        {
            "prompt_tokens": 1000,
            "completion_tokens": 100,
            "prompt_tokens_details": {"audio_tokens": 800},
            "completion_tokens_details": {"audio_tokens": 80},
        },
    ],
)
def test_langfuse_prices_audio_at_its_own_rate(usage):
    call = observed("generation", usage_details=usage, **{"model.name": "gpt-audio"})

    assert call.cost_usd == pytest.approx((200 * 2.5 + 20 * 10 + 800 * 32 + 80 * 64) / 1e6)


def test_a_voice_model_whose_audio_is_not_counted_has_no_cost():
    call = observed("generation", usage_details={"input": 9}, **{"model.name": "gpt-audio"})

    assert (call.input_tokens, call.cost_usd) == (9, None)


@pytest.mark.parametrize(("port", "is_named"), [("Holm", True), ("Vik", False)])
def test_positional_arguments_get_the_names_that_the_model_gave(port, is_named):
    arguments = {"days": 2, "port": "Holm"}
    asked = {"role": "assistant", "tool_calls": [{"id": "1", "name": "f", "args": arguments}]}
    tool = observed("tool", "2" * 16, input={"args": [port, 2], "kwargs": {}})

    trace = assembled([observed("generation", output=asked), replace(tool, span_id="3" * 16)])

    assert [s.tool_args for s in trace.spans if s.tool_name] == [arguments if is_named else None]


def test_positional_arguments_give_the_question_and_no_made_up_names():
    given = {"args": ["u-7", QUESTION], "kwargs": {"limit": 3}}

    assert observed("span", "3" * 16, input=given, output=ANSWER).record_input == QUESTION
    assert observed("tool", "3" * 16, input=given).tool_args is None


@pytest.mark.parametrize(
    ("given", "result"),
    [
        (QUESTION, ANSWER),
        (
            {"instructions": "Be brief.", "input": QUESTION},
            {
                "output": [
                    {"type": "reasoning", "summary": []},
                    {"role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
                ]
            },
        ),
        (
            {"system": "Be brief.", "messages": [{"role": "user", "content": QUESTION}]},
            {"role": "assistant", "content": [{"type": "text", "text": ANSWER}], "stop_reason": ""},
        ),
        (
            {"contents": QUESTION},
            {"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}}]},
        ),
    ],
)
def test_a_model_call_in_each_providers_form(given, result):
    call = read(
        {"mlflow.spanType": '"LLM"', "mlflow.spanInputs": given, "mlflow.spanOutputs": result}
    )

    assert (call.record_input, call.record_output) == (QUESTION, ANSWER)
