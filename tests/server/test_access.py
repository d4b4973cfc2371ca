"""Without a token the server is for this machine. With one, it is for whoever has it."""

import base64

import grpc
import pytest

from otel_agent_eval.model import InputError
from otel_agent_eval.server import runner
from otel_agent_eval.store import Store
from tests.support.otlp_requests import as_protobuf, raw
from tests.support.serving import call, serving

TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    database = tmp_path_factory.mktemp("guarded") / "traces.duckdb"
    with serving(database, env={"OTEL_AGENT_EVAL_TOKEN": TOKEN}) as server:
        yield server


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "ferry.example"])
def test_any_address_but_loopback_needs_a_token(tmp_path, monkeypatch, host):
    monkeypatch.setattr(runner, "_listen", lambda *_: pytest.fail("it went on to listen"))
    where = runner.Listening(host=host, port=0, grpc_port=0, token="")

    with pytest.raises(InputError, match="OTEL_AGENT_EVAL_TOKEN"):
        runner.serve(Store(tmp_path / "traces.duckdb"), where, announce=print)


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer open", TOKEN, "Basic !"])
def test_a_request_without_the_token_stores_nothing(guarded, given):
    answer = guarded.post(as_protobuf(raw(7)), authorization=given)
    with pytest.raises(grpc.RpcError) as refused:
        call(guarded.grpc_port, as_protobuf(raw(7)), metadata=[("authorization", given)])

    assert (answer.status, refused.value.code().name) == (401, "UNAUTHENTICATED")
    assert list(guarded.store.traces([raw(7).trace_id])) == []


def test_the_token_opens_both_ports(guarded):
    password = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()

    guarded.post(as_protobuf(raw(1, 1)), authorization=f"bearer {TOKEN}")
    guarded.post(as_protobuf(raw(1, 2)), authorization=f"Basic {password}")
    call(guarded.grpc_port, as_protobuf(raw(1, 3)), metadata=[("authorization", f"Bearer {TOKEN}")])

    assert len(guarded.store.trace(raw(1).trace_id).spans) == 3


def test_only_the_health_check_needs_no_token(guarded):
    statuses = [guarded.post(None, method="GET", path=path).status for path in ("/healthz", "/")]

    assert statuses == [200, 401]


def test_a_web_page_under_another_name_is_refused_but_an_exporter_is_not(server):
    page = {"host": "ferry.example", "origin": "http://ferry.example"}

    assert server.post(b"", **page).status == 403
    assert server.post(None, method="GET", path="/", host="ferry.example").status == 403
    assert server.post(b"", host="host.docker.internal:4318").status == 200
