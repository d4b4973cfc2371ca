"""Lays out the graph that ran: a box for each node or tool, and an arrow to what ran next."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from otel_agent_eval.feedback.trajectories.order import predecessors, steps_taken
from otel_agent_eval.model import Span, Trace

MOST_STEPS = 200
_LONGEST_LABEL = 28
# In pixels. Labels are in a monospaced font.
_LETTER, _PADDING, _HEIGHT, _ROW, _GAP, _LANE = 6.8, 18, 22, 48, 14, 8


@dataclass(eq=False)
class Box:
    name: str
    runs: list[Span] = field(default_factory=list)  # none for the start and the end
    row: int = 0
    x: float = 0  # of its middle, from that of the drawing

    @property
    def failures(self) -> list[Span]:
        return [run for run in self.runs if run.status == "error" and not run.cancelled]

    @property
    def label(self) -> str:
        name = self.name if len(self.name) <= _LONGEST_LABEL else f"{self.name[:_LONGEST_LABEL]}…"
        times = f" \N{MULTIPLICATION SIGN}{len(self.runs)}" if len(self.runs) > 1 else ""
        return f"{'▲ ' if self.failures else ''}{name}{times}"

    @property
    def width(self) -> int:
        return round(len(self.label) * _LETTER + _PADDING)

    @property
    def y(self) -> int:
        return self.row * _ROW


@dataclass(frozen=True)
class Arrow:
    source: Box
    target: Box
    points: list[tuple[float, float]]

    @property
    def is_loop(self) -> bool:
        return self.target.row <= self.source.row


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    arrows: list[Arrow]
    left: float
    width: float
    height: float
    n_left_out: int  # steps
    box_height: int = _HEIGHT


def layout(trace: Trace) -> Graph | None:
    """From the top down. Steps that ran side by side share a row, and a repeat is a loop."""
    taken = steps_taken(trace)
    if not (steps := taken[:MOST_STEPS]):
        return None
    start, end = Box("start"), Box(_ending(trace) if len(steps) == len(taken) else "…")
    by_name: dict[tuple[str | None, ...], Box] = {}
    box_of, links = [], []
    for step in steps:
        # Two subgraphs may each have a node of one name.
        key = tuple(filter(None, (span.step_name for span in (step, *trace.ancestors(step)))))
        box_of.append(by_name.setdefault(key, Box(str(step.step_name))))
        box_of[-1].runs.append(step)
    before = _just_before(trace, steps)
    for box, places in zip(box_of, before, strict=True):
        links += [(box_of[place], box) for place in places] or [(start, box)]
    followed = {place for places in before for place in places}
    links += [(box, end) for place, box in enumerate(box_of) if place not in followed]
    links = list(dict.fromkeys(links))

    boxes = [start, *by_name.values(), end]
    order = {box: place for place, box in enumerate(boxes)}
    for source, target in sorted(links, key=lambda link: order[link[1]]):
        if order[source] < order[target]:
            target.row = max(target.row, source.row + 1)
    half = _spread(boxes) / 2
    arrows, lanes = [], Counter[int]()
    points: list[tuple[float, float]]
    for source, target in links:
        bottom = source.y + _HEIGHT
        if target.row == source.row + 1:
            points = [(source.x, bottom), (_entry(source, target), target.y)]
        else:  # around the boxes between them: a loop on the right, a short cut on the left
            side = 1 if target.row <= source.row else -1
            lanes[side] += 1
            lane = side * (half + lanes[side] * _LANE)
            out, back = (box.x + side * (box.width / 2 - 6) for box in (source, target))
            below, above = bottom + 6, target.y - 11
            points = [(out, bottom), (out, below), (lane, below), (lane, above), (back, above)]
            points.append((back, target.y))
        arrows.append(Arrow(source, target, points))
    left, right = (half + lanes[side] * _LANE + 2 for side in (-1, 1))
    height = max(box.y for box in boxes) + _HEIGHT + 10
    return Graph(boxes, arrows, -left, left + right, height, len(taken) - len(steps))


def stages(trace: Trace) -> list[list[str]]:
    """The names of the steps in order, with those that ran side by side in one list."""
    steps = steps_taken(trace)[:MOST_STEPS]
    depths: list[int] = []
    found = defaultdict(list)
    for step, places in zip(steps, _just_before(trace, steps), strict=True):
        depths.append(max((depths[place] + 1 for place in places), default=0))
        found[depths[-1]].append(str(step.step_name))
    return list(found.values())


def _just_before(trace: Trace, steps: list[Span]) -> list[list[int]]:
    """For each step, the places of those that came before it with no other between."""
    masks = predecessors(trace, steps)
    found = []
    for place, mask in enumerate(masks):
        earlier = [other for other in range(place) if mask >> other & 1]
        implied = 0
        for other in earlier:
            implied |= masks[other]
        found.append([other for other in earlier if not implied >> other & 1])
    return found


def _ending(trace: Trace) -> str:
    if trace.paused:
        return "paused"
    return {"ok": "end", "error": "failed", "incomplete": "not ended"}[trace.status]


def _spread(boxes: list[Box]) -> float:
    """Centres each row, and returns the width of the widest."""
    rows = defaultdict(list)
    for box in boxes:
        rows[box.row].append(box)
    widths = []
    for row in rows.values():
        widths.append(sum(box.width + _GAP for box in row) - _GAP)
        x = -widths[-1] / 2
        for box in row:
            box.x, x = x + box.width / 2, x + box.width + _GAP
    return max(widths)


def _entry(source: Box, target: Box) -> float:
    """Arrows from several boxes meet the target at several points."""
    reach = target.width / 2 - 12
    return target.x + max(-reach, min(reach, (source.x - target.x) / 4))
