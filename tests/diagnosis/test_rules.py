"""Each rule at its edges, in Python and in the view."""

from dataclasses import replace

import pytest

import otel_agent_eval as oae
from otel_agent_eval import Score, Store, feedback
from otel_agent_eval.model import InputError
from tests.support.built_traces import build_trace, node, retrieval, span, tool

pytestmark = pytest.mark.quick


FAILED = {"status_code": 2, "status_message": "OSError: down"}
CANCELLED = {"status_code": 2, "status_message": "CancelledError"}
RECURSION = {
    "status_code": 2,
    "status_message": "GraphRecursionError: Recursion limit of 6 reached",
}
ANSWER = node("answer", span("model", span_type="generation"))


def claims(*supports, **more):
    rows = [{"claim": f"claim {support}", "support": support, **more} for support in supports]
    return lambda trace: Score(value=0.8, feedback="faithful", details={"claims": rows})


def chunks(**relevances):
    def score(trace):
        rows = [
            {"span_id": each.span_id, "relevance": value}
            for each in trace.spans
            for value in relevances.get(each.name, ())
        ]
        return Score(value=0.6, feedback="on_topic", details={"chunks": rows})

    return score


def plain(name, value, **details):
    return lambda trace: Score(value=value, feedback=name, details=details)


def path(*expected, mode="strict"):
    return lambda trace: feedback.trajectory_match(mode=mode)(trace, expected=list(expected))


def search(name="search", found=("text",), query="when"):
    return retrieval(name, query, list(found))


# name: (trace, scores, cause, span)
RUNS = {
    "healthy": (
        build_trace(search(), ANSWER),
        [claims(0.5, 0.9), chunks(search=[0.1, 0.5]), plain("answer_relevance", 0.5)],
        None,
        None,
    ),
    "a failure is traced to where it began": (
        build_trace(node("work", tool("fetch", **FAILED), **FAILED), **FAILED),
        [],
        "step_failed",
        "fetch",
    ),
    "a failure that was swallowed": (
        build_trace(tool("fetch", **FAILED), ANSWER),
        [claims(0.1)],
        "unsupported_answer",
        "model",
    ),
    "the failure that ended the run": (
        build_trace(node("a", tool("minor", **FAILED)), node("fatal", **FAILED), **FAILED),
        [],
        "step_failed",
        "fatal",
    ),
    "retries that worked": (
        build_trace(*[tool("fetch", **FAILED)] * 3, tool("fetch"), ANSWER),
        [],
        None,
        None,
    ),
    "the same call three times": (
        build_trace(*[tool("fetch", {"id": 1})] * 3),
        [path("fetch")],
        "loop",
        "fetch",
    ),
    "the same call twice": (build_trace(*[tool("fetch", {"id": 1})] * 2), [], None, None),
    "three different calls": (
        build_trace(*[tool("fetch", {"id": n}) for n in range(3)]),
        [],
        None,
        None,
    ),
    "a wrapped retrieval counts once": (
        build_trace(*[retrieval("search", "when", ["text"], search())] * 2),
        [],
        None,
        None,
    ),
    "the recursion limit": (
        build_trace(node("start"), *[node("think"), node("act")] * 3, **RECURSION),
        [],
        "loop",
        "think",
    ),
    "a recursion limit with no loop": (
        build_trace(node("a"), node("b"), **RECURSION),
        [],
        "step_failed",
        "agent",
    ),
    "a wrong node blames the step that chose it": (
        build_trace(node("start"), node("classify"), node("refund"), node("end")),
        [path("start", "classify", "answer", "end")],
        "wrong_route",
        "classify",
    ),
    "a wrong tool call blames itself": (
        build_trace(node("act", tool("fetch", {"id": 2}))),
        [path("act", {"name": "fetch", "args": {"id": 1}})],
        "wrong_route",
        "fetch",
    ),
    "stopping early blames the last step": (
        build_trace(node("a"), node("b")),
        [path("a", "b", "c")],
        "wrong_route",
        "b",
    ),
    "a step left out blames the last step on course": (
        build_trace(node("a"), node("b"), node("detour"), node("d")),
        [path("a", "b", "c", "d", mode="in_order")],
        "wrong_route",
        "b",
    ),
    "a first step left out blames the first step taken": (
        build_trace(node("b"), node("c")),
        [path("a", "b", "c")],
        "wrong_route",
        "b",
    ),
    "two feedbacks that find the same wrong node": (
        build_trace(node("classify"), node("refund")),
        [
            path("classify", "answer"),
            lambda trace: replace(path("classify", "answer")(trace), feedback="again"),
        ],
        "wrong_route",
        "classify",
    ),
    "extra steps that the mode allows": (
        build_trace(node("a"), node("b")),
        [path("b", mode="in_order")],
        None,
        None,
    ),
    "an empty retrieval comes before the answer that it spoiled": (
        build_trace(search("empty", []), search(), ANSWER),
        [claims(0.1)],
        "empty_retrieval",
        "empty",
    ),
    "a second search that worked": (
        build_trace(search(found=[]), search(query="again"), ANSWER),
        [claims(0.9)],
        None,
        None,
    ),
    "an invention after a second search that worked": (
        build_trace(search(found=[]), search(query="again"), ANSWER),
        [claims(0.1)],
        "unsupported_answer",
        "model",
    ),
    "poor searches under a good answer": (
        build_trace(search("empty", []), search(), ANSWER),
        [claims(0.9), chunks(search=[0.1]), plain("answer_relevance", 0.9)],
        None,
        None,
    ),
    "an empty search under an answer that was never scored": (
        build_trace(search(found=[]), ANSWER),
        [],
        None,
        None,
    ),
    "an empty search under an incorrect answer": (
        build_trace(search(found=[]), ANSWER),
        [plain("correctness", 0)],
        "empty_retrieval",
        "search",
    ),
    "a filter that let nothing through": (
        build_trace(retrieval("filter", "when", [], search()), ANSWER),
        [claims(0.1)],
        "empty_retrieval",
        "filter",
    ),
    "a claim that the evidence contradicts is the model's": (
        build_trace(search(), ANSWER),
        [claims(0.1, contradicted=True), chunks(search=[0.1])],
        "unsupported_answer",
        "model",
    ),
    "a claim that the judge is unsure of": (
        build_trace(search(), ANSWER),
        [claims(0.3, verdict="unsure")],
        None,
        None,
    ),
    "a relevance that the judge is unsure of": (
        build_trace(search(), ANSWER),
        [plain("answer_relevance", 0.4, unsure=True)],
        None,
        None,
    ),
    "a refusal beside a chunk with the answer": (
        build_trace(search(), ANSWER),
        [chunks(search=[0.9]), plain("helpful", 0, kind="answer_relevance", refusal=True)],
        "false_refusal",
        "model",
    ),
    "a refusal after a search that missed": (
        build_trace(search(), ANSWER),
        [chunks(search=[0.1]), plain("answer_relevance", 0, refusal=True)],
        None,
        None,
    ),
    "a refusal after a search that missed what was there to find": (
        build_trace(search(), ANSWER),
        [chunks(search=[0.1]), plain("answer_relevance", 0, refusal=True), plain("correctness", 0)],
        "off_topic_retrieval",
        "search",
    ),
    "another tool's score blames the call that wrote the answer": (
        build_trace(
            span("writer", span_type="generation", output='[{"content": "Say \\"nine\\"."}]'),
            span("guard", span_type="generation", output='[{"content": "safe"}]'),
            output='Say "nine".',
        ),
        [plain("Groundedness", 0.2)],
        "unsupported_answer",
        "writer",
    ),
    "a call with corrected arguments": (
        build_trace(tool("weather", {"city": "Osl"}, **FAILED), tool("weather", {"city": "Oslo"})),
        [],
        None,
        None,
    ),
    "a failure that left the run with no answer": (
        build_trace(tool("weather", {"city": "Oslo"}, **FAILED), output=None),
        [],
        "step_failed",
        "weather",
    ),
    "a run that was cancelled": (
        build_trace(node("work", tool("fetch", **CANCELLED), **CANCELLED), **CANCELLED),
        [],
        "step_failed",
        "fetch",
    ),
    "chunks that were not captured": (build_trace(retrieval("search", "q", None)), [], None, None),
    "one retrieval of two is off topic": (
        build_trace(search("good"), search("astray"), ANSWER),
        [chunks(good=[0.9], astray=[0.2, 0.49]), claims(0.1)],
        "off_topic_retrieval",
        "astray",
    ),
    "one bad claim in a good mean": (
        build_trace(search(), ANSWER),
        [claims(1.0, 1.0, 0.3), plain("answer_relevance", 0.1)],
        "unsupported_answer",
        "model",
    ),
    "grounded but beside the point": (
        build_trace(search(), node("answer")),
        [claims(0.9), plain("answer_relevance", 0.1)],
        "off_topic_answer",
        "answer",
    ),
    "another tool's groundedness": (
        build_trace(search()),
        [plain("Groundedness", 0.2)],
        "unsupported_answer",
        "agent",
    ),
    "another tool's context relevance": (
        build_trace(search()),
        [plain("Context Relevance", 0.2), plain("Answer Relevance", 0.2)],
        "off_topic_retrieval",
        "search",
    ),
    "a score that failed says nothing": (
        build_trace(search(), ANSWER),
        [lambda trace: Score(status="error", feedback="groundedness")],
        None,
        None,
    ),
    "details of another shape": (
        build_trace(search(), ANSWER),
        [lambda trace: Score(value=0, feedback="own", details={"claims": 3, "chunks": ["x"]})],
        None,
        None,
    ),
}


def scored(trace, scorers):
    return [replace(scorer(trace), trace_id=trace.trace_id) for scorer in scorers]


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("rules") / "traces.duckdb")
    for _ in range(2):  # a batch that arrives twice is no loop
        store.add_spans(each for trace, *_ in RUNS.values() for each in trace.spans)
    store.add_scores(score for run in RUNS.values() for score in scored(*run[:2]))
    rows = store.sql("SELECT trace_id, cause, span_id, span_name, reason, judge FROM diagnoses")
    return {row.pop("trace_id"): row for row in rows}


@pytest.mark.parametrize("name", RUNS)
def test_python_and_sql_name_the_same_cause_and_span(name, view):
    trace, scorers, cause, span_name = RUNS[name]
    found = oae.diagnose(trace, scored(trace, scorers))
    assert (found and found.cause, found and found.span_name) == (cause, span_name)
    columns = ("cause", "span_id", "span_name", "reason", "judge")
    assert view.get(trace.trace_id) == (found and {c: getattr(found, c) for c in columns})


def test_the_reason_quotes_the_least_supported_claim():
    trace = build_trace(search(), ANSWER)
    found = oae.diagnose(trace, [claims(0.4, 0.1, 0.9)(trace)])
    assert found.reason == 'the evidence does not support "claim 0.1"'


def test_with_two_judges_it_says_whose_verdict_it_follows():
    trace = build_trace(search(), ANSWER)
    strict = replace(claims(0.1)(trace), judge="openai:gpt-4o")
    lenient = replace(claims(0.9)(trace), judge="local")

    found = oae.diagnose(trace, [lenient, strict])

    assert found.judge == oae.diagnose(trace, [strict]).judge == "openai:gpt-4o"
    assert found.reason.startswith("by the verdict of openai:gpt-4o, the evidence does not")


def test_a_judges_old_score_is_kept_and_its_new_one_decides(tmp_path):
    store, trace = Store(tmp_path / "t.duckdb"), build_trace(search(), ANSWER)
    store.add_spans(trace.spans)
    for version, support in (("1", 0.1), ("2", 0.9)):
        labels = {"trace_id": trace.trace_id, "judge": "local", "judge_version": version}
        store.add_scores([replace(claims(support)(trace), **labels)])
        found = oae.diagnose(trace, store.scores(trace.trace_id))
        assert len(store.sql("FROM diagnoses")) == bool(found) == (version == "1")

    assert [score.judge_version for score in store.scores(trace.trace_id)] == ["1", "2"]


def test_an_id_in_place_of_a_trace_is_explained():
    with pytest.raises(InputError, match=r"store\.trace"):
        oae.diagnose("4bf92f35")
