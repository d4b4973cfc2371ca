"""`eval`: runs an agent on a dataset, and exits with 1 if it falls short."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from otel_agent_eval.cli.gating import ReportOption, exit_by, named_numbers
from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    FeedbackOption,
    Format,
    FormatOption,
    JudgeOption,
)
from otel_agent_eval.cli.printing import note, print_rows
from otel_agent_eval.model import InputError
from otel_agent_eval.tabular.terminal import console

if TYPE_CHECKING:
    from otel_agent_eval.experiments.datasets import Dataset


def command(
    target: Annotated[
        str, typer.Argument(metavar="MODULE:TARGET", help="A compiled graph or a function.")
    ],
    dataset: Annotated[Path, typer.Argument(help="CSV, xlsx, JSONL, JSON or YAML.")],
    feedback: FeedbackOption = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=BOUND",
            help="The least mean that passes, or the most where lower is better. May be repeated.",
        ),
    ] = None,
    max_skipped: Annotated[
        float,
        typer.Option(min=0, max=1, help="The share of cases that a bounded feedback may skip."),
    ] = 0.5,
    judge: JudgeOption = "local",
    app: Annotated[str | None, typer.Option(help="The app to store it under.")] = None,
    version: Annotated[str | None, typer.Option(help="The version to store it under.")] = None,
    node: Annotated[str | None, typer.Option(help="Run only this node of the graph.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Cases run at once.")] = 1,
    repetitions: Annotated[int, typer.Option(min=1, help="Runs of each case.")] = 1,
    timeout: Annotated[float | None, typer.Option(help="Seconds allowed for a run.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with this experiment if it was interrupted.")
    ] = False,
    report: ReportOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run an agent on a dataset and score it. Exits with 1 on a missed bound or a failed case."""
    from otel_agent_eval.experiments import evaluation, gates, single_step
    from otel_agent_eval.experiments.datasets import Dataset
    from otel_agent_eval.experiments.presenting.documents import check_suffix
    from otel_agent_eval.scoring.named import BUILT_IN, TRIAD, feedbacks_named, load_object

    bounds = named_numbers("--require", require)
    for file in report or ():
        check_suffix(file)
    cases = Dataset.load(dataset, sheet=sheet)
    with redirect_stdout(sys.stderr):  # what the agent prints is no part of the result
        agent = load_object(target)
        agent = agent if node is None else single_step.node(agent, node)
        bounded = [name for name in bounds if name in BUILT_IN]
        names = feedback or [*(_implied(agent, cases) or TRIAD), *bounded]
        feedbacks = feedbacks_named(names, judge=judge)
        known = [*(each.name for each in feedbacks), *gates.MEASURES]
        if unknown := [name for name in bounds if name not in known]:
            problem = gates.unknown_name(unknown[0], known)
            raise InputError(f"--require: {problem}. Add a feedback with --feedback")
        try:
            result = evaluation.evaluate(
                agent,
                cases,
                feedbacks=feedbacks,
                app=app,
                version=version,
                database=database,
                concurrency=concurrency,
                repetitions=repetitions,
                timeout=timeout,
                resume=resume,
            )
        except KeyboardInterrupt:
            note("Interrupted. The runs that ended are stored; add --resume for the rest.")
            raise typer.Exit(130) from None
    if format is Format.TABLE:
        console().print(result)
    else:
        labels = {"experiment_id": result.id, "version": result.experiment.version}
        print_rows([labels | asdict(summary) for summary in result.summaries.values()], format)
    for file in report or ():
        result.save(file, gate=bounds, max_skipped=max_skipped)
    exit_by(lambda: result.require(bounds, max_skipped=max_skipped))


def _implied(target: object, cases: "Dataset") -> list[str]:
    """The feedbacks that the dataset's columns call for."""
    kind = getattr(target, "kind", "agent")
    if kind == "simulation":
        raise InputError("name a simulation's feedbacks, such as --feedback goal_met")
    of_answer, of_path = (
        ("route_match", "tool_call_match")
        if kind == "step"
        else ("correctness", "trajectory_match")
    )
    names = [of_answer] if any(case.expected is not None for case in cases) else []
    return names + [of_path] * any(case.expected_trajectory is not None for case in cases)
