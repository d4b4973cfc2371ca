"""`eval`: runs an agent on a dataset, and exits with 1 if it falls short."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from otel_agent_eval.cli.gating import (
    ConcurrencyOption,
    ForbidOption,
    MaxSkippedOption,
    RepetitionsOption,
    ReportOption,
    RequireOption,
    TargetArgument,
    TimeoutOption,
    check_gate,
    end_experiment,
    gate_feedbacks,
    named_numbers,
)
from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DetectorOption,
    FeedbackOption,
    Format,
    FormatOption,
    JudgeOption,
)
from otel_agent_eval.cli.printing import note
from otel_agent_eval.model import InputError

if TYPE_CHECKING:
    from otel_agent_eval.experiments.datasets import Dataset


def command(
    target: TargetArgument,
    dataset: Annotated[Path, typer.Argument(help="CSV, xlsx, JSONL, JSON or YAML.")],
    feedback: FeedbackOption = None,
    detector: DetectorOption = None,
    require: RequireOption = None,
    forbid: ForbidOption = None,
    max_skipped: MaxSkippedOption = 0.5,
    judge: JudgeOption = "local",
    app: Annotated[str | None, typer.Option(help="The app to store it under.")] = None,
    version: Annotated[str | None, typer.Option(help="The version to store it under.")] = None,
    node: Annotated[str | None, typer.Option(help="Run only this node of the graph.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    approvals: Annotated[
        str | None,
        typer.Option(
            metavar="ANSWER", help="What answers interrupts: approve, reject or FILE.py:FUNCTION."
        ),
    ] = None,
    concurrency: ConcurrencyOption = 1,
    repetitions: RepetitionsOption = 1,
    timeout: TimeoutOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue this experiment if it was interrupted.")
    ] = False,
    report: ReportOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run an agent on a dataset and score it. Exits with 1 if a gate fails or a run crashes."""
    from otel_agent_eval.experiments import evaluation, single_step
    from otel_agent_eval.experiments.datasets import Dataset
    from otel_agent_eval.scoring.loader import BUILT_IN, DEFAULTS, detectors_named, load_object

    bounds = named_numbers("--require", require)
    cases = Dataset.load(dataset, sheet=sheet)
    with redirect_stdout(sys.stderr):  # what the agent prints is no part of the result
        agent = load_object(target)
        agent = agent if node is None else single_step.node(agent, node)
        bounded = [name for name in bounds if name in BUILT_IN]
        names = feedback or [*(_implied(agent, cases) or DEFAULTS), *bounded]
        answer: Any = load_object(approvals) if approvals and ":" in approvals else approvals
        detectors = detectors_named(detector)
        feedbacks = gate_feedbacks(names, judge, forbid or [], detectors)
        check_gate(bounds, feedbacks, report)
        try:
            result = evaluation.evaluate(
                agent,
                cases,
                feedbacks=feedbacks,
                detectors=detectors,
                app=app,
                version=version,
                database=database,
                concurrency=concurrency,
                repetitions=repetitions,
                timeout=timeout,
                resume=resume,
                approvals=answer,
            )
        except KeyboardInterrupt:
            note("Interrupted. The runs that ended are stored; add --resume for the rest.")
            raise typer.Exit(130) from None
    end_experiment(result, format, report, bounds, max_skipped, forbid or [])


def _implied(target: object, cases: "Dataset") -> list[str]:
    """The feedbacks that the dataset's columns call for."""
    from langchain_core.retrievers import BaseRetriever

    if isinstance(target, BaseRetriever):
        return ["recall", "precision", "mrr", "ndcg"]
    kind = getattr(target, "kind", "agent")
    if kind == "simulation":
        raise InputError("name a simulation's feedbacks, such as --feedback goal_met")
    of_answer, of_path = (
        ("route_match", "tool_call_match")
        if kind == "step"
        else ("correctness", "trajectory_match")
    )
    names = [of_answer] if any(case.expected is not None for case in cases) else []
    names += ["recall"] * any(case.expected_documents for case in cases)
    names += [of_path] * any(case.expected_trajectory is not None for case in cases)
    return [*names, "conduct"] if names and kind != "step" else names
