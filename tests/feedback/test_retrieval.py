"""Recall, precision, MRR and nDCG, beside trec_eval's."""

import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.conventions.documents import documents_of
from tests.support.built_traces import build_trace, retrieval

pytestmark = pytest.mark.quick


class Listed(BaseRetriever):
    documents: list

    def _get_relevant_documents(self, query):
        return self.documents


def chunk(source=None, id=None, **metadata):
    return Document("text", id=id, metadata=metadata | ({"source": source} if source else {}))


def searching(*results):
    with oae.record() as recording:
        RunnableLambda(lambda q: [Listed(documents=r).invoke(q) for r in results] and "").invoke(
            "q"
        )
    return recording.trace


def ranking(trace, expected):
    return feedback.recall()(trace, expected=expected).details["retrieved"]


names = st.sampled_from("abcdefgh")


@settings(max_examples=60)
@given(
    searches=st.lists(st.lists(names, min_size=1, max_size=6), min_size=1, max_size=3),
    grades=st.dictionaries(names, st.integers(0, 3)).filter(lambda grades: any(grades.values())),
    k=st.integers(1, 9),
)
def test_each_agrees_with_trec_eval(searches, grades, k):
    trace = searching(*([chunk(id=name) for name in found] for found in searches))
    distinct = dict.fromkeys(name for found in searches for name in found)
    ours = {
        f"recall_{k}": feedback.recall(k=k),
        f"P_{k}": feedback.precision(k=k),
        f"ndcg_cut_{k}": feedback.ndcg(k=k),
        "set_recall": feedback.recall(),
        "set_P": feedback.precision(),
        "recip_rank": feedback.mrr(),
        "ndcg": feedback.ndcg(),
    }
    run = {"q": {name: -float(rank) for rank, name in enumerate(distinct)}}

    theirs = pytrec_eval.RelevanceEvaluator({"q": grades}, set(ours)).evaluate(run)["q"]

    values = {name: metric(trace, expected=grades).value for name, metric in ours.items()}
    assert values == pytest.approx(theirs)


def test_chunks_count_by_their_source_unless_their_ids_are_expected():
    paths = ["/srv/kb/faq.md", "/srv/kb/faq.md", "C:\\kb\\returns.md", "kb/no_returns.md"]
    trace = searching([chunk(path, id=str(n)) for n, path in enumerate(paths)])

    assert ranking(trace, ["kb/returns.md"]) == [paths[0], "kb/returns.md", paths[3]]
    assert ranking(trace, ["returns.md"]) == [paths[0], "returns.md", paths[3]]
    assert ranking(trace, [1]) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    "result",
    [
        [chunk("a.md", id="1", score=0.5)],
        [(chunk("a.md", id="1"), 0.5)],
        {"passages": [{"doc_id": 1, "url": "a.md", "score": 0.5, "text": "text"}]},
    ],
)
def test_a_span_keeps_the_ids_even_if_the_text_is_cut(result, tmp_path):
    oae.configure(database=tmp_path / "traces.duckdb", max_payload=100)
    with oae.record() as recording:
        oae.instrument(span_type="retrieval")(lambda query: result)("q")

    (span,) = recording.trace.spans
    assert (
        span.attributes["gen_ai.retrieval.documents"] == '[{"id":"1","source":"a.md","score":0.5}]'
    )


@pytest.mark.parametrize(
    ("metadata", "name"),
    [
        ({"doc_id": "D1"}, "D1"),
        ({"source": "wiki", "url": "https://wiki/b"}, "https://wiki/b"),
        ({"source": "kb/a.md"}, "./kb/a.md"),
        ({"source": "kb/Ru\u0308ckgabe.md"}, "R\u00fcckgabe.md"),
    ],
)
def test_a_document_is_found_under_any_of_its_names(metadata, name):
    trace = searching([Document("text", id="u1", metadata=metadata)])

    assert feedback.recall()(trace, expected=[name]).value == 1


def test_openinference_documents_are_read():
    attributes = {"retrieval.documents.0.document.metadata": '{"source": "a.md"}'}
    trace = build_trace(retrieval("search", "q", ["text"], attributes=attributes))

    assert documents_of(trace.spans[1]) == [{"source": "a.md"}]


def test_what_cannot_be_known_is_skipped_and_an_empty_search_is_0():
    scores = [
        feedback.recall()(searching([chunk()]), expected=["a"]),
        feedback.recall()(build_trace(), expected=["a"]),
        feedback.recall()(searching([chunk("a")]), expected=[]),
        feedback.recall()(searching([chunk("a")]), case=oae.Case("q", expected=["a"])),
    ]

    assert [score.status for score in scores] == ["skipped"] * 4
    assert "no id or source" in scores[0].reason
    assert feedback.precision()(searching([]), expected=["a"]).value == 0
    with pytest.raises(oae.InputError, match="k is a whole number"):
        feedback.ndcg(k=0)
    with pytest.raises(oae.InputError, match="expected documents are a list"):
        oae.Case("q", expected_documents="a.md")


def test_a_retriever_or_a_function_that_searches_is_a_target(tmp_path):
    found = [chunk("b.md"), chunk("a.md")]
    cases = [oae.Case("q", expected="An answer.", expected_documents={"a.md": 2, "c.md": 1})]
    oae.Dataset(cases).save(golden := tmp_path / "golden.csv")
    options = {
        "feedbacks": [feedback.recall(k=2), feedback.mrr()],
        "database": tmp_path / "t.duckdb",
    }

    for target in (Listed(documents=found), lambda query: found):
        assert oae.evaluate(target, golden, **options).means == {"recall": 0.5, "mrr": 0.5}
