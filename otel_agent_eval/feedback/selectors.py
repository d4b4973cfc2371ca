"""Says where in a trace a feedback's arguments come from."""

import difflib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from otel_agent_eval.feedback.selection import SPAN_FIELDS, Selected, Selection, SpanQuery
from otel_agent_eval.model import SPAN_TYPES, InputError, Span, Trace


@dataclass(frozen=True)
class Selector:
    """One argument of a feedback. Start from `Select`; each method returns a new selector."""

    _selection: Selection

    def attribute(self, name: str | Callable[[Span], Any]) -> "Selector":
        """Selects one value of each span.

        Args:
            name: A field of `Span`, an attribute's key, or a function of the span.

        Returns:
            The new selector.

        Raises:
            InputError: It does not come straight after `Select.spans`, or a field is misspelt.
        """
        source = self._selection.source
        if not isinstance(source, SpanQuery) or self._selection != Selection(source=source):
            raise InputError("attribute() comes straight after Select.spans(...)")
        if not callable(name):
            _check_attribute(name)
        return self._with(field=name)

    def each(self) -> "Selector":
        """Returns a selector that calls the feedback once for each item of a list."""
        if self._selection.pools:
            raise InputError("each() would undo all(); use one of them")
        return self._with(fans_out=True)

    def all(self, *, optional: bool = False) -> "Selector":
        """Gathers every match into one list. A match that is a list adds its items.

        Args:
            optional: With True, no match gives an empty list. Otherwise it skips the score.

        Returns:
            The new selector.
        """
        return self._with(pools=True, optional=optional)

    def with_span(self) -> "Selector":
        """Returns a selector that passes each value as a `Selected`, with its span and index."""
        return self._with(keeps_span=True)

    def select(self, trace: Trace) -> list[Selected]:
        """Tries the selector out.

        Args:
            trace: The run to look in.

        Returns:
            What it finds, in the order in which the spans started.
        """
        return self._selection.select(trace)

    def _with(self, **changes: Any) -> "Selector":
        return Selector(replace(self._selection, **changes))


def selection_of(selector: Selector) -> Selection:
    return selector._selection


class Select:
    """Makes selectors, which say where in a trace a feedback's argument comes from.

    Example:
        Select.spans(span_type="retrieval").attribute("retrieved_context").each()
    """

    @staticmethod
    def spans(
        *,
        span_type: str | Collection[str] | None = None,
        name: str | Collection[str] | None = None,
        node: str | Collection[str] | None = None,
        attributes: Mapping[str, Any] | None = None,
        under: Selector | None = None,
        where: Callable[[Span], object] | None = None,
    ) -> Selector:
        """Selects the spans that meet every condition.

        Args:
            span_type: Their type, or a list of types.
            name: Their name, or a list of names.
            node: The graph node that they ran in, or a list of nodes.
            attributes: The values that these attributes must have.
            under: Another `Select.spans(...)`. They must be inside one of its spans.
            where: A function of a span that must be true.

        Returns:
            The selector.

        Raises:
            InputError: A span type is unknown, or a condition has the wrong type.
        """
        span_types = _names("span_type", span_type)
        for unknown in set(span_types) - set(SPAN_TYPES):
            raise InputError(f"unknown span_type {unknown!r}; choose from {', '.join(SPAN_TYPES)}")
        for key in attributes or {}:
            _check_attribute(key)
        if where is not None and not callable(where):
            raise InputError(f"where= takes a function of a span, not {where!r}")
        query = SpanQuery(
            span_type=span_types,
            name=_names("name", name),
            node=_names("node", node),
            attributes=tuple(sorted((attributes or {}).items())),
            under=None if under is None else _ancestors(under),
            where=where,
        )
        return Selector(Selection(source=query))

    @staticmethod
    def input() -> Selector:
        """Returns a selector of the record's question, as text."""
        return Selector(Selection(source="input"))

    @staticmethod
    def output() -> Selector:
        """Returns a selector of the record's answer, as text."""
        return Selector(Selection(source="output"))

    @staticmethod
    def trace() -> Selector:
        """Returns a selector of the whole `Trace`."""
        return Selector(Selection(source="trace"))


def _ancestors(under: object) -> SpanQuery:
    if isinstance(under, Selector) and isinstance(query := selection_of(under).source, SpanQuery):
        return query
    raise InputError(f"under= takes Select.spans(...), not {under!r}")


def _names(option: str, given: str | Collection[str] | None) -> tuple[str, ...]:
    if given is None:
        return ()
    names = [given] if isinstance(given, str) or not isinstance(given, Collection) else given
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"{option}= takes a name or a list of names, not {given!r}")
    return tuple(sorted(names))


def _check_attribute(name: object) -> None:
    # Any key may be an attribute of the user's own, so only a near miss of a field is refused.
    if not isinstance(name, str) or not name:
        raise InputError(f"an attribute's name is a string, not {name!r}")
    if name in SPAN_FIELDS or "." in name:
        return
    for field in difflib.get_close_matches(name.lower(), SPAN_FIELDS, n=1, cutoff=0.85):
        raise InputError(
            f"spans have no {name!r}; did you mean {field!r}? For an attribute of your own by "
            f"that name, pass a function: lambda span: span.attributes.get({name!r})"
        )
