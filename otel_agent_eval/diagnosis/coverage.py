"""Which records count towards a cause's rate: those that something able to find it has seen."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from otel_agent_eval.diagnosis.causes import CAUSES


class Seen(NamedTuple):
    """Examined records that are alike in what has looked at them."""

    has_cause: bool
    is_unfinished: bool
    feedbacks: Collection[str]  # without the local judge's, if the cause needs an LLM
    detectors: Collection[str]


def needs_llm(cause: str) -> bool:
    return cause in CAUSES and CAUSES[cause].needs_llm


def is_always_sought(cause: str) -> bool:
    """Whether the built-in detectors find it with no score."""
    return cause in CAUSES and not CAUSES[cause].feedbacks


def countable(cause: str, groups: Sequence[Seen], found_by: Collection[str]) -> list[bool]:
    """For each group, whether it counts. `found_by` names what has been known to find the cause."""
    finders = {*found_by, *(CAUSES[cause].feedbacks if cause in CAUSES else ())}

    def was_sought(group: Seen) -> bool:
        lookers = (*group.feedbacks, *group.detectors)
        return is_always_sought(cause) or not finders.isdisjoint(lookers)

    # Such findings follow from a feedback that was given another name.
    found = [each for each in groups if each.has_cause and not was_sought(each)]
    finders.update(name for each in found for name in each.feedbacks)
    return [each.has_cause or (was_sought(each) and not each.is_unfinished) for each in groups]
