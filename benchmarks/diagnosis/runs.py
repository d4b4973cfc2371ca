"""Plays a labelled exchange through a real agent, whose model says the row's answer."""

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import StructuredTool, create_retriever_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import get_tracer, set_tracer_provider

import otel_agent_eval as oae

SETTINGS = ["one turn", "follow-up", "sub-agent", "web request"]
PROMPT = "You are a customer support assistant. Look things up, and keep your answers short."
THREAD = {"configurable": {"thread_id": "1"}}

set_tracer_provider(TracerProvider())


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])


class Index(BaseRetriever):
    texts: list[str]

    def _get_relevant_documents(self, query, **_):
        return [Document(text) for text in self.texts]


def agent(name, tools, *replies):
    model = Model(name=name, messages=iter(replies))
    return create_agent(model, tools, system_prompt=PROMPT, checkpointer=InMemorySaver())


def call(name, question):
    return AIMessage("", tool_calls=[{"name": name, "args": {"query": question}, "id": name}])


def function_tool(name, function):
    return StructuredTool.from_function(function, name=name, description="Looks it up.")


def say(graph, text):
    return graph.invoke({"messages": [("user", text)]}, THREAD)["messages"][-1].text


def play(row, setting):
    """The trace of the run that gave the row's answer. The model that wrote it is `writer`."""
    question, answer = row["question"], row["answer"]
    if row["tool"]:
        look_up = function_tool("look_up", lambda query: "\n\n".join(row["contexts"]))
    else:
        index = Index(name="index", texts=row["contexts"])
        look_up = create_retriever_tool(index, "look_up", "Searches the help articles.")
    asks = call("look_up", question)
    with oae.record() as recording:
        if setting == "follow-up":
            graph = agent("writer", [look_up], asks, "I have it in front of me now.", answer)
            say(graph, "Could you pull up my case?")
            say(graph, question)
        elif setting == "sub-agent":
            inner = agent("writer", [look_up], asks, answer)
            colleague = function_tool("colleague", lambda query: say(inner, query))
            say(agent("supervisor", [colleague], call("colleague", question), answer), question)
        elif setting == "web request":
            with get_tracer("web").start_as_current_span("POST /chat"):
                say(agent("moderator", [], "safe"), f"Is this message safe? {question}")
                reply = say(agent("writer", [look_up], asks, answer), question)
                say(agent("guard", [], reply), f"Repeat this if it is polite: {reply}")
        else:
            say(agent("writer", [look_up], asks, answer), question)
    return recording.traces[-1]
