"""The API's addresses. An operation's types say what each takes and gives."""

from dataclasses import dataclass
from typing import Any

from otel_agent_eval.service import annotations, changes, leaderboard, problems, records
from otel_agent_eval.service.operations import Operation


@dataclass(frozen=True)
class ApiRoute:
    path: str
    operation: Operation[..., Any]
    operation_id: str
    body: str | None = None  # the argument that is posted
    next: str | None = None  # the parameter that the answer's `next` is a value of


ROUTES = (
    ApiRoute("/api/records", records.search, "listRecords", next="after"),
    ApiRoute("/api/records/{trace_id}", records.get, "getRecord"),
    ApiRoute("/api/leaderboard", leaderboard.means, "getLeaderboard", next="page"),
    ApiRoute("/api/changes", changes.find, "listChanges"),
    ApiRoute("/api/problems", problems.page, "listProblems", next="page"),
    ApiRoute("/api/problems/{problem_id}", problems.get, "getProblem"),
    ApiRoute("/api/problem-decisions", problems.post_decision, "decideProblem", body="decision"),
    ApiRoute("/api/wrong-findings", problems.post_wrong_finding, "markWrong", body="finding"),
    ApiRoute("/api/annotations", annotations.add, "annotate", body="annotation"),
)
