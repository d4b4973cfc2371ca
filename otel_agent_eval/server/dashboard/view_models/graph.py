"""Lays out the graph that ran: a box for each node or tool, and an arrow to what ran next."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.steps import repeated_reports
from otel_agent_eval.server.dashboard.view_models.edges import Edges

_MOST_BOXES = 200  # and as many again that failed
_LONGEST_LABEL = 28
# In pixels. Labels are in a monospaced font.
_LETTER, _PADDING, _HEIGHT, _ROW, _GAP, _LANE = 6.8, 18, 22, 48, 14, 8


@dataclass(eq=False)
class Box:
    name: str
    runs: list[Span] = field(default_factory=list)  # none for the start and the end
    retried: list[Span] = field(default_factory=list)  # attempts that failed, and were made again
    row: int = 0
    x: float = 0  # of its middle, from that of the drawing

    @property
    def failures(self) -> list[Span]:
        return list(filter(_has_failed, self.runs))

    @property
    def label(self) -> str:
        name = self.name if len(self.name) <= _LONGEST_LABEL else f"{self.name[:_LONGEST_LABEL]}…"
        failed = "failed"
        if len(self.runs) > 1:
            name += f" \N{MULTIPLICATION SIGN}{len(self.runs)}"
            failed = f"{len(self.failures)} failed"
        name += f", {failed}" if self.failures else ""
        return f"{name}, {len(self.retried)} retried" if self.retried else name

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
    is_known: bool  # or else the trace says only that one ran after the other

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
    edges = Edges(trace)
    if not edges.steps:
        return None
    start, end, rest = Box("start"), Box(_ending(trace)), Box("…")
    box_of = _boxes(trace, edges.steps, rest)
    links: dict[tuple[Box, Box], bool] = {}
    for box, (known, guessed) in dict.fromkeys(zip(box_of, edges.sources, strict=True)):
        links |= {(box_of[place], box): True for place in sorted(known)}
        for place in sorted(guessed):
            links.setdefault((box_of[place], box), False)
        if not (known or guessed):
            links[start, box] = True
    links |= {(box_of[place], end): True for place in edges.last(range(len(box_of)))}
    links.pop((rest, rest), None)

    boxes = [start, *dict.fromkeys(box_of), end]
    order = {box: place for place, box in enumerate(boxes)}
    for source, target in sorted(links, key=lambda link: order[link[1]]):
        if order[source] < order[target]:
            target.row = max(target.row, source.row + 1)
    half = _spread(boxes, list(links)) / 2
    arrows, lanes = [], Counter[int]()
    points: list[tuple[float, float]]
    for (source, target), is_known in links.items():
        bottom = source.y + _HEIGHT
        if target.row == source.row + 1:
            points = [(source.x, bottom), (_entry(source, target), target.y)]
        else:  # around the boxes between them: a loop on the right, a short cut on its own side
            side = 1 if target.row <= source.row or source.x > 0 else -1
            lanes[side] += 1
            lane = side * (half + lanes[side] * _LANE)
            out, back = (box.x + side * (box.width / 2 - 6) for box in (source, target))
            below, above = bottom + 5 + 4 * ((lanes[side] - 1) % 3), target.y - 11
            points = [(out, bottom), (out, below), (lane, below), (lane, above), (back, above)]
            points.append((back, target.y))
        arrows.append(Arrow(source, target, points, is_known))
    left, right = (half + lanes[side] * _LANE + 2 for side in (-1, 1))
    height = max(box.y for box in boxes) + _HEIGHT + 18
    return Graph(boxes, arrows, -left, left + right, height, box_of.count(rest))


def stages(trace: Trace) -> list[list[str]]:
    """The names of the steps in order, with those that ran side by side in one list."""
    edges = Edges(trace)
    depths: list[int] = []
    found = defaultdict(list)
    for step, (known, guessed) in zip(edges.steps[:_MOST_BOXES], edges.sources, strict=False):
        depths.append(max((depths[place] + 1 for place in known | guessed), default=0))
        found[depths[-1]].append(str(step.step_name))
    return list(found.values())


def _boxes(trace: Trace, steps: list[Span], rest: Box) -> list[Box]:
    """Each step's box. Those that there is no room for share `rest`."""

    def key(step: Span) -> tuple[str, ...]:  # two subgraphs may each have a node of one name
        return tuple(filter(None, (span.step_name for span in (step, *trace.ancestors(step)))))

    by_key: dict[tuple[str, ...], Box] = {}
    boxes = []
    for step in steps:
        boxes.append(by_key.setdefault(key(step), Box(str(step.step_name))))
        boxes[-1].runs.append(step)
    counted = {*(step.span_id for step in steps), *repeated_reports(trace.spans)}
    for span in filter(_has_failed, trace.spans):
        if span.step_name and span.span_id not in counted and (box := by_key.get(key(span))):
            box.retried.append(span)
    distinct = list(by_key.values())
    drawn = {*distinct[:_MOST_BOXES], *[box for box in distinct if box.failures][:_MOST_BOXES]}
    return [box if box in drawn else rest for box in boxes]


def _has_failed(span: Span) -> bool:
    return span.status == "error" and not span.cancelled


def _ending(trace: Trace) -> str:
    if trace.paused:
        return "paused"
    return {"ok": "end", "error": "failed", "incomplete": "not ended"}[trace.status]


def _spread(boxes: list[Box], links: list[tuple[Box, Box]]) -> float:
    """Centres each row, with its boxes under their sources. Returns the width of the widest."""
    rows, above = defaultdict(list), defaultdict(list)
    for box in boxes:
        rows[box.row].append(box)
    for source, target in links:
        if source.row < target.row:
            above[target].append(source)
    widths = []
    for _, row in sorted(rows.items()):
        row.sort(key=lambda box: sum(each.x for each in above[box]) / max(len(above[box]), 1))
        widths.append(sum(box.width + _GAP for box in row) - _GAP)
        x = -widths[-1] / 2
        for box in row:
            box.x, x = x + box.width / 2, x + box.width + _GAP
    return max(widths)


def _entry(source: Box, target: Box) -> float:
    """Arrows from several boxes meet the target at several points."""
    reach = target.width / 2 - 12
    return target.x + max(-reach, min(reach, (source.x - target.x) / 4))
