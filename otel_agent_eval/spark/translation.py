"""Turns the store's DuckDB views into Spark SQL, so that their logic is written once."""

from collections.abc import Iterable, Mapping

import sqlglot
from sqlglot import exp

from otel_agent_eval.store import catalog
from otel_agent_eval.store.schema import TableSchema


def written_view(table: TableSchema) -> str:
    """The name under which Spark must offer every row of a table's segments."""
    return f"_{table.name}_written"


def spark_views(wanted: Iterable[str]) -> dict[str, str]:
    """The wanted views and those that they read, each after its sources."""
    selects = catalog.needed(catalog.definitions(lambda table: "SELECT 1"), wanted)
    return {
        name: _spark_sql(sqlglot.parse_one(select, read="duckdb"))
        for name, select in selects.items()
        if not name.endswith("_written")
    }


def spark_query(select: str, parameters: Mapping[str, object]) -> tuple[str, set[str]]:
    """A DuckDB query with its `$name` parameters filled in, and the relations that it reads.

    Its rows come in any order: sorting them would cost a shuffle.
    """
    tree = sqlglot.parse_one(select, read="duckdb")
    tree.set("order", None)
    for gap in list(tree.find_all(exp.Placeholder)):
        gap.replace(exp.convert(parameters[gap.name]))
    for length in list(tree.find_all(exp.Length)):  # of a list; on text, Spark would refuse it
        length.replace(_call("array_size", length.this))
    for inner in list(tree.find_all(exp.Select)):
        # DuckDB unnests lists side by side, where Spark would cross them.
        if all(isinstance(each.unalias(), exp.Explode) for each in inner.selects):
            lists = _call("arrays_zip", *(each.unalias().this for each in inner.selects))
            names = [exp.to_identifier(each.alias) for each in inner.selects]
            inner.set("expressions", [exp.Aliases(this=_call("inline", lists), expressions=names)])
    return _spark_sql(tree), {table.name for table in tree.find_all(exp.Table)}


def _spark_sql(tree: exp.Expr) -> str:
    return tree.transform(_exactly).sql(
        "spark", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE
    )


def _exactly(node: exp.Expr) -> exp.Expr:
    """Mends the translations that would give other rows."""
    if isinstance(node, exp.UnixToTime):  # FROM_UNIXTIME drops fractions of a second
        microseconds = _call("rint", exp.paren(node.this) * 1_000_000)
        return _call("timestamp_micros", exp.cast(microseconds, "bigint"))
    if node.sql("spark").startswith("TO_JSON("):  # Spark leaves out null fields
        (value,) = node.iter_expressions()
        options = sqlglot.parse_one("map('ignoreNullFields', 'false')", read="spark")
        return _call("to_json", value, options)
    return node


def _call(function: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))
