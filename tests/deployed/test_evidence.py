"""Evidence is what the model was given that no model wrote."""

import json

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.deployed.agents import (
    BIKES,
    HELMETS,
    QUESTION,
    SEARCH,
    WRONG,
    Shelf,
    agent,
    line,
    saying,
    search,
    talk,
    verdicts,
)
from tests.support.scripted_model import calls

PHONE = "The phone line is open from 9 am to 5 pm."


@pytest.mark.parametrize(
    ("reply", "verdict"), [(HELMETS, "supported"), (HELMETS.replace("14", "60"), "unsupported")]
)
def test_a_follow_up_is_judged_by_an_earlier_turns_search(traced, reply, verdict):
    graph = agent(SEARCH, BIKES, reply, tools=[search(BIKES, HELMETS)])

    trace = traced(talk, graph, QUESTION, "and helmets?")

    assert verdicts(trace) == [(verdict, "earlier_turn")]
    assert verdicts(trace, tools=False) == "skipped"


def test_a_search_that_was_trimmed_from_the_prompt_is_no_evidence(traced):
    model = saying(HELMETS)

    def answer(state):
        return {"messages": [model.invoke(state["messages"][-1:])]}

    earlier = [
        ("user", QUESTION),
        SEARCH,
        {"role": "tool", "content": HELMETS, "tool_call_id": "1"},
    ]
    given = {"messages": [*earlier, ("ai", BIKES), ("user", "and helmets?")]}

    trace = traced(talk, line(answer), given)

    assert (verdicts(trace), trace.history) == ("skipped", [])


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize(("reply", "verdict"), [(BIKES, "supported"), (WRONG, "unsupported")])
def test_documents_that_a_node_puts_in_the_prompt_are_evidence(traced, role, reply, verdict):
    index, model = InMemoryVectorStore(DeterministicFakeEmbedding(size=8)), saying(reply)
    index.add_texts([BIKES, PHONE])

    def answer(state):
        question = state["messages"][-1].text
        found = "\n".join(each.page_content for each in index.similarity_search(question))
        prompt = [("system", f"Use this:\n{found}"), ("user", question)]
        if role == "user":
            prompt = f"Context:\n{found}\n\nQuestion: {question}"
        return {"messages": [model.invoke(prompt)]}

    assert verdicts(traced(talk, line(answer), QUESTION)) == [(verdict, "prompt")]


def test_documents_in_a_tools_artifact_are_chunks(traced):
    @tool(response_format="content_and_artifact")
    def find(query: str):
        """Searches."""
        return "Found 1 document.", {"documents": [Document(BIKES)], "took_ms": 3}

    trace = traced(talk, agent(calls(("find", {"query": QUESTION})), BIKES, tools=[find]), QUESTION)

    assert verdicts(trace) == [("supported", "retrieval")]
    assert [c["chunk"] for c in feedback.context_relevance()(trace).details["chunks"]] == [BIKES]


def test_the_prompt_supports_a_fact_that_retrieved_text_is_silent_on(traced):
    graph = agent(SEARCH, f"{BIKES} {PHONE}", tools=[search(BIKES)], system_prompt=PHONE)

    found = verdicts(traced(talk, graph, QUESTION))

    assert found == [("supported", "retrieval"), ("supported", "prompt")]


def test_retrieved_text_outranks_the_prompt_and_the_reason_says_so(traced):
    graph = agent(SEARCH, WRONG, tools=[search(BIKES)], system_prompt=f"Be brief. {WRONG}")

    score = feedback.groundedness()(traced(talk, graph, QUESTION))

    assert score.value < 0.5
    assert "the prompt says so, but the retrieved text contradicts it" in score.reason


def test_a_prompt_of_mere_instructions_is_no_evidence(traced):
    graph = agent("Paris is the capital of France.", system_prompt="Be friendly, and be brief.")

    score = feedback.groundedness()(traced(talk, graph, "What is the capital of France?"))

    assert (score.status, "@instrument" in score.reason) == ("skipped", True)


@pytest.mark.parametrize(
    ("message", "is_supported"),
    [
        ("The bike cost 640 dollars. How long do I have to return it?", True),
        ("The bike cost 640 dollars, how long do I have to return it?", True),
        ("Did the bike cost 640 dollars?", False),
        ("did the bike cost 640 dollars", False),
        ("The bike cost 640 dollars, right?", False),
    ],
)
def test_the_user_supports_what_they_stated_and_not_what_they_asked(traced, message, is_supported):
    graph = agent(SEARCH, "The bike cost 640 dollars.", tools=[search(BIKES)])

    (found,) = verdicts(traced(talk, graph, message))

    assert (found == ("supported", "user")) == is_supported == (found[0] == "supported")


def test_a_check_made_after_the_answer_was_written_is_no_evidence(traced):
    model = saying(HELMETS)

    def answer(state):
        Shelf(texts=[PHONE]).invoke("helmets")
        return {"messages": [model.invoke(state["messages"])]}

    def audit(state):
        Shelf(texts=[HELMETS]).invoke("helmets")

    assert verdicts(traced(talk, line(answer, audit), "Helmets?"))[0][0] == "unsupported"


def test_the_same_chunks_score_the_same_however_they_were_traced(traced):
    chunks = [json.dumps({"item": "bike", "return_days": 30, "note": "Café\nonly"}), HELMETS]
    reply = f"{BIKES} Locks can be returned within 7 days."

    @oae.instrument(span_type="retrieval")
    def look_up(query):
        return chunks

    @oae.instrument
    def plain(question):
        look_up(question)
        return reply

    @tool("search")
    def wrapped(query: str):
        """Searches."""
        return [each.page_content for each in Shelf(texts=chunks).invoke(query)]

    traces = [
        traced(plain, QUESTION),
        traced(talk, agent(SEARCH, reply, tools=[search(*chunks)]), QUESTION),
        traced(talk, agent(SEARCH, reply, tools=[wrapped]), QUESTION),
        oae.Trace.from_texts(input=QUESTION, output=reply, contexts=chunks),
    ]

    assert len({feedback.groundedness()(trace).value for trace in traces} - {None}) == 1


def test_a_claim_is_only_doubted_when_its_evidence_may_have_been_cut(traced):
    oae.configure(exporters=[], max_payload=400)
    graph = agent(SEARCH, PHONE, tools=[search(f"{BIKES} " * 30 + PHONE)])

    score = feedback.groundedness()(trace := traced(talk, graph, QUESTION))

    assert [claim["verdict"] for claim in score.details["claims"]] == ["unsure"]
    assert "cut at the payload cap" in score.reason
    assert traced.diagnosis(trace, score) is None


def test_without_a_model_call_the_states_tool_results_are_evidence(traced):
    def answer(state):
        return {"messages": [AIMessage(HELMETS)]}

    result = {"role": "tool", "content": HELMETS, "tool_call_id": "call_0"}
    given = {"messages": [("user", QUESTION), SEARCH, result, ("ai", BIKES), ("user", "helmets?")]}

    assert verdicts(traced(talk, line(answer), given)) == [("supported", "earlier_turn")]


def test_a_chunk_that_never_reached_the_model_is_no_evidence(traced):
    def answer(state):
        kept, _ = Shelf(texts=[BIKES, PHONE]).invoke(QUESTION)
        return {"messages": [saying(f"{BIKES} {PHONE}").invoke(f"Use: {kept.page_content}")]}

    found = verdicts(traced(talk, line(answer), QUESTION))

    assert [verdict for verdict, _ in found] == ["supported", "unsupported"]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": BIKES}},
        {"type": "search_result", "title": "Returns", "content": [{"type": "text", "text": BIKES}]},
        {"type": "text-plain", "text": BIKES, "mime_type": "text/plain"},
    ],
)
@pytest.mark.parametrize(("reply", "verdict"), [(BIKES, "supported"), (WRONG, "unsupported")])
def test_an_attached_document_is_evidence(traced, block, reply, verdict):
    given = {"messages": [("user", [block, {"type": "text", "text": QUESTION}])]}

    trace = traced(talk, agent(reply), given)

    assert (trace.input, verdicts(trace)) == (QUESTION, [(verdict, "prompt")])


@pytest.mark.parametrize(
    ("reply", "verdict"), [(BIKES, "supported"), ("Bikes cannot be returned.", "unsupported")]
)
def test_a_text_that_the_user_pasted_is_evidence(traced, reply, verdict):
    terms = f"{PHONE} {BIKES} {HELMETS} Refunds go to the card that paid. Sale items are final."

    trace = traced(talk, agent(reply), f"These are the terms of my shop. {terms}\n\n{QUESTION}")

    assert verdicts(trace) == [(verdict, "user")]


def test_a_search_that_the_provider_ran_leaves_a_claim_unsure(traced):
    searched = {"type": "server_tool_use", "name": "web_search", "id": "s", "input": {}}
    reply = AIMessage([searched, {"type": "text", "text": PHONE}])

    trace = traced(talk, agent(SEARCH, reply, tools=[search(BIKES)]), "When can I call?")

    assert verdicts(trace)[0][0] == "unsure"


def test_a_transfer_of_money_is_no_handoff(traced):
    @tool
    def transfer_to_savings(amount: int):
        """Moves money."""
        return f"Moved ${amount} to savings."

    request = calls(("transfer_to_savings", {"amount": 50}))
    graph = agent(request, "I moved $500 to savings.", tools=[transfer_to_savings])

    assert verdicts(traced(talk, graph, "Save some money for me")) == [("unsupported", "tool")]
