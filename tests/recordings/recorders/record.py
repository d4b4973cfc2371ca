"""Records what a framework sends over OTLP, so that a new version of it can be tried.

python -m tests.recordings.recorders.record NAME PROGRAM

PROGRAM is a python or a node that has the framework, as each recorder's first lines say. It saves
NAME, of one run, and NAME.shapes, of a conversation with parallel calls, a tool that fails, a
sub-agent and an interrupt. tests/conventions/test_frameworks.py then checks how they are read.
"""

import base64
import gzip
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from otel_agent_eval.otlp.requests import ID_FIELDS, LOGS, TRACES

HERE = Path(__file__).parent
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
RECORDERS = {
    "adk_spans": ("adk_agent.py", LATEST | {CAPTURE: "SPAN_ONLY"}),
    "adk": ("adk_agent.py", LATEST | {CAPTURE: "EVENT_ONLY"}),
    "adk_legacy": ("adk_agent.py", {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1", CAPTURE: "true"}),
    "strands_latest": ("strands_agent.py", LATEST),
    "strands": ("strands_agent.py", {}),
    "vercel7": ("vercel_agent.mjs", {}),
}


def tidied(value):
    """With ids in hex, and without the stack traces that name this machine's folders."""
    if isinstance(value, list):
        return [tidied(v) for v in value if v.get("key") != "exception.stacktrace"]
    if not isinstance(value, dict):
        return value
    is_base64 = lambda key, v: key in ID_FIELDS and v.endswith("=")  # noqa: E731
    return {
        key: base64.b64decode(v).hex() if is_base64(key, v) else tidied(v)
        for key, v in value.items()
    }


class Sink(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.chunks() if self.headers["Transfer-Encoding"] else self.whole()
        if "json" in self.headers["Content-Type"]:
            document = json.loads(body)
        else:
            request = (LOGS if self.path.endswith("logs") else TRACES).request.FromString(body)
            document = MessageToDict(request, use_integers_for_enums=True)
        self.server.lines.append(json.dumps(tidied(document)))
        self.send_response(200)
        self.end_headers()

    def whole(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def chunks(self):
        sizes = iter(lambda: int(self.rfile.readline(), 16), 0)
        return b"".join(self.rfile.read(size + 2)[:-2] for size in sizes)

    def log_message(self, *words):
        pass


def record(name, program):
    script, settings = RECORDERS[name]
    with HTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        for scene, suffix in (("ferry", ""), ("shapes", ".shapes")):
            server.lines = []
            # On standard input, so that node finds its packages in the current folder.
            options = ["--input-type=module"] if script.endswith(".mjs") else []
            subprocess.run(
                [program, *options, "-"],
                input=(HERE / script).read_bytes(),
                env=os.environ | settings | address | {"SCENE": scene},
                check=True,
            )
            packed = gzip.compress("\n".join(server.lines).encode(), mtime=0)
            (HERE.parent / "frameworks" / f"{name}{suffix}.jsonl.gz").write_bytes(packed)


if __name__ == "__main__":
    record(*sys.argv[1:])
