"""Puts a labelled row through a real graph to get its trace."""

from typing import Any, TypedDict

from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import otel_agent_eval as oae


class State(TypedDict, total=False):
    row: dict[str, Any]
    question: str
    passages: list[str]
    answer: str


@oae.instrument(span_type="retrieval", query_text="question", retrieved_context="passages")
def research(state):
    row = state["row"]
    return {"passages": row.get("contexts") or [row.get("context", "")]}


def answer(state):
    return {"answer": state["row"].get("answer", "")}


RAG = StateGraph(State).add_sequence([research, answer]).add_edge(START, "research").compile()


def rag_trace(row):
    with oae.record(input="question", output="answer") as recording:
        RAG.invoke({"question": row.get("question") or row.get("query") or "", "row": row})
    return recording.trace


def tool_trace(row):
    """An agent that makes the row's tool calls, one in each turn."""
    calls = [call | {"id": str(turn)} for turn, call in enumerate(row["actual"])]

    def agent(state):
        turn = len(state["messages"]) // 2
        return {"messages": [AIMessage("", tool_calls=calls[turn : turn + 1])]}

    tools = [
        StructuredTool(name=name, args_schema={"type": "object"}, func=lambda **_: "done")
        for name in {call["name"] for call in calls}
    ]
    builder = StateGraph(MessagesState).add_node(agent).add_node("tools", ToolNode(tools))
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    graph = builder.add_conditional_edges("agent", tools_condition).compile()
    with oae.record() as recording:
        graph.invoke({"messages": [("user", row["id"])]}, {"recursion_limit": 200})
    return recording.trace
