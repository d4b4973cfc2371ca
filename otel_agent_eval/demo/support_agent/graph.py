"""The support agent's graph: a classifier, a refund subgraph and a question-answering subgraph."""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.json import parse_json_markdown
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from otel_agent_eval.demo.resources import ask, text_file
from otel_agent_eval.demo.support_agent.shop import Shop

TOOLS = ("lookup_track", "lookup_album", "lookup_artist")

_MOST_LISTED = 30
_ASK_FOR_DETAILS = (
    "To find your purchase, please give me its invoice number, or your name and phone number."
)


class State(MessagesState, total=False):
    purchase: dict[str, Any]
    followup: str


def build_agent(model: BaseChatModel, shop: Shop, *, habit: str = "frugal") -> Any:
    """`habit` names a file in prompts/ that ends the question-answering prompt."""

    def intent_classifier(
        state: State,
    ) -> Command[Literal["refund_agent", "question_answering_agent"]]:
        intent = ask(model, "support_agent/prompts/intent.txt", _spoken(state)).text.lower()
        return Command(goto="refund_agent" if "refund" in intent else "question_answering_agent")

    def compile_followup(state: State) -> dict[str, Any]:
        return {"followup": state["messages"][-1].text}

    builder = StateGraph(State)
    builder.add_node(intent_classifier)
    builder.add_node("refund_agent", _refund_agent(model, shop))
    builder.add_node("question_answering_agent", _question_answering_agent(model, shop, habit))
    builder.add_node(compile_followup)
    builder.add_edge(START, "intent_classifier")
    builder.add_edge("refund_agent", "compile_followup")
    builder.add_edge("question_answering_agent", "compile_followup")
    return builder.compile(name="support_agent")


def _refund_agent(model: BaseChatModel, shop: Shop) -> Any:
    def gather_info(state: State) -> Command[Literal["lookup", "refund", "__end__"]]:
        reply = ask(model, "support_agent/prompts/gather.txt", _spoken(state))
        purchase = parse_json_markdown(reply.text)
        if purchase.get("invoice_id") or purchase.get("invoice_line_ids"):
            return Command(goto="refund", update={"purchase": purchase})
        if purchase.get("name") and purchase.get("phone"):
            return Command(goto="lookup", update={"purchase": purchase})
        return Command(goto="__end__", update=_saying(_ASK_FOR_DETAILS))

    def lookup(state: State, config: RunnableConfig) -> dict[str, Any]:
        who = {key: state["purchase"].get(key) for key in ("name", "phone", "artist")}
        found = shop.purchases(_thread(config), **who)  # type: ignore[arg-type]
        if not found:
            return _saying("I found no such purchase. Please check your name and phone number.")
        lines = " and ".join(f"invoice line {row['line']} ({row['track']})" for row in found)
        return _saying(f"Your purchases are {lines}. Which would you like refunded?")

    def refund(state: State, config: RunnableConfig) -> dict[str, Any]:
        purchase = state["purchase"]
        lines = purchase.get("invoice_line_ids") or []
        invoice = None if lines else purchase.get("invoice_id")
        paid = shop.refund(_thread(config), invoice=invoice, lines=lines)
        return _saying(
            f"You have been refunded ${paid:.2f}." if paid else "I found nothing to refund."
        )

    builder = StateGraph(State)
    builder.add_node(gather_info)
    builder.add_node(lookup)
    builder.add_node(refund)
    builder.add_edge(START, "gather_info")
    return builder.compile(name="refund_agent")


def _question_answering_agent(model: BaseChatModel, shop: Shop, habit: str) -> Any:
    tools = [_lookup_tool(shop, name.removeprefix("lookup_")) for name in TOOLS]
    with_tools, advice = model.bind_tools(tools), text_file(f"support_agent/prompts/{habit}.txt")

    def agent(state: State) -> dict[str, Any]:
        prompt = "support_agent/prompts/answer.txt"
        return {"messages": [ask(with_tools, prompt, state["messages"], habit=advice)]}

    builder = StateGraph(State)
    builder.add_node(agent)
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "agent")
    builder.add_conditional_edges("agent", tools_condition)
    builder.add_edge("tools", "agent")
    return builder.compile(name="question_answering_agent")


def _lookup_tool(shop: Shop, kind: str) -> BaseTool:
    @tool(
        f"lookup_{kind}", description=f"Counts and lists the {kind}s that match every name given."
    )
    def lookup(
        track: str | None = None, album: str | None = None, artist: str | None = None
    ) -> dict[str, Any]:
        names = [row[kind] for row in shop.tracks(track, album, artist)]
        names = names if kind == "track" else list(dict.fromkeys(names))
        return {"count": len(names), "names": names[:_MOST_LISTED]}

    return lookup


def _spoken(state: State) -> list[Any]:
    """The chat without its tool calls, which a model that has no tools may refuse."""
    return [m for m in state["messages"] if m.type != "tool" and not getattr(m, "tool_calls", None)]


def _saying(text: str) -> dict[str, Any]:
    return {"messages": [AIMessage(text)]}


def _thread(config: RunnableConfig) -> str:
    return str(config.get("configurable", {}).get("thread_id"))
