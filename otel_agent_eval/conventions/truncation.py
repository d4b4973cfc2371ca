"""Cuts a payload down to the cap, and marks each cut. JSON stays JSON."""

import re
from typing import Any

import orjson

from otel_agent_eval.conventions.payloads import to_json

_MARK_ROOM = 40
_GAP_ROOM = 50
_SMALLEST_SHARE = 200
# Half a token could be half a secret, which no longer has the shape that gets it masked.
_SPLIT_TOKEN = re.compile(r"[!-~]{1,256}")


def cut_text(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = max(limit - _MARK_ROOM, 0)
    if split := _SPLIT_TOKEN.match(text[max(kept - 256, 0) : kept][::-1]):
        kept -= split.end()
    return f"{text[:kept]}[cut: {len(text) - kept} more characters]"


def cut_texts(texts: list[str], limit: int) -> list[str]:
    """Shortens the longest first, so that every chunk keeps its place if it can."""
    texts = texts[: max(limit // _SMALLEST_SHARE, 1)]
    return list(map(cut_text, texts, _shares(list(map(len, texts)), limit)))


def cut_json(text: str, limit: int) -> str:
    cut = to_json(_shrunk(orjson.loads(text), len(text), limit))
    return cut if len(cut) <= limit else to_json(cut_text(text, limit // 2))


def _shrunk(value: Any, size: int, limit: int) -> Any:
    if size <= limit:
        return value
    if isinstance(value, str):
        # Escapes make JSON longer than the string.
        while len(to_json(cut := cut_text(value, int(limit * len(value) / size)))) > limit > 50:
            size = size * 5 // 4 + 1
            if len(cut) <= _MARK_ROOM:
                break
        return cut
    if isinstance(value, list) and value:
        return _shrunk_list(value, limit)
    if isinstance(value, dict):
        keys = list(value)[: max(limit // _SMALLEST_SHARE, 8)]
        room = limit - _MARK_ROOM - sum(len(to_json(key)) + 2 for key in keys)
        kept = dict(zip(keys, _shrunk_each([value[key] for key in keys], room), strict=True))
        return kept | (
            {"[cut]": f"{len(value) - len(keys)} more keys"} if value.keys() - kept else {}
        )
    return value


def _shrunk_list(items: list[Any], limit: int) -> list[Any]:
    """Keeps the first item and the last ones: a system prompt, and the latest turns."""
    room, largest = limit - _GAP_ROOM, max(limit // 4, _SMALLEST_SHARE)
    used, start = min(len(to_json(items[0])), largest), len(items)
    while start > 1:
        used += min(len(to_json(items[start - 1])), largest) + 1
        if used > room and start < len(items):
            break
        start -= 1
    kept = [items[0], *items[start:]]
    kept = _shrunk_each(kept, room - len(kept))
    return kept if start == 1 else [kept[0], _gap(items[0], start - 1), *kept[1:]]


def _gap(neighbour: Any, count: int) -> Any:
    """Among objects it is one too, of a form that the GenAI schemas allow there."""
    mark = f"[cut: {count} items]"
    match neighbour:
        case {"role": _, "parts": _}:
            return {"role": mark, "parts": []}
        case dict():
            return {"type": "cut", "name": mark}
    return mark


def _shrunk_each(items: list[Any], limit: int) -> list[Any]:
    sizes = [len(to_json(item)) for item in items]
    return list(map(_shrunk, items, sizes, _shares(sizes, limit)))


def _shares(sizes: list[int], limit: int) -> list[int]:
    """An equal share each, where what the small ones leave goes to the large ones."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], max(limit, 0) // (len(sizes) - done))
        limit -= shares[index]
    return shares
