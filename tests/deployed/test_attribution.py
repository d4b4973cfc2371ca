"""A record says whose run it was, and where."""

import asyncio
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent

import otel_agent_eval as oae
from otel_agent_eval.conventions.attribution import MAX_LABEL, MAX_METADATA, MAX_TAGS, from_config
from otel_agent_eval.conventions.reading import read_span
from tests.deployed.agents import BIKES, QUESTION, SEARCH, search
from tests.support.otlp_requests import raw, recorded_spans
from tests.support.scripted_model import ScriptedModel
from tests.support.tracing import Sent, probe

pytestmark = pytest.mark.quick


ASKED = {"messages": [("user", QUESTION)]}
CONFIG = {"metadata": {"user_id": "u7", "plan": "gold"}, "tags": ["beta"]}


def helpdesk(name="helpdesk"):
    model = ScriptedModel(reply=lambda said: BIKES if said[-1].type == "tool" else SEARCH)
    return create_agent(model.with_config(tags=["of one step"]), [search(BIKES)], name=name)


def who(trace):
    return trace.user_id, trace.environment, trace.tags, trace.metadata


def test_a_graphs_config_reaches_the_records_view(tmp_path):
    oae.configure(database=tmp_path / "t.duckdb", environment="prod")
    helpdesk().invoke(ASKED, CONFIG | {"configurable": {"thread_id": "t"}})
    helpdesk().invoke(ASKED)
    oae.flush()

    query = "SELECT user_id, environment, tags, metadata FROM records ORDER BY start_time"
    assert oae.Store(tmp_path / "t.duckdb").query(query).rows == [
        ("u7", "prod", ["beta"], '{"plan":"gold"}'),
        (None, "prod", [], "{}"),
    ]


def test_tags_add_up_and_the_innermost_value_wins():
    sent = Sent(environment="prod", tags=["eu"], metadata={"plan": "free", "region": "eu"})
    with oae.record(user_id="u1", environment="canary", tags=["web", "beta"], metadata={"n": 2}):
        helpdesk().invoke(ASKED, CONFIG)

    metadata = {"plan": "gold", "region": "eu", "n": 2}
    assert who(sent.trace) == ("u7", "canary", ["eu", "web", "beta"], metadata)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("user", ["u7", 0, uuid.UUID(int=7)])
def test_the_user_of_langgraphs_memory_is_found(user, is_async):
    config = {"configurable": {"user_id": user, "db_password": "hunter2"}}
    with oae.record() as recording:
        if is_async:
            asyncio.run(helpdesk().ainvoke(ASKED, config))
        else:
            helpdesk().invoke(ASKED, config)

    assert who(recording.trace) == (str(user), None, [], {})


def test_the_run_that_answers_speaks_for_a_request():
    sent = Sent()
    with probe("POST /chat"):
        create_agent(ScriptedModel(reply=lambda _: "ok")).invoke(ASKED, {"tags": ["moderation"]})
        helpdesk().invoke(ASKED, CONFIG)
    assert who(sent.trace) == ("u7", None, ["beta"], {"plan": "gold"})


@pytest.mark.parametrize("run_name", [None, "helpdesk"])
def test_a_decorated_function_takes_those_of_its_graph(run_name):
    @oae.instrument
    def chat(question):
        return helpdesk().invoke(ASKED, CONFIG)["messages"][-1].text

    with oae.record(tags=["web"], run_name=run_name) as recording:
        chat(QUESTION)
    assert who(recording.trace) == ("u7", None, ["web", "beta"], {"plan": "gold"})


def test_a_run_that_never_ends_has_them_too():
    with oae.record() as recording:
        helpdesk().invoke(ASKED, CONFIG)

    killed = oae.Trace([min(recording.trace.spans, key=lambda span: span.end_ns)])
    assert killed.status == "incomplete"
    assert who(killed) == who(recording.trace)


def test_concurrent_requests_keep_their_own():
    sent, graph = Sent(tags=["all"]), helpdesk()

    def request(n):
        return {"messages": [("user", f"{n}")]}, {"tags": [f"t{n}"], "metadata": {"n": n}}

    def in_thread(n):
        with oae.record(user_id=n):
            graph.invoke(*request(n))

    async def in_task(n):
        with oae.record(user_id=n):
            await graph.ainvoke(*request(n))

    async def tasks():
        await asyncio.gather(*map(in_task, range(8, 16)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(in_thread, range(8)))
    asyncio.run(tasks())

    expected = {f"{n}": (f"{n}", None, ["all", f"t{n}"], {"n": n}) for n in range(16)}
    assert {trace.input: who(trace) for trace in sent.traces} == expected


def test_they_are_masked_like_other_text():
    sent = Sent(mask=lambda text: text.replace("ann@example.com", "[email]"))
    metadata = {"user_id": "ann@example.com", "cc": ["ann@example.com"], "api_key": "abc123"}
    helpdesk().invoke(ASKED, {"metadata": metadata, "tags": ["for ann@example.com"]})

    user, _, tags, kept = who(sent.trace)
    assert (user, tags, kept["cc"]) == ("[email]", ["for [email]"], ["[email]"])
    everything = str([span.attributes for span in sent.spans])
    assert "ann@" not in everything
    assert "abc123" not in everything


def test_metadata_is_content():
    sent = Sent(capture_content=False)
    helpdesk().invoke(ASKED, CONFIG)
    assert who(sent.trace) == ("u7", None, ["beta"], {})


def test_they_are_capped_and_any_value_is_safe():
    metadata = {"page": "word " * 100_000, "plan": "gold", 3: object(), "nan": float("nan")}
    tags = [f"t{n}" for n in range(500)]
    with oae.record(user_id="u " * 9999, tags=tags, metadata=metadata) as recording:
        helpdesk().invoke(ASKED)

    user, _, kept_tags, kept = who(recording.trace)
    assert len(user) <= MAX_LABEL
    assert kept_tags == tags[:MAX_TAGS]
    assert len(json.dumps(kept, separators=(",", ":"))) <= MAX_METADATA
    assert (list(kept), kept["plan"]) == (["page", "plan", "3", "nan"], "gold")


@pytest.mark.parametrize(
    "option", [{"tags": "beta"}, {"metadata": ["a"]}, {"user_id": {}}, {"environment": 1}], ids=str
)
def test_a_wrong_type_is_named(option):
    with pytest.raises(TypeError, match=f"{next(iter(option))}="), oae.record(**option):
        pass


OWN = {"user_id": "u7", "plan": "gold", "thread_id": "t", "ls_integration": "langgraph"}
DIALECTS = {
    "openinference": {
        "openinference.span.kind": "CHAIN",
        "metadata": json.dumps(OWN),
        "tag.tags": ("beta",),
    },
    "langsmith": {"langsmith.span.kind": "chain", "langsmith.span.tags": "seq:step:1, beta"}
    | {f"langsmith.metadata.{key}": value for key, value in OWN.items()},
    "openllmetry": {
        "traceloop.span.kind": "workflow",
        "traceloop.entity.input": '{"inputs": "Hi", "tags": ["beta"]}',
    }
    | {f"traceloop.association.properties.{key}": value for key, value in OWN.items()},
    "vercel": {
        "ai.telemetry.metadata.userId": "u7",
        "ai.telemetry.metadata.plan": "gold",
        "ai.telemetry.metadata.tags": ["beta"],
    },
    "langfuse": {
        "user.id": "u7",
        "langfuse.trace.tags": '["beta"]',
        "langfuse.trace.metadata.plan": "gold",
    },
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_other_tracers_attributes_are_read(dialect):
    sent = {"attributes": DIALECTS[dialect], "resource": {"deployment.environment.name": "prod"}}
    assert who(read_span(raw(**sent))) == ("u7", "prod", ["beta"], {"plan": "gold"})
    assert read_span(raw(parent=9, **sent)).user_id == "u7"


@pytest.mark.parametrize("recording", ["openinference", "openllmetry", "langsmith", "trulens"])
def test_what_other_tracers_add_by_themselves_is_left_out(recording):
    assert who(oae.Trace(map(read_span, recorded_spans(recording)))) == (None, None, [], {})


def test_only_the_tags_that_langchain_adds_are_left_out():
    own = ["map:europe", "branch:berlin", "condition:new", "seq:1", "graph:sales"]
    added = ["map:key:a", "branch:2", "branch:default", "condition:1", "seq:step:1", "nostream"]

    assert list(from_config([*own, *added], {}).tags) == own
