"""Agents that stop in a chosen step. As a program: AGENT, then the options of `configure`."""

import operator
import sys
import threading
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

import otel_agent_eval as oae
from tests.support.scripted_model import ScriptedModel, calls

QUESTION = "Plan a trip to Oslo"


class Trip(TypedDict):
    question: str
    found: Annotated[list, operator.add]
    answer: str


def in_node(wait, question=QUESTION, **config):
    builder = StateGraph(Trip)
    builder.add_node("plan", lambda state: {})
    builder.add_node("flights", lambda state: {"found": ["a flight"]})
    builder.add_node("hotels", lambda state: {"found": [wait() and "a hotel"]})
    builder.add_node("cars", lambda state: {"found": ["a car"]})
    builder.add_node("merge", lambda state: {"answer": "Booked."})
    builder.add_edge(START, "plan")
    for name in ("flights", "hotels", "cars"):
        builder.add_edge("plan", name)
    builder.add_edge(["flights", "hotels", "cars"], "merge")
    builder.compile(name="trip").invoke({"question": question}, config)


def in_tool(wait, question=QUESTION, **config):
    @tool
    def book(city: str):
        """Books a hotel."""
        wait()
        return "Booked."

    def reply(messages):
        return "Booked." if messages[-1].type == "tool" else calls(("book", {"city": "Oslo"}))

    agent = create_agent(ScriptedModel(reply=reply), [book], name="trip")
    agent.invoke({"messages": [("user", question)]}, config)


def in_model(wait, question=QUESTION, **config):
    agent = create_agent(ScriptedModel(reply=lambda messages: wait() and "Booked."), name="trip")
    agent.invoke({"messages": [("user", question)]}, config)


def _for_good():
    print("waiting", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    options = dict(option.split("=", 1) for option in sys.argv[2:])
    oae.configure(show_open_after=float(options.pop("show_open_after", 0.05)), **options)
    globals()[sys.argv[1]](_for_good)
