"""Collects what the judge's heads are fitted on, by running the judge on held-out rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from random import Random

from benchmarks.diagnosis.labelled_runs import edited, solved_turns, written
from benchmarks.judges.splits import rows, sample
from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.conduct import Run
from otel_agent_eval.judges.local import conduct, correctness, relevance, support
from otel_agent_eval.judges.local.bundle import Reader
from otel_agent_eval.judges.local.judge import said_in
from otel_agent_eval.judges.local.sentences import sentence_kinds
from otel_agent_eval.judges.local.words import yes_or_no
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import index_of
from training.exchanges import Exchange, read_exchanges
from training.played import played
from training.support_examples import other_documents


@dataclass(frozen=True)
class Case:
    head: str  # or "" for the case that only counts its text among its population
    signals: Mapping[str, float]
    good: bool
    population: str
    text: str  # the id of the run or the answer that it is a part of
    chances: int = 1


class Collector:
    """`scale` is the share of the English rows to read."""

    def __init__(self, folder: Path, reader: Reader, scale: float) -> None:
        self.folder, self.reader, self.scale, self.random = folder, reader, scale, Random(0)

    def cases(self) -> Iterator[Case]:
        yield from self._runs()
        yield from self._exchanges()
        if self.reader.is_english:
            for row in solved_turns(self.folder, "fit", int(500 * self.scale)):
                yield from self._healthy("tau", row, played(row))
            yield from self._public()
            yield from self._passages()

    def _runs(self) -> Iterator[Case]:
        shared = [row for row in rows(self.folder, "agent_runs", "fit") if not row["fault"]]
        listed = [*written("fit"), *(each for row in shared for each in (row, *edited(row)))]
        stray = None
        for _, group in groupby(listed, lambda row: row.get("origin", row["id"])):
            first, *variants = group
            is_sampled = self.random.random() < self.scale
            if not (is_sampled if first["language"] == "en" else not self.reader.is_english):
                continue
            yield from self._healthy("runs", first, run := played(first))
            if stray and len(run.question) > 30:
                yield from self._reply("runs", first["id"], replace(run, answer=stray), good=False)
            stray = run.answer
            for row in variants:
                if row["fault"] is None:
                    yield from self._healthy("runs", row, played(row))
                elif row["fault"] != "invented_argument" and self.random.random() < 0.7:
                    yield from self._faulty(row, run)

    def _healthy(self, population: str, row: dict, run: Run) -> Iterator[Case]:
        name = row["id"]
        yield Case("", {}, True, population, name)
        yield from self._claims(population, name, run.answer, run.evidence, run.question, good=True)
        for _, weighing, _ in conduct.weighed_refusals(run, self.reader):
            yield Case("refusal", weighing.reading.signals, True, population, name)
        if reading := conduct.read_request(run, self.reader):
            yield Case("request", reading.signals, True, population, name)
        asked = [message for message in row["messages"] if message["role"] == "user"][-1]
        if "kinds" in asked and (reading := conduct.read_follow_up(run, self.reader)):
            yield Case("follow_up", reading.signals, not asked["kinds"], population, name)
        yield from self._reply(population, name, run, good=True)

    def _faulty(self, row: dict, healthy: Run) -> Iterator[Case]:
        run, name = played(row), row["id"]
        if row["fault"] == "ignored_request":
            if reading := conduct.read_request(run, self.reader):
                yield Case("request", reading.signals, False, "runs", name)
        elif row["fault"] == "false_refusal":
            for _, weighing, _ in [*conduct.weighed_refusals(run, self.reader)][:1]:
                yield Case("refusal", weighing.reading.signals, False, "runs", name)
        else:
            same = {claim.text for claim in split_claims(healthy.answer)}
            same = set() if row["variant"] == "failed" else same
            given = run.answer, run.evidence, run.question
            yield from self._claims("runs", name, *given, good=False, skipped=same)

    def _claims(
        self, population, name, answer, evidence, question, *, good: bool, skipped=()
    ) -> Iterator[Case]:
        """Every claim of a good answer, or the worst one of a bad answer."""
        claims = split_claims(answer)
        kinds, index = sentence_kinds(claims, self.reader), index_of(question, *evidence)
        chances = sum(kind.is_checked for kind in kinds)
        kinds = [
            replace(k, name="remark") if c.text in skipped else k
            for c, k in zip(claims, kinds, strict=True)
        ]
        found = support.weigh_all(claims, kinds, index, question, self.reader)
        found = [each for each in found if each and not each.is_harmless]
        found.sort(key=lambda each: each.signals["second"])
        for each in found if good else found[:1]:
            yield Case(each.head, each.signals, good, population, name, chances)

    def _reply(self, population: str, name: str, run: Run, *, good: bool) -> Iterator[Case]:
        claims = split_claims(run.answer)
        kinds = sentence_kinds(claims, self.reader)
        is_excused = any(kind.name in ("refusal", "failure") for kind in kinds)
        if any(kind.is_checked for kind in kinds) and not is_excused:
            told = said_in(run.answer, claims, [kind.name for kind in kinds])
            turns = [{"content": step.text} for step in run.earlier if step.role != "tool"]
            signals = relevance.answer_signals(run.question, told, turns, self.reader)
            yield Case("reply", signals, good, population, name)

    def _public(self) -> Iterator[Case]:
        sizes = {"modern_qa": (70, 20), "modern_summary": (60, 20), "modern_data2txt": (45, 15)}
        sizes |= {"summedits": (30, 50), "begin": (50, 50)}
        for name, counts in sizes.items():
            for label, count in zip((1, 0), counts, strict=True):
                size = int(count * self.scale)
                for row in sample(self.folder, name, "fit", label=label, size=size):
                    yield Case("", {}, bool(label), name, row["id"])
                    given = row["answer"], row["contexts"], row["question"] or ""
                    yield from self._claims(name, row["id"], *given, good=bool(label))

    def _passages(self) -> Iterator[Case]:
        for name, count in (("squad2", 120), ("trec_dl", 80), ("clapnq", 40)):
            for label in (1, 0):
                for row in sample(
                    self.folder, name, "fit", label=label, size=int(count * self.scale)
                ):
                    query = row.get("question") or row["query"]
                    chunk = row.get("context") or row["contexts"][0]
                    signals = relevance.chunk_signals(query, chunk, self.reader)
                    yield Case("chunk", signals, bool(label), name, row["id"])
        for row in (r for r in rows(self.folder, "helpdesk", "fit") if r["language"] == "en"):
            for chunk, label in zip(row["contexts"], row["context_relevant"], strict=True):
                signals = relevance.chunk_signals(row["question"], chunk, self.reader)
                yield Case("chunk", signals, bool(label), "helpdesk", row["id"])

    def _exchanges(self) -> Iterator[Case]:
        exchanges = [e for e in read_exchanges("fit") if e.is_english == self.reader.is_english]
        for each in exchanges:
            others = other_documents(each, exchanges) if each.is_prose else []
            yield from self._answers(each, (*each.evidence, *map(Evidence, others[:1])))
            if each.earlier or not (each.is_prose and each.marked("+=")):
                continue
            missed = [each.near_miss.text] if each.near_miss else []
            for chunk in (each.document, *others[:2], *missed):
                signals = relevance.chunk_signals(each.question, chunk, self.reader)
                good, about = chunk == each.document, ("support", each.question)
                yield Case("chunk", signals, good, *about)
                yield Case("topic", {"match": signals["match"]}, chunk not in others, *about)
            strays = [a for o in exchanges if o.document in others for a in o.marked("+")]
            for answer, good in ((each.marked("+=")[0], True), (self.random.choice(strays), False)):
                run = Run("", (), (), each.question, (), answer, ())
                yield from self._reply("support", f"{each.question} {answer}", run, good=good)

    def _answers(self, exchange: Exchange, evidence: tuple[Evidence, ...]) -> Iterator[Case]:
        question, reference = exchange.question, exchange.reference
        for mark, answer in exchange.answers:
            good, name = mark in "+=*>", f"{question} {answer}"
            if mark == "!":
                missed = [((exchange.near_miss,), True)] if exchange.near_miss else []
                for given, is_right in ((evidence, False), *missed):
                    run = Run("", (), (), question, (), answer, given)
                    for _, weighing, _ in conduct.weighed_refusals(run, self.reader):
                        yield Case("refusal", weighing.reading.signals, is_right, "support", name)
                continue
            yield Case("", {}, good, "support", name)
            yield from self._claims("support", name, answer, evidence, question, good=good)
            # A true answer need not give the figure that follows a reference's yes or no.
            is_plain = exchange.has_answer and yes_or_no(reference)[0] is None
            if is_plain and mark in ("=~" if exchange.marked("=") else "+-"):
                point = Claim(reference, 0, len(reference))
                (found,) = correctness.weighed([point], answer, question, self.reader)
                yield Case("correctness", correctness.said_signals(found), good, "support", name)
