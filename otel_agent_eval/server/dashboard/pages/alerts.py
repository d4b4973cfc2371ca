"""Open alerts, what each rule measures now, and the alerts that were resolved."""

from starlette.responses import Response

from otel_agent_eval.monitoring.alerts.alert import Alert
from otel_agent_eval.monitoring.alerts.readings import LEAST_RECORDS
from otel_agent_eval.server.dashboard.visit import Visit


def show(visit: Visit) -> Response:
    paging = visit.paging()
    rows = visit.rows("resolved_alerts", **paging)
    return visit.page(
        "alerts",
        resolved=[Alert.from_row(row) for row in rows],
        rows=rows,
        paging=paging,
        least_records=LEAST_RECORDS,
    )
