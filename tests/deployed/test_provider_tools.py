"""Tools that the model's provider runs, and other evidence that a trace does not show."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.conventions.provider_tools import calls_in
from tests.deployed.agents import BIKES, QUESTION, SEARCH, agent, search, talk, verdicts
from tests.support.genai_schemas import check_span
from tests.support.otlp_requests import raw, receive
from tests.support.scripted_model import calls
from tests.support.stored_spans import trace_id

FACT = "The workshop repairs tandems on Fridays."
ASKED = "When are tandems repaired?"
QUERY = {"query": "tandems"}
PAGE = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": FACT}}
HIT = {"type": "web_search_result", "url": "https://a.example", "encrypted_content": "AAAA"}
RUN = {"type": "code_execution_result", "stdout": FACT, "stderr": "", "return_code": 0}
PICTURE = {"type": "image_url", "image_url": {"url": "https://a.example/bike.png"}}


def of_openai(kind, **fields):
    return "openai", [{"type": kind, "id": "id_1", "status": "completed", **fields}]


def of_anthropic(name, content, use="server_tool_use", result=None):
    call = {"type": use, "id": "id_1", "name": name, "input": QUERY}
    kind = result or f"{name}_tool_result"
    return "anthropic", [call, {"type": kind, "tool_use_id": "id_1", "content": content}]


SHOWN = [
    ("file_search", of_openai("file_search_call", queries=["tandems"], results=[{"text": FACT}])),
    (
        "code_interpreter",
        of_openai("code_interpreter_call", code="f()", outputs=[{"type": "logs", "logs": FACT}]),
    ),
    ("hours", of_openai("mcp_call", name="hours", arguments=json.dumps(QUERY), output=FACT)),
    ("web_fetch", of_anthropic("web_fetch", {"type": "web_fetch_result", "content": PAGE})),
    ("bash_code_execution", of_anthropic("bash_code_execution", RUN)),
    (
        "hours",
        of_anthropic("hours", [{"type": "text", "text": FACT}], "mcp_tool_use", "mcp_tool_result"),
    ),
]
HIDDEN = [
    ("web_search", of_openai("web_search_call", action={"type": "search", **QUERY})),
    ("file_search", of_openai("file_search_call", queries=["tandems"])),
    ("web_search", of_anthropic("web_search", [HIT])),
]


def reply(form, text=FACT, *, is_standard=False, **fields):
    provider, blocks = form
    metadata = {"model_provider": provider}
    message = AIMessage([*blocks, {"type": "text", "text": text}], response_metadata=metadata)
    return AIMessage(message.content_blocks if is_standard else message.content, **fields)


def recorded(graph, *messages):
    with oae.record() as recording:
        talk(graph, *messages)
    return recording.traces[-1]


@tool
def book(reference: str):
    """Books a repair."""
    return "Booked."


@pytest.mark.parametrize("is_standard", [False, True])
@pytest.mark.parametrize(("name", "form"), SHOWN + HIDDEN)
def test_a_providers_call_is_a_step_and_its_result_is_evidence(name, form, is_standard):
    graph = agent(SEARCH, reply(form, is_standard=is_standard), tools=[search(BIKES)])

    trace = recorded(graph, ASKED)

    assert trace.trajectory == ["model", "tools", "search", "model", name]
    assert trace.steps[-1].tool_args
    is_shown = (name, form) in SHOWN
    assert trace.steps[-1].output == (FACT if is_shown else None)
    assert verdicts(trace)[0][0] == ("supported" if is_shown else "unsure")


GROUNDED = {"grounding_metadata": {"web_search_queries": ["tandems"]}}


@pytest.mark.parametrize(
    ("fields", "name", "expected"),
    [
        ({"additional_kwargs": {"tool_outputs": SHOWN[0][1][1]}}, "file_search", "supported"),
        ({"additional_kwargs": {"tool_outputs": HIDDEN[0][1][1]}}, "web_search", "unsure"),
        ({"response_metadata": GROUNDED}, "web_search", "unsure"),
        ({"response_metadata": {"model_name": "gpt-4o-search-preview"}}, "web_search", "unsure"),
    ],
)
def test_a_call_that_is_told_of_beside_the_content(fields, name, expected):
    trace = recorded(agent(SEARCH, AIMessage(FACT, **fields), tools=[search(BIKES)]), ASKED)

    assert trace.trajectory == ["model", "tools", "search", "model", name]
    assert verdicts(trace)[0][0] == expected
    assert check_span(next(iter(trace.ancestors(trace.steps[-1]))))


def test_grounding_that_another_tracer_keeps_twice_is_one_call():
    whole = {"generation_info": GROUNDED, "message": {"response_metadata": GROUNDED}}

    assert [call.arguments for call in calls_in(json.dumps(whole))] == [{"queries": ["tandems"]}]


def test_a_shown_result_leaves_an_invention_unsupported(traced):
    trace = traced(talk, agent(reply(SHOWN[0][1], "Every repair comes with a free helmet.")), ASKED)

    assert verdicts(trace)[0][0] == "unsupported"


@pytest.mark.parametrize(
    ("form", "expected"), [(SHOWN[0][1], "supported"), (HIDDEN[0][1], "unsure")]
)
def test_an_earlier_turns_call_still_counts_and_is_no_step_again(form, expected):
    graph = agent(reply(form, "Found it."), SEARCH, FACT, tools=[search(BIKES)])

    trace = recorded(graph, "Look up the workshop.", ASKED)

    assert trace.trajectory == ["model", "tools", "search", "model"]
    assert verdicts(trace)[0][0] == expected


def test_with_only_hidden_results_there_is_no_score_and_no_finding():
    provider, blocks = HIDDEN[0][1]
    again = [block | {"id": f"id_{number}"} for number in range(3) for block in blocks]
    trace = recorded(agent(reply((provider, again))), ASKED)

    score = feedback.groundedness()(trace)

    assert trace.trajectory == ["model", *["web_search"] * 3]
    assert (score.status, score.details["claims"][0]["verdict"]) == ("skipped", "unsure")
    assert "does not show" in score.reason
    assert oae.findings(trace, [score]) == []


def test_a_providers_call_that_failed_is_an_error_that_the_run_got_over(traced):
    failed = of_anthropic("web_search", {"type": "error", "error_code": "max_uses_exceeded"})

    trace = traced(talk, agent(reply(failed, "I could not search.")), ASKED)

    assert traced.findings(trace) == [("handled_error", "web_search", "model")]


GENAI_PARTS = [
    {"type": "server_tool_call", "id": "1", "name": "hours", "server_tool_call": QUERY},
    {"type": "server_tool_call_response", "id": "1", "server_tool_call_response": {"output": FACT}},
]
GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": GENAI_PARTS}]),
}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": FACT,
    "output.value": json.dumps({"output": SHOWN[2][1][1]}),
}


@pytest.mark.parametrize("attributes", [GENAI, OPENINFERENCE])
def test_another_tracers_reply_gives_one_call_however_often_it_is_sent(store, attributes):
    trace = receive(store, [raw(attributes=attributes)]).trace(trace_id(1))
    receive(store, trace.spans)  # as an export that is imported again

    assert store.trace(trace_id(1)) == trace
    assert store.sql("SELECT trajectory FROM records") == [{"trajectory": ["hours"]}]
    assert (trace.steps[0].tool_args, trace.steps[0].output) == (QUERY, FACT)


def test_a_reply_that_two_tracers_report_gives_one_call(store):
    spans = [raw(attributes=GENAI, scope="a"), raw(1, 2, parent=1, attributes=GENAI, scope="b")]

    assert receive(store, spans).sql("SELECT trajectory FROM records") == [
        {"trajectory": ["hours"]}
    ]


@pytest.mark.parametrize(
    ("attached", "expected"),
    [
        (PICTURE, "unsure"),
        ({"type": "file", "file_id": "file-1"}, "unsure"),
        ({"type": "document", "source": {"type": "url", "url": "https://a.example/a"}}, "unsure"),
        (PAGE, "unsupported"),
    ],
)
def test_a_claim_about_an_attachment_that_has_no_text_is_unsure(attached, expected):
    graph = agent(SEARCH, "The frame is blue and has a cracked fork.", tools=[search(BIKES)])
    question = HumanMessage([{"type": "text", "text": QUESTION}, attached])

    assert verdicts(recorded(graph, {"messages": [question]}))[0][0] == expected


@pytest.mark.parametrize("source", [None, "picture", "search", "shown"])
def test_an_argument_may_come_from_an_attachment_or_a_providers_result(source):
    request = calls(("book", {"reference": "RX-48213"}))
    found = of_openai("mcp_call", name="repairs", arguments="{}", output="Open: RX-48213")
    if form := {"search": HIDDEN[0][1], "shown": found}.get(source):
        request = reply(form, "", tool_calls=request.tool_calls)
    content = [{"type": "text", "text": "Book my repair."}, *[PICTURE] * (source == "picture")]
    graph = agent(request, "I have booked your repair.", tools=[book])

    score = feedback.conduct()(recorded(graph, {"messages": [HumanMessage(content)]}))

    causes = [each["cause"] for each in score.details["findings"]]
    assert causes == ([] if source else ["invented_argument"])


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_hidden_call_may_have_done_what_the_reply_says(is_hidden):
    said = "I have saved the chart for you."
    answer = reply(of_openai("code_interpreter_call", code="f()"), said) if is_hidden else said
    trace = recorded(agent(answer, tools=[book]), "Save a chart of my repairs.")

    found = oae.findings(trace, [feedback.groundedness()(trace), feedback.conduct()(trace)])

    assert ("false_success" in [each.cause for each in found]) is not is_hidden
