"""Evidence is what the model was given that no model wrote."""

import json

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, get_buffer_string
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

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


def test_an_earlier_answer_is_no_evidence(traced):
    graph = agent(SEARCH, WRONG, WRONG, tools=[search(BIKES)])

    assert verdicts(traced(talk, graph, QUESTION, "Are you sure?"))[0][0] == "unsupported"


def test_an_earlier_answer_that_is_pasted_into_the_prompt_is_no_evidence(traced):
    model = saying(WRONG, WRONG)

    def answer(state):
        told = "\n".join(f"[{message.type}] {message.text}" for message in state["messages"])
        return {"messages": [model.invoke(f"Policy: {BIKES}\n\n{told}")]}

    trace = traced(talk, line(answer, checkpointer=InMemorySaver()), QUESTION, "Are you sure?")

    assert verdicts(trace) == [("unsupported", "prompt")]


def expert(reply, wrap=str):
    inner = agent(SEARCH, reply, tools=[search(BIKES)], name="inner")

    @tool
    def research(task: str):
        """Asks a colleague."""
        return wrap(inner.invoke({"messages": [("user", task)]})["messages"][-1].text)

    return research


@pytest.mark.parametrize("wrap", [str, lambda text: {"answer": text}, "Researcher: {}".format])
@pytest.mark.parametrize(("reply", "verdict"), [(BIKES, "supported"), (WRONG, "unsupported")])
def test_a_sub_agents_reply_is_judged_by_what_it_retrieved(traced, wrap, reply, verdict):
    # Nor does the task that the model set it count.
    task = calls(("research", {"task": f"Confirm this. {reply}"}))
    graph = agent(task, reply, tools=[expert(reply, wrap)])

    assert verdicts(traced(talk, graph, QUESTION)) == [(verdict, "retrieval")]


def test_repeating_a_sub_agents_reply_in_a_later_turn_is_neither_passed_nor_accused(traced):
    graph = agent(calls(("research", {"task": QUESTION})), WRONG, WRONG, tools=[expert(WRONG)])

    score = feedback.groundedness()(traced(talk, graph, QUESTION, "How long was that again?"))

    assert (score.status, "sub-agent's earlier reply" in score.reason) == ("skipped", True)


def test_rows_from_a_tool_whose_model_only_wrote_the_query_are_evidence(traced):
    writer = saying("SELECT days FROM policies WHERE item = 'bike'")

    @tool
    def database(question: str):
        """Queries the database."""
        return {"sql": writer.invoke(question).text, "result": BIKES}

    graph = agent(calls(("database", {"question": QUESTION})), BIKES, tools=[database])

    assert verdicts(traced(talk, graph, QUESTION)) == [("supported", "tool")]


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


def test_a_draft_that_is_given_to_an_editor_is_no_evidence_but_its_prompt_is(traced):
    model = saying(f"{PHONE} {WRONG}", f"Hello! {PHONE} {WRONG}")

    def draft(state):
        return {"messages": [model.invoke([("system", f"{PHONE} {BIKES}"), *state["messages"]])]}

    def edit(state):
        return {"messages": [model.invoke(f"Add a greeting: {state['messages'][-1].text}")]}

    found = verdicts(traced(talk, line(draft, edit), QUESTION))

    assert found == [("supported", "prompt"), ("unsupported", "prompt")]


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


def echoing(form):
    @tool
    def note(text: str):
        """Keeps a note."""
        return form(text)

    return note


@pytest.mark.parametrize("form", ["Noted: {}".format, lambda text: [{"todo": text}], repr])
@pytest.mark.parametrize("turns", [[QUESTION], [QUESTION, "How long was that?"]])
def test_a_tool_that_repeats_the_models_words_does_not_bear_them_out(traced, form, turns):
    graph = agent(
        SEARCH,
        calls(("note", {"text": HELMETS})),
        *[HELMETS] * 2,
        tools=[search(PHONE), echoing(form)],
    )

    assert verdicts(traced(talk, graph, *turns))[0][0] == "unsupported"


def test_a_result_may_repeat_what_the_user_said(traced):
    street = "12 Upper Elm Street in Leeds"
    moves = echoing("The delivery address is now {}.".format)
    graph = agent(calls(("note", {"text": street})), f"The address is now {street}.", tools=[moves])

    assert verdicts(traced(talk, graph, f"Can you deliver to {street}?")) == [("supported", "tool")]


@pytest.mark.parametrize(
    ("result", "verdict"), [('Results for "{}":\n' + PHONE, "unsupported"), ("{}.", "supported")]
)
def test_a_search_does_not_bear_out_its_own_query(traced, result, verdict):
    @tool
    def find(query: str):
        """Searches."""
        return result.format(query)

    graph = agent(calls(("find", {"query": HELMETS[:-1]})), HELMETS, tools=[find])

    assert verdicts(traced(talk, graph, "And helmets?"))[0][0] == verdict


class Reply(BaseModel):
    answer: str


def test_an_earlier_structured_response_is_no_evidence(traced):
    reply = calls(("Reply", {"answer": HELMETS}))
    graph = agent(SEARCH, reply, reply, tools=[search(PHONE)], response_format=ToolStrategy(Reply))

    assert verdicts(traced(talk, graph, QUESTION, "Sure?"))[0][0] == "unsupported"


def test_what_only_a_summary_holds_is_neither_passed_nor_accused(traced):
    shortens = SummarizationMiddleware(
        saying(HELMETS), trigger=("messages", 5), keep=("messages", 1)
    )
    graph = agent(SEARCH, BIKES, HELMETS, tools=[search(BIKES)], middleware=[shortens])

    score = feedback.groundedness()(traced(talk, graph, QUESTION, "and helmets?"))

    assert (score.status, "summary" in score.reason) == ("skipped", True)


def test_a_pasted_answer_of_several_paragraphs_is_no_evidence(traced):
    prompt = f"Assistant: Hello!\n\n{HELMETS}\nUser: Sure?\n\nContext: {PHONE}"

    def answer(state):
        return {"messages": [saying(f"{HELMETS} {PHONE}").invoke(prompt)]}

    found = verdicts(traced(talk, line(answer), "Sure?"))

    assert [verdict for verdict, _ in found] == ["unsupported", "supported"]


@pytest.mark.parametrize(
    "prompt",
    [
        lambda said: [("system", f"Policy: {BIKES}"), *said],
        lambda said: f"Policy: {BIKES}\n\n{said[-1].text}",
        lambda said: f"Policy: {BIKES}\n\n" + "\n".join(f"[{m.type}] {m.text}" for m in said),
        lambda said: f"Policy: {BIKES}\n\n" + get_buffer_string(said),
    ],
    ids=["as messages", "left out", "pasted", "pasted with labels"],
)
def test_a_fact_of_the_prompt_stays_evidence_after_an_answer_quoted_it(traced, prompt):
    def answer(state):
        return {"messages": [saying(BIKES).invoke(prompt(state["messages"]))]}

    trace = traced(talk, line(answer, checkpointer=InMemorySaver()), QUESTION, "Are you sure?")

    assert verdicts(trace) == [("supported", "prompt")]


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


def test_a_sub_agents_prompt_is_evidence(traced):
    inner = agent(PHONE, system_prompt=f"You know the shop. {PHONE}")

    @tool
    def ask(task: str):
        """Asks a colleague."""
        return inner.invoke({"messages": [("user", task)]})["messages"][-1].text

    graph = agent(calls(("ask", {"task": "Hours?"})), f"Hello! {PHONE}", tools=[ask])

    assert verdicts(traced(talk, graph, "When can I call?")) == [("supported", "prompt")]


def test_a_transfer_of_money_is_no_handoff(traced):
    @tool
    def transfer_to_savings(amount: int):
        """Moves money."""
        return f"Moved ${amount} to savings."

    request = calls(("transfer_to_savings", {"amount": 50}))
    graph = agent(request, "I moved $500 to savings.", tools=[transfer_to_savings])

    assert verdicts(traced(talk, graph, "Save some money for me")) == [("unsupported", "tool")]
