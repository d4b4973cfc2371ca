"""The context of one request: its parameters, its form and the store's queries."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse

from otel_agent_eval.monitoring.alerts.alert import Alert
from otel_agent_eval.scoring.online import ScoringState
from otel_agent_eval.server.dashboard import parameters
from otel_agent_eval.server.dashboard.rendering import render
from otel_agent_eval.service import Context
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries, Row

T = TypeVar("T")

PAGE_SIZE = 50


@dataclass(frozen=True)
class RequestContext:
    request: Request
    service: Context  # what operations are called with
    stamp: str
    form: Mapping[str, str]

    @property
    def store(self) -> Store:
        return self.service.store

    @property
    def queries(self) -> Queries:
        return self.service.queries

    @property
    def scoring(self) -> ScoringState | None:
        """The state of `serve --feedback`."""
        scorer = self.request.app.state.scorer
        return scorer.state if scorer else None

    def with_scoring(self, stamp: str) -> str:
        """A page is also out of date once scoring has stopped or resumed."""
        return f"stopped-{stamp}" if stamp and self.scoring and self.scoring.problem else stamp

    def rows(self, query: str, /, **params: Any) -> list[Row]:
        """The rows of a file in store/queries/."""
        return self.queries.rows(query, **params)

    def page(self, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
        shared = {
            "given": {name: value for name, value in self.request.query_params.items() if value},
            "path": self.request.url.path,
            "database": self.store.path.name,
            "database_argument": shlex.quote(str(self.store.path)),
            "scoring": self.scoring,
            "watcher": self.request.app.state.watcher,
            # A page with no stamp must not wait for the summaries.
            "open_alerts": [*map(Alert.from_row, self.queries.open_alerts())] if self.stamp else [],
            "stamp": self.with_scoring(self.stamp),
        }
        return HTMLResponse(render(template, **shared | values), status)

    def text(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        return parameters.choice(self.request.query_params, name, choices)

    def value(self, name: str, kind: parameters.Kind[T]) -> T | None:
        return parameters.read(self.request.query_params, name, kind)

    def page_of(self, items: Sequence[T]) -> Sequence[T]:
        skip = self.paging()["skip"]
        return items[skip : skip + PAGE_SIZE]

    def paging(self) -> dict[str, int]:
        page = self.value("page", parameters.PAGE) or 1
        return {"size": PAGE_SIZE, "skip": (page - 1) * PAGE_SIZE}
