"""An OpenTelemetry context that expires, for callbacks that cannot detach it.

LangChain runs async end callbacks in a copy of the context, where a detach fails. So the start
callback attaches a context that can be told to stand aside, from anywhere.
"""

from typing import Any

from opentelemetry import context
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span
from opentelemetry.trace.propagation import _SPAN_KEY


class ExpiringContext(Context):
    __slots__ = ("_previous", "expired")

    def __init__(self, values: dict[str, object], previous: Context) -> None:
        super().__init__(values)
        self._previous = previous
        self.expired = False

    def get(self, key: str, default: Any = None) -> Any:
        return self._previous.get(key, default) if self.expired else dict.get(self, key, default)

    def copy(self) -> dict[str, object]:
        return self._previous.copy() if self.expired else dict(self)


def span_in(within: Context) -> Span:
    """`trace.get_current_span`, in a fraction of its time."""
    return within.get(_SPAN_KEY) or INVALID_SPAN  # type: ignore[return-value]


def current_context() -> Context:
    """The current context. It skips expired ones, so that a thread keeps no chain of them."""
    current = context.get_current()
    while type(current) is ExpiringContext and current.expired:
        current = current._previous
    return current
