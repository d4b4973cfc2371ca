"""The arguments that choose what a list holds."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from otel_agent_eval.model import InputError
from otel_agent_eval.store.queries import RecordFilter, SessionFilter, periods
from otel_agent_eval.store.queries.labels import METADATA, NONE, Breakdown, LabelFilter

__all__ = [
    "METADATA",
    "NONE",
    "Breakdown",
    "LabelFilter",
    "Paging",
    "Period",
    "RecordFilter",
    "SessionFilter",
    "periods",
    "start_of",
]

Period = Literal["hour", "day", "week", "month"]

_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24}
_MAX_LIMIT = 500


@dataclass(frozen=True)
class Paging:
    limit: Annotated[int, f"How many an answer holds, up to {_MAX_LIMIT}."] = 50
    page: Annotated[int, "Which page. To read them all, follow `next`."] = 1

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= _MAX_LIMIT:
            raise InputError(f"limit is a whole number from 1 to {_MAX_LIMIT}, not {self.limit}")
        if not 1 <= self.page < 10**9:
            raise InputError(f"page is a whole number from 1, not {self.page!s:.60}")

    @property
    def size(self) -> int:
        return self.limit

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.limit

    @property
    def slice(self) -> slice:
        return slice(self.skip, self.skip + self.limit)


def start_of(period: Period | None) -> datetime | None:
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    return now - timedelta(hours=_HOURS[period]) if period else None
