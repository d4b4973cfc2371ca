"""A second agent of the same store, which refunds through a tool, and whose payments can fail."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from otel_agent_eval.demo.resources import ask


def build_self_service(model: BaseChatModel, *, gateway_is_up: bool) -> Any:
    @tool
    def refund_invoice(invoice_id: int) -> dict[str, Any]:
        """Pays an invoice back to the customer's card."""
        if gateway_is_up:
            return {"ok": True, "invoice_id": invoice_id, "status": "refunded"}
        return {"ok": False, "error": "the payment gateway timed out"}

    with_tools = model.bind_tools([refund_invoice])

    def cashier(state: MessagesState) -> dict[str, Any]:
        prompt = "support_agent/prompts/cashier.txt"
        return {"messages": [ask(with_tools, prompt, state["messages"])]}

    builder = StateGraph(MessagesState).add_node(cashier)
    builder.add_node("tools", ToolNode([refund_invoice]))
    builder.add_edge(START, "cashier").add_edge("tools", "cashier")
    return builder.add_conditional_edges("cashier", tools_condition).compile(name="self_service")
