"""Writes the examples of one split, as token ids.

python -m training.prepare LABELLED_FOLDER OUT_FOLDER [--split fit] [--seed 1]

It writes english.json for the two English models, which share a vocabulary, and multilingual.json.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from random import Random

from benchmarks.diagnosis.labelled_runs import solved_turns, written
from otel_agent_eval.judges.local.bundle import Reader, load_bundle
from otel_agent_eval.judges.local.models import model_folder
from otel_agent_eval.judges.local.tasks import LABELS, TASKS, Tag, tokens_of
from training import support_examples, tool_examples
from training.examples import Example
from training.exchanges import read_exchanges
from training.public_examples import public_examples
from training.run_examples import run_examples
from training.tau_examples import tau_examples

_TAU_TURNS = {"train": 1100, "fit": 200}
_DRAWN = {
    support_examples.sentence_examples: 1,
    tool_examples.record_examples: 600,
    tool_examples.bare_value_examples: 80,
    tool_examples.deadline_examples: 90,
}


def all_examples(folder: Path, split: str, random: Random) -> Iterator[Example]:
    for _, business in groupby(written(split), lambda row: row["group"]):
        yield from run_examples(list(business), random)
    for turn in solved_turns(folder, split, _TAU_TURNS[split]):
        yield from tau_examples(turn, random)
    yield from public_examples(folder, split, random)
    yield from support_examples.exchange_examples(read_exchanges(split), random)
    for draw, times in _DRAWN.items() if split == "train" else ():
        yield from (each for _ in range(times) for each in draw(random))


def as_if_translated(example: Example) -> Example:
    """A claim in another language than its evidence has no word marked as new."""
    parts = (((w, Tag.PLAIN if t == Tag.NEW_WORD else t) for w, t in p) for p in example.input)
    return replace(example, input=tuple(map(tuple, parts)))


def write(path: Path, examples: list[Example], reader: Reader) -> None:
    listed = []
    for each in examples:
        task = next(name for name, labels in TASKS.items() if each.labels[0] in labels)
        ids, tags = tokens_of(reader.models[0], each.input)
        text = " || ".join(" ".join(word for word, _ in part) for part in each.input)
        about = {"origin": each.origin, "pair": each.pair, "task": task, "text": text}
        given = {"ids": ids, "tags": tags, "labels": list(map(LABELS.index, each.labels))}
        listed.append(about | given | {"is_english": each.is_english})
    models = {model.adapter.stem: str(model_folder(model)) for model in reader.models}
    about = {"models": models, "tags": len(Tag), "tasks": TASKS}
    path.write_text(json.dumps({**about, "examples": listed}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", choices=("train", "fit"), default="train")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, bundle = Random(options.seed), load_bundle()
    examples = list(all_examples(options.labelled, options.split, random))
    for key, count in sorted(Counter((each.origin, each.labels[0]) for each in examples).items()):
        print(f"{count:6} {': '.join(key)}")
    options.out.mkdir(parents=True, exist_ok=True)
    write(options.out / "english.json", [e for e in examples if e.is_english], bundle.english)
    mixed = [as_if_translated(e) if e.is_english and random.random() < 0.4 else e for e in examples]
    write(options.out / "multilingual.json", mixed, bundle.multilingual)


if __name__ == "__main__":
    main()
