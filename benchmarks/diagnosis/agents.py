"""Plays runs of agents that use tools through a real `create_agent`, and diagnoses each.

    python -m benchmarks.diagnosis.agents LABELLED_FOLDER [--split fit] [--mistakes]

It uses `feedback.defaults()`, on businesses and tasks that were neither trained nor fitted on.
"""

import argparse
import resource
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean

import otel_agent_eval as oae
from benchmarks.diagnosis.labelled_runs import CLAIM_FAULTS, cause_of, edited, solved_turns, written
from benchmarks.diagnosis.playing import play
from benchmarks.judges.splits import rows


@dataclass
class Result:
    fault: str | None
    causes: list[str]  # of its findings that are faults, the diagnosis first
    has_unsupported_claim: bool
    seconds: float


def examined(row, feedbacks, show_mistakes):
    trace = play(row)
    began = time.process_time()
    scores = [each(trace) for each in feedbacks]
    seconds = time.process_time() - began
    for score in scores:
        assert score.status != "error", (row["id"], score.reason)
    faults = [each for each in oae.findings(trace, scores) if each.severity == "fault"]
    causes = list(dict.fromkeys(each.cause for each in faults))
    if show_mistakes and (causes[0] if causes else None) != cause_of(row["fault"]):
        print(f"    {row['id']}, {row['fault'] or 'healthy'} {row.get('quote') or ''}")
        for each in faults:
            print(f"      {each.cause}: {each.reason} <{each.quote}>")
    claims = scores[0].details.get("claims", ())
    return Result(row["fault"], causes, any(c["verdict"] == "unsupported" for c in claims), seconds)


def share(flags):
    flags = list(flags)
    return f"{fmean(flags):4.0%} ({sum(flags)} of {len(flags)})" if flags else "no cases"


def report(results):
    healthy = [each for each in results if not each.fault]
    lines = {
        "healthy, with a cause": [bool(each.causes) for each in healthy],
        "healthy, with an unsupported claim": [each.has_unsupported_claim for each in healthy],
    }
    for each in sorted((each for each in results if each.fault), key=lambda each: each.fault):
        is_right = each.causes[:1] == [cause_of(each.fault)]
        lines.setdefault(f"{each.fault}, with the right cause", []).append(is_right)
    faulty = [each for each in results if each.fault]
    lines["all faulty, with the right cause"] = [
        e.causes[:1] == [cause_of(e.fault)] for e in faulty
    ]
    claims = [each.has_unsupported_claim for each in faulty if each.fault in CLAIM_FAULTS]
    lines["a false claim, with an unsupported claim"] = claims
    lines["all faulty, with an unsupported claim"] = [e.has_unsupported_claim for e in faulty]
    for name, flags in lines.items():
        if flags:
            print(f"  {name:44} {share(flags)}")
    if causes := Counter(cause for each in healthy for cause in each.causes):
        print(f"  healthy, by cause: {dict(causes)}")
    print(f"  {fmean(each.seconds for each in results[1:]):.2f} CPU s a run", flush=True)


def print_precision(results):
    """A finding is right if the run has that fault. Any fault of a claim is of one kind here."""
    found = defaultdict(list)
    for each in results:
        for cause in each.causes:
            found[cause].append((cause == cause_of(each.fault), bool(each.fault)))
    print("Precision over all of these: the run has that fault; the run has any fault")
    for cause, flags in sorted(found.items()):
        print(f"  {cause:22} {'; '.join(map(share, zip(*flags, strict=True)))}")


def sets(folder, split, size):
    shared, own = rows(folder, "agent_runs", split), written(split)
    faulty = [row for row in own if row["fault"]]
    sampled = {row["id"] for row in Random(0).sample(faulty, min(size, len(faulty)))}
    return {
        "agent_runs": shared,
        "edits": [each for row in shared for each in edited(row)],
        "written": [row for row in own if not row["fault"] or row["id"] in sampled],
        **{name: solved_turns(folder, split, size, name) for name in ("retail", "telecom")},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    parser.add_argument("--judge", default="local")
    parser.add_argument("--split", choices=("fit", "test"), default="test")
    parser.add_argument("--sets", nargs="+", help="agent_runs, edits, written, retail, telecom")
    parser.add_argument("--size", type=int, default=300, help="of each sample")
    parser.add_argument("--english", action="store_true", help="leave out the other languages")
    parser.add_argument("--mistakes", action="store_true", help="list the wrong diagnoses")
    options = parser.parse_args()
    feedbacks, everything = oae.feedback.defaults(judge=options.judge), []
    for name, listed in sets(options.labelled, options.split, options.size).items():
        listed = [r for r in listed if not options.english or r.get("language", "en") == "en"]
        if listed and name in (options.sets or [name]):
            print(name)
            report(results := [examined(row, feedbacks, options.mistakes) for row in listed])
            everything += results * (name != "edits")
    print_precision(everything)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
