"""What a record takes from other tracers' model calls: its texts and its tokens."""

import json
import random
from dataclasses import replace

import pytest

from otel_agent_eval.conventions.dialects import runs
from otel_agent_eval.conventions.reading import read_span
from otel_agent_eval.otlp.requests import LOGS, Rejections
from otel_agent_eval.service.ingest import IngestBuffer
from tests.support.otlp_requests import raw, receive, recorded_spans
from tests.support.stored_spans import EPOCH_NS, trace_id

AGENT = {"gen_ai.operation.name": "invoke_agent"}
CHAT = {"gen_ai.operation.name": "chat"}
USAGE = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20}
CALLS_A_TOOL = {"content": "Let me look.", "tool_calls": [{"function": {"name": "look"}}]}


def call(number, asked, said, parent=1):
    reply = {"role": "assistant"} | (said if isinstance(said, dict) else {"content": said})
    messages = {
        "gen_ai.input.messages": json.dumps([{"role": "user", "content": asked}]),
        "gen_ai.output.messages": json.dumps([reply]),
    }
    return raw(1, number, parent=parent, attributes=CHAT | messages, end_ns=EPOCH_NS + 100 + number)


def record(store, *fields):
    """As SQL and Python both give them."""
    (row,) = store.query(f"SELECT {', '.join(fields)} FROM records").rows
    assert row == tuple(getattr(store.trace(trace_id(1)), name) for name in fields)
    return row


@pytest.mark.parametrize("outer", [{}, AGENT], ids=["a web request", "an agent"])
@pytest.mark.parametrize(
    ("calls", "answer"),
    [
        (
            [call(2, "When?", "ferry times"), call(3, "Given this: ... When?", "At nine.")],
            "At nine.",
        ),
        ([call(2, "When?", "At nine."), call(3, "At nine.", '{"is_safe": true}')], "At nine."),
        ([call(2, "When?", CALLS_A_TOOL), call(3, "When?", '{"time": 9}')], '{"time": 9}'),
        ([call(2, "When?", "I will plan."), call(3, "When?", CALLS_A_TOOL)], None),
        ([call(2, "When?", "<think>Hm.</think>\nAt nine.")], "At nine."),
        ([call(2, "When?", "[REDACTED]")], None),
    ],
    ids=["two steps", "a guardrail", "structured", "unfinished", "reasoning", "withheld"],
)
def test_the_first_call_has_the_question_and_the_last_the_answer(store, outer, calls, answer):
    receive(store, [raw(attributes=outer), *calls])

    assert record(store, "input", "output") == ("When?", answer)


def test_a_failed_run_has_no_answer_whatever_its_model_said(store):
    receive(store, [raw(attributes=AGENT, status_code=2), call(2, "When?", "At nine.")])

    assert record(store, "input", "output", "status") == ("When?", None, "error")


def test_a_call_after_the_agent_ended_is_not_its_answer(store):
    agent = raw(1, 2, parent=1, attributes=AGENT, end_ns=EPOCH_NS + 200)
    title = replace(
        call(4, "Name this chat", "Ferries"), start_ns=EPOCH_NS + 300, end_ns=EPOCH_NS + 400
    )
    receive(store, [raw(), agent, call(3, "When?", "At nine.", parent=2), title])

    assert record(store, "input", "output") == ("When?", "At nine.")


@pytest.mark.parametrize(
    "sent",
    [
        "[]",
        "{}",
        "__REDACTED__",
        "Result(text='At', n=1)",
        "<app.Reply object at 0x7f>",
        '{"a": "cu',
    ],
)
def test_what_holds_no_text_is_null(sent):
    values = {"openinference.span.kind": "CHAIN", "input.value": sent, "output.value": sent}

    span = read_span(raw(attributes=values))

    assert (span.record_input, span.record_output) == (None, None)


@pytest.mark.parametrize("dialect", ["openinference", "openllmetry", "langsmith"])
def test_the_state_of_an_interrupted_graph_is_no_answer(store, dialect):
    receive(store, recorded_spans(f"{dialect}.shapes"))

    rows = store.sql("FROM records WHERE input = 'Book a ferry' ORDER BY start_time")

    assert [row["output"] for row in rows] == [None, "Booked."]
    traces = store.traces(row["trace_id"] for row in rows)
    assert [(trace.paused, trace.output) for trace in traces] == [(True, None), (False, "Booked.")]


@pytest.mark.parametrize(
    ("between", "tokens"),
    [([{}], 100), ([{}] * 6, 100), ([{"gen_ai.operation.name": "execute_tool"}, {}], 200)],
    ids=["a request", "a gateway", "a tool with a model of its own"],
)
def test_usage_that_is_repeated_above_plain_spans_counts_once(store, between, tokens):
    chain = [CHAT | USAGE, *between, CHAT | USAGE]
    receive(store, [raw(1, n, parent=n - 1 or None, attributes=a) for n, a in enumerate(chain, 1)])

    assert record(store, "input_tokens", "n_model_calls") == (tokens, tokens // 100)


AGENTS_WITH_USAGE = {
    "genai": AGENT | USAGE,
    "openinference": {
        "openinference.span.kind": "AGENT",
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 20,
    },
    "openllmetry": {"traceloop.span.kind": "agent", **USAGE},
    "langsmith": {"langsmith.span.kind": "chain", **USAGE},
    "vercel": {
        "ai.operationId": "ai.generateText",
        "ai.usage.inputTokens": 100,
        "ai.usage.outputTokens": 20,
    },
    "pydantic_ai": {
        "pydantic_ai.all_messages": "[]",
        "gen_ai.aggregated_usage.input_tokens": 100,
        "gen_ai.aggregated_usage.output_tokens": 20,
    },
}


@pytest.mark.parametrize("dialect", AGENTS_WITH_USAGE)
def test_an_agents_usage_counts_once_whatever_its_calls_report(store, dialect):
    agents = [raw(trace, attributes=AGENTS_WITH_USAGE[dialect]) for trace in (1, 2, 3)]
    calls = [raw(2, 2, parent=1, attributes=CHAT), raw(3, 2, parent=1, attributes=CHAT | USAGE)]
    receive(store, [*agents, *calls])

    assert store.query("SELECT input_tokens, output_tokens FROM records").rows == [(100, 20)] * 3
    assert [store.trace(trace_id(n)).input_tokens for n in (1, 2, 3)] == [100] * 3


@pytest.mark.parametrize(
    ("inside", "tokens"),
    [(None, 200), (CHAT, 200), (CHAT | {"gen_ai.usage.input_tokens": 70}, 170)],
    ids=["a remote agent", "its call reports nothing", "its call reports"],
)
def test_an_agents_usage_counts_beside_another_agents_calls(store, inside, tokens):
    def at(number, parent, attributes, start, end):
        times = {"start_ns": EPOCH_NS + start, "end_ns": EPOCH_NS + end}
        return raw(1, number, parent=parent, attributes=attributes, **times)

    spans = [at(1, None, AGENT | USAGE, 0, 9), at(2, 1, CHAT | USAGE, 1, 2)]
    spans.append(at(3, 1, AGENT | USAGE, 3, 8))
    if inside:
        spans += [at(4, 3, {"gen_ai.operation.name": "plan"}, 4, 7), at(5, 4, inside, 5, 6)]
    receive(store, spans)

    assert record(store, "input_tokens", "n_model_calls") == (tokens, 2)


def test_sql_and_python_bill_random_trees_alike(store):
    draw, kinds = random.Random(1), [{}, CHAT, CHAT | USAGE, AGENT, AGENT | USAGE, AGENT | USAGE]

    def any_span(trace, number):
        start = EPOCH_NS + draw.randrange(9)
        times = {"start_ns": start, "end_ns": start + draw.randrange(5)}
        parent = draw.randrange(number) or None
        return raw(trace, number, parent=parent, attributes=draw.choice(kinds), **times)

    receive(store, [any_span(trace, number) for trace in range(1, 300) for number in range(1, 7)])

    rows = store.query("SELECT trace_id, input_tokens, n_model_calls FROM records").rows
    traces = store.traces(row[0] for row in rows)
    assert len(rows) > 290
    assert rows == [(each.trace_id, each.input_tokens, each.n_model_calls) for each in traces]


def logged(store, *records, span=1):
    request, intake, rejections = LOGS.request(), IngestBuffer(store), Rejections()
    listed = request.resource_logs.add().scope_logs.add().log_records
    ids = {"trace_id": (1).to_bytes(16), "span_id": span.to_bytes(8)}
    for name, body in records:
        listed.add(event_name=name, time_unix_nano=EPOCH_NS + 5, body={"string_value": body}, **ids)
    intake.add(LOGS, request, 0, rejections)
    intake.write()
    return rejections


def test_log_records_of_one_instant_keep_their_order_and_are_masked(store):
    turns = [("user", "Yes"), ("assistant", "Sure?"), ("user", "Yes"), ("assistant", "When?")]
    said = [(f"gen_ai.{role}.message", json.dumps({"content": text})) for role, text in turns]
    key = "sk-" + "a1B2" * 12
    logged(store, *said, ("gen_ai.user.message", f"Now, with {key}"), ("gen_ai.choice", "Done."))
    receive(store, [raw(attributes=CHAT)])

    assert record(store, "input", "output") == ("Now, with [REDACTED]", "Done.")
    assert [tuple(turn.values()) for turn in store.trace(trace_id(1)).history] == turns
    assert key not in str(store.sql("FROM _spans_written"))


def test_a_message_that_names_no_span_is_rejected(store):
    assert "needs the trace id and span id" in str(logged(store, ("gen_ai.choice", "Hi"), span=0))


@pytest.mark.parametrize(
    ("text", "is_prose"),
    [
        ('{"error": "card_declined"} what does this mean?', True),
        ("DataFrame(data=rows) builds the table you want.", True),
        ("StopEvent(result='At nine (or so) we leave')", False),
        ("StopEvent(result='Fine :) see you')", False),
        ('{"answer": "At nine (or so) we lea', False),
    ],
)
def test_prose_that_begins_like_a_repr_is_kept(text, is_prose):
    assert runs.readable(text) == (text if is_prose else None)
