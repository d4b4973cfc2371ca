"""Finds the searches that a run made, and those that its model was offered."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects.values import numbered, parsed
from otel_agent_eval.model import Span, Trace

_QUERY_ARGUMENTS = ("query", "q", "search_query", "question")
# Nothing but its definition is known of a tool that was never called.
_SEARCH_WORD = re.compile(r"(?<![a-z])(?:search|retriev|knowledge|faq|docs|kb(?![a-z]))", re.I)


def retrievals(trace: Trace) -> list[Span]:
    """The run's spans that hold chunks, each search once."""
    spans = [span for span in trace.run_spans if span.retrieved_context is not None]
    # The outer one's chunks are what went on to the answer, after any filter or reranker.
    outer = {span.span_id for span in spans}
    return [s for s in spans if not any(above.span_id in outer for above in trace.ancestors(s))]


def query_of(span: Span) -> str | None:
    """What a retrieval searched for. A tool that returns documents has it as an argument."""
    return span.query_text or query_in(span.tool_args, any_name=True)


def query_in(arguments: Mapping[str, Any] | None, *, any_name: bool = False) -> str | None:
    texts = {name: value for name, value in (arguments or {}).items() if isinstance(value, str)}
    named = (texts[name] for name in _QUERY_ARGUMENTS if name in texts)
    return next(named, next(iter(texts.values()), None) if any_name else None)


def unused_searches(trace: Trace, model_calls: Iterable[Span]) -> list[str]:
    """The names of the search tools that these calls were offered, if the run made no search."""
    offered = (tool for span in model_calls for tool in tool_definitions(span))
    names = list(dict.fromkeys(str(tool.get("name")) for tool in offered if _is_search(tool)))
    has_searched = any(
        span.span_type == "retrieval"
        or span.retrieved_context is not None
        or span.tool_name in names
        for span in trace.run_spans
    )
    return [] if has_searched else names


def tool_definitions(span: Span) -> Iterator[Mapping[str, Any]]:
    listed = parsed(span.attributes.get(keys.TOOL_DEFINITIONS)) or [
        parsed(tool.get("tool.json_schema")) for tool in numbered(span.attributes, "llm.tools")
    ]
    for tool in listed if isinstance(listed, list) else ():
        if isinstance(tool, dict) and isinstance(body := tool.get("function", tool), dict):
            yield body


def _is_search(tool: Mapping[str, Any]) -> bool:
    schema = tool.get("parameters") or tool.get("input_schema")
    arguments = schema.get("properties", {}) if isinstance(schema, dict) else {}
    described = f"{tool.get('name')} {str(tool.get('description', ''))[:100]}"
    return "query" in arguments or bool(_SEARCH_WORD.search(described))
