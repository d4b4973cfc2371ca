"""Measures `conduct` with an LLM as its judge, from that LLM's replies to the exact prompts.

    python benchmarks/diagnosis/review.py prompts LABELLED_FOLDER FOLDER [--groups NAME ...]
    python benchmarks/diagnosis/review.py score LABELLED_FOLDER FOLDER [--groups NAME ...]

`prompts` plays each row of agent_runs.jsonl through a real agent, and writes what the judge would
send to FOLDER/prompts/. Neither a file's name nor its place tells its label. Put the reply to each
in FOLDER/replies/, under the same name. `score` hands those to the judge, and diagnoses each run.
"""

import argparse
import hashlib
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from playing import play

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.judges.llm.chat import Completion
from otel_agent_eval.judges.llm.judge import LLMJudge

CAUSES = dict.fromkeys(("contradiction", "invention", "wrong_calculation"), "unsupported_answer")


class Recorded:
    """A chat model that gives one reply, and keeps what it was sent."""

    name = model = "recorded"
    parameters, cache_scope = "", None

    def __init__(self, reply):
        self.reply, self.seller, self.prompts = reply, {}, []

    def complete(self, messages, schema, max_tokens=None):
        self.prompts.append("\n\n".join(f"[{m['role']}]\n{m['content']}" for m in messages) + "\n")
        return Completion(self.reply)


def named_rows(labelled, groups):
    """In the order of their names, which are hashes, and so shuffled."""
    rows = map(json.loads, (labelled / "agent_runs.jsonl").read_bytes().splitlines())
    chosen = (row for row in rows if not groups or row["group"] in groups)
    named = {hashlib.sha256(json.dumps(row).encode()).hexdigest()[:12]: row for row in chosen}
    return {f"{name}.txt": named[name] for name in sorted(named)}


def review(row, reply):
    chat, trace = Recorded(reply), play(row)
    return trace, feedback.conduct(judge=LLMJudge(chat))(trace), chat.prompts


def write_prompts(rows, folder):
    (folder / "prompts").mkdir(parents=True, exist_ok=True)
    sizes = []
    for name, row in rows.items():
        _, score, prompts = review(row, '{"findings": []}')
        if score.status != "ok" or len(prompts) != 1:
            sys.exit(f"{row['id']} was not reviewed in one call: {score.reason}")
        sizes.append((folder / "prompts" / name).write_text(prompts[0], encoding="utf-8"))
    print(f"{len(sizes)} prompts, of {sum(sizes) // len(sizes):,} characters on average")


def score_replies(rows, folder, show_misses):
    if missing := [name for name in rows if not (folder / "replies" / name).exists()]:
        sys.exit(f"{folder / 'replies'} lacks {len(missing)} of {len(rows)}, such as {missing[0]}")
    counts, precision = defaultdict(Counter), defaultdict(Counter)
    for name, row in rows.items():
        trace, score, prompts = review(row, (folder / "replies" / name).read_text("utf-8"))
        wanted = CAUSES.get(row["fault"], row["fault"])
        causes = [each.cause for each in oae.findings(trace, [score]) if each.severity == "fault"]
        got = causes[0] if causes else None
        if wanted:
            counts["faults with the right cause"][got == wanted] += 1
            counts["faults with it among their findings"][wanted in causes] += 1
            counts[f"right cause: {row['fault']}"][got == wanted] += 1
        else:
            counts["healthy runs accused"][got is not None] += 1
        if got:
            precision[f"precision: {got}"][got == wanted] += 1
        counts["replies that could not be used"][score.status != "ok"] += 1
        answered = (folder / "prompts" / name).read_bytes().decode()
        counts["prompts that have changed since"][prompts[:1] != [answered]] += 1
        if show_misses and (got != wanted or score.status != "ok"):
            print(f"{name} {row['id']}: {got}, not {wanted}: {score.reason}")
    for key, count in [*sorted(counts.items()), *sorted(precision.items())]:
        print(f"{key:40} {count[True] / count.total():6.1%}  {count[True]} of {count.total()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=("prompts", "score"))
    parser.add_argument("labelled", type=Path, help="the folder that holds agent_runs.jsonl")
    parser.add_argument("folder", type=Path, help="the folder for prompts/ and replies/")
    parser.add_argument("--groups", nargs="+", help="the businesses to take; by default, all")
    parser.add_argument("--misses", action="store_true", help="list the runs that went wrong")
    options = parser.parse_args()
    if not (rows := named_rows(options.labelled, options.groups)):
        parser.error(f"no row is in the groups {options.groups}")
    if options.action == "prompts":
        write_prompts(rows, options.folder)
    else:
        score_replies(rows, options.folder, options.misses)


if __name__ == "__main__":
    main()
