import pytest

from otel_agent_eval import Feedback, Select
from otel_agent_eval.model import InputError
from tests.support.built_traces import build_trace, node, retrieval, span, tool

pytestmark = pytest.mark.quick


TRACE = build_trace(
    node("plan", span("model", span_type="generation", node="plan", attributes={"tier": "gold"})),
    node("research", retrieval("docs", "ferry", ["a", "b"]), tool("price", {"route": "north"})),
    node("check", retrieval("web", "tides", ["c"])),
)
SEARCHES = Select.spans(span_type="retrieval")


def values(selector, trace=TRACE):
    return [item.value for item in selector.select(trace)]


def calls_made(trace=TRACE, **args):
    seen = []
    score = Feedback(lambda **given: seen.append(given) or 1, args=args)(trace)
    return seen, score


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"span_type": "retrieval"}, ["docs", "web"]),
        ({"span_type": ["tool", "generation"]}, ["model", "price"]),
        ({"name": "price"}, ["price"]),
        ({"node": "plan"}, ["plan", "model"]),
        ({"attributes": {"tier": "gold"}}, ["model"]),
        ({"attributes": {"query_text": "tides"}}, ["web"]),
        ({"under": Select.spans(name="research")}, ["docs", "price"]),
        ({"where": lambda span: span.is_node}, ["plan", "research", "check"]),
        ({"span_type": "retrieval", "under": Select.spans(name="check")}, ["web"]),
    ],
)
def test_spans_are_found_by_each_kind_of_condition(query, names):
    assert values(Select.spans(**query).attribute("name")) == names


def test_the_record_and_the_trace_can_be_selected():
    assert values(Select.input()) == ["question"]
    assert values(Select.output()) == ["answer"]
    assert values(Select.trace()) == [TRACE]


def test_selectors_of_one_query_are_paired_and_never_crossed():
    seen, _ = calls_made(
        query=SEARCHES.attribute("query_text"),
        chunk=Select.spans(span_type="retrieval").attribute("retrieved_context").each(),
    )
    pairs = [(call["query"], call["chunk"]) for call in seen]
    assert pairs == [("ferry", "a"), ("ferry", "b"), ("tides", "c")]


def test_a_span_that_lacks_one_value_does_not_shift_the_pairs():
    trace = build_trace(retrieval("first", None, ["a"]), retrieval("second", "q", ["b"]))
    seen, _ = calls_made(
        trace, query=SEARCHES.attribute("query_text"), found=SEARCHES.attribute("retrieved_context")
    )
    assert seen == [{"query": "q", "found": ["b"]}]


def test_all_pools_every_match_into_one_call():
    seen, _ = calls_made(chunks=SEARCHES.attribute("retrieved_context").all(), a=Select.output())
    assert seen == [{"chunks": ["a", "b", "c"], "a": "answer"}]


def test_an_optional_pool_may_be_empty():
    seen, _ = calls_made(parsed=Select.spans(span_type="parser").all(optional=True))
    assert seen == [{"parsed": []}]


def test_with_span_says_where_each_value_came_from():
    seen, _ = calls_made(chunks=SEARCHES.attribute("retrieved_context").all().with_span())
    found = [(chunk.value, chunk.span.name, chunk.index) for chunk in seen[0]["chunks"]]
    assert found == [("a", "docs", 0), ("b", "docs", 1), ("c", "web", 0)]


def test_context_counts_once_where_a_retrieval_wraps_a_retrieval():
    trace = build_trace(retrieval("node", "q", ["kept"], retrieval("index", "q", ["kept", "cut"])))
    assert values(SEARCHES.attribute("retrieved_context").all(), trace) == ["kept"]
    inner = Select.spans(name="index").attribute("retrieved_context").all()
    assert values(inner, trace) == ["kept", "cut"]


@pytest.mark.parametrize(
    ("selector", "reason"),
    [
        (Select.spans(span_type="parser"), "the trace has no span with span_type 'parser'"),
        (SEARCHES.attribute("model"), "no span with span_type 'retrieval' has model"),
        (Select.spans(name="nope").all(), "the trace has no span with name 'nope'"),
    ],
)
def test_no_match_is_skipped_with_the_reason_and_without_a_call(selector, reason):
    seen, score = calls_made(value=selector)
    assert (seen, score.status, score.value, score.reason) == ([], "skipped", None, reason)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: Select.spans(span_type="retreival"), "unknown span_type 'retreival'"),
        (lambda: SEARCHES.attribute("retrieved_contexts"), "did you mean 'retrieved_context'"),
        (lambda: Select.spans(under="research"), "under= takes Select.spans"),
        (lambda: Select.spans(where=True), "where= takes a function"),
        (lambda: Select.spans(name=[]), "name= takes a name"),
        (lambda: Select.output().attribute("name"), "straight after Select.spans"),
        (lambda: SEARCHES.all().each(), "would undo all"),
    ],
)
def test_a_mistyped_selector_fails_where_it_is_written(write, message):
    with pytest.raises(InputError, match=message):
        write()
