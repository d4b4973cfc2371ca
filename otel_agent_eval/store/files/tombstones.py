"""Remembers which traces were pruned, so that their late spans and scores are dropped.

The file holds sorted 8-byte hashes of their ids, which a writer searches without loading them.
"""

import hashlib
import mmap
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from heapq import merge

from otel_agent_eval.store.files.durability import drafted, publish
from otel_agent_eval.store.files.layout import Layout


class Tombstones:
    """The ids of the pruned traces, as they were when this object was made."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._version = self._current_version()
        self._hashes: Sequence[int] = ()
        if self._version and self._version[-1]:
            with layout.tombstones.open("rb") as file:
                # Windows cannot replace a file that is mapped.
                is_read = sys.platform == "win32"
                data = (
                    file.read() if is_read else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                )
            self._hashes = memoryview(data)[: len(data) // 8 * 8].cast("Q")

    def __bool__(self) -> bool:
        return len(self._hashes) > 0

    def __contains__(self, name: str | None) -> bool:
        if name is None:
            return False
        place = bisect_left(self._hashes, wanted := _hash(name))
        return place < len(self._hashes) and self._hashes[place] == wanted

    @property
    def are_current(self) -> bool:
        return self._version == self._current_version()

    def add(self, names: Iterable[str]) -> None:
        """The caller holds the merging lock. Each write that is under way then starts again."""
        new = sorted({_hash(name) for name in names if name not in self})
        self._write(merge(self._hashes, new))

    def remove(self, names: Iterable[str]) -> None:
        """The caller holds the merging lock."""
        lifted = set(map(_hash, names))
        self._write(each for each in self._hashes if each not in lifted)

    def _write(self, hashes: Iterable[int]) -> None:
        with drafted(self._layout.drafts) as draft:
            draft.write_bytes(array("Q", hashes))
            # A writer holds this lock from its last look at the tombstones until its rows are in.
            publish(draft, self._layout.tombstones, guard=self._layout.lock("publishing"))

    def _current_version(self) -> tuple[int, ...] | None:
        try:
            status = self._layout.tombstones.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size


def _hash(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little")
