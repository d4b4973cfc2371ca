"""`score`: scores the stored records that lack a score."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    AppOption,
    DatabaseOption,
    DetectorOption,
    FeedbackOption,
    Format,
    FormatOption,
    JudgeOption,
)
from otel_agent_eval.cli.printing import note, print_rows
from otel_agent_eval.model import InputError, Score, Trace
from otel_agent_eval.scoring.tally import Tally
from otel_agent_eval.tabular.terminal import one_line, progress_bar

if TYPE_CHECKING:
    from otel_agent_eval.scoring.batch import Unscored
    from otel_agent_eval.store import Store
    from otel_agent_eval.store.examining import Scope

_COLUMNS = (
    *("feedback", "judge", "mean", "n_ok", "n_skipped", "n_error"),
    *("judge_tokens", "judge_cost_usd"),
)


def command(
    feedback: FeedbackOption = None,
    detector: DetectorOption = None,
    judge: JudgeOption = "local",
    app: AppOption = None,
    version: Annotated[str | None, typer.Option(help="Only the records of this version.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Take only this many records, newest first.")
    ] = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Also redo the scores that exist, and --detector.")
    ] = False,
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Records judged at once.", show_default="8 for an LLM")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the judge's calls and cost; store nothing.")
    ] = False,
    spark: Annotated[
        str | None, typer.Option(metavar="MASTER", help="Score on Spark, such as on local[*].")
    ] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Score stored records, by default with the RAG triad and conduct, and store their findings."""
    from otel_agent_eval.experiments.persistence import cases_of, failed_runs
    from otel_agent_eval.feedback.turns import turn_aware
    from otel_agent_eval.scoring.batch import unscored
    from otel_agent_eval.scoring.loader import detectors_named, feedbacks_named
    from otel_agent_eval.store import Store, examining, prompt_versions, storage_of

    store, detectors = Store(database), detectors_named(detector)
    options: dict[str, Any] = {"app": app, "version": version, "limit": limit}
    scope = examining.Scope(detectors=detectors, again=rescore, **options)
    feedbacks = [turn_aware(each) for each in feedbacks_named(feedback, judge=judge)]
    if spark is not None:
        if dry_run:
            raise InputError("--dry-run does not go with --spark; estimate a part with --limit")
        work = {"feedbacks": feedbacks, "detectors": detectors, "concurrency": concurrency}
        _on_spark(spark, store, format, **work, **options, rescore=rescore)
        _count_findings(store, scope)
        return
    todo = unscored(store, feedbacks, app=app, version=version, rescore=rescore)
    if not todo and not unscored(store, feedbacks, app=app, version=version, rescore=True):
        _say_that_nothing_matches(database, app=app, version=version)
    for trace_id in failed_runs(store):
        todo.pop(trace_id, None)
    if limit:
        todo = dict(list(todo.items())[-limit:])
    (_estimate if dry_run else _score)(store, todo, cases_of(store, todo), concurrency, format)
    if not dry_run:
        chosen = replace(scope, trace_ids=[*todo]) if limit and todo else scope
        examining.examine(storage_of(store), chosen)
        prompt_versions.update(storage_of(store))
        _count_findings(store, scope)


def _count_findings(store: "Store", scope: "Scope") -> None:
    from otel_agent_eval.diagnosis.causes import DETECTOR_FAILED, tally
    from otel_agent_eval.store import examining, storage_of

    if causes := examining.causes(storage_of(store), scope):
        note(f"Records with findings: {tally(causes)}.")
    if DETECTOR_FAILED in causes:
        note(f"For the errors: sql \"FROM findings WHERE cause = '{DETECTOR_FAILED}'\"")


def _say_that_nothing_matches(database: Path, **wanted: str | None) -> None:
    if given := [f"{name} {value!r}" for name, value in wanted.items() if value is not None]:
        raise InputError(f"{database} has no record with {' and '.join(given)}")


def _score(
    store: "Store",
    todo: "Unscored",
    cases: Mapping[str, Any],
    concurrency: int | None,
    format: Format,
) -> None:
    from otel_agent_eval.scoring.batch import score_records

    tally = Tally()
    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=len(todo))

        def on_scored(trace: Trace, scores: list[Score]) -> None:
            tally.add(scores)
            bar.advance(task)

        try:
            score_records(store, todo, cases=cases, concurrency=concurrency, on_scored=on_scored)
        except KeyboardInterrupt:
            done = f"{bar.tasks[0].completed:.0f} of {len(todo)} records"
            note(f"Interrupted. The scores of {done} are stored; run it again for the rest.")
            raise typer.Exit(130) from None
    _report(len(todo), tally.rows(), tally.first_errors, format)


def _on_spark(master: str, store: "Store", format: Format, **options: Any) -> None:
    from otel_agent_eval.spark import score
    from otel_agent_eval.spark.sessions import session_for

    store.query("SELECT 1")  # says that there is no store before Java starts
    try:
        with session_for(master) as session:
            summary = score(session, database=store.path, **options)
    except KeyboardInterrupt:
        note("Interrupted. What is stored is kept; run it again for the rest.")
        raise typer.Exit(130) from None
    _report(summary.records, summary.rows, summary.errors, format)


def _report(
    records: int, rows: list[dict[str, Any]], errors: Mapping[str, Score], format: Format
) -> None:
    if records or format is not Format.TABLE:
        print_rows(rows, format, columns=_COLUMNS)
    note(f"Records scored: {records}." if records else "Nothing is left to score.")
    for name, score in errors.items():
        note(f"{name} failed, first on {score.trace_id}: {one_line(score.reason, 300)}")


def _estimate(
    store: "Store",
    todo: "Unscored",
    cases: Mapping[str, Any],
    concurrency: int | None,
    format: Format,
) -> None:
    from otel_agent_eval.judges.usage import dry_run
    from otel_agent_eval.scoring.batch import score_records

    # A feedback that names no judge may call a model of its own, which a dry run cannot stop.
    judged = {trace_id: [f for f in missing if f.judge] for trace_id, missing in todo.items()}
    with dry_run() as usage:
        score_records(store, judged, cases=cases, concurrency=1)
    scores = sum(map(len, todo.values()))
    print_rows([{"records": len(todo), "scores": scores, **vars(usage)}], format)
    note("An estimate: no judge was called and nothing was stored.")
