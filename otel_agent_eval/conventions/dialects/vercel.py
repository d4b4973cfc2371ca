"""Reads the spans of Vercel's AI SDK up to version 6. Later ones follow the GenAI conventions."""

from typing import Any

from otel_agent_eval.conventions.dialects import chat, genai, runs
from otel_agent_eval.conventions.dialects.values import first, parsed, parsed_object, under
from otel_agent_eval.model import RawSpan

_OPERATION = "ai.operationId"
_RUNS = ("generateText", "streamText", "generateObject", "streamObject")


def recognises(span: RawSpan) -> bool:
    return _OPERATION in span.attributes


def read(span: RawSpan) -> dict[str, Any]:
    own = under(span.attributes, "ai.")
    operation, _, inner = str(own["operationId"]).removeprefix("ai.").partition(".")
    sessions = (f"telemetry.metadata.{name}" for name in ("sessionId", "threadId"))
    fields = {"session_id": first(own, *sessions)}
    if operation == "toolCall":
        arguments = first(own, "toolCall.args", "toolCall.input")
        return fields | {
            "span_type": "tool",
            "tool_name": own.get("toolCall.name"),
            "tool_call_id": own.get("toolCall.id"),
            "tool_args": parsed(arguments),
            "input": arguments,
            "output": chat.result_text(first(own, "toolCall.result", "toolCall.output")),
        }
    if operation not in _RUNS:
        return fields
    given, replies = _prompt(own), _reply(own)
    fields |= {"input": given or None, "output": replies or None, **runs.call_texts(given, replies)}
    if not inner:
        given_tokens = first(own, "usage.inputTokens", "usage.promptTokens")
        output_tokens = first(own, "usage.outputTokens", "usage.completionTokens")
        totals = _usage(span, own, input_tokens=given_tokens, output_tokens=output_tokens)
        return fields | totals | {"span_type": "agent", "is_entry": True}
    fields |= {"span_type": "generation", "first_token_ms": own.get("response.msToFirstChunk")}
    return fields | _usage(span, own)


def _usage(span: RawSpan, own: dict[str, Any], **tokens: Any) -> dict[str, Any]:
    return genai.usage(
        span.attributes,
        cache_read_tokens=first(
            own, "usage.inputTokenDetails.cacheReadTokens", "usage.cachedInputTokens"
        ),
        cache_write_tokens=own.get("usage.inputTokenDetails.cacheWriteTokens"),
        **tokens,
    )


def _prompt(own: dict[str, Any]) -> list[chat.GenAIMessage]:
    if "prompt.messages" in own:
        return chat.messages(own["prompt.messages"])
    options = parsed_object(own.get("prompt"))
    given = first(options, "messages", "prompt")
    return chat.messages({"content": given} if isinstance(given, str) else given, "user")


def _reply(own: dict[str, Any]) -> list[chat.GenAIMessage]:
    calls = parsed(own.get("response.toolCalls"))
    content = [first(own, "response.text", "response.object")]
    content += ({**call, "type": "tool-call"} for call in calls) if isinstance(calls, list) else ()
    reply = {"content": content, "finish_reason": own.get("response.finishReason")}
    return chat.messages(reply, "assistant") if any(content) else []
