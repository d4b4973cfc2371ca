"""Makes a pandas DataFrame of rows, where pandas is installed."""

from collections.abc import Sequence
from typing import Any


def data_frame(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], numbers: Sequence[str] = ()
) -> Any:
    """The columns in `numbers` are floats, even if they hold no value."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            "to_pandas() needs pandas: pip install 'otel-agent-eval[pandas]'"
        ) from error
    return pandas.DataFrame(list(rows), columns=list(columns)).astype(dict.fromkeys(numbers, float))
