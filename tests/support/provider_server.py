"""A server on loopback that gives one scripted reply in OpenAI's and Anthropic's protocols."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = ["It ", "leaves ", "at ", "noon."]
TEXT, THOUGHT = "".join(WORDS), "The timetable says so."
FRESH, CACHED, WRITTEN, REASONING = 1000, 4000, 300, 200  # tokens; WRITTEN includes REASONING
ARGUMENTS = {"route": "harbour"}


@dataclass
class Script:
    ending: str = "stop"  # or "length", or "tool"
    searches: int = 0
    cache_writes: int = 0  # Anthropic's
    running_usage: bool = False  # on every chunk, as vLLM's `continuous_usage_stats` sends it


def chat_completions(model, script):
    def usage(written):
        return {
            "prompt_tokens": FRESH + CACHED,
            "completion_tokens": written,
            "total_tokens": FRESH + CACHED + written,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens_details": {"reasoning_tokens": REASONING},
        }

    def chunk(delta, reason=None, written=WRITTEN):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return head | {
            "choices": [choice],
            "usage": usage(written) if script.running_usage else None,
        }

    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}
    reason = "tool_calls" if script.ending == "tool" else script.ending
    function = {"name": "timetable", "arguments": json.dumps(ARGUMENTS)}
    call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    calls = {"tool_calls": [call]} if script.ending == "tool" else {}
    message = {"role": "assistant", "content": TEXT, **calls}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage(WRITTEN)}
    events = [
        chunk({"role": "assistant", "content": word}, written=REASONING + number)
        for number, word in enumerate(WORDS, 1)
    ]
    events += [chunk(calls), chunk({}, reason), head | {"choices": [], "usage": usage(WRITTEN)}]
    return whole, events


def responses(model, script):
    summary, text = {"type": "summary_text", "text": THOUGHT}, {"text": TEXT, "annotations": []}
    done = {"status": "completed"}
    items = [{"type": "reasoning", "id": "rs_1", "summary": [summary]}]
    actions = [{"type": "search", "query": "ferry"}] * script.searches
    actions += [{"type": "open_page", "url": "https://ferry.example"}] if actions else []
    items += (
        {"type": "web_search_call", "id": f"ws_{number}", "action": action, **done}
        for number, action in enumerate(actions)
    )
    content = [{"type": "output_text", **text}]
    items.append(
        {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **done}
    )
    if script.ending == "tool":
        call = {"call_id": "call_1", "name": "timetable", "arguments": json.dumps(ARGUMENTS)}
        items.append({"type": "function_call", "id": "fc_1", **call, **done})
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "output": []}
    usage = {
        "input_tokens": FRESH + CACHED,
        "output_tokens": WRITTEN,
        "total_tokens": FRESH + CACHED + WRITTEN,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens_details": {"reasoning_tokens": REASONING},
    }
    whole = head | done | {"output": items, "usage": usage}
    if script.ending == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}

    events = [("created", {"response": head | {"status": "in_progress"}})]
    for index, item in enumerate(items):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {
            key: type(item[key])() for key in ("summary", "content", "arguments") if key in item
        }
        events.append(("output_item.added", place | {"item": item | empty}))
        if item["type"] == "reasoning":
            place["summary_index"] = 0
            events.append(
                ("reasoning_summary_part.added", place | {"part": summary | {"text": ""}})
            )
            events.append(("reasoning_summary_text.delta", place | {"delta": THOUGHT}))
        elif item["type"] == "message":
            place["content_index"] = 0
            events += (("output_text.delta", place | {"delta": word}) for word in WORDS)
            events.append(("output_text.done", place | {"text": TEXT}))
        elif item["type"] == "function_call":
            events.append(("function_call_arguments.delta", place | {"delta": item["arguments"]}))
        events.append(("output_item.done", place | {"item": item}))
    events.append((whole["status"], {"response": whole}))
    return whole, [
        {"type": f"response.{kind}", "sequence_number": number, **body}
        for number, (kind, body) in enumerate(events)
    ]


def messages(model, script):
    blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"}]
    for number in range(script.searches):
        use = {"id": f"srvtoolu_{number}", "name": "web_search", "input": {"query": "ferry"}}
        blocks.append({"type": "server_tool_use", **use})
        blocks.append({"type": "web_search_tool_result", "tool_use_id": use["id"], "content": []})
    blocks.append({"type": "text", "text": TEXT})
    if script.ending == "tool":
        blocks.append({"type": "tool_use", "id": "call_1", "name": "timetable", "input": ARGUMENTS})
    reason = {"stop": "end_turn", "length": "max_tokens", "tool": "tool_use"}[script.ending]
    usage = {
        "input_tokens": FRESH,
        "output_tokens": WRITTEN,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": script.cache_writes,
        "output_tokens_details": {"thinking_tokens": REASONING},
        "server_tool_use": {"web_search_requests": script.searches, "web_fetch_requests": 0},
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    ending = {"stop_reason": reason, "stop_sequence": None}

    opening = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [("message_start", {"message": opening})]
    for index, block in enumerate(blocks):
        streamed = [key for key in ("thinking", "signature", "text", "input") if key in block]
        empty = {key: type(block[key])() for key in streamed}
        events.append(("content_block_start", {"index": index, "content_block": block | empty}))
        for key in streamed:
            deltas = [
                {"type": f"{key}_delta", key: p} for p in (WORDS if key == "text" else [block[key]])
            ]
            if key == "input":
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block[key])}]
            events += (("content_block_delta", {"index": index, "delta": d}) for d in deltas)
        events.append(("content_block_stop", {"index": index}))
    events += [("message_delta", {"delta": ending, "usage": usage}), ("message_stop", {})]
    whole = head | ending | {"content": blocks, "usage": usage}
    return whole, [{"type": kind, **body} for kind, body in events]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocols = {"completions": chat_completions, "responses": responses, "messages": messages}
        protocol = protocols[self.path.partition("?")[0].rpartition("/")[2]]
        whole, events = protocol(request["model"], self.server.script)
        kind, body = "application/json", json.dumps(whole)
        if request.get("stream"):
            kind, body = "text/event-stream", "".join(map(_event, events))
            body += "data: [DONE]\n\n" if protocol is chat_completions else ""
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@contextmanager
def provider_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.url = Script(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
