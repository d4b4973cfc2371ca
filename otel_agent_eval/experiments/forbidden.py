"""Whether an experiment could find a cause. A gate on one that it cannot would always pass."""

import difflib
from collections.abc import Iterable
from typing import Any

from otel_agent_eval import feedback
from otel_agent_eval.diagnosis import CAUSES
from otel_agent_eval.diagnosis.scores import kind_of
from otel_agent_eval.experiments.persistence import NOT_SCORED
from otel_agent_eval.experiments.results import Results
from otel_agent_eval.model import InputError, Score
from otel_agent_eval.tabular.terminal import one_line

_TYPO = 0.85  # how like a built-in cause a name must be, to be taken for a slip


def checked(causes: Iterable[str]) -> list[str]:
    is_list = isinstance(causes, Iterable) and not isinstance(causes, str)
    listed: list[Any] = list(causes) if is_list else [causes]
    if not all(isinstance(cause, str) for cause in listed):
        raise InputError(f'forbid= takes causes, such as ["false_success"], not {causes!r:.80}')
    return list(dict.fromkeys(listed))


def unknown(cause: str, *, has_own: bool) -> str | None:
    """`has_own` says that a detector or a feedback of the user's ran, which may name any cause."""
    close = difflib.get_close_matches(cause, CAUSES, n=1, cutoff=_TYPO if has_own else 0.6)
    if cause in CAUSES or (has_own and not close):
        return None
    hint = f" (did you mean {close[0]}?)" if close else ""
    return f"unknown cause {cause!r}{hint}; there are {', '.join(CAUSES)}"


def unfindable(report: Results, cause: str, *, has_detectors: bool) -> str | None:
    scores = [score for run in report.runs for score in run.scores.values()]
    own = [score for score in scores if _kind(score) not in feedback.__all__]
    if cause not in CAUSES:
        return unknown(cause, has_own=bool(own) or has_detectors)
    needs = CAUSES[cause]
    # The user may have a rule of their own in place of an LLM's review.
    has_own = has_detectors or any("findings" in score.details for score in own)
    if not needs.feedbacks or (needs.needs_llm and has_own):
        return None

    def is_able(score: Score) -> bool:
        is_judged = score.reason != NOT_SCORED and (is_llm(score.judge) or not needs.needs_llm)
        return is_judged and _kind(score) in needs.feedbacks

    able = [[*filter(is_able, run.scores.values())] for run in report.runs if run.status == "ok"]
    if not all(able):
        judge = 'judge="openai:MODEL"' if needs.needs_llm else ""
        return f"not every run was checked for {cause}: add feedback.{needs.feedbacks[0]}({judge})"
    if able and all(score.status == "skipped" for of_run in able for score in of_run):
        first = able[0][0]
        why = one_line(first.reason or "", 200)
        return f"no run was checked for {cause}, since {first.feedback} skipped them all: {why}"
    return None


def is_llm(judge: str | None) -> bool:
    return judge not in (None, "local")


def _kind(score: Score) -> str:
    return "trajectory_match" if "actual" in score.details else kind_of(score)
