"""Reads the content blocks of a message: what they say, and what they hold that is not text."""

import re
from collections.abc import Mapping
from typing import Any

TEXT_BLOCKS = ("text", "input_text", "output_text")

_is_media = re.compile(
    r"blob|uri|media|document|container_upload|(?:input_|output_)?(?:image|audio|video|file)(?:_url)?"
).fullmatch
_UNTYPED_MEDIA = ("inline_data", "inlineData", "file_data", "fileData", "image", "document")
_is_provider_work = re.compile(r"(?!tool_call|function_call)\w+_(?:call|tool_use)").fullmatch
_is_other_block = re.compile(
    r"(?:redacted_)?thinking|reasoning(?:_content)?|refusal|non_standard|compaction|tool_use"
    r"|mcp_\w+|\w+_(?:call|tool_result|call_response)"
).fullmatch


def content_text(content: Any) -> str:
    """What a message's content says, without reasoning, commentary and tool calls."""
    if isinstance(content, str):
        return content
    if isinstance(content, list | tuple):
        said, gap = "", ""
        for block in content:
            if text := content_text(block):
                said, gap = said + gap + text, ""
            elif said and not said[-1].isspace() and _is_provider_work(_type(block)):
                gap = "\n\n"  # the model stopped to search, and then began anew
        return said
    if isinstance(content, Mapping):
        if content.get("type") in TEXT_BLOCKS:
            words = content.get("text") or content.get("content")
            return "" if is_commentary(content) else content_text(words)
        if content.get("type") == "tool_call_response":
            return content_text(content.get("response"))
        return transcript_of(content)
    return ""


def as_text(value: Any) -> Any:
    """The text of a list of content blocks, such as `reply.content`. Other values are unchanged."""
    if type(value) is not list or not value or not _type(value[-1]):
        return value
    is_content = all(isinstance(each, str) or _is_block(each) for each in value)
    has_words = any(_type(each) in (*TEXT_BLOCKS, "thinking", "reasoning") for each in value)
    return content_text(value) if is_content and has_words else value


def is_commentary(block: Mapping[str, Any]) -> bool:
    """OpenAI's Responses API marks so what a model says while it is still at work."""
    return bool(_field(block, "phase") == "commentary")


def transcript_of(audio: Any) -> str:
    words = _field(audio, "transcript") if isinstance(audio, Mapping) else None
    return words if isinstance(words, str) else ""


def attachment(block: Any) -> str:
    """The text of a document or a search result."""
    match block:
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return text
        case {"type": "text-plain", "text": str(text)}:
            return text
        case {"type": "document", "source": {"content": content}}:
            return content_text(content)
        case {"type": "search_result", "content": content}:
            return content_text(content)
    return ""


def has_media(content: Any) -> bool:
    """Whether it holds an image, a sound or a file, and no text of it."""
    match content:
        case list() | tuple():
            return any(map(has_media, content))
        case {"type": "tool_call_response", "response": list(inner)}:
            return has_media(inner)
        case {"type": "tool_result", "content": list(inner)}:
            return has_media(inner)
        case {"type": str(kind)}:
            return bool(_is_media(kind)) and not (attachment(content) or transcript_of(content))
        case dict():  # as Gemini and Bedrock write them
            return any(isinstance(content.get(key), dict) for key in _UNTYPED_MEDIA)
    return False


def _is_block(item: Any) -> bool:
    if (kind := _type(item)) in TEXT_BLOCKS:
        return isinstance(item.get("text", item.get("content")), str)
    return bool(_is_media(kind) or _is_provider_work(kind) or _is_other_block(kind))


def _type(block: Any) -> str:
    kind = block.get("type") if isinstance(block, dict) else None
    return kind if isinstance(kind, str) else ""


def _field(block: Mapping[str, Any], name: str) -> Any:
    """LangChain's standard blocks keep a provider's own fields under `extras`."""
    extras = block.get("extras")
    return block.get(name) or (extras.get(name) if isinstance(extras, Mapping) else None)
