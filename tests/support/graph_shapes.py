"""Agents in the shapes that people write. Each has a plain span wherever its own code runs."""

import asyncio
import functools
import operator
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, Send
from pydantic import BaseModel

from otel_agent_eval import instrument
from tests.support.scripted_model import ScriptedModel, calls
from tests.support.tracing import probe

QUESTION = "When does the ferry leave?"
ANSWER = "At nine sharp."
AS_STATE = {"question": QUESTION}
AS_MESSAGES = {"messages": [("user", QUESTION)]}


@dataclass
class Shape:
    graph: object
    input: object
    outline: str
    steps: list


class State(TypedDict, total=False):
    question: str
    passages: Annotated[list, operator.add]
    answer: str


class Timetable(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        with probe():
            return [Document("The ferry leaves at nine.")]


def model(reply=lambda messages: ANSWER):
    def probed(messages):
        with probe():
            return reply(messages)

    return ScriptedModel(reply=probed, name="model")


def as_async(function):
    @functools.wraps(function)
    async def body(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    return body


def line(*nodes, state=State, name="graph", **options):
    builder = StateGraph(state).add_sequence(nodes)
    builder.set_entry_point(nodes[0][0] if isinstance(nodes[0], tuple) else nodes[0].__name__)
    return builder.compile(name=name, **options)


def research(state):
    with probe():
        return {"passages": ["The ferry leaves at nine."]}


def answer(state):
    with probe():
        return {"answer": ANSWER}


def rag(kind):
    chain = ChatPromptTemplate([("user", "{question}")]) | model() | StrOutputParser()

    @instrument(span_type="retrieval", query_text="question", retrieved_context="passages")
    @kind
    def look_up(state):
        return {"passages": Timetable().invoke(state["question"])}

    @instrument(span_type="generation")
    @kind
    def reply(state):
        return {"answer": chain.invoke(state)}

    tree = "graph(search(Timetable(probe)) write(RunnableSequence({})))"
    tree = tree.format("ChatPromptTemplate StrOutputParser model(probe)")
    return Shape(line(("search", look_up), ("write", reply)), AS_STATE, tree, ["search", "write"])


def subgraphs(kind):
    inner = line(("research", kind(research)), name="inner")
    called = line(("answer", kind(answer)), name="called")

    def delegate(state):
        with probe("outer"):
            return called.invoke(state)

    async def delegate_async(state):
        with probe("outer"):
            return await called.ainvoke(state)

    graph = line(("team", inner), ("delegate", delegate_async if kind is as_async else delegate))
    tree = "graph(delegate(outer(called(answer(probe)))) team(inner(research(probe))))"
    return Shape(graph, AS_STATE, tree, ["team", "research", "delegate", "answer"])


def sends(kind):
    @instrument(span_type="routing")
    @kind
    def spread(state):
        return [Send("research", state) for _ in range(3)]

    builder = StateGraph(State).add_sequence([kind(research), kind(answer)])
    builder.add_conditional_edges(START, spread, ["research"])
    tree = "graph(answer(probe) research(probe) research(probe) research(probe) spread)"
    return Shape(builder.compile(name="graph"), AS_STATE, tree, ["research"] * 3 + ["answer"])


def handoffs(kind):
    @instrument(span_type="planning")
    @kind
    def plan(state) -> Command[Literal["team"]]:
        return Command(goto="team")

    def hand_back(state):
        return Command(graph=Command.PARENT, goto="answer")

    builder = StateGraph(State).add_node(plan).add_node(kind(answer)).add_edge(START, "plan")
    builder.add_node("team", line(kind(hand_back), name="inner"), destinations=("answer",))
    tree = "graph(answer(probe) plan team(inner(hand_back)))"
    steps = ["plan", "team", "hand_back", "answer"]
    return Shape(builder.compile(name="graph"), AS_STATE, tree, steps)


def _tool_user(kind):
    @tool
    @instrument(span_type="tool")
    @kind
    def fare(route: str) -> str:
        """The fare of a route."""
        with probe():
            return "4 euros"

    def reply(messages):
        if messages[-1].type == "tool":
            return ANSWER
        return calls(("fare", {"route": "north"}), ("fare", {"route": "south"}))

    return model(reply), fare


def tool_node(kind):
    chat, fare = _tool_user(kind)

    def agent(state):
        return {"messages": [chat.invoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node(kind(agent)).add_node(ToolNode([fare]))
    builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition)
    turn = "agent(model(probe) tools_condition)"
    tree = f"graph({turn} {turn} tools(fare(probe) fare(probe)))"
    steps = ["agent", "tools", "fare", "fare", "agent"]
    return Shape(builder.add_edge("tools", "agent").compile(name="graph"), AS_MESSAGES, tree, steps)


def prebuilt(kind):
    chat, fare = _tool_user(kind)
    turn, call = "model(model(probe))", "tools(fare(probe))"
    steps = ["model", "tools", "fare", "tools", "fare", "model"]
    graph = create_agent(chat, [fare], name="graph")
    return Shape(graph, AS_MESSAGES, f"graph({turn} {turn} {call} {call})", steps)


def functional(kind):
    look_up, reply = task(instrument(kind(research))), task(kind(answer))

    def flow(state):
        for future in [look_up(state), look_up(state)]:
            future.result()
        return reply(state).result()

    async def flow_async(state):
        await asyncio.gather(look_up(state), look_up(state))
        return await reply(state)

    flow_async.__name__ = "flow"
    graph = entrypoint()(flow_async if kind is as_async else flow).with_config(run_name="graph")
    tree = "graph(flow(answer(probe) research(probe) research(probe)))"
    return Shape(graph, AS_STATE, tree, ["flow", "research", "research", "answer"])


def retries(kind):
    attempts = []

    def flaky(state):
        attempts.append(1)
        if len(attempts) == 1:
            raise ConnectionError("try again")
        return answer(state)

    policy = RetryPolicy(initial_interval=0, jitter=False)
    builder = StateGraph(State).add_node(instrument(kind(flaky)), retry_policy=policy)
    builder.add_edge(START, "flaky").add_edge("flaky", END)
    tree = "graph(flaky flaky(probe))"
    return Shape(builder.compile(name="graph"), AS_STATE, tree, ["flaky"])


def generator_node(kind):
    def speak(state):
        with probe():
            yield {"messages": [AIMessage(ANSWER)]}

    async def speak_async(state):
        with probe():
            yield {"messages": [AIMessage(ANSWER)]}

    node = instrument(span_type="generation")(speak_async if kind is as_async else speak)
    graph = line(("speak", node), state=MessagesState)
    return Shape(graph, AS_MESSAGES, "graph(speak(probe))", ["speak"])


@dataclass
class DataclassState:
    question: str
    passages: list = field(default_factory=list)
    answer: str = ""


class PydanticState(BaseModel):
    question: str
    passages: list = []
    answer: str = ""


def _with_state(state, kind):
    search = instrument(query_text="question", retrieved_context="passages")(kind(research))
    graph = line(search, kind(answer), state=state)
    tree = "graph(answer(probe) research(probe))"
    return Shape(graph, state(question=QUESTION), tree, ["research", "answer"])


def dataclass_state(kind):
    return _with_state(DataclassState, kind)


def pydantic_state(kind):
    return _with_state(PydanticState, kind)


SHAPES = [
    rag,
    subgraphs,
    sends,
    handoffs,
    tool_node,
    prebuilt,
    functional,
    retries,
    generator_node,
    dataclass_state,
    pydantic_state,
]
