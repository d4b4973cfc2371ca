"""Reads a time or a period as people type it."""

import re
from datetime import UTC, datetime, timedelta

from otel_agent_eval.model import InputError

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}  # no m, which may be minutes or months
_SEPARATOR = re.compile(r"\.\.|/")


def age(text: str) -> timedelta | None:
    """Such as 12h, 30d or 8w."""
    match = re.fullmatch(r"(\d{1,4}) ?([hdw])", text.strip().lower())
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match else None


def moment(text: str, what: str, now: datetime | None = None) -> datetime:
    """ISO 8601, in UTC unless it says, or an age. `what` names it in the error."""
    if (ago := age(text)) is not None:
        return (now or datetime.now(UTC)) - ago
    try:
        time = datetime.fromisoformat(text.strip())
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{what} is a time such as 2026-01-31 or 2026-01-31T09:00+01:00, or an age such as "
            f"12h, 30d or 8w, not {text!r:.60}"
        ) from None


def period(text: str, now: datetime) -> tuple[datetime | None, datetime | None]:
    """START..END, of which either may be left out. The end is not part of it."""
    if len(parts := _SEPARATOR.split(text)) != 2 or not any(map(str.strip, parts)):
        raise InputError(
            f"a period is START..END, such as 2026-03-01..2026-03-08 or 7d.., not {text!r:.60}"
        )
    start, end = (moment(p, "each end of a period", now) if p.strip() else None for p in parts)
    if start and end and start >= end:
        raise InputError(f"the period {text} ends before it begins")
    return start, end


def is_period(text: str) -> bool:
    ends = _SEPARATOR.split(text)
    return len(ends) == 2 and all(
        not end or age(end) is not None or re.match(r"\d{4}-\d\d-\d\d", end) for end in ends
    )
