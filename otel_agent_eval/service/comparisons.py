"""A comparison of either kind, as plain data."""

import json
from dataclasses import dataclass

from otel_agent_eval.service.operations import Context, Row, operation


@dataclass(frozen=True)
class Summary:
    title: str
    warnings: list[str]
    differences: list[Row]
    regressions: list[Row]  # the cases that got worse, if the two sides are experiments


@operation("read")
def summary(
    context: Context,
    baseline: str,
    candidate: str,
    app: str | None = None,
    by: str | None = None,
    environment: str | None = None,
) -> Summary:
    """Compares two experiments or two sets of live records, and gives the figures."""
    from otel_agent_eval.service import experiments

    found = experiments.compare(context, baseline, candidate, app, by, environment)
    data = json.loads(found.to_json())
    title = found._document().title
    return Summary(title, data["warnings"], data["differences"], data.get("regressions", []))
