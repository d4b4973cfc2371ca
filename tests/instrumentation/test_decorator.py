import asyncio
import functools
import json
from dataclasses import dataclass
from typing import Literal

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

import otel_agent_eval as oae
from otel_agent_eval import instrument
from otel_agent_eval.conventions import keys
from tests.support.graph_shapes import AS_STATE, QUESTION, State, answer, line, research
from tests.support.tracing import Sent, named, outline, probe

pytestmark = pytest.mark.quick


def traced(function, *args, **kwargs):
    with oae.record() as recording:
        function(*args, **kwargs)
    return recording.trace


def test_a_decorated_function_starts_a_record():
    @instrument(span_type="retrieval")
    def search(limit, query):
        return [Document("First."), "Second.", {"text": "Third.", "score": 0.4}]

    @instrument
    def ask(question, style="plain"):
        return search(3, question)[1]

    trace = traced(ask, QUESTION)

    assert (outline(trace), trace.input, trace.output) == ("ask(search)", QUESTION, "Second.")
    assert named(trace, "search").query_text == QUESTION
    assert named(trace, "search").retrieved_context == ["First.", "Second.", "Third."]


def test_methods_of_every_kind():
    class Library:
        @instrument(query_text=str.upper, retrieved_context=lambda found: found["hits"])
        def search(self, query):
            return {"hits": [query], "took": 3}

        @instrument
        @classmethod
        def by_class(cls, text):
            return text * 2

        @instrument
        @staticmethod
        def unbound(text):
            return text * 3

    span = traced(Library().search, "ferry").spans[0]
    assert (span.span_type, span.query_text, span.record_input) == ("retrieval", "FERRY", "ferry")
    assert span.retrieved_context == ["ferry"]
    assert traced(Library.by_class, "a").output == "aa"
    assert traced(Library().unbound, "a").output == "aaa"


def test_a_partial_and_a_callable_object_are_nodes():
    class Answerer:
        async def __call__(self, state, config: RunnableConfig):
            return {"answer": config["configurable"]["reply"]}

    def find(state, shelf):
        return {"passages": [shelf]}

    graph = line(
        ("find", instrument(span_type="retrieval")(functools.partial(find, shelf="top"))),
        ("say", instrument(span_type="generation")(Answerer())),
    )
    trace = traced(asyncio.run, graph.ainvoke(AS_STATE, {"configurable": {"reply": "Nine."}}))

    assert (outline(trace), trace.output) == ("graph(find say)", "Nine.")
    assert named(trace, "find").retrieved_context == ["top"]
    assert named(trace, "say").span_type == "generation"


def test_the_query_is_read_before_the_call_changes_it():
    @instrument(query_text="question", retrieved_context="passages")
    def rewrite(state):
        state["question"] = "changed"
        return Command(update={"passages": ["Found."]})

    span = traced(rewrite, dict(AS_STATE)).spans[0]

    assert (span.query_text, span.retrieved_context) == (QUESTION, ["Found."])


def test_a_node_keeps_its_injection_and_its_edges():
    @dataclass
    class Context:
        user: str

    @instrument(span_type="tool")
    def plan(
        state, config: RunnableConfig, runtime: Runtime[Context], store: BaseStore
    ) -> Command[Literal["answer"]]:
        store.put(("seen",), runtime.context.user, {"tags": config["configurable"]["colour"]})
        return Command(goto="answer")

    memory = InMemoryStore()
    builder = StateGraph(State, context_schema=Context).add_node(plan).add_node(answer)
    graph = builder.add_edge(START, "plan").compile(store=memory, name="graph")
    trace = traced(
        graph.invoke, AS_STATE, {"configurable": {"colour": "red"}}, context=Context("u1")
    )

    assert outline(trace) == "graph(answer plan)"
    assert memory.get(("seen",), "u1").value == {"tags": "red"}
    assert ("plan", "answer") in {(edge.source, edge.target) for edge in graph.get_graph().edges}
    assert list(named(trace, "plan").tool_args) == ["state"]


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def test_stacked_decorators_hide_no_subgraph_and_add_no_span():
    inner = line(research, name="inner")

    @instrument(span_type="agent")
    @passing_through
    def team(state):
        return inner.invoke(state)

    graph = line(team, passing_through(instrument(span_type="generation")(answer)))
    trace = traced(graph.invoke, AS_STATE)

    assert [name for name, _ in graph.get_subgraphs()] == ["team"]
    assert [span.name for span in trace.spans if span.scope == keys.SCOPE] == [
        *("graph", "team", "inner", "research", "answer")
    ]
    assert named(trace, "answer").span_type == "generation"


def test_a_function_that_a_node_calls_has_its_own_span_each_time():
    @instrument(span_type="retrieval", name="look")
    def search(query):
        return [query]

    def gather(state):
        inner = RunnableLambda(lambda query: search(query), name="lambda")
        return {"passages": search("one") + inner.invoke("two")}

    trace = traced(line(("look", gather)).invoke, AS_STATE)

    assert outline(trace) == "graph(look(lambda(look) look))"
    assert [span.query_text for span in trace.spans if span.query_text] == ["one", "two"]


@pytest.mark.parametrize("order", ["below", "above"])
def test_a_tool_can_be_a_retrieval(order):
    def search(query: str, limit: int = 2) -> list[str]:
        """Searches the timetable."""
        return ["Nine.", "Noon."]

    label = instrument(span_type="retrieval")
    searcher = tool(label(search)) if order == "below" else label(tool(search))
    call = {"type": "tool_call", "name": "search", "id": "c1", "args": {"query": "ferry"}}

    (span,) = traced(searcher.invoke, call).spans

    assert (span.span_type, span.tool_name, span.tool_call_id) == ("retrieval", "search", "c1")
    assert (span.query_text, span.retrieved_context) == ("ferry", ["Nine.", "Noon."])
    assert span.tool_args == {"query": "ferry"}


def test_a_retrievers_own_method_labels_its_span():
    class Shelf(BaseRetriever):
        @instrument(retrieved_context=lambda documents: documents[:1])
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document("Kept."), Document("Not used.")]

    trace = traced(line(("find", lambda s: {"passages": Shelf().invoke("q")})).invoke, AS_STATE)

    assert outline(trace) == "graph(find(Shelf))"
    assert named(trace, "Shelf").retrieved_context == ["Kept."]


def test_a_tools_arguments_are_by_name():
    @instrument(span_type="tool")
    def book(route, seats=1, *stops, config=None, **extras):
        return "booked"

    trace = traced(book, "north", 2, "a", config="window", pets=True)

    assert trace.trajectory == ["book"]
    assert trace.spans[0].tool_args == {
        "route": "north",
        "seats": 2,
        "stops": ["a"],
        "config": "window",
        "pets": True,
    }
    assert trace.spans[0].output == "booked"


def test_attributes_take_the_signature_and_the_keys_of_trulens():
    @instrument(
        span_type="retrieval",
        attributes=lambda ret, exception, *args, **kwargs: {
            "ai.observability.retrieval.query_text": args[0]["question"],
            "retrieved_context": ret["passages"],
            "shelf": kwargs["shelf"],
            "ranks": [1, 2],
            "filter": {"year": 2026},
        },
    )
    def search(state, shelf):
        return {"passages": ["Found."], "other": 1}

    @instrument(attributes={"query_text": "words", "retrieved_context": "return"})
    def short(words):
        return ["Short."]

    span = traced(search, AS_STATE, shelf=7).spans[0]
    assert (span.query_text, span.retrieved_context) == (QUESTION, ["Found."])
    assert (span.attributes["shelf"], span.attributes["ranks"]) == (7, [1, 2])
    assert json.loads(span.attributes["filter"]) == {"year": 2026}
    span = traced(short, "ferry").spans[0]
    assert (span.query_text, span.retrieved_context) == ("ferry", ["Short."])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: instrument(span_type="retreival"), "'retreival' is not one of retrieval, tool"),
        (lambda: instrument("tool"), "Its options are keywords"),
        (lambda: instrument(line(answer)), "graphs and models need no decorator"),
        (lambda: instrument(query_text=3), "query_text= must be a key's name or a function"),
        (lambda: instrument(attributes="x"), "attributes= must be a function"),
        (lambda: instrument(spantype="tool"), "unexpected keyword argument 'spantype'"),
        (lambda: instrument(query_text="qeury")(takes_text), r"not an argument of takes_text\(q"),
    ],
)
def test_a_mistyped_option_fails_where_it_is_written(write, message):
    with pytest.raises((TypeError, ValueError), match=message):
        write()


def takes_text(query: str):
    return query


def test_an_untraced_call_is_only_the_function():
    assert instrument(takes_text)("plain") == "plain"
    with pytest.raises(TypeError, match="missing 1 required positional argument"):
        traced(instrument(takes_text))


@instrument(span_type="generation")
def words():
    with probe("body"):
        yield "At "
        with probe("inner"):
            pass
        yield "nine."


@instrument(span_type="generation", name="words")
async def words_async():
    with probe("body"):
        yield "At "
        with probe("inner"):
            await asyncio.sleep(0)
        yield "nine."


def consume(stop_early):
    for _ in words():
        with probe("consumer"):
            if stop_early:
                break


async def consume_async(stop_early):
    items = words_async()
    async for _ in items:
        with probe("consumer"):
            if stop_early:
                break
    await items.aclose()


@pytest.mark.parametrize("run", [consume, lambda early: asyncio.run(consume_async(early))])
@pytest.mark.parametrize(
    ("stop_early", "tree", "output"),
    [
        (False, "request(consumer consumer words(body(inner)))", "At nine."),
        (True, "request(consumer words(body))", "At "),
    ],
)
def test_a_generators_span_holds_its_body_and_not_its_consumer(
    run, stop_early, tree, output, caplog
):
    sent = Sent()

    with probe("request"):
        run(stop_early)

    assert (outline(sent.trace), sent.trace.output) == (tree, output)
    assert {span.status for span in sent.spans} == {"ok"}
    consumers = [span for span in sent.spans if span.name == "consumer"]
    assert named(sent.trace, "words").end_ns >= consumers[-1].end_ns
    assert caplog.records == []


def test_an_async_generator_that_is_dropped_ends_once_without_error(caplog):
    @instrument
    async def count():
        for number in range(9):
            yield number

    async def leave():
        async for _ in count():
            break

    sent = Sent()
    asyncio.run(leave())

    assert [(span.name, span.status) for span in sent.spans] == [("count", "ok")]
    assert caplog.records == []


def test_a_generator_still_takes_send_and_throw_and_returns():
    @instrument
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"
        return "done"

    sent = Sent()
    items = echo()

    assert [next(items), items.send("hi"), items.throw(KeyError())] == ["ready", "hi", "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(items)
    assert sent.trace.status == "ok"


def test_a_generator_that_raises_is_an_error():
    @instrument(span_type="retrieval")
    def pages(query):
        yield "First."
        raise OSError("gone")

    sent = Sent()
    with pytest.raises(OSError, match="gone"):
        list(pages("ferry"))

    (span,) = sent.spans
    assert (span.status_message, span.query_text) == ("OSError: gone", "ferry")
