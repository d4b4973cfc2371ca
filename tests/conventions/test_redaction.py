import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry import trace

import otel_agent_eval as oae
from otel_agent_eval import instrument
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.conventions.secrets import may_hold_secret, without_secrets
from tests.support.graph_shapes import ANSWER, AS_STATE, QUESTION, line, model, rag
from tests.support.tracing import Sent, named, probe

pytestmark = pytest.mark.quick


FILLER = "Zq7" * 12  # made up, and joined at run time so that no scanner takes these for real
TOKENS = [
    prefix + FILLER
    for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "AIza", "ghp_", "xoxb-", "hf_", "lsv2_pt_")
] + ["AKIA" + FILLER.upper()[:16], f"eyJ{FILLER}.{FILLER}.{FILLER}"]
SECRETS = [
    *TOKENS,
    f"Authorization: Bearer {FILLER}",
    f"authorization: Basic {FILLER}",
    f"postgres://admin:{FILLER}@db.internal/shop",
    f"https://api.example.com/v1?q=1&api_key={FILLER}&page=2",
    f"DB_PASSWORD={FILLER}",
    f"password: {FILLER}",
    f"{{'client_secret': 'two {FILLER}'}}",
    f'Client(apiKey="{FILLER}")',
    json.dumps({"headers": {"X-Api-Key": FILLER}}),
    json.dumps({"body": json.dumps({"access_token": FILLER})}),
    f"-----BEGIN RSA PRIVATE KEY-----\n{FILLER}\n{FILLER}\n-----END RSA PRIVATE KEY-----",
]
PROSE = [
    "The secret: patience.",
    'She told me the secret: "never give up".',
    "Reset your password: open Settings, then Security.",
    "Password: 12 characters or more",
    "Price per token: $0.002",
    "Each token is about four letters; the bearer of the ticket may board.",
    "a task-oriented-dialogue-system-for-customer-support, built with sk-learn",
    "To get an API key: https://example.com/keys",
    "See https://example.com:8443/a@b or write to help@example.com.",
    "4bf92f3577b34da6a3ce929d0e0e4736 550e8400-e29b-41d4-a716-446655440000",
    '{"max_tokens": 100, "token_count": 7, "next_token": null, "has_password": true}',
    '{"properties": {"password": {"type": "string", "description": "What they typed"}}}',
]


@pytest.mark.parametrize("text", SECRETS)
@pytest.mark.parametrize("wrap", [str, "Failed with {}, twice".format, lambda t: json.dumps([t])])
def test_secrets_are_masked_wherever_they_stand(text, wrap):
    masked = Redactor().text(wrap(text))

    assert FILLER[:9].lower() not in masked.lower()
    assert "[REDACTED]" in masked


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_left_alone(text):
    assert Redactor().text(text) == text


PIECES = st.sampled_from([*SECRETS, *PROSE, " ", "\n", '"', "\\", ":", "=", "token", "Bearer "])
TEXTS = st.lists(PIECES | st.text(max_size=5), max_size=6).map("".join)


@given(TEXTS)
def test_the_quick_scan_misses_nothing_that_would_be_masked(text):
    assert may_hold_secret(text) or without_secrets(text) == text


@given(st.dictionaries(st.sampled_from(["a", "password", "b"]), TEXTS))
def test_masked_json_is_still_json_with_the_same_keys(value):
    assert json.loads(Redactor().text(json.dumps(value))).keys() == value.keys()


def test_no_destination_sees_a_secret_in_any_part_of_any_span(tmp_path):
    sent = Sent(database=tmp_path / "traces.duckdb")
    key = TOKENS[0]

    @instrument(span_type="tool")
    def call(api_key, note):
        with probe(f"GET /?token={key}") as span:
            span.set_attributes({"db.password": "plain", "urls": ["ok", key], "odd": "\ud800"})
            span.add_event("retry", {"header": f"Bearer {FILLER}"})
            span.add_link(span.get_span_context(), {"cookie": FILLER})
            span.set_status(trace.StatusCode.ERROR, f"refused {key}")
        raise PermissionError(f"bad key {key}")

    with oae.record() as recording, pytest.raises(PermissionError, match=key):
        call(note="hello", api_key=FILLER)

    exported = [span.to_json() for span in sent.spans and sent.exporter.get_finished_spans()]
    stored = oae.Store(tmp_path / "traces.duckdb").sql("FROM spans")
    recorded = [(s, s.attributes, s.events, s.links) for s in recording.trace.spans]
    for seen in (exported, stored, recorded):
        assert len(seen) == 2
        assert FILLER not in repr(seen)
        assert "plain" not in repr(seen)
    assert named(sent.trace, "call").tool_args == {"api_key": "[REDACTED]", "note": "hello"}


def test_the_users_mask_sees_each_text_and_no_label():
    sent = Sent(version="v2", mask=lambda text: re.sub(r'\d+|"', "#", text))

    model().invoke('Call "555" now')

    span = named(sent.trace, "model")
    assert sent.trace.input == "Call ### now"
    assert json.loads(span.input)[0]["parts"][0]["content"] == "Call ### now"
    assert (span.version, span.model, span.input_tokens) == ("v2", "gpt-4o-mini", 100)


def test_a_mask_that_raises_withholds_the_text(caplog):
    sent = Sent(mask=lambda text: 1 / 0)

    model().invoke(QUESTION)

    assert QUESTION not in repr([span.attributes for span in sent.spans])
    assert sent.trace.input_tokens == 100
    assert len(caplog.records) == 1


def test_without_content_the_timings_tokens_and_path_remain():
    sent = Sent(capture_content=False)

    def fail(state):
        with probe() as span:
            span.set_attributes({"gen_ai.prompt.0.content": QUESTION, "http.status_code": 200})
            raise ValueError(QUESTION)

    rag(lambda function: function).graph.invoke(AS_STATE)
    with pytest.raises(ValueError, match="ferry"):
        line(fail).invoke(AS_STATE)

    worked, failed = sent.traces
    everything = "".join(span.to_json() for span in sent.exporter.get_finished_spans())
    assert "ferry" not in everything
    assert ANSWER not in everything
    assert (worked.trajectory, worked.input_tokens) == (["search", "write"], 100)
    assert named(failed, "fail").attributes["error.type"] == "ValueError"
    assert named(failed, "probe").attributes == {"http.status_code": 200}
