"""Goes from a stored bad run, through a changed prompt and a replay, to a case and a gate.

python feedback/replay_a_bad_run.py
"""

from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import otel_agent_eval as oae
from otel_agent_eval import feedback

REFUNDS = []


@tool
def refund(booking: str) -> str:
    """Refunds a booking."""
    REFUNDS.append(booking)
    return f"Booking {booking} was refunded. The refund is 24 euros."


class ScriptedModel(FakeListChatModel):
    """Stands in for yours. It makes up an amount, unless its prompt says not to."""

    def _call(self, messages, *args, **kwargs):
        if "only what the tools" in messages[0].text:
            return messages[-1].text
        return "Booking B17 was refunded. The refund is 60 euros."


def build(prompt):
    def assistant(state):
        last = state["messages"][-1]
        if last.type == "tool":
            reply = ScriptedModel(responses=[]).invoke([SystemMessage(prompt), *state["messages"]])
        elif last.text == "yes please":  # only the history says which booking is meant
            booking = state["messages"][0].text.split()[-1]
            call = {"name": "refund", "args": {"booking": booking}, "id": "1"}
            reply = AIMessage("", tool_calls=[call])
        else:
            reply = AIMessage("Shall I refund it?")
        return {"messages": [reply]}

    builder = StateGraph(MessagesState).add_node(assistant).add_node("tools", ToolNode([refund]))
    builder.add_edge(START, "assistant").add_conditional_edges("assistant", tools_condition)
    return builder.add_edge("tools", "assistant").compile(InMemorySaver())


if __name__ == "__main__":
    # 1. In production, a conversation is stored and scored.
    oae.configure(app="ferry", version="v1", feedbacks=[feedback.groundedness()])
    graph = build("Be helpful.")
    for text in ("I cannot use booking B17", "yes please"):
        graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "anna"}})
    oae.flush()
    oae.configure(app="ferry", version="v2")

    # 2. Find the bad run, and replay it with a better prompt.
    store = oae.Store()
    (bad, *_) = store.sql(
        "SELECT trace_id FROM records WHERE input = 'yes please' AND version = 'v1'"
    )
    fixed = build("Say only what the tools report.")
    report = oae.replay(fixed, [bad["trace_id"]], feedbacks=[feedback.groundedness()])
    print(oae.compare(report.original, report))

    # 3. Keep the good run as a golden case. It holds the conversation, and the record's id.
    oae.Dataset.from_records([report.runs[0].trace]).save("regressions.jsonl")

    # 4. The gate. `oae.evaluate` would take the same cases, but would refund the booking again.
    feedbacks = [feedback.groundedness(), feedback.correctness(), feedback.trajectory_match()]
    gate = oae.replay(fixed, oae.Dataset.load("regressions.jsonl"), feedbacks=feedbacks)
    gate.require({"groundedness": 0.8, "correctness": 0.8, "trajectory_match": 1})
    print(f"Real refunds: {len(REFUNDS)}")
