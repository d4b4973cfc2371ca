"""OpenTelemetry's standard variables, and an output that is not UTF-8."""

import os
import subprocess
import sys

import pytest

import otel_agent_eval as oae
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.instrumentation.exporting import endpoint_destination
from tests.support.serving import serving


@pytest.mark.parametrize(("wanted", "is_sent"), [("none", False), ("console, otlp", True)])
def test_the_choice_of_exporter_is_followed(tmp_path, monkeypatch, wanted, is_sent):
    here, there = oae.Store(tmp_path / "here.duckdb"), oae.Store(tmp_path / "there.duckdb")
    with serving(there.path) as server:
        monkeypatch.setenv("OTEL_AGENT_EVAL_DATABASE", str(here.path))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.port}")
        monkeypatch.setenv("OTEL_TRACES_EXPORTER", wanted)
        oae.configure()
        oae.instrument(lambda question: "At nine.")("When?")
        oae.flush()

    assert len(there.sql("FROM records")) == is_sent
    assert is_sent or len(here.sql("FROM records")) == 1


@pytest.mark.parametrize("is_variable", [False, True])
@pytest.mark.parametrize(
    ("port", "protocol", "is_grpc"),
    [(4317, "", True), (43170, "", False), (4317, "http/protobuf", False), (4318, "grpc", True)],
)
def test_one_rule_chooses_the_protocol(monkeypatch, is_variable, port, protocol, is_grpc):
    url = f"http://127.0.0.1:{port}"  # nothing is sent
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url if is_variable else "")

    made = []
    monkeypatch.setattr("otel_agent_eval.instrumentation.otlp_exporters.over_grpc", made.append)

    endpoint_destination(None if is_variable else url, Redactor()).close()

    assert bool(made) == is_grpc


def test_a_table_spells_out_what_its_pipe_cannot_carry(tmp_path):
    store = oae.Store(tmp_path / "traces.duckdb").create()
    query = "SELECT chr(228) || chr(26085) AS word"
    command = [sys.executable, "-m", "otel_agent_eval", "sql", query, "--database", store.path]

    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})

    assert "ä\\u65e5" in shown.decode("cp1252")
