"""Offers a store's views in a SparkSession, over its Parquet segments where they lie."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakKeyDictionary

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from otel_agent_eval.model import InputError
from otel_agent_eval.spark.translation import spark_views, written_view
from otel_agent_eval.store import Store, storage_of
from otel_agent_eval.store.files.layout import FORMAT
from otel_agent_eval.store.schema import WRITTEN, TableSchema, tables

VIEWS = ("spans", "records", "scores", "leaderboard")

_TYPES = {
    "text": "STRING",
    "integer": "BIGINT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP",
    "text[]": "ARRAY<STRING>",
    "json": "STRING",
}
_OFTEN_EMPTY = ("reviews", "experiment_runs")
_pins: WeakKeyDictionary[SparkSession, ExitStack] = WeakKeyDictionary()


def register_views(
    spark: SparkSession, *, database: str | os.PathLike[str] | None = None
) -> ExitStack:
    """Makes `spans`, `records`, `scores` and `leaderboard` temporary views of a Spark session.

    They show the store as it is now. Call it again to see newer rows.

    Args:
        spark: The session.
        database: The store's path, or the URL of a copy of it.

    Returns:
        A context manager. Until it is closed, compaction deletes none of the views' files.

    Raises:
        InputError: There is no store there, or it has a newer format.

    Example:
        with register_views(spark, database="/shared/traces.duckdb"):
            spark.sql("SELECT * FROM leaderboard").show()
    """
    pin = ExitStack()
    if isinstance(database, str) and "://" in database:
        _check_format(spark, database)
        root = _unglobbed(database)
        _create(
            spark, {name: [f"{root}.files/tables/{name}/*.parquet"] for name in tables()}, VIEWS
        )
    else:
        pin.enter_context(pinned_views(spark, Store(database), VIEWS))
    _pins.pop(spark, ExitStack()).close()
    _pins[spark] = pin
    return pin


@contextmanager
def pinned_views(spark: SparkSession, store: Store, wanted: Iterable[str]) -> Iterator[None]:
    with storage_of(store).pinned() as segments:
        # Without the scheme, a cluster would look in its default file system, such as HDFS.
        paths = {
            name: [f"file:{_unglobbed(path.as_posix())}" for path in listed]
            for name, listed in segments.items()
        }
        _create(spark, paths, wanted)
        yield


def _create(spark: SparkSession, paths: dict[str, list[str]], wanted: Iterable[str]) -> None:
    selects = spark_views(wanted)
    for name, table in tables().items():
        if any(written_view(table) in select for select in selects.values()):
            _read(spark, table, paths[name]).createOrReplaceTempView(written_view(table))
    for name, select in selects.items():
        spark.sql(select).createOrReplaceTempView(name)


def _read(spark: SparkSession, table: TableSchema, paths: list[str]) -> DataFrame:
    reader = spark.read.schema(_schema(table))
    try:
        rows = reader.parquet(*paths)
    except AnalysisException as error:
        if table.name == "spans" or error.getCondition() != "PATH_NOT_FOUND":
            raise
        rows = reader.parquet()  # the copy is of a store that is older than the table
    # The limit tells Spark that there are no rows, so it drops the joins that would need them.
    return rows.limit(0) if table.name in _OFTEN_EMPTY and rows.isEmpty() else rows


def _schema(table: TableSchema) -> str:
    columns = {**table.columns, WRITTEN: "integer"}
    return ", ".join(f"`{name}` {_TYPES[kind]}" for name, kind in columns.items())


def _unglobbed(path: str) -> str:
    """Spark reads every path as a pattern, and a folder may be called `runs[1]`."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", path)


def _check_format(spark: SparkSession, url: str) -> None:
    try:
        [row] = spark.read.json(f"{_unglobbed(url)}.files/format.json", multiLine=True).collect()
    except AnalysisException as error:
        raise InputError(f"no store at {url}: Spark cannot find {url}.files/format.json") from error
    if (found := row.asDict().get("format")) not in range(1, FORMAT + 1):
        raise InputError(
            f"{url} is a store of format {found}, and this version of otel-agent-eval "
            f"reads a copy up to format {FORMAT}"
        )
