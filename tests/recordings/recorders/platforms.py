"""Records one agent as Langfuse, MLflow and Phoenix trace and export it, in ../platforms.

    pip install langchain langchain-openai pandas pyarrow langfuse mlflow
    pip install arize-phoenix-client openinference-instrumentation-langchain
    python tests/recordings/recorders/platforms.py langfuse   # or mlflow
    python tests/recordings/recorders/platforms.py phoenix PYTHON   # one that has arize-phoenix

Each has five runs of a graph: a plain turn, one with a tool that fails, an interrupt,
its resumption and a crash. Langfuse and MLflow also trace a loop around OpenAI's client. Only the
model is scripted. Phoenix's server starts only with opentelemetry-sdk 1.43.
"""

import gzip
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import openai
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

FOLDER = Path(__file__).parent.parent / "platforms"
QUESTION, ANSWER = "When does the morning ferry leave?", "The morning ferry leaves at 07:40."
NOTICES = ["Bicycles travel free.", 'The "Skarv" sails from Tórshavn,\npier 2.']
SCRIPT = {  # for each question, the calls and then the answer
    QUESTION: ([("timetable", {"route": "harbour"})], ANSWER),
    "And to the island or the moon?": (
        [("timetable", {"route": "island"}), ("timetable", {"route": "moon"})],
        "Only to the island, at 07:40.",
    ),
    "Book it.": ([("book", {"route": "island", "adults": 2})], "It is booked."),
}
SENT = ExportTraceServiceRequest()


class Server(BaseHTTPRequestHandler):
    """The scripted model, and the receiver of spans."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        if self.path.endswith("traces"):
            SENT.MergeFromString(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
            return self.end_headers()
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps(completion(json.loads(body)["messages"])).encode())

    def log_message(self, *words):
        pass


def completion(messages):
    calls, answer = SCRIPT[[each["content"] for each in messages if each["role"] == "user"][-1]]
    message, reason, tokens = {"content": answer}, "stop", (150, 20, 50)
    if messages[-1]["role"] == "user":
        bodies = [{"name": name, "arguments": json.dumps(args)} for name, args in calls]
        listed = [
            {"id": f"call_{len(messages)}_{n}", "type": "function", "function": body}
            for n, body in enumerate(bodies)
        ]
        message, reason, tokens = (
            {"content": None, "tool_calls": listed},
            "tool_calls",
            (100, 10, 0),
        )
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    usage = {
        "prompt_tokens": tokens[0],
        "completion_tokens": tokens[1],
        "total_tokens": tokens[0] + tokens[1],
        "prompt_tokens_details": {"cached_tokens": tokens[2]},
        "completion_tokens_details": {"reasoning_tokens": 4},
    }
    named = {"id": f"chat-{time.time_ns()}", "object": "chat.completion", "created": 1}
    return named | {"model": "gpt-4o-2024-08-06", "choices": [choice], "usage": usage}


def timetable(route: str):
    """Look up the timetable."""
    if route == "moon":
        raise ValueError("no such route")
    return f"The morning ferry leaves the {route} at 07:40."


def book(route: str, adults: int):
    """Book a crossing."""
    return {"booked": interrupt("Book the 07:40?"), "seats": adults}


class Notices(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        if query == "Is it running?":
            raise ConnectionError("the notices are down")
        return [Document(text, metadata={"source": f"n{n}"}) for n, text in enumerate(NOTICES)]


def graph_runs(metadata, callbacks=()):
    tools = [tool(timetable), tool(book)]
    model = ChatOpenAI(model="gpt-4o").bind_tools(tools)

    def research(state):
        Notices().invoke(state["messages"][-1].content)

    def agent(state):
        return {"messages": [model.invoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_sequence([research, agent]).add_edge(START, "research")
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=True)).add_edge("tools", "agent")
    graph = builder.add_conditional_edges("agent", tools_condition).compile(InMemorySaver())
    config = {"configurable": {"thread_id": "0071"}, "metadata": metadata, "tags": ["beta"]}
    config["callbacks"] = list(callbacks)
    for question in SCRIPT:
        graph.invoke({"messages": [("user", question)]}, config)
    graph.invoke(Command(resume="yes"), config)
    with suppress(ConnectionError):
        graph.invoke({"messages": [("user", "Is it running?")]}, config)


def plain_run(traced, question):
    """`traced(kind)` is the platform's decorator."""

    @traced("retriever")
    def notices(query):
        return [{"page_content": text, "metadata": {}} for text in NOTICES]

    notices(question)
    client, messages = openai.OpenAI(), [{"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            result = traced("tool")(timetable)(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def langfuse(address, scratch):
    keys = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}
    os.environ.update(keys, LANGFUSE_HOST=address, LANGFUSE_BASE_URL=address)
    from langfuse import get_client, observe, propagate_attributes
    from langfuse.langchain import CallbackHandler

    graph_runs({"langfuse_user_id": "ines", "langfuse_session_id": "0071"}, [CallbackHandler()])
    import langfuse.openai  # noqa: F401

    @observe()
    def pilot(question):
        with propagate_attributes(user_id="ines", session_id="0072"):
            return plain_run(lambda kind: observe(as_type=kind), question)

    pilot(QUESTION)
    get_client().flush()
    save_sent(f"langfuse{version('langfuse').partition('.')[0]}.pb")


def mlflow(address, scratch):
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_MODEL_CATALOG_URI="",
        MLFLOW_TRACKING_URI=f"sqlite:///{scratch}/mlflow.db",
        MLFLOW_TRACE_ENABLE_OTLP_DUAL_EXPORT="true",
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{address}/v1/traces",
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL="http/protobuf",
    )
    import mlflow

    mlflow.set_experiment("ferry")
    mlflow.langchain.autolog()
    graph_runs({"user_id": "ines"})
    mlflow.openai.autolog()

    @mlflow.trace(span_type="AGENT")
    def pilot(question):
        mlflow.update_current_trace(user="ines", session_id="0072")
        return plain_run(lambda kind: mlflow.trace(span_type=kind.upper()), question)

    pilot(QUESTION)
    mlflow.flush_trace_async_logging()
    mlflow.tracing.provider.provider.get().force_flush()
    save_sent("mlflow.pb")
    traces = mlflow.search_traces(return_type="list")
    save("mlflow.traces.jsonl", "\n".join(trace.to_json() for trace in traces))
    save("mlflow.frame.csv", mlflow.search_traces().to_csv())


# Its gRPC port would listen on every interface, and it would download a sandbox.
PHOENIX = """
from unittest.mock import AsyncMock, MagicMock
import phoenix.server.app as app
app.GrpcServer, app.prefetch_wasm_binary_if_needed = MagicMock(), AsyncMock()
from phoenix.server.main import main
main()
"""


def phoenix(address, scratch, python):
    from openinference.instrumentation import using_attributes
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{address}/v1/traces")))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    with using_attributes(user_id="ines", tags=["beta"]):
        graph_runs({"plan": {"tier": "gold"}})
    count = save_sent("phoenix.pb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"HOST": "127.0.0.1", "PORT": str(port), "WORKING_DIR": scratch}
    settings |= dict.fromkeys(("TELEMETRY_ENABLED", "ALLOW_EXTERNAL_RESOURCES"), "false")
    environment = os.environ | {f"PHOENIX_{name}": value for name, value in settings.items()}
    with subprocess.Popen([python, "-c", PHOENIX, "serve"], env=environment) as server:
        try:
            phoenix_exports(server, f"http://127.0.0.1:{port}", count)
        finally:
            server.terminate()


def phoenix_exports(server, address, count):
    import httpx
    from phoenix.client import Client

    spans, sent, listed = Client(base_url=address).spans, SENT.SerializeToString(), []
    while len(listed) < count and server.poll() is None:
        time.sleep(1)
        with suppress(httpx.HTTPError):
            if sent:
                kind = {"Content-Type": "application/x-protobuf"}
                httpx.post(f"{address}/v1/traces", content=sent, headers=kind).raise_for_status()
            sent, listed = None, spans.get_spans(project_identifier="default", limit=1000)
    save("phoenix.client.json", json.dumps(listed, indent=2))
    for name, path in (("rest", "spans"), ("otlpv1", "spans/otlpv1")):
        page = httpx.get(f"{address}/v1/projects/default/{path}?limit=1000")
        save(f"phoenix.{name}.json", page.text)
    frame = spans.get_spans_dataframe(project_identifier="default")
    save("phoenix.frame.csv", frame.to_csv())
    save("phoenix.frame.jsonl", frame.to_json(orient="records", lines=True, date_format="iso"))
    save("phoenix.frame.json", frame.to_json(date_format="epoch"))
    frame.to_parquet(FOLDER / "phoenix.frame.parquet", compression="zstd")


def without_local_names(text):
    text = re.sub(r"""(?<![\w/:])/(?:[\w.-]+/){2,}(?=[\w.-])""", ".../", text)
    return text.replace(socket.gethostname(), "host")


def save_sent(name):
    scopes = [scope for resource in SENT.resource_spans for scope in resource.scope_spans]
    spans = [span for scope in scopes for span in scope.spans]
    resources = [each.resource for each in SENT.resource_spans]
    for holder in (*resources, *spans, *(event for span in spans for event in span.events)):
        for pair in holder.attributes:
            if pair.value.string_value:
                pair.value.string_value = without_local_names(pair.value.string_value)
    for span in spans:
        span.status.message = without_local_names(span.status.message)
    save(name, SENT.SerializeToString())
    return len(spans)


def save(name, content):
    data = without_local_names(content).encode() if isinstance(content, str) else content
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    FOLDER = FOLDER.resolve()
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as sink, tempfile.TemporaryDirectory() as at:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        local = f"http://127.0.0.1:{sink.server_port}"
        os.environ.update(OPENAI_BASE_URL=local, OPENAI_API_KEY="none", LOGNAME="user")
        os.chdir(at)
        recorders = {"langfuse": langfuse, "mlflow": mlflow, "phoenix": phoenix}
        recorders[sys.argv[1]](local, at, *sys.argv[2:])
