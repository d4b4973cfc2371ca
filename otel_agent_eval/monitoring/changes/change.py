"""A change and its explanations, as plain data and in words."""

import dataclasses
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from otel_agent_eval.tabular.terminal import one_line
from otel_agent_eval.tabular.writing import dollars_text

Unit = Literal["share", "number", "ms", "usd"]


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """A value of a field that accounts for a change.

    With the kind `"within"`, the figure shifted among the records that have the value: `before` and
    `after` are theirs. Otherwise the value's share of the records moved: it is new in a
    `"rollout"`, and was there before in a `"mix"`. `after` is then the figure with the value, and
    `before` the figure without it.
    """

    field: str  # prompt_version, model, version, tool, topic, tag, metadata.KEY or judge
    value: str
    kind: Literal["rollout", "mix", "within"]
    before: float
    after: float
    share_before: float  # of the records
    share_after: float
    n_users: int  # who have the value; a session stands in for an unknown user
    replaces: str | None = None  # the value that a rollout took over from
    diff: list[str] = dataclasses.field(default_factory=list)  # the lines of a prompt's edit


@dataclass(frozen=True, kw_only=True)
class Change:
    """A shift in one figure of an app's live traffic. `summary` says it in words."""

    metric: str  # a feedback, a cause, error_rate, thumbs, latency_ms, tokens or cost_usd
    at: datetime
    before: float  # the mean since the last change of this metric
    after: float  # the mean until its next
    explained_by: list[Explanation]  # the likeliest first
    kind: Literal["rollout", "mix", "within", "unexplained"]  # that of the first explanation
    verdict: Literal["worse", "better"]
    app: str
    environment: str | None
    judge: str | None  # of a score, with its version
    unit: Unit
    since: datetime  # when the records of `before` begin
    until: datetime  # when those of `after` end
    n_before: int  # records with a value
    n_after: int
    p_value: float  # corrected for everything that was tried
    summary: str = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", " ".join([self.headline, *self.reasons]))

    @property
    def headline(self) -> str:
        """What moved, and when."""
        moved = f"{figure(self.before, self.unit)} to {figure(self.after, self.unit)}"
        return f"{one_line(self.metric, 80)} went from {moved} at {self.at:%Y-%m-%d %H:%M} UTC."

    @property
    def reasons(self) -> list[str]:
        """A sentence for each explanation, or one that says that there is none."""
        said = [_sentence(each, self.unit, n == 0) for n, each in enumerate(self.explained_by)]
        return said or ["Nothing that was recorded explains it."]

    @property
    def diff(self) -> list[str]:
        """The edit to the prompt, if one explains it."""
        return next((each.diff for each in self.explained_by if each.diff), [])


def unit_of(measure: str) -> Unit:
    return "ms" if measure == "latency_ms" else "usd" if measure == "cost_usd" else "number"


def figure(value: float, unit: Unit) -> str:
    if unit == "share":
        return f"{value:.1%}"
    if unit == "usd":
        return dollars_text(value)
    return (f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}") + " ms" * (unit == "ms")


def _sentence(reason: Explanation, unit: Unit, is_first: bool) -> str:
    what = f"{one_line(reason.field, 80)} {one_line(reason.value, 80)}"
    before, after = figure(reason.before, unit), figure(reason.after, unit)
    if reason.kind == "within":
        return f"The change is within {what}, where it went from {before} to {after}."
    figures = f"{after} with it, {before} without"
    if reason.kind == "rollout":
        old = f", which replaced {one_line(reason.replaces, 80)}" if reason.replaces else ""
        doubt = " The agent may be unchanged." * (reason.field == "judge" and is_first)
        return f"It {'' if is_first else 'also '}came with {what}{old}: {figures}.{doubt}"
    shares = f"{reason.share_before:.0%} to {reason.share_after:.0%} of the records"
    opening = "The mix of traffic changed" if is_first else "The mix changed too"
    return f"{opening}: {what} went from {shares} ({figures})."
