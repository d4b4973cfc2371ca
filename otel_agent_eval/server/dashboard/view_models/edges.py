"""Finds which step led to which: by the edges that nodes took, or else by their order."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from otel_agent_eval.conventions import keys
from otel_agent_eval.feedback.trajectories.order import predecessors, steps_taken
from otel_agent_eval.model import Span, Trace


class Sources(NamedTuple):
    """The places of the steps that led to one."""

    known: frozenset[int]
    guessed: frozenset[int] = frozenset()  # one or more of these, which ran side by side


class Edges:
    def __init__(self, trace: Trace) -> None:
        self.steps = steps_taken(trace)
        self.sources: list[Sources] = []
        self._inside = {step.span_id: [place] for place, step in enumerate(self.steps)}
        for place, step in enumerate(self.steps):
            for above in trace.ancestors(step):
                self._inside.get(above.span_id, []).append(place)
        origins, masks = _origins(self.steps), predecessors(trace, self.steps)
        shared: dict[int, Sources] = {}  # the nodes of a fan-out have one origin between them
        for place, step in enumerate(self.steps):
            if (origin := origins.get(step.span_id)) is None:
                self.sources.append(Sources(_just_before(place, masks)))
                continue
            if id(origin) not in shared:
                shared[id(origin)] = Sources(*map(self._exits, origin))
            self.sources.append(shared[id(origin)])

    def last(self, places: Iterable[int]) -> list[int]:
        """Those of these steps that led to none of the others."""
        places = [place for place in places if place < len(self.sources)]
        distinct = {self.sources[place] for place in places}
        followed = {place for each in distinct for place in each.known | each.guessed}
        return [place for place in places if place not in followed]

    def _exits(self, nodes: list[Span]) -> frozenset[int]:
        """An edge leaves a node from the last steps inside it, such as its tool calls."""
        return frozenset(each for node in nodes for each in self.last(self._inside[node.span_id]))


def _origins(steps: list[Span]) -> dict[str, tuple[list[Span], list[Span]]]:
    """For each node after its graph's first superstep, those that led to it and that may have."""
    graphs = defaultdict(list)
    for step in steps:
        if step.is_node and step.step is not None:
            graphs[step.parent_span_id].append(step)
    found = {}
    for nodes in graphs.values():
        waiting: dict[str | None, list[Span]] = defaultdict(list)  # a join waits over supersteps
        previous: list[Span] = []
        for _, group in groupby(sorted(nodes, key=_superstep), _superstep):
            current = list(group)
            silent = [node for node in previous if _targets(node) is None]
            is_plain = len({node.node for node in previous}) == 1
            origins = {}
            for name in {node.node for node in current} if previous else ():
                known = waiting.pop(name, [])
                others = silent or ([] if known else previous)
                origins[name] = (known + others, []) if is_plain else (known, others)
            for node in current:
                if previous:
                    found[node.span_id] = origins[node.node]
                for target in _targets(node) or ():
                    waiting[target].append(node)
            previous = current
    return found


def _superstep(node: Span) -> int:
    return node.step or 0


def _targets(node: Span) -> list[str] | None:
    """None if the trace does not say, as other tracers' do not."""
    named = node.attributes.get(keys.NEXT_NODES)
    return list(map(str, named)) if isinstance(named, list | tuple) else None


def _just_before(place: int, masks: list[int]) -> frozenset[int]:
    """The steps that came before this one with no other between."""
    found, left = [], masks[place] & ((1 << place) - 1)
    while left:
        found.append(latest := left.bit_length() - 1)
        left &= ~(masks[latest] | 1 << latest)
    return frozenset(found)
