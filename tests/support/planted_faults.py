"""The demo's data agent with one fault planted in it."""

import json

from otel_agent_eval.demo.data_agent import sources
from otel_agent_eval.demo.data_agent.graph import build_agent
from otel_agent_eval.demo.data_agent.rules import RULES
from otel_agent_eval.demo.models import RuleBasedModel
from otel_agent_eval.demo.resources import text_file

QUESTION = "How long does the warranty on a frame last?"
EXPECTED_PATH = ["planner", "document_researcher", "synthesizer"]


def data_agent(rules=None, **parts):
    """`rules` replace those of "planner", "SQL researcher" or "synthesizer"."""
    return build_agent(RuleBasedModel(rules=RULES | (rules or {})), **parts)


def _plan(*researchers):
    steps = [{"researcher": name, "question": QUESTION} for name in researchers]
    return {"planner": lambda messages: json.dumps({"steps": steps})}


def _index_is_down(question):
    raise ConnectionError("the document index is down")


def _quote_the_last_passage(messages):
    return json.loads(messages[-1].text)["findings"][0]["passages"][-1]


def _and_one_more(question):
    return [sources.search_documents(question)[0], sources.search_documents("dealers")[0]]


# Each builds an agent, to be run as agent.invoke({"question": QUESTION}).
FAULTS = {
    "none": data_agent,
    "failed step": lambda: data_agent(search_documents=_index_is_down),
    "empty retrieval": lambda: data_agent(search_documents=lambda question: []),
    "off-topic retrieval": lambda: data_agent(
        search_documents=lambda question: sources.search_documents("dealers flood")
    ),
    "answer leaves the evidence": lambda: data_agent(
        background=text_file("data_agent/prompts/background.txt")
    ),
    "answer misses the question": lambda: data_agent(
        {"synthesizer": _quote_the_last_passage}, search_documents=_and_one_more
    ),
    "wrong route": lambda: data_agent(_plan("sql_researcher")),
    "loop": lambda: data_agent(_plan(*["document_researcher"] * 5)),
}
