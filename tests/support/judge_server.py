"""A scripted OpenAI-compatible server on loopback, which stands in for a hosted judge."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    content: object = None  # text, or anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    finish_reason: str = "stop"
    refusal: str | None = None
    error: dict = field(default_factory=dict)
    prompt_tokens: int = 1000
    body: bytes | None = None  # in place of all the above but the status


def material(request):
    return json.loads(request["messages"][1]["content"])


def literal_judge(request):
    """Supports a claim that the evidence holds word for word, and rates by shared words."""
    given = material(request)
    if "findings" in json.dumps(request.get("response_format")):  # a review of the whole run
        return Reply({"checks": "All read.", "findings": []})
    rating = _rating(given.get("reference") or given.get("question"), given.get("answer"))
    parts = {}
    if "claims" in given:
        parts["claims"] = [_verdict(claim, given["evidence"]) for claim in given["claims"]]
    if "chunks" in given:
        parts["chunks"] = [
            {"id": c["id"], **_rating(c["query"], c["text"])} for c in given["chunks"]
        ]
    if parts and "answer" in given:
        parts["answer"] = rating
    return Reply(parts or rating)


def _verdict(claim, evidence):
    found = next((piece["id"] for piece in evidence if claim["text"] in piece["text"]), None)
    verdict = "no_claim" if claim["text"].endswith("!") else "supported" if found else "unsupported"
    return {
        "id": claim["id"],
        "reasoning": f"it is {verdict}",
        "evidence_id": found,
        "verdict": verdict,
    }


def _rating(first, second):
    shared = set(str(first).lower().split()) & set(str(second).lower().split())
    return {"reasoning": f"{len(shared)} shared words", "rating": min(len(shared), 3)}


def _body(reply, path):
    if reply.status != 200:
        return {"error": {"message": f"scripted {reply.status}", **reply.error}}
    is_text = reply.content is None or isinstance(reply.content, str)
    text = reply.content if is_text else json.dumps(reply.content)
    common = {"id": "1", "model": "gpt-4o"}
    if path.endswith("/responses"):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = {"type": "message", "id": "1", "role": "assistant", "content": content}
        usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
        return common | {
            "object": "response",
            "status": "completed",
            "output": [output],
            "usage": usage,
        }
    message = {"role": "assistant", "content": text, "refusal": reply.refusal}
    return common | {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "usage": {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": 100,
            "total_tokens": reply.prompt_tokens + 100,
        },
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.script(request)
        body = reply.body or json.dumps(_body(reply, self.path)).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def judge_server(monkeypatch, cache):
    """Points the OpenAI client at a server with `.script` to set and `.requests` to read."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests = literal_judge, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-for-tests")
        monkeypatch.setenv("OTEL_AGENT_EVAL_CACHE", str(cache))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
