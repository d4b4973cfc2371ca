"""Who is asking, and what each role may do."""

from dataclasses import dataclass
from typing import Literal

from otel_agent_eval.service.errors import Refusal

Role = Literal["ingest", "ci", "read", "review", "admin"]

# An operation needs one role. Each role here may do what those beside it may.
_INCLUDES: dict[Role, tuple[Role, ...]] = {
    "ingest": ("ingest",),
    "ci": ("ci",),  # adds experiments and compares them, and sees no live record
    "read": ("read",),
    "review": ("read", "review"),
    "admin": ("ingest", "ci", "read", "review", "admin"),
}


@dataclass(frozen=True)
class Caller:
    role: Role
    name: str | None = None  # of the key or the person, which a reviewer's rating carries
    apps: tuple[str, ...] = ()  # the only ones that it may send for, if it is limited
    has_files: bool = False  # it can open the store's files itself, so its SQL is not confined
    is_person: bool = False  # who signed in, and has no key

    def may(self, role: Role) -> bool:
        return role in _INCLUDES[self.role]

    def require_app(self, app: str | None) -> None:
        if self.apps and app not in self.apps:
            limit = f"the key {self.name!r} may send only for {', '.join(self.apps)}"
            raise Refusal(403, f"{limit}, and not for the app {app!r:.80}")

    def require(self, *any_of: Role) -> None:
        if not any(map(self.may, any_of)):
            enough = [role for role, has in _INCLUDES.items() if set(has) & set(any_of)]
            who = repr(self.name) if self.name else "the caller"
            raise Refusal(
                403, f"{who} has the role {self.role}, and this needs {' or '.join(enough)}"
            )
