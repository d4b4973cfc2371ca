"""How often prompt versions split with no edit, and miss an edit, on real system prompts.

    python benchmarks/monitoring/prompt_versions.py FOLDER [--seed 1]

FOLDER holds agent_runs.jsonl and tau_conversations.jsonl.gz. Each trial fills names, dates,
memories or passages into one of their prompts, and edits it halfway. The values are in the run's
state, or else in no span at all.
"""

import argparse
import gzip
import json
import random
import re
from collections import Counter
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from statistics import mode

from otel_agent_eval.conventions import keys
from otel_agent_eval.model import Span, Trace
from otel_agent_eval.prompts.reading import PromptReader
from otel_agent_eval.prompts.versions import prompts_of, versions_of

FIRST = ["Ada", "Bo", "Chidi", "Dena", "Émile", "Farah", "Goran", "Hana", "Iñigo", "Jun", "Kofi"]
LAST = ["", " Quill", " van Dyk", " O'Neil", " Noor", " Li", " Smith-Okafor", " García López"]
DATES = ["%Y-%m-%d", "%A, %d %B %Y", "%b %d, %Y at %I:%M %p", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M"]
WORDINGS = {
    "name": [
        "You are helping {}.",
        "Address {} by name.",
        "User: {}",
        "This chat is with {} (verified).",
    ],
    "date": ["Today is {}.", "Current time: {}", "[{}]", "The date is {}, so plan from there."],
    "id": ["Account: {}", "Act only on behalf of {}.", "Ticket {} is open."],
    "memories": [
        "What you remember about the user:\n{}",
        "<memories>\n{}\n</memories>",
        "Earlier:\n{}",
    ],
    "passages": ["Context:\n{}", "Use this:\n{}\nCite what you use.", "{}", "Sources: {}"],
}
LISTS = [
    "\n".join,
    "\n\n".join,
    lambda items: "\n".join(f"- {item}" for item in items),
    lambda items: "\n".join(f"[Doc {n}] {item[:150]}" for n, item in enumerate(items, 1)),
    json.dumps,
]
FILLED = [(), ("name",), ("date",), ("id",), ("memories",), ("passages",), tuple(WORDINGS)]
EDITS = ["number", "word", "line added", "line removed", "tool"]


def load(folder):
    """The distinct prompts, and texts that stand for questions and for passages."""
    runs = list(map(json.loads, (folder / "agent_runs.jsonl").read_text("utf-8").splitlines()))
    with gzip.open(folder / "tau_conversations.jsonl.gz", "rt", encoding="utf-8") as lines:
        conversations = list(map(json.loads, lines))
    prompts = sorted({row["system"] for row in runs + conversations if row["system"]})
    said = [(m["role"], m["content"]) for row in conversations[::7] for m in row["messages"]]
    texts = {
        role: sorted({t for r, t in said if r == role and t and 30 < len(t) < 500})
        for role in ("user", "assistant")
    }
    return prompts, texts["user"], texts["assistant"]


def edited(prompt, kind, chance):
    lines = prompt.split("\n")
    at = chance.choice([n for n, line in enumerate(lines) if len(line) > 20])
    if kind == "line added":
        lines.insert(chance.choice([at, len(lines)]), "Always tell them that it has been done.")
    elif kind == "line removed":
        del lines[at]
    elif kind != "tool":
        # A number of a rule, and not of a date or a list.
        number = r"(?<=[a-z] )\$?\d+(?= [a-z])|\$\d+"
        found = list(re.finditer(number, prompt)) if kind == "number" else []
        old = chance.choice(found or list(re.finditer(r"\b[a-z]{4,}\b", prompt)))
        return prompt[: old.start()] + (f"{old[0]}5" if found else "rarely") + prompt[old.end() :]
    return "\n".join(lines)


def record(number, system, tool, question, user, state):
    def span(span_id, parent, start, **fields):
        times = {"start_ns": number * 10**9 + start, "end_ns": number * 10**9 + 100 - start}
        return Span(
            trace_id=f"{number:032x}",
            span_id=span_id,
            parent_span_id=parent,
            name=span_id,
            **times,
            **fields,
        )

    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    tools = {keys.TOOL_DEFINITIONS: json.dumps([{"name": "act", "description": tool}])}
    return Trace(
        [
            span(
                "agent",
                None,
                0,
                span_type="agent",
                is_entry=True,
                record_input=question,
                user_id=user,
            ),
            span(
                "node",
                "agent",
                1,
                node="node",
                is_node=True,
                input=json.dumps(state, ensure_ascii=False),
            ),
            span(
                "call",
                "node",
                2,
                span_type="generation",
                input=json.dumps(messages),
                attributes=tools,
            ),
        ]
    )


def traffic(corpus, filled, edit, size, is_traced, chance):
    """`size` records before an edit, and as many after it."""
    prompts, questions, passages = corpus
    prompt = chance.choice(prompts)
    wording = {kind: chance.choice(WORDINGS[kind]) for kind in filled}
    above = [kind for kind in filled if kind in ("name", "date", "id") and chance.random() < 0.5]
    listed, date, has_users = chance.choice(LISTS), chance.choice(DATES), chance.random() < 0.5
    names = chance.sample([a + b for a, b in product(FIRST, LAST)], 40)
    memories = {name: chance.sample(questions, chance.randint(0, 3)) for name in names}
    library = chance.sample(passages, 60)
    for number, text in enumerate([prompt] * size + [edited(prompt, edit, chance)] * size):
        name = chance.choice(names)
        values = {
            "name": name,
            "id": f"AC-{names.index(name) * 977 + 100}",
            "memories": memories[name],
            "passages": chance.sample(library, chance.randint(1, 4)),
        }
        shown = {k: listed(v) if isinstance(v, list) else v for k, v in values.items()}
        shown["date"] = (datetime(2031, 1, 1) + timedelta(minutes=1777 * number)).strftime(date)
        parts = {kind: wording[kind].format(shown[kind]) for kind in filled}
        system = "\n".join([*map(parts.pop, above), text, *parts.values()])
        tool = "Acts at once." if edit == "tool" and number >= size else "Acts when confirmed."
        state = (values if is_traced else {}) | {"count": chance.randint(1, 30)}
        yield record(
            number, system, tool, chance.choice(questions), name if has_users else None, state
        )


def versions(traces):
    readings = list(map(PromptReader().read, traces))
    return versions_of(readings, prompts_of(readings, ()), [None] * len(readings), {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    corpus = load(arguments.folder)
    print(f"{len(corpus[0])} prompts")
    print("| Values | Records of each version | Trials | With a false split | Edit missed |")
    print("|---|--:|--:|--:|--:|")
    for is_traced, size in product((True, False), (2, 5, 30)):
        counts = Counter()
        for trial in product(FILLED, EDITS, range(arguments.repeats)):
            chance = random.Random(str((arguments.seed, is_traced, size, trial)))
            found = versions(traffic(corpus, *trial[:2], size, is_traced, chance))
            before, after = found[:size], found[size:]
            counts.update(
                trials=1,
                split=bool(len(set(before)) > 1 or len(set(after) - set(before)) > 1),
                missed=mode(before) == mode(after),
            )
        shares = (f"{counts[name] / counts['trials']:.1%} |" for name in ("split", "missed"))
        print(
            f"| {'In the state' if is_traced else 'In no span'} | {size} | {counts['trials']} |",
            *shares,
        )


if __name__ == "__main__":
    main()
