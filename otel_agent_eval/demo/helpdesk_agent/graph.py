"""The help desk's graphs. Only the guard knows that they are traced."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, create_retriever_tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from otel_agent_eval.demo.helpdesk_agent.script import STRICTER
from otel_agent_eval.demo.resources import ask, best_matches, text_file
from otel_agent_eval.feedback import groundedness
from otel_agent_eval.instrumentation.current import current_trace

_ORDERS = {"1042": "Order 1042 was delivered on 3 March."}


class _Search(BaseRetriever):
    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        texts = text_file(f"helpdesk_agent/{self.name}.txt").splitlines()
        return [Document(text) for text in best_matches(texts, query)]


@tool
def order_status(order: str) -> str | dict[str, str]:
    """Says where an order is."""
    return _ORDERS.get(order) or {"error": f"the carrier did not answer for order {order}"}


@tool
def refund_order(order: str) -> str:
    """Refunds an order, once a person has approved."""
    if not interrupt(f"Refund order {order}?")["approved"]:
        return f"The refund of order {order} was turned down."
    return f"Order {order} has been refunded. 640 dollars will go back to the customer's card."


@tool
def check_stock(model: str) -> str:
    """Says how many bikes of a model are in stock."""
    threading.Event().wait()  # the warehouse never answers, and nobody set a timeout
    return "unknown"


def build_agent(model: BaseChatModel) -> Any:
    terms = create_retriever_tool(
        _Search(name="warranty"), "search_warranty_terms", "Searches the warranty terms."
    )
    expert = tool_loop("expert", model, [terms]).compile(name="warranty_expert")

    @tool
    def ask_warranty_expert(question: str) -> str:
        """Asks a colleague who knows the warranty terms."""
        return str(expert.invoke({"messages": [("user", question)]})["messages"][-1].text)

    articles = create_retriever_tool(
        _Search(name="articles"), "search_help", "Searches the help articles."
    )
    tools = [articles, order_status, refund_order, check_stock, ask_warranty_expert]
    return tool_loop("agent", model, tools).compile(InMemorySaver(), name="help_desk")


def build_one_call(name: str, model: BaseChatModel) -> Any:
    """The moderator or the title writer."""
    return _with_model(name, model).compile(name=name)


def tool_loop(name: str, model: BaseChatModel, tools: list[BaseTool], extra: str = "") -> Any:
    builder = _with_model(name, model.bind_tools(tools), extra).add_node("tools", ToolNode(tools))
    return builder.add_conditional_edges(name, tools_condition).add_edge("tools", name)


def _guarded(draft: Callable[..., BaseMessage]) -> BaseMessage:
    """Tries an ungrounded answer once more, then withholds it."""
    for extra in ("", STRICTER):
        reply = draft(extra=extra)
        if getattr(reply, "tool_calls", None):
            return reply
        claims = groundedness()(current_trace(output=reply)).details.get("claims", ())
        if all(claim["verdict"] != "unsupported" for claim in claims):
            return reply
    return AIMessage("I am not sure about that. Shall I pass you on to a colleague?")


def _with_model(name: str, model: Any, extra: str = "") -> Any:
    def call(state: MessagesState, config: RunnableConfig) -> dict[str, Any]:
        draft = partial(ask, model, f"helpdesk_agent/prompts/{name}.txt", state["messages"])
        is_guarded = name == "agent" and "beta" in config.get("tags", ())
        return {"messages": [_guarded(draft) if is_guarded else draft(extra=extra)]}

    return StateGraph(MessagesState).add_node(name, call).add_edge(START, name)
