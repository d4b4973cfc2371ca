"""What the local models can find wrong with a run, beside its claims."""

from collections.abc import Iterator, Sequence

from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.conduct import Accusation, Run
from otel_agent_eval.judges.local import support
from otel_agent_eval.judges.local.bundle import Reader, Reading
from otel_agent_eval.judges.local.evidence_index import LOOKUPS, EvidenceIndex
from otel_agent_eval.judges.local.inputs import follow_up_input, request_input
from otel_agent_eval.judges.local.sentences import sentence_kinds
from otel_agent_eval.judges.local.tasks import Tag, shortened
from otel_agent_eval.judges.local.words import all_stems, content_stems
from otel_agent_eval.judges.verdicts import Verdict

_LEAST_UNMET_WORDS = 2  # of a request, which neither the answer nor a call holds


def false_successes(
    run: Run, claims: Sequence[Claim], verdicts: Sequence[Verdict]
) -> Iterator[Accusation]:
    for claim, verdict in zip(claims, verdicts, strict=True):
        is_known = run.shows_actions or (verdict.contradicted and not run.is_cut)
        if verdict.action and verdict.verdict == "unsupported" and is_known:
            reason = f"the reply says that it was done, but it was not: {verdict.reason}"
            yield Accusation("false_success", reason, run.answer[claim.start : claim.end])


def weighed_refusals(
    run: Run, reader: Reader
) -> Iterator[tuple[Claim, support.Weighing, EvidenceIndex]]:
    claims = split_claims(run.answer)
    kinds = sentence_kinds(claims, reader)
    has_results = any(each.origin in LOOKUPS and not each.failed for each in run.evidence)
    if has_results and any(kind.name == "refusal" for kind in kinds):
        index = EvidenceIndex(run.evidence, run.question)
        subjects = support.subjects(claims, [kind.name for kind in kinds], index, run.question)
        for claim, subject, kind in zip(claims, subjects, kinds, strict=True):
            if kind.name == "refusal":
                yield claim, support.weigh(subject, kind, index, reader), index


def false_refusals(run: Run, reader: Reader) -> Iterator[Accusation]:
    for claim, weighing, index in weighed_refusals(run, reader):
        verdict = support.verdict(weighing, index, reader)
        if verdict.verdict == "unsupported" and verdict.quote:
            reason = f'the reply finds nothing, but a result has "{shortened(verdict.quote, 160)}"'
            yield Accusation("false_refusal", reason, run.answer[claim.start : claim.end])
            return


def read_request(run: Run, reader: Reader) -> Reading | None:
    """None if the answer and the calls touch on nearly every word of the user's message."""
    given = request_input(run.question, run.answer, run.calls)
    unmet = sum(tag == Tag.NEW_WORD for _, tag in given[-1])
    if reader.is_english and unmet < _LEAST_UNMET_WORDS:
        return None
    return reader.read("request", [given])[0]


def ignored_requests(run: Run, reader: Reader) -> Iterator[Accusation]:
    head = reader.heads["request"]
    if run.is_cut:
        return
    if (reading := read_request(run, reader)) and head.accuses(head.value(reading.signals)):
        known = all_stems(f"{run.answer} {[(c.tool, c.arguments) for c in run.calls]}")

        def unmet(part: Claim) -> int:
            return sum(-1 if word in known else 2 for word in content_stems(part.text))

        part = max(split_claims(run.question), key=unmet, default=None)
        quote = run.question[part.start : part.end] if part else None
        reason = "a part of the request is neither met nor mentioned in the reply"
        yield Accusation("ignored_request", reason, quote)


def read_follow_up(run: Run, reader: Reader) -> Reading | None:
    before = next((step.text for step in run.earlier[::-1] if step.role == "user"), None)
    return reader.read("follow_up", [follow_up_input(run.question, before)])[0] if before else None


def user_corrections(run: Run, reader: Reader) -> Iterator[Accusation]:
    head = reader.heads["follow_up"]
    if (reading := read_follow_up(run, reader)) and head.accuses(head.value(reading.signals)):
        reason = "the user says that the turn before was wrong, or asks again"
        yield Accusation("user_correction", reason, run.question[:300])
