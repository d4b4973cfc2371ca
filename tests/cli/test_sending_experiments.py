"""`eval --server`, as CI runs it: with a store of its own and a ci key."""

import json
import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

import otel_agent_eval as oae
from otel_agent_eval.conventions import annotations
from otel_agent_eval.conventions.annotations import Annotation
from otel_agent_eval.conventions.reading import read_batch
from otel_agent_eval.model import InputError
from otel_agent_eval.otlp import encoding
from otel_agent_eval.service import Refusal, experiments, keys, local, uploads
from otel_agent_eval.service.remote import Remote
from tests.support import refund_traffic
from tests.support.command_line import run
from tests.support.otlp_requests import raw
from tests.support.serving import serving

MODULE = "tests.support.refund_traffic"


@oae.detector(version="3")
def third_order(trace, scores):
    if "D3" in trace.input:
        yield oae.Finding("third_order", reason="it is the third")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    store = oae.Store(tmp_path_factory.mktemp("team") / "traces.duckdb")
    live = refund_traffic.run(store, "D1", version="live")
    owner = local(store.path)
    made = {role: keys.create(owner, role, role) for role in ("ingest", "read")}
    made["ci"] = keys.create(owner, "ci", "ci", ("shop",))
    with serving(store.path) as server:
        ci = Remote(server.url, made["ci"])
        yield SimpleNamespace(store=store, url=server.url, keys=made, live=live, ci=ci)
        assert "Traceback" not in server.log()


@pytest.fixture
def evaluate(team, capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_AGENT_EVAL_TOKEN", team.keys["ci"])
    monkeypatch.setenv("OTEL_AGENT_EVAL_DATABASE", str(tmp_path / "ci.duckdb"))

    def evaluate(agent, version, *more, size=2):
        (cases := tmp_path / "golden.csv").write_text(
            "input\n" + "".join(f"Refund D{n} bob\n" for n in range(size))
        )
        given = ["--feedback", f"{MODULE}:conduct", "--app", "shop", "--version", version]
        return run(capsys, "eval", f"{MODULE}:{agent}", cases, *given, *more)

    return evaluate


def contents(store, version):
    views = ("experiments", "experiment_runs", "spans", "findings", "examinations")
    queries = {view: f"FROM {view}" for view in views}
    # A sum's last digit depends on the order of its rows.
    queries["experiments"] = "SELECT * REPLACE (round(cost_usd, 12) AS cost_usd) FROM experiments"
    queries["scores"] = "SELECT s.* EXCLUDE (scored_at) FROM scores s JOIN records USING (trace_id)"
    return {
        view: store.sql(f"{query} WHERE version = ? ORDER BY ALL", [version])
        for view, query in queries.items()
    }


def test_ci_sends_all_of_an_experiment_and_is_gated_by_the_baseline(
    team, evaluate, tmp_path, monkeypatch
):
    monkeypatch.setattr(uploads, "_PART_BYTES", 40_000)
    to_server = ["--server", team.url]
    main = evaluate("honest", "main", *to_server, "--database", tmp_path / "main.duckdb", size=8)
    gate = ["--baseline", "main", "--report", tmp_path / "junit.xml", "--format", "json"]

    good = evaluate("honest", "good", *to_server, *gate, size=8)
    bad = evaluate("lying", "bad", *to_server, *gate, f"--detector={__name__}:third_order", size=8)

    assert (main.code, good.code, bad.code) == (0, 0, 1)
    assert bad.rows[0]["mean"] == 0
    assert "conduct got worse" in bad.err
    assert "conduct got worse" in (tmp_path / "junit.baseline.xml").read_text()
    sent = contents(team.store, "bad")
    assert sent == contents(oae.Store(tmp_path / "ci.duckdb"), "bad")
    assert {"false_success", "third_order"} <= {row["cause"] for row in sent["findings"]}
    assert team.store.sql("SELECT max(records) AS most FROM problems") == [{"most": 1}]


def test_one_that_fails_its_own_gate_is_sent_too(team, evaluate):
    done = evaluate("lying", "failing", "--server", team.url, "--require", "conduct=1")

    assert done.code == 1
    assert len(contents(team.store, "failing")["experiments"]) == 1


def test_a_baseline_needs_no_server(evaluate):
    evaluate("honest", "main", size=8)

    assert "conduct got worse" in evaluate("lying", "pr", "--baseline", "main", size=8).err


def test_nothing_is_lost_if_the_server_is_down(team, evaluate, capsys, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = evaluate("honest", "late", "--server", url, "--report", tmp_path / "report.json")
    first, second = (run(capsys, "send", "late", "--server", team.url) for _ in range(2))

    assert (done.code, first.code, second.code) == (2, 0, 0)
    assert "otel-agent-eval send " in done.err
    assert json.loads((tmp_path / "report.json").read_text())
    assert "already" in second.err
    assert contents(team.store, "late") == contents(oae.Store(tmp_path / "ci.duckdb"), "late")


@pytest.mark.parametrize(
    ("role", "app", "message"),
    [("read", "shop", "needs ci"), ("ingest", "shop", "needs ci"), ("ci", "bank", "only for shop")],
)
def test_a_wrong_key_is_refused_before_the_agent_runs(
    team, evaluate, monkeypatch, tmp_path, role, app, message
):
    monkeypatch.setenv("OTEL_AGENT_EVAL_TOKEN", team.keys[role])

    done = evaluate("honest", "refused", "--server", team.url, "--app", app)

    assert (done.code, (tmp_path / "ci.duckdb").exists()) == (2, False)
    assert message in done.err


@pytest.fixture
def unsent(evaluate, tmp_path, request):
    evaluate("honest", request.node.name)
    here = local(tmp_path / "ci.duckdb")
    experiment = experiments.named(here, request.node.name)
    rows = here.store.sql("FROM _experiment_runs")
    return here, experiment, list(uploads._packed(here.store, rows))


def test_half_an_experiment_is_no_baseline_and_sending_again_completes_it(team, unsent):
    here, experiment, runs = unsent
    uploads.add_runs(team.ci, experiment, runs[:1])

    with pytest.raises(InputError, match="1 of the experiment's 2 runs"):
        uploads.seal(team.ci, experiment)
    with pytest.raises(Refusal, match="sees no experiment"):
        experiments.outcome(team.ci, experiment.version, experiment.id)
    uploads.send(here, team.ci, experiment)
    assert contents(team.store, experiment.version) == contents(here.store, experiment.version)


def test_spans_that_the_agent_sent_itself_are_no_obstacle(team, unsent):
    here, experiment, runs = unsent
    team.store.add_spans(here.store.trace(runs[0].row["trace_id"]).spans[1:])

    uploads.send(here, team.ci, experiment)

    assert contents(team.store, experiment.version) == contents(here.store, experiment.version)


def test_a_ci_key_changes_nothing_that_is_stored(team, unsent):
    here, experiment, (first, second) = unsent
    uploads.send(here, team.ci, experiment)
    before = [contents(team.store, version) for version in (experiment.version, "live")]
    other = replace(experiment, id="other")
    spans = here.store.trace(first.row["trace_id"]).spans
    as_live = encoding.request(replace(span, trace_id=team.live) for span in spans)
    on_live = uploads.SentRun(
        first.row | {"trace_id": team.live}, as_live.SerializeToString(), [], []
    )
    scoring_live = replace(second, scores=[replace(second.scores[0], trace_id=team.live)])

    for sent, runs, message in [
        (experiment, [first], "cannot change"),
        (other, [first], "not this experiment's"),
        (other, [on_live], "not this experiment's"),
        (other, [scoring_live], "not its own"),
        (other, [replace(first, row=first.row | {"repetition": "x"})], "repetition"),
        (replace(other, kind="replay"), [first], "only an experiment on a dataset"),
    ]:
        with pytest.raises(Refusal, match=message):
            uploads.add_runs(team.ci, sent, runs)
    uploads.seal(team.ci, replace(experiment, version="renamed"))

    assert [contents(team.store, version) for version in (experiment.version, "live")] == before


@pytest.mark.parametrize(("trace", "app", "known"), [(1, "ferry", 1), (2, "shop", 2)])
def test_the_id_of_one_span_gives_a_ci_key_no_live_record(team, unsent, trace, app, known):
    _, experiment, (first, _) = unsent
    live = [raw(trace, n, parent=n - 1 or None, resource={"service.name": app}) for n in (1, 2)]
    team.store.add_spans(read_batch(live)[0])
    copy = replace(live[known - 1], resource={"service.name": "shop"})
    row = first.row | {"trace_id": copy.trace_id}
    sent = uploads.SentRun(row, encoding.request([copy]).SerializeToString(), [], [])

    with pytest.raises(Refusal, match="not this experiment's"):
        uploads.add_runs(team.ci, experiment, [sent])


def test_a_rating_among_its_spans_is_not_stored(team, unsent):
    _, experiment, (first, _) = unsent
    rating = Annotation(
        trace_id=team.live, rating=0.0, note=None, feedback=None, source="reviewer", author="maria"
    )
    extra = encoding.request([annotations.to_span(rating)]).SerializeToString()

    uploads.add_runs(team.ci, experiment, [replace(first, spans=first.spans + extra)])

    assert team.store.sql("FROM annotations") == []


@pytest.mark.parametrize("more", [{}, {"by": "version"}])
def test_a_ci_key_compares_no_live_records(team, more):
    with pytest.raises(Refusal, match=r"sees no experiment|only experiments"):
        experiments.outcome(team.ci, "live", "live", **more)
