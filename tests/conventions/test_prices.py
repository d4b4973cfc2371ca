"""A call costs what its provider bills, however it was traced."""

import json

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

import otel_agent_eval as oae
from otel_agent_eval.conventions.prices import cost_usd, set_configured_prices
from otel_agent_eval.conventions.reading import read_span
from otel_agent_eval.model import InputError
from tests.support.judge_server import Reply, judge_server
from tests.support.otlp_requests import raw

pytestmark = pytest.mark.quick


SONNET = "claude-sonnet-4-5"
# Dollars for 100,000 input tokens.
THROUGH_LANGCHAIN = [
    (SONNET, {"cache_creation": 0, "ephemeral_5m_input_tokens": 100_000}, 0.375),
    (SONNET, {"cache_creation": 0, "ephemeral_1h_input_tokens": 100_000}, 0.6),
    (SONNET, {"ephemeral_1h_input_tokens": 50_000, "ephemeral_5m_input_tokens": 50_000}, 0.4875),
    ("gpt-5", {"flex_cache_read": 90_000, "flex": 10_000}, 0.011875),
    ("gpt-5", {"priority_cache_read": 90_000, "priority": 10_000}, 0.0475),
    ("gpt-5", {"cache_read": 90_000}, 0.02375),
]


def reply(model, details):
    counts = {"input_tokens": 100_000, "output_tokens": 0, "total_tokens": 100_000}
    usage = counts | {"input_token_details": details}
    return AIMessage("Hi", usage_metadata=usage, response_metadata={"model_name": model})


@pytest.mark.parametrize(("model", "details", "cost"), THROUGH_LANGCHAIN)
def test_cache_lifetimes_and_tiers_cost_the_same_whoever_traced_langchain(model, details, cost):
    message = reply(model, details)
    with oae.record() as recording:
        GenericFakeChatModel(messages=iter([message])).invoke("Hello")
    langsmith = {
        "langsmith.span.kind": "llm",
        "gen_ai.request.model": model,
        "langsmith.metadata.usage_metadata": json.dumps(message.usage_metadata),
    }
    openinference = {
        "openinference.span.kind": "LLM",
        "llm.model_name": model,
        "llm.token_count.prompt": 100_000,
        "llm.token_count.prompt_details.cache_read": details.get("cache_read"),
        "output.value": json.dumps({"generations": [[{"message": message.to_json()}]]}),
    }

    received = [read_span(raw(attributes=sent)).cost_usd for sent in (langsmith, openinference)]
    assert [recording.trace.cost_usd, *received] == pytest.approx([cost] * 3)


@pytest.mark.parametrize(
    ("model", "provider", "more", "cost"),
    [
        ("amazon.nova-pro-v1:0", "aws.bedrock", {}, 0.08),
        ("us.amazon.nova-pro-v1:0", "strands-agents", {}, 0.08),
        ("llama-3.3-70b-versatile", "groq", {}, 0.059),
        ("llama-3.3-70b-versatile", "groq.chat", {}, 0.059),
        ("llama-3.3-70b-versatile", "openai", {"server.address": "api.groq.com"}, 0.059),
        ("gpt-4o", "azure.ai.openai", {}, 0.25),
        ("models/gemini-2.5-flash", "gcp.gen_ai", {}, 0.03),
        ("grok-3", "x_ai", {}, 0.3),
        (SONNET, "openai", {}, 0.3),
        ("google/gemini-2.5-flash", "openai", {}, 0.03),
        (SONNET, "anthropic", {"gen_ai.usage.cache_write.input_tokens": 100_000}, 0.375),
        ("gpt-5", "openai", {"openai.response.service_tier": "flex"}, 0.0625),
        ("deepseek-r1", "ollama", {}, None),
        ("deepseek-r1", "openai", {}, None),
        ("gpt-4o", "openai", {"server.address": "localhost", "server.port": 11434}, None),
    ],
)
def test_a_received_span_is_priced_by_its_provider(model, provider, more, cost):
    call = {"gen_ai.request.model": model, "gen_ai.provider.name": provider, **more}

    span = read_span(raw(attributes=call | {"gen_ai.usage.input_tokens": 100_000}))

    assert span.cost_usd == pytest.approx(cost)


def test_cached_tokens_that_were_counted_apart_join_the_input():
    counts = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.cache_read_input_tokens": 100_000}

    span = read_span(raw(attributes={"gen_ai.request.model": SONNET, **counts}))

    assert (span.input_tokens, span.cost_usd) == (100_010, pytest.approx(0.03003))


def test_claude_behind_chat_openai_has_its_price_and_its_server(monkeypatch, tmp_path):
    answer = {"model": SONNET, "choices": [{"message": {"role": "assistant", "content": "Hi"}}]}
    answer["usage"] = {"prompt_tokens": 100_000, "completion_tokens": 0}
    with judge_server(monkeypatch, tmp_path) as server, oae.record() as recording:
        server.script = lambda request: Reply(body=json.dumps(answer).encode())
        ChatOpenAI(model=SONNET, base_url=server.url).invoke("Hello")

    assert recording.trace.cost_usd == pytest.approx(0.3)
    assert recording.trace.spans[0].attributes["server.port"] == server.server_port


def test_without_usage_there_is_no_cost():
    assert cost_usd("gpt-4o", None, None) is None


@pytest.fixture
def _usual_prices_after():
    yield
    set_configured_prices({})


@pytest.mark.usefixtures("_usual_prices_after")
def test_your_own_prices_outrank_the_file_and_the_list(tmp_path, monkeypatch):
    in_file = {"Tuned": {"input": 9, "output": 9}, "llama3": {"input": 0, "output": 0}}
    (tmp_path / "prices.json").write_text(json.dumps(in_file), encoding="utf-8-sig")
    monkeypatch.setenv("OTEL_AGENT_EVAL_PRICES", str(tmp_path / "prices.json"))
    own = {"input": 2, "output": 4, "cache_read": 1}
    oae.configure(database=tmp_path / "traces.duckdb", prices={"tuned": own, "gpt-4o": own})

    GenericFakeChatModel(messages=iter([reply("tuned", {"cache_read": 50_000})])).invoke("Hello")
    oae.flush()

    stored = oae.Store(tmp_path / "traces.duckdb").query("SELECT cost_usd FROM records").rows
    assert stored == [(pytest.approx(0.15),)]
    assert cost_usd("gpt-4o-2024-08-06", 10**6, 10**6, cache_write_tokens=10) == pytest.approx(6)
    assert cost_usd("llama3:latest", 10, 10, provider="ollama") == 0


@pytest.mark.parametrize(
    ("prices", "problem"),
    [
        ([1, 2], "for a million tokens"),
        ({"m": {"input": 1}}, 'needs "input" and "output"'),
        ({"m": {"input": 1, "output": 1, "cached": 1}}, "cache_read"),
        ({"m": {"input": "1,5", "output": 1}}, "not a price"),
        ({"m": {"input": -1, "output": 1}}, "not a price"),
    ],
)
def test_a_bad_price_is_refused_at_the_start(prices, problem, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=problem):
        oae.configure(exporters=[], prices=prices)
    (tmp_path / "prices.json").write_text(json.dumps(prices))
    monkeypatch.setenv("OTEL_AGENT_EVAL_PRICES", str(tmp_path / "prices.json"))
    with pytest.raises(InputError, match=f"prices.json.*{problem}"):
        oae.configure(exporters=[])
