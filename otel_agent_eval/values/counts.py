"""Derives a count of what the reply lists, of like results, or of the rows beyond a limit."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from otel_agent_eval.values.evidence import stems
from otel_agent_eval.values.operands import size_in
from otel_agent_eval.values.reply import Claim, Reply
from otel_agent_eval.values.value import Known, Outcome, Sources, figure, sources_of

Count = tuple[int, str, Sources]


def derive_count(claim: Claim, reply: Reply) -> Outcome | None:
    if claim.value.kind == "number" and 1 < claim.value.number <= 50:
        for counter in (_listed, _of_results, _beyond_limit):
            for count, what, sources in counter(claim, reply):
                if count == claim.value.number:
                    return Outcome("derived", f"the count of {what} is {count}", sources)
    return None


def _listed(claim: Claim, reply: Reply) -> Iterator[Count]:
    """Values of one form in its sentence, after it or before it."""
    others = [each for each in reply.around(claim) if each.verified]
    for side in (
        [each for each in others if each.line == claim.line],
        [each for each in others if each.line > claim.line],
        [each for each in others if each.line < claim.line],
    ):
        forms: dict[str, dict[str, Claim]] = defaultdict(dict)
        for each in side:
            form = re.sub(r"\d", "0", each.value.key) or each.header or each.value.kind
            if form != "number":
                forms[form].setdefault(each.value.key or str(each.line), each)
        for members in forms.values():
            texts = ", ".join(each.value.text for each in list(members.values())[:6])
            more = ", ..." * (len(members) > 6)
            yield len(members), texts + more, sources_of(*(m.known for m in members.values()))


def _of_results(claim: Claim, reply: Reply) -> Iterator[Count]:
    """One call for each order gives a list too."""
    words = stems(claim.after(40))
    cells: Counter[tuple[str, str]] = Counter()
    texts = {reply.evidence[n].text: reply.evidence[n] for n in reply.latest}
    for text in texts.values():
        cells.update({cell for record in text.shape.records[:50] for cell in record.cells[:50]})
    for (key, cell), count in cells.items():
        if count == claim.value.number and key and len(cell) < 40 and words & stems(cell):
            holders = (n for n in reply.latest if cell in reply.evidence[n].text)
            yield count, f"records with {key} {cell}", tuple((n, cell) for n in holders)


def _beyond_limit(claim: Claim, reply: Reply) -> Iterator[Count]:
    limits: list[Known] = [each.known for each in reply.nearest(claim) if each.line == claim.line]
    for index, total in reply.totals[:100]:
        if not (total.whole and total.operation == "sum" and len(total.operands) <= 200):
            continue
        for limit in limits[:3]:
            if size := size_in(limit.value, total.unit):
                numbers = [abs(each.number) for each in total.operands]
                if size not in numbers and min(numbers) < size < max(numbers):
                    sources = tuple((index, each.text) for each in total.operands[:20])
                    yield sum(n > size for n in numbers), f"values over {figure(size)}", sources
                    yield sum(n < size for n in numbers), f"values under {figure(size)}", sources
