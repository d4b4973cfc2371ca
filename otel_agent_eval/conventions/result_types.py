"""Notes the Python types in a tool's result, which its JSON loses and a replay needs.

A description mirrors the value: {"placed": "datetime:date", "lines": ["shop:Line"]}. None stands
for plain JSON data, and a list whose items are alike is described by one of them.
"""

import marshal
import math
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from otel_agent_eval.conventions.payloads import fields_of, to_json

TEXT = "text"  # the whole result is a string, even if it reads as JSON
TUPLE, ITEMS, KEYS, VALUES, FLOAT = "$tuple", "$items", "$keys", "$values", "$float"
# An object whose content has types too, and a message with fields that its JSON leaves out.
TYPE, CONTENT, EXTRAS = "$type", "$content", "$extras"
UNKNOWN = "$unknown"  # too large or too deep to describe

_PLAIN = frozenset((str, bool, type(None)))
_JSON_INTEGERS = range(-(2**63), 2**64)
_MOST_VALUES, _MOST_LEVELS = 20_000, 30


def described(result: Any) -> str:
    if isinstance(result, str):
        return TEXT
    if is_plain(result):
        return "null"
    try:
        return orjson.dumps(_Walk().types(result, _MOST_LEVELS)).decode()
    except OverflowError:
        return orjson.dumps(UNKNOWN).decode()


def is_plain(value: Any) -> bool:
    """Whether JSON gives it back as it is. This is several times faster than a walk in Python."""
    try:
        marshal.dumps(value)  # refuses subclasses, such as an enum that equals its value
        return bool(orjson.loads(orjson.dumps(value)) == value)
    except (ValueError, TypeError):
        return False


def extra_fields(message: Any) -> dict[str, Any] | None:
    """What a LangChain message's JSON leaves out. A model's `additional_kwargs` are not kept."""
    fields = message.__dict__
    extras = {"status": "error"} if fields.get("status") == "error" else None
    if fields["additional_kwargs"] and fields["type"] in ("human", "tool", "system"):
        return {**(extras or {}), "additional_kwargs": fields["additional_kwargs"]}
    return extras


def type_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


class _Walk:
    def __init__(self) -> None:
        self._left = _MOST_VALUES

    def types(self, value: Any, levels: int) -> Any:
        kind = type(value)
        if kind in _PLAIN or (kind is int and value in _JSON_INTEGERS):
            return None
        if kind is float:
            return None if math.isfinite(value) else {FLOAT: repr(value)}
        self._left -= 1
        if not (levels and self._left):
            raise OverflowError
        if kind is tuple:
            return {TUPLE: [self.types(item, levels - 1) for item in value]}
        if kind is list:
            return self._of_items(value, levels)
        if kind is dict:
            return self._of_dict(value, levels)
        return self._of_object(value, levels)

    def _of_items(self, items: Iterable[Any], levels: int) -> Any:
        each = [self.types(item, levels - 1) for item in items]
        if not any(each):
            return None
        return each[:1] if each.count(each[0]) == len(each) else {ITEMS: each}

    def _of_dict(self, value: Mapping[Any, Any], levels: int) -> Any:
        if (kinds := set(map(type, value))) <= {str}:
            fields = ((key, self.types(item, levels - 1)) for key, item in value.items())
            return {key: inner for key, inner in fields if inner} or None
        names = [type_name(type(key)) for key in value]
        return {
            KEYS: names[:1] if len(kinds) == 1 else {ITEMS: names},
            VALUES: self._of_items(value.values(), levels),
        }

    def _of_object(self, value: Any, levels: int) -> Any:
        name = type_name(type(value))
        bases = {base.__name__ for base in type(value).__mro__ if base.__module__[:4] == "lang"}
        if "BaseMessage" in bases:
            extras = extra_fields(value)
            return {TYPE: name, EXTRAS: orjson.Fragment(to_json(extras))} if extras else name
        if "Runnable" in bases:
            return name
        if "Send" in bases:
            content = self._of_dict({"arg": value.arg}, levels)
        elif isinstance(value, list | tuple | set | frozenset | deque):
            content = self._of_items(value, levels)
        else:
            content = self._of_dict(fields_of(value) or {}, levels)
        return {TYPE: name, CONTENT: content} if content else name
