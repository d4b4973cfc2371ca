import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry import trace

import otel_agent_eval as oae
from otel_agent_eval import instrument
from otel_agent_eval.conventions import secrets
from otel_agent_eval.conventions.redaction import Redactor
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
    *(start + FILLER for start in ("ya29.", "GOCSPX-", "xapp-1-", "whsec_", "shpat_", "hvs.")),
    *(start + FILLER for start in ("pypi-AgE", "ATATT3", "ntn_", "r8_", "dop_v1_", "pcsk_")),
    f"SG.{FILLER}.{FILLER}",
    f"abc8Q~{FILLER[:34]}",
    f"https://api.telegram.org/bot123456789:AA{FILLER[:33]}/getMe",
    f"Server=db;Uid=shop;Pwd={FILLER};Encrypt=yes",
    f"Server=db;PWD={{a;{FILLER}}};Encrypt=yes",
    f"Server=db;Password=a&b, {FILLER};Encrypt=yes",
    f"pwd={FILLER}",
    f"AccountName=shop;AccountKey={FILLER}/{FILLER}==;EndpointSuffix=core.windows.net",
    f"Endpoint=sb://shop.example/;SharedAccessKeyName=send;SharedAccessKey={FILLER}=",
    f"https://shop.example/1.pdf?sv=2022-11-02&sig={FILLER}%3D&sp=r",
    f"https://shop.example/1.pdf?X-Amz-Expires=60&amp;X-Amz-Signature={FILLER}",
    f"https://shop.example/go?to=a%3Fsv%3D1%26sig%3D{FILLER}",
    f"https://shop.example/api/run?code={FILLER}==",
    "https://hooks." + f"slack.com/services/T0/B0/{FILLER}",
    "https://hooks." + f"slack.com/triggers/T0/1/{FILLER}",
    f"https://discord.com/api/webhooks/123/{FILLER}",
    f"https://shop.webhook.office.com/webhookb2/a-1@b-2/IncomingWebhook/{FILLER}/c-3",
    f"Cookie: theme=dark; session={FILLER}",
    f"curl -s -u admin:{FILLER} https://shop.example",
    f"mysqldump -u root -p{FILLER} shop",
    f"sshpass -p '{FILLER}' ssh shop",
    f"redis-cli -h cache -a {FILLER} ping",
    f"psql --password {FILLER} shop",
    f"CREATE USER shop IDENTIFIED BY '{FILLER}'",
    f"<wsse:Password>{FILLER}</wsse:Password>",
    f"['password' => '{FILLER}']",
    f"SMTP_PASS={FILLER}",
    f"client-key-data: {FILLER}",
    f"My password is {FILLER}",
    json.dumps({"AccountKey": f"{FILLER}==", "pwd": FILLER}),
    json.dumps({"env": [{"name": "DB_PASSWORD", "value": FILLER}]}, indent=2),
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
    "PWD=/home/shop OLDPWD=~/a",
    "Your password is 12-character text. The password is incorrect.",
    "Pass --token followed by the value, or --password $DB_PASSWORD.",
    "https://shop.example/orders?code=SAVE20&key=ORD-1042&sig=1",
    "https://shop.example/o?key=550e8400-e29b-41d4-a716-446655440000",
    "https://hooks.slack.com/services/ is where webhooks begin",
    "hf_hub_download_with_a_very_long_function_name and sk-learn-is-a-library-for-python",
    '{"AccountKey": 1042, "primary_key": "order_id", "pwd": "/srv", "auth": "oauth2"}',
    '{"account_key": "550e8400-e29b-41d4-a716-446655440000", "boarding_pass": "BP-1042"}',
    '{"idempotency_key": "4bf92f3577b34da6a3ce929d0e0e4736", "signature": "J. Doe"}',
    '[{"name": "Gift token", "value": 25}, {"name": "ORDER", "value": "W1042"}]',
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
    for _, pattern, replacement in secrets._RULES:
        assert secrets.may_hold_secret(text) or re.sub(pattern, replacement, text) == text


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
