"""The context of one request: its parameters, its form, and who is calling."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse

from otel_agent_eval.monitoring.alerts.alert import Alert
from otel_agent_eval.scoring.online import ScoringState
from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard.rendering import render
from otel_agent_eval.service import Context
from otel_agent_eval.service.choosing import Paging
from otel_agent_eval.service.overview import Status

T = TypeVar("T")


@dataclass(frozen=True)
class RequestContext:
    request: Request
    service: Context  # what operations are called with
    status: Status | None  # None for a page that must not wait for the summaries
    form: Mapping[str, str]

    @property
    def given(self) -> dict[str, str]:
        """The parameters of the address, without the empty ones."""
        return {name: value for name, value in self.request.query_params.items() if value}

    @property
    def scoring(self) -> ScoringState | None:
        """The state of `serve --feedback`."""
        scorer = self.request.app.state.scorer
        return scorer.state if scorer else None

    def with_scoring(self, stamp: str) -> str:
        """A page is also out of date once scoring has stopped or resumed."""
        return f"stopped-{stamp}" if self.scoring and self.scoring.problem else stamp

    def page(self, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
        database, state = self.service.store.path, self.request.app.state
        stamp = self.status and self.status.stamp
        shared = {
            "given": self.given,
            "path": self.request.url.path,
            "caller": self.service.caller,
            "database": database.name,
            "database_argument": shlex.quote(str(database)),
            "scoring": self.scoring,
            "watcher": state.watcher,
            "failures": [job.problem for job in state.jobs if job.problem],
            "open_alerts": [*map(Alert.from_row, self.status.open_alerts)] if self.status else [],
            "stamp": self.with_scoring(stamp) if stamp else "",
        }
        return HTMLResponse(render(template, **shared | values), status)

    def text(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def read(self, dataclass: type[T]) -> T:
        """From the parameters that are named as its fields."""
        return parameters.read(dataclass, self.request.query_params)

    def value(self, name: str, kind: Any) -> Any:
        return parameters.value(self.request.query_params, name, kind)

    def paging(self) -> Paging:
        return parameters.read(Paging, {"page": self.text("page") or ""})
