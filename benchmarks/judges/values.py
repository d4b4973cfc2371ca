"""How often the values of healthy replies and calls are traced, and those of faulty ones are not.

python benchmarks/judges/values.py DATA [--held-out] [--show KIND]

DATA is the folder with agent_runs.jsonl and tau_conversations.jsonl.gz.
"""

import argparse
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from otel_agent_eval.judges.claims import split_claims
from otel_agent_eval.values import Ledger, untraced_arguments

sys.path.insert(0, str(Path(__file__).parents[2]))
from benchmarks.judges.splits import rows, split_of
from training.written_runs import FOLDER, read_runs


def sentences(reply):
    return [claim.text for claim in split_claims(reply)]


def turns(run):
    """For each turn: its evidence, its reply, and its calls with the texts before them."""
    texts, said, calls = [run["system"]], [], []
    schemas = json.dumps(run.get("tools", []))
    for message in run["messages"]:
        content = message["content"]
        if message["role"] != "assistant":
            texts += content if isinstance(content, list) else [content or ""]
        elif message.get("tool_calls"):
            calls += [(call, [schemas, *texts]) for call in message["tool_calls"]]
            said += [json.dumps(c["args"], ensure_ascii=False) for c in message["tool_calls"]]
            texts += said[-len(message["tool_calls"]) :]
            calls = [(call, [t for t in given if t not in said]) for call, given in calls]
        elif content:
            yield list(texts), content, calls
            calls = []


class Tally:
    def __init__(self, show):
        self.counts, self.show, self.seconds = Counter(), show, []

    def add(self, name, hit, about=None, bad=True):
        self.counts[name, "all"] += 1
        self.counts[name] += bool(hit)
        if self.show and self.show in name and bool(hit) == bad:
            print(f"  {about}")

    def healthy(self, name, texts, reply, calls):
        lines = sentences(reply)
        started = time.process_time()
        checked = Ledger(texts).check(lines)
        untraced = [u for c, given in calls for u in untraced_arguments(c["args"], Ledger(given))]
        self.seconds.append(time.process_time() - started)
        pairs = [(line, each) for line, row in zip(lines, checked, strict=True) for each in row]
        for status in ("unknown", "wrong"):
            hits = [(c.text, c.working or "", s[:160]) for s, c in pairs if c.status == status]
            self.add(f"healthy replies with a value {status}", hits, (name, hits[:3]))
        self.add("healthy turns with an untraced argument", untraced, (name, untraced))
        self.spoil(name, texts, lines, checked)

    def spoil(self, name, texts, lines, checked):
        """Changes one digit of one verified value, to see how often it matches by chance."""
        chance = random.Random(name)
        values = [
            (n, each)
            for n, row in enumerate(checked)
            for each in row
            if each.status in ("found", "derived") and re.search("[1-9]", each.text)
        ]
        if not values:
            return
        n, value = chance.choice(values)
        at = value.span[0] + chance.choice(list(re.finditer("[1-9]", value.text))).start()
        digit = chance.choice([each for each in "123456789" if each != lines[n][at]])
        lines = [*lines[:n], lines[n][:at] + digit + lines[n][at + 1 :], *lines[n + 1 :]]
        for each in Ledger(texts).check(lines)[n]:
            if each.span[0] <= at < each.span[1]:
                for status in ("found", "derived"):
                    about = name, value.text, each.text, each.working or each.sources[:2]
                    self.add(f"changed digits {status} by chance", each.status == status, about)

    def miscalculated(self, name, texts, reply, quote, healthy=""):
        lines, others = sentences(reply), set(sentences(healthy))
        quote = next(iter(sentences(quote)), "")
        pairs = zip(lines, Ledger(texts).check(lines), strict=True)
        changed = [(s, row) for s, row in pairs if s not in others and (healthy or quote in s)]
        statuses = {each.status for _, row in changed for each in row}
        about = [(s[:200], [(c.text, c.working or c.status) for c in row]) for s, row in changed]
        about = name, quote, about
        self.add("wrong calculations wrong", "wrong" in statuses, about, bad=False)
        self.add("wrong calculations noticed", statuses & {"wrong", "unknown"}, about, bad=False)

    def run(self, run, healthy=""):
        *_, (texts, reply, calls) = turns(run)
        if not run["fault"]:
            self.healthy(run["id"], texts, reply, calls)
        elif run["fault"] == "wrong_calculation":
            self.miscalculated(run["id"], texts, reply, run["quote"], healthy)
        elif run["fault"] == "invented_argument":
            found = [u for c, given in calls for u in untraced_arguments(c["args"], Ledger(given))]
            about = run["id"], run["quote"], [c for c, _ in calls if run["quote"] in str(c)]
            self.add("invented arguments caught", found, about, bad=False)
        for edit in run.get("edits") or ():
            if edit["fault"] == "wrong_calculation":
                spoiled = reply.replace(edit["old"], edit["new"], 1)
                self.miscalculated(run["id"], texts, spoiled, edit["new"], reply)

    def report(self, title):
        print(f"{title}: {1000 * sum(self.seconds) / max(len(self.seconds), 1):.1f} CPU ms a turn")
        for name in sorted(key for key in self.counts if isinstance(key, str)):
            hits, count = self.counts[name], self.counts[name, "all"]
            print(f"  {name:45}{hits:5} of {count:<6}{hits / count:6.1%}")


def is_held_out(business):
    """From the fitting of the weights: a third of the files, by the length of their names."""
    return len(business) % 3 == 0 and business not in ("vet", "gym")


def runs(held_out):
    """The written runs, each with its healthy reply. The judge's test businesses are left out."""
    for path in sorted(FOLDER.glob("*.txt")):
        if split_of("written_runs", path.stem) != "test" and is_held_out(path.stem) == held_out:
            for run in read_runs(path):
                if run["variant"] == "healthy":
                    healthy = run["messages"][-1]["content"]
                yield run, healthy


def written(tally, data, held_out):
    for run in () if held_out else rows(data, "agent_runs", "fit"):
        tally.run(run)
    for run, healthy in runs(held_out):
        tally.run(run, healthy)


def tau(tally, data, held_out):
    solved = [
        run
        for run in rows(data, "tau_conversations")
        if run["solved"] and (run["domain"] == "telecom") == held_out
    ]
    for run in random.Random(0).sample(solved, min(len(solved), 120)):
        for n, turn in enumerate(turns(run)):
            tally.healthy(f"{run['id']}/{n}", *turn)


def faithful(data, name, held_out):
    return [row for row in rows(data, name) if row["label"]][held_out::2]


def prose(tally, data, held_out):
    for name in ("modern_qa", "modern_summary", "modern_data2txt"):
        for row in faithful(data, name, held_out)[:150]:
            tally.healthy(row["id"], [row["question"] or "", *row["contexts"]], row["answer"], [])


def main():
    sets = {"written": written, "tau": tau, "prose": prose}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--held-out", action="store_true", help="use the rows not developed on")
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    parser.add_argument("--show", help="list the errors of the figures whose names have this")
    options = parser.parse_args()
    Ledger(["1 kg on 3 May"]).check(["2 lb"])  # loads the libraries
    for name in options.sets:
        sets[name](tally := Tally(options.show), options.data, options.held_out)
        tally.report(name)


if __name__ == "__main__":
    main()
