"""Lays out a trend over time, one line for each version."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from otel_agent_eval.server.parameters import url
from otel_agent_eval.service import Row
from otel_agent_eval.tabular.writing import counted

MOST_LINES = 5  # as many as there are markers
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 288, 10, 104  # of the plot, in the chart's viewBox
_MOST_BUCKETS = 20
_BUCKET_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
_DAY_SECONDS = 86_400


def in_url(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S}"


@dataclass(frozen=True)
class TimeAxis:
    width_ms: int
    first: int
    last: int
    since: datetime | None  # where the period begins, which may be inside the first bucket

    @classmethod
    def between(cls, start: datetime, end: datetime, since: datetime | None) -> Self:
        least = (end - start).total_seconds() / _MOST_BUCKETS
        days = math.ceil(least / _DAY_SECONDS) * _DAY_SECONDS
        seconds = next((width for width in _BUCKET_SECONDS if width >= least), days)
        first, last = (int(time.timestamp() // seconds) for time in (start, end))
        return cls(seconds * 1000, first, last, since)

    def time(self, bucket: int) -> datetime:
        return datetime.fromtimestamp(bucket * self.width_ms // 1000, UTC)

    def label(self, bucket: int) -> str:
        time = self.time(bucket)
        if self.width_ms >= _DAY_SECONDS * 1000:
            return f"{time.day} {time:%b %Y}"
        return f"{time:%H:%M:%S}" if self.width_ms < 60_000 else f"{time.day} {time:%b %H:%M}"

    def x(self, bucket: int) -> float:
        share = (bucket - self.first + 0.5) / (self.last - self.first + 1)
        return round(_LEFT + share * (_RIGHT - _LEFT), 1)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str
    href: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[int, list[Point]]  # by the version's place in the legend
    levels: list[tuple[float, str]]
    start: str
    end: str


def trend(
    title: str,
    rows: list[Row],
    versions: list[str],
    axis: TimeAxis,
    filters: Mapping[str, Any],
    written: Callable[[float], str],
    group: str = "version",
) -> Chart:
    """Each row is a version's `value` and `n` in one `bucket`. Its point links to its records."""
    rows = [row for row in rows if row["version"] in versions]
    values = [row["value"] for row in rows]
    low, high = min([0, *values]), max([1, *values])

    def y(value: float) -> float:
        return round(_BOTTOM - (value - low) / (high - low) * (_BOTTOM - _TOP), 1)

    lines: dict[int, list[Point]] = {}
    for row in rows:
        bucket, version = row["bucket"], row["version"]
        start = axis.time(bucket)
        since, until = in_url(max(start, axis.since or start)), in_url(axis.time(bucket + 1))
        records = counted(row["n"], "record")
        label = f"{version}, {axis.label(bucket)}: {written(row['value'])} over {records}"
        href = url("/records", {**filters, group: version}, since=since, until=until)
        point = Point(axis.x(bucket), y(row["value"]), label, href)
        lines.setdefault(versions.index(version), []).append(point)
    levels = [(y(value), written(value)) for value in (low, (low + high) / 2, high)]
    return Chart(title, lines, levels, axis.label(axis.first), axis.label(axis.last + 1))
