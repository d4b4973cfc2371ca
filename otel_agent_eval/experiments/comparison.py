"""`compare`: two experiments, paired by case."""

import os
import warnings
from typing import Any

from otel_agent_eval.experiments import gates, stored
from otel_agent_eval.experiments.paired_results import PairedResults
from otel_agent_eval.experiments.presenting import comparisons, junit
from otel_agent_eval.experiments.presenting.documents import Document, Presentable
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.experiments.runs import Experiment
from otel_agent_eval.store import Store
from otel_agent_eval.tabular.frames import data_frame


class ComparisonWarning(UserWarning):
    """The two sides differ in more than the agent."""


def compare(
    baseline: str | Report,
    candidate: str | Report,
    *,
    app: str | None = None,
    database: str | os.PathLike[str] | None = None,
) -> "Comparison":
    """Each side is a report, an experiment's id or a version.

    comparison = oae.compare("v1", "v2")
    comparison.require(no_worse_than=0.05)

    A version means its newest experiment; as the baseline, the newest that is most like the
    candidate. A version with no experiment means its records, paired by their input.
    """
    given = [side for side in (baseline, candidate) if isinstance(side, Report)]
    store = given[0].store if given and database is None else stored.store_at(database)
    if not isinstance(candidate, Report):
        candidate = Report(store, stored.newest(stored.named(store, candidate, app)))
    if not isinstance(baseline, Report):
        baseline = baseline_for(candidate, store, baseline, app)
    comparison = Comparison(baseline, candidate)
    for warning in comparison.warnings:
        warnings.warn(warning, ComparisonWarning, stacklevel=2)
    return comparison


def baseline_for(candidate: Report, store: Store, name: str, app: str | None) -> Report:
    """Beside a replay, the version of its records means those records."""
    is_replay = candidate.experiment.kind == "replay"
    if is_replay and (original := candidate.original).experiment.version == name:
        return original
    return Report(store, most_like(candidate.experiment, stored.named(store, name, app)))


def most_like(candidate: Experiment, found: list[Experiment]) -> Experiment:
    others = [each for each in found if each.id != candidate.id] or found
    for key in ("app", "kind", "dataset_hash", "dataset", "target"):
        others = [e for e in others if getattr(e, key) == getattr(candidate, key)] or others
    return stored.newest(others)


class Comparison(PairedResults, Presentable):
    """Print it, show it in a notebook, save it, or make a gate of it."""

    baseline: Report
    candidate: Report

    def __repr__(self) -> str:
        verdicts = {name: each.verdict for name, each in self.differences.items()}
        return f"<Comparison {self._label}: {verdicts}>"

    def require(self, no_worse_than: gates.Margins = 0) -> None:
        """Raises AssertionError unless the candidate is shown to be within the margin.

        comparison.require(no_worse_than={"correctness": 0.05, "latency_ms": 200})

        One number is the margin of every feedback. With 0, only a loss that is shown fails.
        So does a rise in skipped cases that is shown, or that leaves half of them skipped.
        """
        __tracebackhide__ = True
        gates.enforce(self._label, gates.of_comparison(self, no_worse_than), self.candidate)

    def to_junit(self, no_worse_than: gates.Margins = 0) -> str:
        """A test for each check of `require(no_worse_than)`."""
        return junit.xml(self.candidate.experiment, gates.of_comparison(self, no_worse_than))

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each paired case, the worst first.

        Each feedback has the columns `NAME_baseline`, `NAME_candidate` and `NAME_difference`.
        Raises ImportError, with the command that installs pandas, if it is not there.
        """
        return data_frame(*comparisons.frame(self))

    def _document(self) -> Document:
        return comparisons.document(self)

    def _data(self) -> dict[str, Any]:
        return comparisons.data(self)

    @property
    def _label(self) -> str:
        return f"{self.candidate.experiment.label} against {self.baseline.experiment.label}"
