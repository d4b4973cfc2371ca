"""Whose run it was, and where: a record's user, environment, tags and metadata."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects import langfuse, mlflow
from otel_agent_eval.conventions.dialects.values import first, parsed, parsed_object, text, under
from otel_agent_eval.conventions.payloads import to_json
from otel_agent_eval.conventions.truncation import cut_json, cut_text
from otel_agent_eval.model import RawSpan

MAX_LABEL = 500  # characters of a user id, an environment or a tag
MAX_TAGS = 50
MAX_METADATA = 16_000  # characters of JSON

_USER_KEYS = (keys.USER_ID, "enduser.id", "enduser.pseudo.id", "langfuse.user.id")
_USER_NAMES = ("user_id", "userId", "langfuse_user_id", "langgraph_auth_user_id")
_ENVIRONMENT_KEYS = (keys.ENVIRONMENT, "deployment.environment", "langfuse.environment")
_LANGSMITH_TAGS = "langsmith.span.tags"
_TAG_KEYS = ("tag.tags", "langfuse.trace.tags", "logfire.tags")
_METADATA_KEYS = ("metadata", "langfuse.trace.metadata")
_METADATA_PREFIXES = (
    "langsmith.metadata.",
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "langfuse.trace.metadata.",
)
_PREFIXED_USER_KEYS = tuple(prefix + name for prefix in _METADATA_PREFIXES for name in _USER_NAMES)
_LABEL_KEYS = frozenset((*_USER_KEYS, *_ENVIRONMENT_KEYS, *_PREFIXED_USER_KEYS))
# What LangChain, LangGraph and LangSmith add by themselves, and what has a column of its own.
_is_internal_tag = re.compile(
    r"(graph|seq):step:\d+|(branch|condition|retry:attempt):\d+|branch:default|map:key:.*"
    r"|langsmith:.*|nostream"
).fullmatch
_is_internal_key = re.compile(
    r"_|ls_|lc_|langgraph_|checkpoint_|LANG(SMITH|CHAIN)_"
    rf"|(thread_id|session_id|usage_metadata|environment|is_langchain_root|{'|'.join(_USER_NAMES)})$"
).match


@dataclass(frozen=True)
class Attribution:
    user_id: str | None = None
    environment: str | None = None
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __or__(self, inner: "Attribution") -> "Attribution":
        """Tags add up. Otherwise the inner one wins, key by key."""
        return Attribution(
            inner.user_id or self.user_id,
            inner.environment or self.environment,
            (*self.tags, *inner.tags),
            {**self.metadata, **inner.metadata},
        )

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """As our spans carry it, within the limits."""
        given = {
            keys.USER_ID: _label(self.user_id),
            keys.ENVIRONMENT: _label(self.environment),
            keys.TAGS: _tags(self.tags),
            keys.METADATA: self.metadata and _capped(to_json(self.metadata)),
        }
        return {key: value for key, value in given.items() if value}


def from_config(tags: Iterable[Any], metadata: Mapping[Any, Any]) -> Attribution:
    """The caller's own part of a LangChain run's tags and metadata."""
    return Attribution(
        _label(first(metadata, *_USER_NAMES)),
        _label(metadata.get("environment")),
        tuple(tag for tag in map(str, tags) if not _is_internal_tag(tag)),
        {key: value for key, value in metadata.items() if not _is_internal_key(str(key))},
    )


def read(span: RawSpan, *, is_native: bool, is_entry: bool) -> tuple[Any, Any, Any, Any]:
    """A span's user, environment, tags and metadata, in whichever dialect."""
    attributes = span.attributes
    user_id: Any = None
    environment: Any = None
    tags: Any = None
    metadata: Any = None
    if is_labelled := not _LABEL_KEYS.isdisjoint(attributes):
        user_id, environment = first(attributes, *_USER_KEYS), first(attributes, *_ENVIRONMENT_KEYS)
    if is_native:
        tags, metadata = attributes.get(keys.TAGS), attributes.get(keys.METADATA)
    # Other tracers repeat them on every step, mixed with what is said of that step alone.
    elif is_entry or span.parent_span_id is None:
        found = _of_foreign_run(attributes)
        user_id, environment = user_id or found.user_id, environment or found.environment
        tags, metadata = found.tags, found.metadata and to_json(found.metadata)
    elif user_id is None:  # so that a run that never ended can be found and pruned
        if isinstance(listed := attributes.get("metadata"), str) and "user" in listed:
            user_id = first(parsed_object(listed), *_USER_NAMES)
        elif is_labelled:
            user_id = first(attributes, *_PREFIXED_USER_KEYS)
    if isinstance(user_id, str) and user_id.startswith('"'):  # MLflow writes it as JSON
        user_id = parsed(user_id)
    return (
        _label(user_id),
        _label(environment or first(span.resource, *_ENVIRONMENT_KEYS)),
        _tags(_listed(tags)) if tags else None,
        _metadata(metadata) if metadata else None,
    )


def _of_foreign_run(attributes: Mapping[str, Any]) -> Attribution:
    envelope = parsed_object(attributes.get("traceloop.entity.input"))
    metadata = {**parsed_object(first(attributes, *_METADATA_KEYS))}
    for prefix in _METADATA_PREFIXES:
        metadata |= under(attributes, prefix)
    if langfuse.KIND in attributes:
        metadata |= langfuse.metadata_of(attributes)
    elif mlflow.KIND in attributes:
        metadata |= under(attributes, mlflow.TAG_PREFIX)
    tags = [
        *_listed(first(attributes, *_TAG_KEYS)),
        *_listed(envelope.get("tags")),
        *_listed(metadata.pop("tags", None)),
        *(text(attributes.get(_LANGSMITH_TAGS)) or "").split(", "),
    ]
    return from_config(tags, metadata)


def _listed(value: Any) -> list[Any]:
    found = parsed(value)
    return list(found) if isinstance(found, list | tuple) else [] if found is None else [found]


def _label(value: Any) -> str | None:
    """An id may be a number or a UUID."""
    if value is None:
        return None
    label = text(value) if isinstance(value, bytes) else str(value)
    return cut_text(label, MAX_LABEL) if label else None


def _tags(values: Iterable[Any]) -> list[str] | None:
    return list(islice(dict.fromkeys(filter(None, map(_label, values))), MAX_TAGS)) or None


def _capped(json: str) -> str:
    return json if len(json) <= MAX_METADATA else cut_json(json, MAX_METADATA)


def _metadata(value: Any) -> dict[str, Any] | None:
    found = parsed_object(value)
    return parsed_object(_capped(to_json(found))) or None
