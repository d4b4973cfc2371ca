"""Draws one trace in a terminal: its record, its spans, its scores and its findings."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from otel_agent_eval.diagnosis import Finding
from otel_agent_eval.model import Score, Span, Trace
from otel_agent_eval.model.tree import in_tree_order
from otel_agent_eval.tabular.terminal import one_line, printable, text_table
from otel_agent_eval.tabular.writing import cell_text, dollars_text

_CHUNKS_SHOWN = 5


def trace_view(
    trace: Trace, scores: Sequence[Score], findings: Sequence[Finding], *, full: bool = False
) -> Group:
    """`full` shows every chunk and every text whole."""
    faults = [each for each in findings if each.severity == "fault"]
    marks = {each.span_id: each.cause for each in reversed(faults)}
    tree = _tree(trace, marks | {each.span_id: "at fault" for each in faults[:1]}, full)
    parts: list[RenderableType] = [*_heading(trace, full), Text(), tree]
    if scores:
        rows = [(s.feedback, s.value, s.status, s.judge, s.reason) for s in scores]
        parts.append(text_table(("feedback", "value", "status", "judge", "reason"), rows))
    else:
        parts.append(Text("\nNo scores yet: run `otel-agent-eval score`.", style="dim"))
    parts += (_finding(each, each is findings[0], full) for each in findings)
    return Group(*parts)


def _heading(trace: Trace, full: bool) -> Iterator[Text]:
    facts = [trace.app, trace.version, trace.status, _duration(trace.duration_ms)]
    if trace.input_tokens is not None:
        facts.append(f"{trace.input_tokens} + {trace.output_tokens or 0} tokens")
    if trace.cost_usd is not None:
        facts.append(dollars_text(trace.cost_usd))
    yield Text.assemble((trace.trace_id, "bold"), "  ", printable(" · ".join(filter(None, facts))))
    for label, text in (("input", trace.input), ("output", trace.output)):
        shown = "(none)" if text is None else printable(text) if full else one_line(text, 600)
        yield Text.assemble((f"{label:7}", "dim"), shown)


def _finding(finding: Finding, is_first: bool, full: bool) -> Text:
    def shown(text: str) -> str:
        return printable(text) if full else one_line(text, 600)

    is_fault = finding.severity == "fault"
    label = "Note" if not is_fault else "Likely cause" if is_first else "Also"
    where = " / ".join(dict.fromkeys(filter(None, [finding.node, finding.span_name])))
    cause = (printable(finding.cause), "bold red" if is_fault else "yellow")
    place = f", in {one_line(where)}" if where else ""
    text = Text.assemble(f"{label}: ", cause, place, "\n  ", shown(finding.reason))
    if finding.quote and finding.quote not in finding.reason:
        text.append(f'\n  "{shown(finding.quote)}"', "dim")
    return text


def _tree(trace: Trace, marks: dict[str | None, str], full: bool) -> Tree:
    branches = [Tree("", hide_root=True, guide_style="dim")]
    for span, depth in in_tree_order(trace):
        title = _title(span)
        if mark := marks.get(span.span_id):
            title.append(f"  <- {printable(mark)}", "bold red")
        label = Text("\n").join([title, *_contents(span, full)])
        branches[depth + 1 :] = [branches[depth].add(label)]
    return branches[0]


def _title(span: Span) -> Text:
    kind = "node" if span.is_node and span.span_type == "other" else span.span_type
    facts = [kind, _duration(span.duration_ms), span.model, "paused" if span.paused else None]
    if span.input_tokens is not None:
        facts.append(f"{span.input_tokens} + {span.output_tokens or 0} tokens")
    is_failed = span.status == "error" and not span.cancelled
    name = (one_line(span.name), "bold red" if is_failed else "bold")
    return Text.assemble(name, "  ", (printable(" · ".join(filter(None, facts))), "dim"))


def _contents(span: Span, full: bool) -> Iterator[Text]:
    def line(label: str, text: str, style: str = "cyan") -> Text:
        return Text.assemble((f"{label} ", style), printable(text) if full else one_line(text, 110))

    if span.is_open:
        yield Text("still open", style="yellow")
    elif span.cancelled:
        yield Text("cancelled", style="dim")
    elif span.status == "error":
        yield line("error:", span.status_message or "failed", "red")
    if span.query_text is not None:
        yield line("query:", span.query_text)
    elif span.tool_args is not None:
        yield line("arguments:", cell_text(span.tool_args))
    if (chunks := span.retrieved_context) is not None:
        shown = chunks if full else chunks[:_CHUNKS_SHOWN]
        yield from (line(f"[{number}]", chunk) for number, chunk in enumerate(shown, 1))
        if not chunks:
            yield Text("nothing was retrieved", style="yellow")
        elif len(shown) < len(chunks):
            yield Text(f"and {len(chunks) - len(shown)} more chunks (see --full)", style="dim")
    elif span.output is not None and (span.tool_name or full):
        yield line("result:", span.output)


def _duration(milliseconds: float | None) -> str | None:
    if milliseconds is None:
        return None
    return f"{milliseconds:.1f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.2f} s"
