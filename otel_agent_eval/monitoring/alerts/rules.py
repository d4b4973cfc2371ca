"""Reads an alert's rule, such as `groundedness<0.8 over 30m`."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta

from otel_agent_eval.model import InputError

DEFAULT_WINDOW = "1h"
OF_RECORDS = ("error_rate", "thumbs", "latency_ms", "tokens", "cost_usd")
_OF_SCORES = ("mean", "skip_rate", "error_rate")
_SHARES = ("error_rate", "skip_rate", "thumbs")
_RULE = re.compile(r"([^<>=]+)([<>])\s*([^\s%=]+)\s*(%?)(?:\s+over\s+(.+))?")
_PERCENTILE = re.compile(r"latency_p([1-9]\d)_ms")
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    measure: str  # one of OF_RECORDS or, with `of_scores`, of _OF_SCORES
    of_scores: bool = False
    feedback: str | None = None  # None for each feedback in turn
    percentile: int | None = None
    is_floor: bool  # it is trouble to be under the bound
    bound: float
    window: timedelta

    def __str__(self) -> str:
        """The same however it was typed, since a stored alert knows its rule by this."""
        sign = "<" if self.is_floor else ">"
        return f"{self.name}{sign}{self.bound:.12g} over {self.window_text}"

    @property
    def window_text(self) -> str:
        seconds = int(self.window.total_seconds())
        return next(f"{seconds // n}{unit}" for unit, n in _SECONDS.items() if seconds % n == 0)

    @property
    def is_share(self) -> bool:
        return self.measure in _SHARES or self.percentile is not None


def parse(text: str, default_window: str = DEFAULT_WINDOW) -> Rule:
    """Raises InputError if it is no rule, or one that could never fire or never resolve."""
    match = _RULE.fullmatch(text.strip())
    if not match or not math.isfinite(bound := _number(match[3])):
        raise InputError(
            "--alert takes the trouble to watch for, as NAME<NUMBER or NAME>NUMBER in quotes, "
            f"such as 'groundedness<0.8' or 'error_rate>5% over 15m', not {text!r:.80}"
        )
    name, is_floor = match[1].strip(), match[2] == "<"
    feedback, _, suffix = name.rpartition(".")
    percentile = _PERCENTILE.fullmatch(name)
    if name in OF_RECORDS or percentile:
        feedback, measure = "", "latency_ms" if percentile else name
    elif suffix in _OF_SCORES and (feedback or suffix == "skip_rate"):
        measure = suffix
    else:
        feedback, measure = name, "mean"
    rule = Rule(
        name=name,
        measure=measure,
        of_scores=bool(feedback) or measure == "skip_rate",
        feedback=feedback or None,
        percentile=int(percentile[1]) if percentile else None,
        is_floor=is_floor,
        bound=bound / 100 if match[4] else bound,
        window=_window(match[5] or default_window),
    )
    _check(rule, text)
    return rule


def _check(rule: Rule, text: str) -> None:
    if rule.measure == "mean":
        return
    if rule.is_floor != (rule.measure == "thumbs"):
        sign = ">" if rule.is_floor else "<"
        raise InputError(
            f"--alert {text!r} would fire when all is well. Write the trouble: {rule.name}{sign}..."
        )
    can_fire = 0 < rule.bound <= 1 if rule.is_floor else 0 <= rule.bound < 1
    if rule.measure in _SHARES and not can_fire:
        raise InputError(f"--alert {text!r} needs a share between 0 and 1, such as 0.05 or 5%")
    if rule.bound < 0:
        raise InputError(f"--alert {text!r} needs a bound of 0 or more")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _window(text: str) -> timedelta:
    match = re.fullmatch(r"([1-9]\d{0,4}) ?([smhd])", text.strip())
    if not match or (seconds := int(match[1]) * _SECONDS[match[2]]) > 366 * _SECONDS["d"]:
        raise InputError(f"an alert's window is such as 30m, 6h or 7d, up to a year, not {text!r}")
    return timedelta(seconds=seconds)
