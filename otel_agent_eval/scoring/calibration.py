"""Measures a feedback, and the judge behind it, against people's labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass

import numpy as np

from otel_agent_eval.feedback import Feedback
from otel_agent_eval.judges.errors import JudgeUnavailable
from otel_agent_eval.model import InputError, Score
from otel_agent_eval.scoring import agreement
from otel_agent_eval.scoring.agreement import Estimate, estimate
from otel_agent_eval.scoring.batch import default_concurrency
from otel_agent_eval.scoring.daemon_pool import DaemonPool
from otel_agent_eval.scoring.labels import Labelled
from otel_agent_eval.statistics import total_usage


@dataclass(frozen=True, slots=True)
class Calibration:
    counts: Counter[str]  # by status
    good: int  # among the rows with a value
    auroc: Estimate
    balanced_accuracy: Estimate
    kappa: Estimate
    best_threshold: float
    best_balanced_accuracy: float  # flattering: the threshold was chosen on these very rows
    disagreements: list[tuple[Labelled, Score]]  # the worst first
    left_out: Counter[str]  # by reason
    cost_usd: float | None


def score_all(
    feedback: Feedback,
    rows: Sequence[Labelled],
    *,
    concurrency: int | None = None,
    on_scored: Callable[[], None] = lambda: None,
) -> list[Score]:
    _need_both_kinds([row.good for row in rows], "labelled rows")  # before anything is paid for

    unavailable: list[JudgeUnavailable] = []

    def score(row: Labelled) -> Score:
        if unavailable:
            raise unavailable[0]
        try:
            found = context.copy().run(feedback, row.trace, expected=row.expected, case=row.case)
        except JudgeUnavailable as error:
            unavailable.append(error)
            raise
        on_scored()
        return found

    context = copy_context()
    with DaemonPool(concurrency or default_concurrency([feedback])) as pool:
        return list(pool.map(score, rows))


def calibrate(
    rows: Sequence[Labelled], scores: Sequence[Score], *, threshold: float = 0.5
) -> Calibration:
    """A score at the threshold, or better, passes. Rows without a value are counted apart."""
    judged = [pair for pair in zip(rows, scores, strict=True) if pair[1].status == "ok"]
    left_out = Counter(score.reason or score.status for score in scores if score.status != "ok")
    why = "".join(f" ({count} got none: {reason})" for reason, count in left_out.most_common(1))
    _need_both_kinds([row.good for row, _ in judged], f"rows with a score{why}")

    sign = 1 if scores[0].higher_is_better else -1
    values = sign * np.array([score.value for _, score in judged], dtype=float)
    good = np.array([row.good for row, _ in judged])
    groups = [row.group for row, _ in judged]
    passed = values >= sign * threshold
    best = agreement.best_threshold(values, good)
    wrong = sorted(np.flatnonzero(passed != good), key=lambda n: -abs(values[n] - sign * threshold))
    return Calibration(
        counts=Counter(score.status for score in scores),
        good=int(good.sum()),
        auroc=estimate(agreement.auroc, values, good, groups),
        balanced_accuracy=estimate(agreement.balanced_accuracy, passed, good, groups),
        kappa=estimate(agreement.kappa, passed, good, groups),
        best_threshold=sign * best,
        best_balanced_accuracy=agreement.balanced_accuracy(values >= best, good),
        disagreements=[judged[n] for n in wrong],
        left_out=left_out,
        cost_usd=total_usage((s.judge_cost_usd, s.judge_input_tokens is not None) for s in scores),
    )


def _need_both_kinds(labels: Sequence[bool], what: str) -> None:
    if len(set(labels)) < 2:
        raise InputError(
            f"agreement needs both good and bad rows, and there are {sum(labels)} good and "
            f"{len(labels) - sum(labels)} bad among the {what}"
        )
