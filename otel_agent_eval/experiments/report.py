"""`Report`: the results of an experiment, to print, save, rescore or use as a gate."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from otel_agent_eval.experiments import gates, stored
from otel_agent_eval.experiments.presenting import junit, reports
from otel_agent_eval.experiments.presenting.documents import Document, Presentable
from otel_agent_eval.experiments.results import Results
from otel_agent_eval.experiments.runs import with_feedbacks
from otel_agent_eval.feedback.definition import as_feedbacks, labelled
from otel_agent_eval.feedback.turns import turn_aware
from otel_agent_eval.model import Score
from otel_agent_eval.scoring.batch import score_records
from otel_agent_eval.tabular.frames import data_frame
from otel_agent_eval.tabular.terminal import progress_bar


class Report(Results, Presentable):
    """Print it, show it in a notebook, save it, or make a gate of it.

    report = oae.Report.load("v2")
    report.means  # {"groundedness": 0.91}
    report.require({"groundedness": 0.8})
    """

    @classmethod
    def load(
        cls, name: str, *, app: str | None = None, database: str | os.PathLike[str] | None = None
    ) -> Self:
        """By an experiment's id, or the newest of a version."""
        store = stored.store_at(database)
        return cls(store, stored.newest(stored.named(store, name, app)))

    def __repr__(self) -> str:
        return f"<Report {self.experiment.label}: {len(self.runs)} runs, {self.means}>"

    def require(
        self, bounds: Mapping[str, float] | None = None, *, max_skipped: float = gates.MAX_SKIPPED
    ) -> None:
        """Raises AssertionError, with the cases at fault, unless each mean is within its bound.

        report.require({"groundedness": 0.8, "extra_steps": 0.5, "latency_p99_ms": 2000})

        A bound is a ceiling where lower is better. Crashes, judge errors and unknown names fail it.
        So does a feedback that skipped more than the share `max_skipped` of the runs. A gate that
        is passed prints its counts.
        """
        __tracebackhide__ = True
        gates.enforce(self.experiment.label, gates.of_report(self, bounds, max_skipped), self)

    def rescore(self, feedbacks: Iterable[Callable[..., Any]], *, progress: bool = True) -> Self:
        """Scores the stored runs without running the agent, and returns the new report.

        oae.Report.load("v2").rescore([feedback.correctness(judge="openai:gpt-4o")])
        """
        chosen = [turn_aware(each) for each in as_feedbacks(feedbacks)]
        cases = {run.trace_id: run.case for run in self.runs if run.status == "ok"}
        with progress_bar(show=progress) as bar:
            task = bar.add_task("Scoring", total=len(cases))
            todo = dict.fromkeys(cases, chosen)
            score_records(self.store, todo, cases=cases, on_scored=lambda *_: bar.advance(task))
        self.store.add_scores(
            labelled(
                Score(status="error", reason=f"the run failed: {run.error}"), each, run.trace_id
            )
            for run in self.failures
            for each in chosen
        )
        experiment = with_feedbacks(self.experiment, chosen)
        if experiment.kind not in ("records", "original"):
            stored.save(self.store, experiment)
        return type(self)(self.store, experiment)

    def to_junit(
        self, bounds: Mapping[str, float] | None = None, *, max_skipped: float = gates.MAX_SKIPPED
    ) -> str:
        """A test for each run, and one for each check of `require(bounds)`."""
        return junit.xml(self.experiment, gates.of_report(self, bounds, max_skipped), self.runs)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each run, and a column for each feedback.

        A score that was skipped or failed is missing, and `NAME_reason` says why. Raises
        ImportError, with the command that installs pandas, if it is not there.
        """
        return data_frame(*reports.frame(self))

    def _document(self) -> Document:
        return reports.document(self)

    def _data(self) -> dict[str, Any]:
        return reports.data(self)
