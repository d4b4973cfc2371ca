"""Counts the searches in a model's reply for which its provider charges a fee."""

import json
import re
from contextlib import suppress

from otel_agent_eval.conventions.provider_tools import ProviderCall, calls_in

# Inside a reply's own text the quotes would be escaped, and so would not match.
_ANTHROPICS_COUNT = re.compile(r'"web_search_requests": ?(\d{1,6})')
_GEMINIS_QUERIES = re.compile(r'"web(?:_search_q|SearchQ)ueries": ?(?=\[)')


def billed_searches(reply: str | None) -> dict[str, int]:
    """From the JSON of a reply, as fields of `prices.Call`."""
    if not reply or "earch" not in reply:  # far quicker to rule out
        return {}
    names = [call.name for call in calls_in(reply) if _is_billed(call)]
    on_the_web = names.count("web_search")
    if counted := _ANTHROPICS_COUNT.search(reply):
        on_the_web = int(counted[1])
    elif listed := _GEMINIS_QUERIES.search(reply):
        with suppress(ValueError):
            on_the_web = len(json.JSONDecoder().raw_decode(reply, listed.end())[0])
    counts = {"web_searches": on_the_web, "storage_searches": names.count("file_search")}
    return {name: count for name, count in counts.items() if count}


def _is_billed(call: ProviderCall) -> bool:
    """OpenAI's tool also opens pages and looks inside them, which is free."""
    return call.error is None and (call.arguments or {}).get("type", "search") == "search"
