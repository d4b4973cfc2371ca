"""What a model call cost, by the user's own prices or else those that ship with genai-prices."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from otel_agent_eval.conventions import json_text
from otel_agent_eval.conventions.problems import warn_once
from otel_agent_eval.model import InputError

PRICES_VARIABLE = "OTEL_AGENT_EVAL_PRICES"
SERVICE_TIER = "openai.response.service_tier"
CACHE_WRITE_1H_TOKENS = "otel_agent_eval.cache_write_1h_tokens"

# The GenAI conventions', LangChain's and Vercel's names that genai-prices reads otherwise.
_PROVIDERS = {"x_ai": "x-ai", "gcp.gen_ai": "google", "togetherai": "together"}
_FRAMEWORKS = (
    "strands-agents",
    "langchain",
    "gcp.vertex.agent",
)  # their clients report another provider's name
_LOCAL = re.compile(r"ollama|llama[-_.]?cpp|lm[-_]?studio|vllm|gpt4all|:11434\b")  # Ollama's port
# Nobody else can run these, so any gateway passes on their maker's price.
_CLOSED_MODEL = re.compile(r"claude-|gemini-|grok-|gpt-(?!oss)|o\d")
_BEDROCK_MODEL = re.compile(r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek)\.")
_VERSION = re.compile(r"(?:-\d{4}-?\d\d-?\d\d|:latest)$")
_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}

Rates = tuple[tuple[str, float], ...]
_configured: dict[str, Rates] = {}


class _Counts(NamedTuple):
    """Named as genai-prices has them."""

    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None


def cost_usd(
    model: str | None,
    input_tokens: int | None,
    output_tokens: int | None,
    *,
    provider: str | None = None,
    cache_read_tokens: int | None = None,
    cache_write_tokens: int | None = None,
    cache_write_1h_tokens: int | None = None,
    service_tier: str | None = None,
    address: str | None = None,
) -> float | None:
    """None if the price or the usage is unknown.

    `input_tokens` includes the cached ones, and `cache_write_tokens` those kept for an hour.
    `address` is the host or URL that was called.
    """
    if not model or (input_tokens is None and output_tokens is None):
        return None
    cache = (cache_read_tokens, cache_write_tokens, cache_write_1h_tokens or None)
    counts = _Counts(input_tokens, output_tokens, *cache)
    return _cost(model, counts, provider, service_tier, address, _own_rates(model))


def address(host: Any, port: Any) -> str | None:
    """From `server.address` and `server.port`."""
    return None if not host else f"{host}:{port}" if port else str(host)


def langchain_details(details: Any) -> dict[str, Any]:
    """The arguments of `cost_usd` in the `input_token_details` of a LangChain message."""
    if not isinstance(details, Mapping):
        return {}
    counts = {name: count for name, count in details.items() if isinstance(count, int)}
    tier = next((t for t in ("flex", "priority") if any(n.startswith(t) for n in counts)), None)
    prefix = f"{tier}_" if tier else ""
    # Where it splits the writes by how long they last, it sets their total to 0.
    hour = counts.get("ephemeral_1h_input_tokens", 0)
    split = hour + counts.get("ephemeral_5m_input_tokens", 0)
    found = {
        "cache_read_tokens": counts.get(f"{prefix}cache_read"),
        "cache_write_tokens": split or counts.get(f"{prefix}cache_creation"),
        "cache_write_1h_tokens": hour or None,
        "service_tier": tier,
    }
    return {name: value for name, value in found.items() if value is not None}


def checked_prices(prices: Any, source: str = "prices=") -> dict[str, Rates]:
    """Raises InputError unless they are dollars for a million tokens, by model and kind."""
    example = '{"my-model": {"input": 0.5, "output": 1.5}}'
    if not isinstance(prices, Mapping):
        raise InputError(f"{source} gives dollars for a million tokens, such as {example}")
    for model, rates in prices.items():
        if not (
            isinstance(rates, Mapping) and {"input", "output"} <= rates.keys() <= _RATES.keys()
        ):
            raise InputError(
                f'{source}: {model!r} needs "input" and "output", and may have "cache_read" '
                f'and "cache_write"; got {rates!r:.80}'
            )
        for kind, rate in rates.items():
            if type(rate) not in (int, float) or not 0 <= rate < math.inf:
                raise InputError(f"{source}: {kind} of {model!r} is not a price: {rate!r:.40}")
    return {str(model).lower(): tuple(rates.items()) for model, rates in prices.items()}


def set_configured_prices(prices: dict[str, Rates]) -> None:
    global _configured
    _configured = prices


def prices_in_environment() -> dict[str, Rates]:
    """Those of the JSON file that the variable names. Raises InputError if it cannot be read."""
    path = os.environ.get(PRICES_VARIABLE)
    return _prices_in(path) if path else {}


@lru_cache(maxsize=1)
def _prices_in(path: str) -> dict[str, Rates]:
    source = f"{path} ({PRICES_VARIABLE})"
    try:
        prices = json_text.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from error
    return checked_prices(prices, source)


def _own_rates(model: str) -> Rates | None:
    try:
        own = prices_in_environment() | _configured
    except InputError as error:  # tracing never breaks the agent
        warn_once(PRICES_VARIABLE, str(error))
        own = _configured
    # A reply names its model with a date or a tag that the request left out.
    return own.get(model.lower()) or own.get(_VERSION.sub("", model.lower()))


@lru_cache(maxsize=4096)
def _cost(
    model: str,
    counts: _Counts,
    provider: str | None,
    service_tier: str | None,
    address: str | None,
    own: Rates | None,
) -> float | None:
    from genai_prices import Usage, calc_price  # slow to load, and most spans need no price
    from genai_prices.types import ModelPrice

    context = {"service_tier": service_tier} if service_tier else None
    with suppress(ValueError):  # counts that contradict each other
        usage = Usage(**counts._asdict())
        if own:
            rates = ModelPrice(**{_RATES[kind]: Decimal(str(rate)) for kind, rate in own})
            return float(rates.calc_price(usage)["total_price"])
        for name, seller in _sellers(model, (provider or "").lower(), address or ""):
            with suppress(LookupError):
                return float(calc_price(usage, name, price_context=context, **seller).total_price)
    return None


def _sellers(model: str, provider: str, address: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The ways to ask genai-prices for the model, the most exact first."""
    if _LOCAL.search(f"{provider} {address}") or model.startswith(("ollama/", "ollama_chat/")):
        return
    model = model.removeprefix("models/")  # as Gemini's API names them
    if address:  # OpenAI's client says "openai", whomever it calls
        host = address.rpartition("://")[2].removesuffix(":443")
        yield model, {"provider_api_url": f"https://{host}"}
    if provider.startswith("azure"):
        yield model, {"provider_id": "azure"}
    elif provider and provider not in _FRAMEWORKS:
        yield model, {"provider_id": _PROVIDERS.get(provider, provider)}
        family = provider.partition(".")[0]  # of Vercel's "groq.chat"
        yield model, {"provider_id": _PROVIDERS.get(family, family)}
    else:
        yield model, {"provider_id": "aws" if _BEDROCK_MODEL.match(model) else "litellm"}
    if _CLOSED_MODEL.match(name := model.rpartition("/")[2].lower()):
        yield name, {}
