"""Parts of agents as people deploy them, around a scripted model."""

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import create_retriever_tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from otel_agent_eval import feedback
from tests.support.scripted_model import ScriptedModel, calls

BIKES = "Bikes can be returned within 30 days."
HELMETS = "Helmets can be returned within 14 days."
WRONG = "Bikes can be returned within 90 days."
QUESTION = "How long do I have to return a bike?"
SEARCH = calls(("search", {"query": QUESTION}))
THREAD = {"configurable": {"thread_id": "t"}}


class Shelf(BaseRetriever):
    texts: list[str]

    def _get_relevant_documents(self, query, **_):
        return [Document(text) for text in self.texts]


def search(*texts):
    return create_retriever_tool(Shelf(texts=list(texts)), "search", "Searches the policies.")


def saying(*replies):
    """A model that gives these replies in turn."""
    remaining = list(replies)
    return ScriptedModel(reply=lambda messages: remaining.pop(0))


def agent(*replies, tools=(), **options):
    return create_agent(saying(*replies), list(tools), checkpointer=InMemorySaver(), **options)


def talk(graph, *messages):
    for message in messages:
        given = {"messages": [("user", message)]} if isinstance(message, str) else message
        graph.invoke(given, THREAD)


def line(*nodes, state=MessagesState, **options):
    builder = StateGraph(state).add_sequence(nodes)
    first = nodes[0][0] if isinstance(nodes[0], tuple) else nodes[0].__name__
    return builder.add_edge(START, first).compile(**options)


def verdicts(trace, **options):
    """Each claim's verdict and the source of its evidence, or the status if there is no value."""
    score = feedback.groundedness(**options)(trace)
    if score.status != "ok":
        return score.status
    return [(claim["verdict"], claim["source"]) for claim in score.details["claims"]]


def triad(trace):
    built = (feedback.groundedness(), feedback.answer_relevance(), feedback.context_relevance())
    return [each(trace) for each in built]


def cause_and_name(found):
    return found and (found[0], found[1].name)


def weather_that(*results):
    remaining = list(results)

    @tool
    def weather(city: str):
        """Gives the weather."""
        return remaining.pop(0)

    return weather


def asks(*cities):
    return [calls(("weather", {"city": city})) for city in cities]


def side_by_side(*nodes):
    builder = StateGraph(MessagesState)
    for number, node in enumerate(nodes):
        builder.add_node(f"node{number}", node).add_edge(START, f"node{number}")
    return builder.compile()
