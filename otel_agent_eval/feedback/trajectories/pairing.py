"""Pairs expected steps with actual ones, one to one, so that as many as possible are paired.

`fits[i, j]` says whether expected step i may be paired with actual step j.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from lap import lapjv
from numpy.typing import NDArray

Pairs = dict[int, int]

_MAX_STATES = 50_000


def in_any_order(fits: NDArray[np.bool_], cost: NDArray[Any] | None = None) -> Pairs:
    """The maximum matching of least cost. By default it pairs the steps in their order."""
    if not fits.any():
        return {}
    if cost is None:
        row, column = np.indices(fits.shape)
        cost = np.asarray(row + column + (row - column) ** 2 / (fits.size + 1) ** 2)
    prize = (cost.max() + 1) * min(fits.shape)
    return {i: j for i, j in _cheapest(np.where(fits, cost / prize - 1, 0)) if fits[i, j]}


def _cheapest(cost: NDArray[np.float64]) -> list[tuple[int, int]]:
    if len(cost) > cost.shape[1]:
        return sorted((i, j) for j, i in _cheapest(cost.T))
    # The solver pads to a square, and of n rows none needs more than its n cheapest columns.
    columns = np.unique(np.argsort(cost, kind="stable")[:, : len(cost)])
    _, chosen, _ = lapjv(cost[:, columns], extend_cost=True)
    return [(i, int(columns[j])) for i, j in enumerate(chosen) if j >= 0]


def in_order(fits: NDArray[np.bool_], before: Sequence[int]) -> Pairs:
    """The largest pairing in which no actual step is paired after one that it came before.

    This is a longest common subsequence against a partial order, which no library offers. It is
    found by A*: a state is the next expected step and the actual steps still open, and the size of
    the largest pairing in any order bounds what a state can yet gain.
    """
    if (pairs_of_all := _in_start_order(fits, before)) is not None:
        return pairs_of_all
    search = _Search(fits, before)
    start = (1 << len(before)) - 1
    # Deeper states win ties, so a run that matches is followed straight to its end.
    queue: list[tuple[int, int, int, tuple[tuple[int, int], ...]]] = [(-len(fits), 0, start, ())]
    best = {(0, start): 0}
    while len(best) < _MAX_STATES:
        bound, depth, still_open, pairs = heapq.heappop(queue)
        if (row := -depth) == len(fits) or not still_open:
            return dict(pairs)
        moves = list(search.moves(row, still_open))
        for column in moves:
            left, paired = still_open, pairs
            if column is not None:
                left, paired = left & ~(1 << column | before[column]), (*pairs, (row, column))
            if best.get((row + 1, left), -1) < len(paired):
                best[row + 1, left] = len(paired)
                reach = -bound if len(moves) == 1 else len(paired) + search.bound(row + 1, left)
                heapq.heappush(queue, (-reach, depth - 1, left, paired))
    raise ValueError(
        "too many interchangeable parallel steps to try every order; narrow them with steps= or "
        'only=, or use mode="unordered"'
    )


def _in_start_order(fits: NDArray[np.bool_], before: Sequence[int]) -> Pairs | None:
    """Most runs take the expected steps in the order written, and then no search is needed."""
    pairs, start = {}, 0
    for row, fitting in enumerate(fits):
        if not fitting[start:].any():
            return None
        pairs[row] = column = start + int(fitting[start:].argmax())
        if before[column] >> column:  # a step that started later came before it
            return None
        start = column + 1
    return pairs


class _Search:
    def __init__(self, fits: NDArray[np.bool_], before: Sequence[int]) -> None:
        self._fits = fits
        self._before = before
        self._candidates: list[list[int]] = [np.flatnonzero(row).tolist() for row in fits]
        self._kind = [column.tobytes() for column in fits.T]
        self._after = cache(self._steps_after)
        self._sharing: dict[int, int] = defaultdict(int)  # the steps that have these predecessors
        for column, mask in enumerate(before):
            self._sharing[mask] |= 1 << column

    def _steps_after(self, column: int) -> int:
        return sum(steps for mask, steps in self._sharing.items() if mask >> column & 1)

    def bound(self, row: int, still_open: int) -> int:
        fits = self._fits[row:, [j for j in range(len(self._before)) if still_open >> j & 1]]
        return len(in_any_order(fits, np.zeros(fits.shape)))

    def moves(self, row: int, still_open: int) -> Iterator[int | None]:
        """The actual steps worth trying for this expected step. None leaves it unpaired."""
        candidates = [j for j in self._candidates[row] if still_open >> j & 1]
        free = [j for j in candidates if not self._before[j] & still_open]
        if free and self._all_will_be_taken(row, free, candidates):
            yield free[0]
            return
        tried: dict[bytes, list[int]] = {}
        for column in candidates:
            alike = tried.setdefault(self._kind[column], [])
            if not any(self._no_worse(other, column, still_open) for other in alike):
                alike.append(column)
                yield column
        yield None

    def _all_will_be_taken(self, row: int, free: list[int], candidates: list[int]) -> bool:
        # Taking a free step closes no other. If the next rows are alike and have room for all the
        # free steps, and any other choice would close them, there is nothing to choose.
        alike = self._candidates[row : row + len(free)].count(self._candidates[row])
        mask = sum(1 << j for j in free)
        others = (j for j in candidates if not mask >> j & 1)
        return alike == len(free) and all(self._before[j] & mask == mask for j in others)

    def _no_worse(self, first: int, second: int, still_open: int) -> bool:
        if self._before[second] >> first & 1:
            return True
        if (self._before[first] ^ self._before[second]) & still_open:
            return False
        return not (self._after(first) ^ self._after(second)) & still_open
