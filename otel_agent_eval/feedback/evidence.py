"""Gathers a record's evidence: what the model was given that no model wrote."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from otel_agent_eval.conventions import keys
from otel_agent_eval.feedback.authorship import Authorship, ModelCall
from otel_agent_eval.feedback.exchange import conversation_before
from otel_agent_eval.feedback.paths.requests import Request, requests_in
from otel_agent_eval.feedback.searches import query_in, query_of, retrievals
from otel_agent_eval.judges.claims import split_claims
from otel_agent_eval.judges.verdicts import Evidence
from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.conversation import Message, messages_in, parsed_json, position_of
from otel_agent_eval.model.messages import is_handoff_tool

# The last is no evidence. It stands for the sources of that reply, which are in another record.
Origin = Literal["retrieval", "tool", "earlier_turn", "prompt", "user", "earlier_sub_agent"]

_PASTED_ANSWER = re.compile(r"^(?:assistant|ai): .*", re.IGNORECASE | re.MULTILINE)
_ASKING = re.compile(
    r"\W*(?:(?:and|so|but|please|hi|hello|hey)\W+)*(?:wh(?:at|en|ere|ich|o|y)|how|is|are|was|were"
    r"|do|does|did|can|could|will|would|should|may|has|have|am|tell|confirm|say|check|if)\b",
    re.IGNORECASE,
)
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")
_TAG_WORDS = 3  # "..., is that right?" asks about all that went before it


@dataclass(frozen=True, slots=True)
class Source:
    evidence: Evidence
    origin: Origin
    span: Span | None
    is_lookup: bool  # the result of a search or a tool, which outranks what was merely said
    is_cut: bool = False


def gather(
    trace: Trace, authorship: Authorship, calls: list[ModelCall], tools: bool
) -> list[Source]:
    """`calls` are those behind the answer. Each text comes once, under its most direct origin."""
    spans = trace.run_spans
    if writer := next((c for c in calls[::-1] if (trace.output or "").strip() in c.texts), None):
        # What began after the whole answer was written, such as a fact check, was not given to it.
        spans = [span for span in spans if span.start_ns <= writer.span.end_ns]
    given = {span.span_id for span in spans}
    found = [
        Source(
            Evidence(chunk, query_of(span)),
            "retrieval",
            span,
            is_lookup=True,
            is_cut="retrieved_context" in span.truncated,
        )
        for span in retrievals(trace)
        if span.span_id in given
        for chunk in span.retrieved_context or ()
    ]
    results = [span for span in spans if span.span_type == "tool" or span.tool_name is not None]
    for span in results:
        found += _tool_result(trace, span, spans, authorship)
    found += _from_prompts(trace, authorship, calls, results, [s.evidence.text for s in found])
    distinct: dict[str, Source] = {}
    for source in found:
        is_left_out = not tools and source.origin in ("tool", "earlier_turn")
        if source.evidence.text.strip() and not is_left_out:
            distinct.setdefault(source.evidence.text, source)
    return list(distinct.values())


def call_text(name: str | None, arguments: Mapping[str, Any] | None) -> str | None:
    """What a tool's result is about. For a search it is the query, as for a retrieval."""
    if len(arguments or ()) == 1 and (query := query_in(arguments)):
        return query
    listed = ", ".join(f"{key}: {value}" for key, value in (arguments or {}).items())
    return name and f"{name}({listed})"


def _tool_result(
    trace: Trace, span: Span, spans: list[Span], authorship: Authorship
) -> list[Source]:
    query = span.query_text or call_text(span.tool_name, span.tool_args)
    if span.status == "error":  # it bears out "the order was not found", and nothing else
        return [Source(Evidence(span.status_message or "", query), "tool", span, is_lookup=False)]
    if span.span_type == "retrieval" and span.retrieved_context is not None:
        return []
    during = (s for s in spans if span.start_ns <= s.start_ns <= span.end_ns)
    inside = [s for s in during if any(each is span for each in (s, *trace.ancestors(s)))]
    chunks = [chunk for each in inside for chunk in each.retrieved_context or ()]
    calls = [call for call in authorship.calls if any(call.span is each for each in inside)]
    written = [text for call in calls for text in call.long_texts]
    text = span.output or ""
    if any(text.strip() in call.texts for call in calls):  # a sub-agent's reply, however short
        return []
    return [
        Source(
            Evidence(_without(text, [*chunks, *written]), query),
            "tool",
            span,
            is_lookup=not is_handoff_tool(span.tool_name),
            is_cut="output" in span.truncated,
        )
    ]


def _from_prompts(
    trace: Trace,
    authorship: Authorship,
    calls: list[ModelCall],
    results: list[Span],
    known: list[str],
) -> Iterator[Source]:
    before = conversation_before(trace)
    said = [turn["content"] for turn in before if turn["role"] == "user"]
    said += _user_words(trace)
    answers = [turn["content"] for turn in before if turn["role"] == "assistant"]
    prompts = [(call.span, call.span.input, call.prompt) for call in calls if call.prompt]
    if not prompts and (entry := trace.entry):  # with no model call, the state is all there is
        prompts = [(entry, entry.output, messages_in(entry.output))]
    for span, payload, messages in prompts:
        earlier = (call for call in authorship.calls if call.span.end_ns <= span.start_ns)
        written = [text for call in earlier for text in call.long_texts]
        others = [*known, *written, *answers, *said, *(each.output or "" for each in results)]
        is_cut = "input" in span.truncated
        yield from _shown_results(trace, span, payload, messages, results)
        for message in messages:
            if message.role in ("system", "user"):
                text = _PASTED_ANSWER.sub("", _without(message.text, others))
                yield Source(Evidence(text), "prompt", span, is_lookup=False, is_cut=is_cut)
    for text in said:
        yield Source(Evidence(_statements(text)), "user", trace.entry, is_lookup=False)


def _shown_results(
    trace: Trace, span: Span, payload: str | None, messages: list[Message], results: list[Span]
) -> Iterator[Source]:
    """The tool results in a prompt that have no span: those of earlier turns or paused runs."""
    start = position_of(trace.input, messages) or 0
    requests = requests_in(payload)
    for number, message in enumerate(messages):
        if message.role != "tool":
            continue
        # Some models use the same ids in each turn, so a request serves one result.
        request = next((each for each in requests if each.call_id == message.call_id), None)
        if request:
            requests.remove(request)
        is_earlier = number < start
        if not is_earlier and any(_is_result_of(each, message, request) for each in results):
            continue
        query = call_text(request.name, request.args) if request else None
        evidence = Evidence(message.text, query)
        if message.call_id in span.attributes.get(keys.SUB_AGENT_REPLIES, ()):
            yield Source(evidence, "earlier_sub_agent", span, is_lookup=False)
        else:
            is_notice = message.is_handoff or is_handoff_tool(request and request.name)
            origin: Origin = "earlier_turn" if is_earlier else "tool"
            yield Source(evidence, origin, span, not is_notice, "input" in span.truncated)


def _is_result_of(span: Span, message: Message, request: Request | None) -> bool:
    if request is None:
        return span.output == message.text or span.tool_call_id == (message.call_id or "")
    return span.tool_name == request.name and span.tool_call_id in (None, message.call_id)


def _user_words(trace: Trace) -> list[str]:
    """The question, and the reply with which the user resumed the run."""
    given = parsed_json(trace.entry.input if trace.entry else None)
    reply = given.get("resume") if isinstance(given, dict) else None
    return [text for text in (trace.input, reply) if isinstance(text, str)]


def _statements(text: str) -> str:
    """What the user stated, without what they asked."""
    stated = []
    for sentence in (claim.text for claim in split_claims(text)):
        clauses = sentence.split(", ")
        if sentence.rstrip("!\"') ").endswith(_QUESTION_MARKS):
            is_tag = len(clauses[-1].split()) <= _TAG_WORDS
            clauses = [] if is_tag else clauses[:-1]  # "My dog weighs 11 kg, may he come along?"
        asking = next((n for n, clause in enumerate(clauses) if _ASKING.match(clause)), None)
        stated.append(", ".join(clauses[:asking]))
    return "\n".join(filter(None, stated))


def _without(text: str, others: Iterable[str]) -> str:
    """The text less each of the others, also where it holds them as JSON or as a repr."""
    rest = text
    for other in sorted({other.strip() for other in others}, key=len, reverse=True):
        if other == text.strip():
            return ""
        if " " in other or len(other) > 20:  # a word or a number could be anyone's
            escaped = (json.dumps(other), json.dumps(other, ensure_ascii=False), repr(other))
            for form in {other, *(quoted[1:-1] for quoted in escaped)}:
                rest = rest.replace(form, "")
    return rest if rest == text or any(map(str.isalnum, rest)) else ""
