"""Writes a model call's messages and tools as OpenTelemetry's GenAI JSON schemas define them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from otel_agent_eval.conventions.dialects.values import first
from otel_agent_eval.model.messages import to_genai

_CALLS = ("tool_use", "function_call", "custom_tool_call", "tool_call", "invalid_tool_call")
_THOUGHTS = ("reasoning", "thinking", "reasoning_content")
_MEDIA = re.compile(r"(?:input_)?(image|audio|video|file|document|media)(?:_url)?")
_MODALITIES = ("image", "audio", "video")
# The names under which LangChain, OpenAI, Anthropic and Gemini give a file.
_URI = ("url", "image_url", "file_url", "file_uri")
_DATA = ("base64", "data", "file_data")
_MIME_TYPE = ("mime_type", "media_type")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*,")
_TOOL_VERSION = re.compile(r"_preview.*|_\d{4}[\d_]+$")


def message(given: Any) -> dict[str, Any]:
    """A LangChain message. A block of a kind that the schemas do not define stays as it is."""
    written, fields = to_genai(given), given.__dict__
    if type(fields["content"]) is not str or fields.get("invalid_tool_calls"):
        ids = {part.get("id") for part in written["parts"] if _is_call(part)}
        written["parts"] = [_part(part) for part in written["parts"] if not _repeats(part, ids)]
    return written


def tool_definitions(tools: Any) -> list[dict[str, Any]] | None:
    """Those that a client was given, in its provider's form."""
    if not isinstance(tools, list | tuple):
        return None
    return [definition for tool in tools for definition in _definitions(tool)]


def _is_call(part: Mapping[str, Any]) -> bool:
    return part.get("type") == "tool_call" and "arguments" in part


def _repeats(part: Mapping[str, Any], call_ids: set[Any]) -> bool:
    """A provider's own block for a call that the message's `tool_calls` have too."""
    is_block = part.get("type") in _CALLS and not _is_call(part)
    return is_block and first(part, "call_id", "id") in call_ids


def _part(block: dict[str, Any]) -> dict[str, Any]:
    kind = block.get("type")
    if kind == "text":
        return block if block["content"] is not None else block | {"content": ""}
    if kind == "tool_call":
        arguments = first(block, "arguments", "args")
        return _without(block, "args") | {"name": block.get("name") or "", "arguments": arguments}
    if kind in _THOUGHTS:
        thought = _words(block.get(kind) or block.get("summary") or block.get("content"))
        return _without(block, kind, "summary") | {"type": "reasoning", "content": thought}
    if kind == "server_tool_call":
        return {"server_tool_call": {"type": block.get("name")}} | block
    if not isinstance(kind, str):  # Bedrock names a block by its one key
        if isinstance(block.get("text"), str):
            return {"type": "text", "content": block["text"]}
        return block | {"type": str(next(iter(block), "unknown"))}
    media = _MEDIA.fullmatch(kind)
    return _media(block, media[1]) if media else block


def _words(thought: Any) -> str:
    if isinstance(thought, list):
        return "\n\n".join(map(_words, thought))
    return _words(thought.get("text")) if isinstance(thought, dict) else str(thought or "")


def _media(block: dict[str, Any], kind: str) -> dict[str, Any]:
    fields, holder = block, "source" if "source" in block else block["type"]
    if isinstance(inner := block.get(holder), dict):
        if inner.get("type") in ("text", "content"):  # a document that is given as text
            return block
        fields = _without(block, holder) | inner
    uri, data, mime_type = first(fields, *_URI), first(fields, *_DATA), first(fields, *_MIME_TYPE)
    if isinstance(url := uri or data, str) and (head := _DATA_URL.match(url)):
        uri, data, mime_type = None, url[head.end() :], head[1] or mime_type
    if kind == "audio" and not mime_type and "format" in fields:
        mime_type = f"audio/{fields['format']}"
    file_id = fields.get("id") if fields.get("source_type") == "id" else fields.get("file_id")
    source: dict[str, Any]
    if uri:
        source = {"type": "uri", "uri": uri}
    elif data:
        source = {"type": "blob", "content": data}
    elif file_id:
        source = {"type": "file", "file_id": file_id}
    else:  # the schemas' "file" needs an id
        return block | {"type": "document"} if block["type"] == "file" else block
    modality = next((m for m in (kind, str(mime_type)[:5]) if m in _MODALITIES), "document")
    rest = _without(fields, *_URI, *_DATA, *_MIME_TYPE, "source_type")
    return rest | source | {"modality": modality, "mime_type": mime_type}


def _definitions(tool: Any) -> Iterator[dict[str, Any]]:
    if not isinstance(tool, dict):  # a LangChain tool or a function, bound as it is
        name = getattr(tool, "name", None) or getattr(tool, "__name__", type(tool).__name__)
        yield {"type": "function", "name": name, "description": getattr(tool, "description", None)}
    elif isinstance(body := tool.get("function"), dict):
        yield {"type": "function", **body}
    elif declared := first(tool, "function_declarations", "functionDeclarations"):  # Gemini's
        yield from tool_definitions(declared) or ()
    elif isinstance(body := tool.get("toolSpec"), dict):  # Bedrock's
        schema = body.get("inputSchema", {}).get("json")
        yield {"type": "function", **_without(body, "inputSchema"), "parameters": schema}
    elif "input_schema" in tool:  # Anthropic's
        schema = tool["input_schema"]
        yield _without(tool, "input_schema") | {"type": "function", "parameters": schema}
    elif "name" in tool:
        yield {"type": "function", **tool}
    else:  # one that the provider runs
        kind = str(tool.get("type") or next(iter(tool), "unknown"))
        yield {"type": kind, "name": _TOOL_VERSION.sub("", kind), **tool}


def _without(fields: Mapping[str, Any], *names: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
