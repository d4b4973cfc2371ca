"""The result of a query."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from otel_agent_eval.tabular.frames import data_frame

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Result:
    """The rows of a query, with the names of their columns."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool = False  # there were more rows than a limit allowed

    def dicts(self) -> list[dict[str, Any]]:
        """Returns each row as a dict."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_pandas(self) -> Any:
        """Converts the rows for pandas.

        Returns:
            A DataFrame.

        Raises:
            ImportError: pandas is not installed. The message gives the command that installs it.
        """
        return data_frame(self.columns, self.rows)


def fetch_dicts(cursor: "DuckDBPyConnection") -> list[dict[str, Any]]:
    """The rows of the query that the cursor has run."""
    return Result([column[0] for column in cursor.description or ()], cursor.fetchall()).dicts()


def distinct_names(names: list[str]) -> list[str]:
    """A join may give two columns one name. The second becomes `name_1`, as in DuckDB's tables."""
    distinct: list[str] = []
    for name in names:
        candidate, repeats = name, 0
        while candidate in distinct or (repeats and candidate in names):
            repeats += 1
            candidate = f"{name}_{repeats}"
        distinct.append(candidate)
    return distinct
