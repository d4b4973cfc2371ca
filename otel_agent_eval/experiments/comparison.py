"""`compare`: two experiments, paired by case."""

import os
import warnings
from typing import Any

from otel_agent_eval.experiments import gates, persistence
from otel_agent_eval.experiments.formatting import comparisons, junit
from otel_agent_eval.experiments.formatting.documents import Document, Printable
from otel_agent_eval.experiments.paired_results import PairedResults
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
    """Compares two experiments case by case. It warns if they differ in more than the agent.

    Args:
        baseline: A report, an experiment's id or a version. A version means its newest experiment
            with the candidate's dataset, or else its newest.
        candidate: A report, an experiment's id, or a version's newest experiment. On either side, a
            version with no experiment means its records, paired by their input.
        app: The app, if several have these versions.
        database: The store's path. By default it is the one that `configure` chose, or else
            `traces.duckdb`.

    Returns:
        The comparison.

    Raises:
        InputError: A side is unknown or ambiguous, or the two have no case in common.

    Example:
        oae.compare("v1", "v2").require(no_worse_than=0.05)
    """
    given = [side for side in (baseline, candidate) if isinstance(side, Report)]
    store = given[0].store if given and database is None else persistence.store_at(database)
    if not isinstance(candidate, Report):
        candidate = Report(store, persistence.newest(persistence.named(store, candidate, app)))
    if not isinstance(baseline, Report):
        baseline = baseline_for(candidate, store, baseline, app)
    comparison = Comparison(baseline, candidate)
    for warning in comparison.warnings:
        warnings.warn(warning, ComparisonWarning, stacklevel=2)
    return comparison


def baseline_for(candidate: Report, store: Store, name: str, app: str | None) -> Report:
    """If the candidate replays records of the version `name`, the baseline is those records."""
    is_replay = candidate.experiment.kind == "replay"
    if is_replay and (original := candidate.original).experiment.version == name:
        return original
    return Report(store, most_like(candidate.experiment, persistence.named(store, name, app)))


def most_like(candidate: Experiment, found: list[Experiment]) -> Experiment:
    others = [each for each in found if each.id != candidate.id] or found
    for key in ("app", "kind", "dataset_hash", "dataset", "target"):
        others = [e for e in others if getattr(e, key) == getattr(candidate, key)] or others
    return persistence.newest(others)


class Comparison(PairedResults, Printable):
    """What changed between two experiments. Print it, save it, or use it as a gate."""

    baseline: Report
    candidate: Report

    def __repr__(self) -> str:
        verdicts = {name: each.verdict for name, each in self.differences.items()}
        return f"<Comparison {self._label}: {verdicts}>"

    def require(self, no_worse_than: gates.Margins = 0) -> None:
        """Passes if the candidate is no worse than the baseline, within a margin.

        Args:
            no_worse_than: How much worse each feedback may get: one number, or a dict by name. With
                0, only a statistically significant regression fails.

        Raises:
            AssertionError: A feedback got worse, a run or a judge failed, many more cases were
                skipped, or there are too few cases to tell. The message lists the cases at fault.

        Example:
            comparison.require(no_worse_than={"correctness": 0.05, "latency_ms": 200})
        """
        __tracebackhide__ = True
        gates.enforce(self._label, gates.of_comparison(self, no_worse_than), self.candidate)

    def to_junit(self, no_worse_than: gates.Margins = 0) -> str:
        """Writes the gate's result for a CI server.

        Args:
            no_worse_than: How much worse each feedback may get: one number, or a dict by name. With
                0, only a statistically significant regression fails.

        Returns:
            JUnit XML, with a test for each check of `require`.
        """
        return junit.xml(self.candidate.experiment, gates.of_comparison(self, no_worse_than))

    def to_pandas(self) -> Any:
        """Lists the paired cases, the worst first.

        Returns:
            A DataFrame. Each feedback has the columns `NAME_baseline`, `NAME_candidate` and
            `NAME_difference`.

        Raises:
            ImportError: pandas is not installed. The message gives the command that installs it.
        """
        return data_frame(*comparisons.frame(self))

    def _document(self) -> Document:
        return comparisons.document(self)

    def _data(self) -> dict[str, Any]:
        return comparisons.data(self)

    @property
    def _label(self) -> str:
        return f"{self.candidate.experiment.label} against {self.baseline.experiment.label}"
