"""Finds segments that cannot be read, and moves them aside so that the rest still can be."""

import logging
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otel_agent_eval.store.files import segments
from otel_agent_eval.store.files.layout import Layout

logger = logging.getLogger("otel_agent_eval.store")


def fault(segment: Path) -> str | None:
    """What is wrong with the segment's bytes. Trouble in reaching them is raised instead."""
    if (expected := segments.contents(segment).checksum) is None:
        return "the store did not write it"
    checksum = 0
    with segment.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return None if checksum == expected else "its bytes have changed"


def set_aside(layout: Layout, suspects: Iterable[Path]) -> list[Path]:
    """Returns those of the suspects that are damaged."""
    damaged = []
    for segment in suspects:
        with suppress(FileNotFoundError):
            if not (reason := fault(segment)):
                continue
            damaged.append(segment)
            place = segment
            with suppress(OSError):  # a store that is read-only is read without it all the same
                layout.damaged.mkdir(exist_ok=True)
                place = segment.replace(layout.damaged / f"{segment.parent.name}-{segment.name}")
            logger.warning("%s is damaged (%s). Its rows are left out of results.", place, reason)
    return damaged


def remind(layout: Layout) -> None:
    """Results are incomplete for as long as a segment lies aside, so each reader is told."""
    for segment in sorted(layout.damaged.glob("*.parquet")):
        logger.warning(
            "%s is damaged, and its rows are left out of results. Delete it to end this warning.",
            segment,
        )
