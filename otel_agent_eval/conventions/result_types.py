"""Notes the Python types in a tool's result, which its JSON loses and a replay needs.

A description mirrors the value: {"placed": "datetime:date", "lines": ["shop:Line"]}. None stands
for plain JSON data, and a list is described by its first item.
"""

from itertools import islice
from typing import Any

import orjson

TEXT = "text"  # the whole result is a string, even if it reads as JSON
TUPLE, KEYS, VALUES = "$tuple", "$keys", "$values"

_PLAIN = frozenset((str, int, float, bool, type(None)))
_MOST_FIELDS, _MOST_LEVELS = 50, 4


def described(result: Any) -> str:
    if isinstance(result, str):
        return TEXT
    return orjson.dumps(_types(result, _MOST_LEVELS)).decode()


def extra_fields(message: Any) -> dict[str, Any] | None:
    """What a LangChain message's JSON leaves out. A model's `additional_kwargs` are not kept."""
    fields = message.__dict__
    extras = {"status": "error"} if fields.get("status") == "error" else None
    if fields["additional_kwargs"] and fields["type"] in ("human", "tool", "system"):
        return {**(extras or {}), "additional_kwargs": fields["additional_kwargs"]}
    return extras


def type_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _types(value: Any, levels: int) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return None
    if kind not in (dict, list, tuple):
        return type_name(kind)
    if not levels:
        return None
    if kind is tuple:
        return {TUPLE: [_types(item, levels - 1) for item in value[:_MOST_FIELDS]]}
    if not value:
        return None
    if kind is list:
        return [first] if (first := _types(value[0], levels - 1)) else None
    fields = islice(value.items(), _MOST_FIELDS)
    if type(key := next(iter(value))) is not str:
        return {KEYS: type_name(type(key)), VALUES: _types(value[key], levels - 1)}
    return {str(k): inner for k, item in fields if (inner := _types(item, levels - 1))} or None
