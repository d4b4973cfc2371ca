"""Which tools' results are a search's chunks, and which are a lookup's records."""

import json

import pytest

from otel_agent_eval.conventions.search_results import searches
from tests.support.built_traces import build_trace, retrieval, span

pytestmark = pytest.mark.quick

ONE, TWO = "The morning ferry leaves from the pier.", "Dogs may travel on the open deck."
QUERY = {"query": "ferry"}


def call(result, name="search_docs", arguments=QUERY, *children):
    output = result if isinstance(result, str) else json.dumps(result)
    fields = {"span_type": "tool", "tool_name": name, "tool_args": arguments, "output": output}
    return span(name, *children, **fields)


def chunks(*calls):
    return [each.retrieved_context for each in searches(build_trace(*calls))]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (ONE, [ONE]),
        ("Returns take 30 days, and are free.", ["Returns take 30 days, and are free."]),
        (f"{ONE}\n\n---\n\n{TWO}", [ONE, TWO]),
        ("渡船は毎朝七時四十分に港から出発します。", ["渡船は毎朝七時四十分に港から出発します。"]),
        ([ONE, TWO], [ONE, TWO]),
        ([{"title": "Times", "content": ONE, "score": 0.8}], [f"Times\n{ONE}"]),
        (str([{"snippet": ONE}]), [ONE]),
        ({"query": "ferry", "images": [], "results": [{"url": "u", "content": ONE}]}, [ONE]),
        ({"hits": {"total": 1, "hits": [{"_source": {"body": ONE}}]}}, [ONE]),
        (
            [{"type": "text", "text": ONE}, {"type": "text", "text": json.dumps({"text": TWO})}],
            [ONE, TWO],
        ),
        ([{"type": "text", "text": json.dumps([{"text": ONE}])}], [ONE]),
        ([], []),
        ({"results": [], "total": 0}, []),
        ("No results found.", []),
    ],
)
def test_hits_and_text_are_chunks_and_the_result_stays_whole(result, expected):
    (found,) = searches(trace := build_trace(call(result)))

    assert (found.query_text, found.retrieved_context) == ("ferry", expected)
    assert (found.output, trace.spans[1].retrieved_context) == (trace.spans[1].output, None)


@pytest.mark.parametrize(
    "lookup",
    [
        call([{"flight": "HAT136", "price": 152}], "search_flights", {"from": "JFK", "to": "SEA"}),
        call([], "search_flights", {"from": "JFK", "to": "SEA"}),
        call([{"id": 7, "name": "Brisk kettle", "description": ONE}], "search_products"),
        call("1. Brisk kettle, 39 EUR\n2. Mug, 8 EUR", "search_products"),
        call({"id": 7, "name": "Ada", "orders": []}, "search_users"),
        call("ada_lane_7", "find_user"),
        call([], "find_user"),
        call([{"text": ONE}], "run_sql", {"query": "SELECT text FROM notes"}),
        call(ONE, "ask_human", {"question": "When?"}),
        call("Error: the index could not be reached at all"),
        call(f'[{{"content": "{ONE}'),
    ],
)
def test_a_lookup_an_error_and_a_cut_result_have_none(lookup):
    assert chunks(lookup) == []


def test_a_tool_around_a_retriever_or_a_sub_agent_adds_none():
    assert chunks(call(ONE, "search", QUERY, retrieval("index", "ferry", [TWO]))) == [[TWO]]
    assert chunks(call(ONE, "search", QUERY, span("model", span_type="generation"))) == []


@pytest.mark.parametrize(
    ("second", "n_chunks"), [(TWO, 1), (f"--- \r\n{TWO}", 2), (f"2. {TWO}", 2)]
)
def test_a_page_of_blank_lines_is_split_at_once(second, n_chunks):
    (found,) = chunks(call(ONE + " \n" * 200_000 + second))

    assert len(found) == n_chunks
