"""Writes the dates in evidence as a reader, or a small model, takes them in."""

import re
from datetime import date

from otel_agent_eval.values.value import Day, spelled

_ISO = re.compile(
    r"(?<![\w/-])(\d{4})-(\d\d)-(\d\d)"
    r"(?:[T ](\d\d:\d\d)(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?"
    r"(?![\w/]|-\w)"
)


def spell_dates(text: str, today: date | None = None, *, brief: bool = False) -> str:
    """Rewrites 2026-03-17T09:30:00 as "Tuesday, March 17, 2026 (past) 09:30".

    The word in brackets is past, today, tomorrow or future, and is left out if today is None.
    `brief` leaves out the weekday, and the year if it is today's.
    """

    def rewrite(found: re.Match[str]) -> str:
        when = Day(int(found[1]), int(found[2]), int(found[3])).near(None)
        if not when:
            return found[0]
        parts = [spelled(when)]
        if brief:
            parts[0] = parts[0].partition(", ")[2].removesuffix(f", {today and today.year}")
        if today:
            days = max(-1, min((when - today).days, 2))
            parts.append(("(past)", "(today)", "(tomorrow)", "(future)")[days + 1])
        time = (found[4] or "") + (" UTC" if found[5] == "Z" else found[5] or "")
        return " ".join(filter(None, [*parts, time]))

    return _ISO.sub(rewrite, text)
