"""Open alerts, what each rule measures now, and the alerts that were resolved."""

from starlette.responses import Response

from otel_agent_eval.monitoring.alerts.alert import Alert
from otel_agent_eval.monitoring.alerts.measurements import LEAST_RECORDS
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import overview


def show(context: RequestContext) -> Response:
    """Lists open and resolved alerts, and what each rule measures now."""
    paging = context.paging()
    rows = overview.resolved_alerts(context.service, paging)
    return context.page(
        "alerts",
        resolved=[Alert.from_row(row) for row in rows],
        rows=rows,
        paging=paging,
        least_records=LEAST_RECORDS,
    )
