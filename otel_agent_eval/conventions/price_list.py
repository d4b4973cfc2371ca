"""Finds who sold a model call, and their price at the time, in the list of genai-prices."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

# The GenAI conventions', LangChain's and Vercel's names that genai-prices reads otherwise.
_PROVIDERS = {"x_ai": "x-ai", "gcp.gen_ai": "google", "togetherai": "together"}
_FRAMEWORKS = ("strands-agents", "langchain", "gcp.vertex.agent")  # they name themselves
_PROTOCOLS = ("", "openai", "anthropic", *_FRAMEWORKS)  # their clients call anybody's server
_LOCAL = re.compile(r"ollama|llama[-_.]?cpp|lm[-_]?studio|vllm|gpt4all|:11434\b")  # Ollama's port
# LiteLLM's prefixes for such servers, Ollama's tags, and files of weights.
_LOCAL_MODEL = re.compile(r"^(?:ollama\w*|hosted_vllm|lm_studio)/|:(?:[\d.x]+b\b|latest$)|gguf")
_PRIVATE_NAME = re.compile(r"^[^.]*$|\.(?:local|localhost|internal|svc|lan)$")
# Nobody else can run these, so any gateway passes on their maker's price.
_CLOSED_MODEL = re.compile(
    r"claude-|gemini-|grok-|(?:ft:|chat)?gpt-(?!oss)|o\d|codex-|computer-use|text-embedding-[3a]"
)
_BEDROCK_MODEL = re.compile(r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek)\.")


@lru_cache(maxsize=1024)
def listed_price(
    model: str, provider: str | None, address: str | None, service_tier: str | None, seconds: int
) -> "ModelPrice | None":
    """`seconds` are since 1970. None if the model is not listed, or runs on the user's server."""
    from genai_prices import Usage, calc_price  # slow to load, and most spans need no price

    when = datetime.fromtimestamp(seconds, UTC)
    context = {"service_tier": service_tier} if service_tier else None
    for name, seller in _sellers(model.lower(), (provider or "").lower(), (address or "").lower()):
        with suppress(LookupError):
            ask = partial(calc_price, Usage(), name, price_context=context, **seller)
            found = ask(genai_request_timestamp=when)
            # "openai" is also the name of its client, and the first part of its open models' names.
            is_guess = found.provider.id == "openai" and "provider_api_url" not in seller
            if is_guess and "gpt-oss" in name:
                return None
            if context and found.model_price == found.model.get_prices(when):
                # A tier's rates are dated from when they were first listed. They hold for an
                # earlier call too, unless the standard rates have changed since.
                tier, standard = ask().model_price, found.model.get_prices(datetime.now(UTC))
                if tier != standard:
                    return tier if standard == found.model_price else None
            return found.model_price
    return None


def _sellers(model: str, provider: str, address: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The ways to ask genai-prices for the model, the most exact first."""
    if _LOCAL.search(f"{provider} {address}") or _LOCAL_MODEL.search(model):
        return
    model = model.removeprefix("models/")  # as Gemini's API names them
    name, family = model.rpartition("/")[2], provider.partition(".")[0]  # of Vercel's "groq.chat"
    is_closed, is_bedrock = _CLOSED_MODEL.match(name), _BEDROCK_MODEL.match(model)
    if address:  # OpenAI's client says "openai", whomever it calls
        server = address.rpartition("://")[2].removesuffix(":443")
        yield model, {"provider_api_url": f"https://{server}"}
        if not (is_closed or is_bedrock) and (family in _PROTOCOLS or _is_private(server)):
            return
    if provider.startswith("azure"):
        yield model, {"provider_id": "azure"}
    elif provider and provider not in _FRAMEWORKS:
        yield model, {"provider_id": _PROVIDERS.get(provider, provider)}
        yield model, {"provider_id": _PROVIDERS.get(family, family)}
    else:
        yield model, {"provider_id": "aws" if is_bedrock else "litellm"}
    if is_closed:
        yield name, {}


def _is_private(server: str) -> bool:
    host = re.sub(r"(?::\d+)?(?:/.*)?$", "", server).strip("[]")
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    return bool(_PRIVATE_NAME.search(host))
