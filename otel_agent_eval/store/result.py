"""What a query gave."""

from dataclasses import dataclass
from typing import Any

from otel_agent_eval.tabular.frames import data_frame


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool = False  # there were more rows than a limit allowed

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_pandas(self) -> Any:
        """The rows as a DataFrame. Raises ImportError, with the install command, without pandas."""
        return data_frame(self.columns, self.rows)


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
