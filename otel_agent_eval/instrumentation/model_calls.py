"""What a model call's span says of the request and of the reply."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from langchain_core.outputs import LLMResult

from otel_agent_eval.conventions import keys, prices
from otel_agent_eval.conventions.finish_reasons import finish_reason
from otel_agent_eval.instrumentation.open_span import OpenSpan
from otel_agent_eval.model.messages import to_genai

_REQUEST = {
    "ls_provider": keys.PROVIDER,
    "ls_model_name": keys.REQUEST_MODEL,
    "ls_temperature": keys.TEMPERATURE,
    "ls_max_tokens": keys.MAX_TOKENS,
}

_DETAILS = {
    "cache_read_tokens": keys.CACHE_READ_TOKENS,
    "cache_write_tokens": keys.CACHE_WRITE_TOKENS,
    "cache_write_1h_tokens": prices.CACHE_WRITE_1H_TOKENS,
    "service_tier": prices.SERVICE_TIER,
}


def describe_request(
    step: OpenSpan, messages: list[Any], metadata: Mapping[str, Any], parameters: Mapping[str, Any]
) -> None:
    step.attributes[keys.SPAN_TYPE] = "generation"
    for name, key in _REQUEST.items():
        if (value := metadata.get(name)) is not None:
            step.attributes[key] = value
    if keys.REQUEST_MODEL not in step.attributes:
        model = parameters.get("model") or parameters.get("model_name")
        if isinstance(model, str):
            step.attributes[keys.REQUEST_MODEL] = model
    step.set_payload(keys.INPUT_MESSAGES, messages)
    step.set_payload(keys.TOOL_DEFINITIONS, parameters.get("tools"))


def describe_server(step: OpenSpan, serialized: Any) -> None:
    """`ChatOpenAI(base_url=...)` says that its provider is OpenAI, whomever it calls."""
    settings = serialized.get("kwargs") if isinstance(serialized, dict) else None
    if settings and isinstance(url := settings.get("openai_api_base"), str):
        with suppress(ValueError):
            server = urlsplit(url)
            found = {"server.address": server.hostname, "server.port": server.port}
            step.attributes.update((key, value) for key, value in found.items() if value)


def describe_reply(step: OpenSpan, result: LLMResult) -> None:
    generations = result.generations[0] if result.generations else []
    if not generations:
        return
    attributes, summary = step.attributes, result.llm_output or {}
    # With several choices, each repeats the usage of the whole call.
    message = getattr(generations[0], "message", None)
    details = (generations[0].generation_info or {}) | getattr(message, "response_metadata", {})
    model = details.get("model_name") or details.get("model") or summary.get("model_name")
    if model and isinstance(model, str):
        attributes[keys.RESPONSE_MODEL] = model
    if finish := finish_reason(details) or finish_reason(summary):
        attributes[keys.FINISH_REASONS] = [finish]
    attributes.update(_usage(getattr(message, "usage_metadata", None), summary))
    if step.captures:
        step.set_payload(keys.OUTPUT_MESSAGES, [_reply(each) for each in generations])
    step.set_record_output(message or generations[0].text)


def text_message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _reply(generation: Any) -> dict[str, Any]:
    message = getattr(generation, "message", None)
    return text_message("assistant", generation.text) if message is None else to_genai(message)


def _usage(usage: Mapping[str, Any] | None, summary: Mapping[str, Any]) -> dict[str, Any]:
    if usage and usage.get("total_cost") == 0:  # LangChain's mark on a reply from its own cache
        return {keys.INPUT_TOKENS: 0, keys.OUTPUT_TOKENS: 0}
    if usage:
        counts = {
            keys.INPUT_TOKENS: usage.get("input_tokens"),
            keys.OUTPUT_TOKENS: usage.get("output_tokens"),
        }
    else:
        usage = summary.get("token_usage") or {}
        counts = {
            keys.INPUT_TOKENS: usage.get("prompt_tokens"),
            keys.OUTPUT_TOKENS: usage.get("completion_tokens"),
        }
    details = prices.langchain_details(usage.get("input_token_details"))
    known = {key: count for key, count in counts.items() if isinstance(count, int)}
    return known | {_DETAILS[name]: value for name, value in details.items()}
