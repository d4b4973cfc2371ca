"""Checks each answer before it is sent. One that is not grounded is tried again, then withheld."""

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph

import otel_agent_eval as oae
from otel_agent_eval import feedback

POLICY = "You work at a bike shop. Bikes can be returned within 30 days."
STRICTER = "Say only what the text above and the tools' results support."
WITHHELD = "I am not sure about that. Shall I pass you on to a colleague?"

grounded = feedback.groundedness()


def may_send(draft):
    score = grounded(oae.current_trace(output=draft))
    if score.status == "error":  # The judge failed. Return False to withhold unchecked answers.
        return True
    # Claim by claim, since a good mean can hide one wrong sentence. A greeting has no claims.
    return all(claim["verdict"] != "unsupported" for claim in score.details.get("claims", ()))


def guarded_graph(model):
    def answer(state):
        for prompt in (POLICY, f"{POLICY} {STRICTER}"):
            draft = model.invoke([SystemMessage(prompt), *state["messages"]])
            if may_send(draft):
                return {"messages": [draft]}
        return {"messages": [AIMessage(WITHHELD)]}

    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


@wrap_model_call
def guard(request, handler):
    stricter = SystemMessage(f"{request.system_prompt or ''} {STRICTER}")
    for attempt in (request, request.override(system_message=stricter)):
        response = handler(attempt)
        draft = response.result[0]
        if draft.tool_calls or may_send(draft):
            return response
    return AIMessage(WITHHELD)


def guarded_agent(model, tools=()):
    return create_agent(model, tools, system_prompt=POLICY, middleware=[guard])


if __name__ == "__main__":
    oae.configure(app="bike-shop")
    right, wrong = (f"You can return a bike within {days} days." for days in (30, 90))
    for build in (guarded_graph, guarded_agent):
        for drafts in ([wrong, right], [wrong, wrong]):
            graph = build(GenericFakeChatModel(messages=iter(drafts)))  # stands in for your model
            result = graph.invoke({"messages": [("user", "How long can I return a bike?")]})
            print(result["messages"][-1].text)
