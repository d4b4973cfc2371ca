"""Shortens a text for a reason, a message or a table."""


def excerpt(text: str, length: int = 300) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split(maxsplit=length)[:length])
    return line if len(line) <= length else f"{line[: length - 1]}…"
