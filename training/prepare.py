"""Writes the training examples, as token ids.

python -m training.prepare LABELLED_FOLDER EXAMPLES.json
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.judges.splits import TRAINED_SETS
from otel_agent_eval.judges.local import inputs
from otel_agent_eval.judges.local.models import ENTAILMENT, model_folder
from training import support_examples, tool_examples
from training.examples import Example
from training.exchanges import HELD_OUT, read_exchanges
from training.public_examples import public_examples

_TASKS = (inputs.SUPPORT_LABELS, inputs.SENTENCE_LABELS, inputs.REPLY_LABELS)
_MOST_SUPPORTED = 5600  # claims of the public sets, where nine in ten are supported


def all_examples(folder: Path, seed: int) -> list[Example]:
    random = Random(seed)
    public = list(public_examples(folder, random))
    random.shuffle(public)
    supported = [each for each in public if each.labels == ("supported",)]
    others = [each for each in public if each.labels != ("supported",)]
    marked = [each for each in others if each.origin in TRAINED_SETS]  # few, so each counts twice
    examples = supported[:_MOST_SUPPORTED] + others + marked
    exchanges = [each for each in read_exchanges() if each.business not in HELD_OUT]
    for build, passes in (
        (support_examples.groundedness_examples, 3),
        (support_examples.correctness_examples, 2),
        (support_examples.reply_examples, 3),
        (support_examples.sentence_examples, 3),
    ):
        examples += [each for _ in range(passes) for each in build(exchanges, random)]
    for draw, count in (
        (tool_examples.record_examples, 1300),
        (tool_examples.bare_value_examples, 120),
        (tool_examples.action_examples, 450),
        (tool_examples.arithmetic_examples, 160),
    ):
        examples += [each for _ in range(count) for each in draw(random)]
    return examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labelled", type=Path, help="the folder of NAME.jsonl files")
    parser.add_argument("examples", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    examples = all_examples(options.labelled, options.seed)
    for key, count in sorted(Counter((each.origin, *each.labels) for each in examples).items()):
        print(f"{count:6} {' '.join(key)}")
    print(f"{len(examples)} examples, {sum(len(each.tokens.ids) for each in examples)} tokens")
    place = inputs.LABELS.index
    written = [
        {
            "origin": each.origin,
            "ids": each.tokens.ids,
            "tags": each.tokens.types,
            "labels": list(map(place, each.labels)),
            "task": list(map(place, next(task for task in _TASKS if each.labels[0] in task))),
        }
        for each in examples
    ]
    sizes = {"tags": len(inputs.Tag), "labels": len(inputs.LABELS)}
    model = str(model_folder(ENTAILMENT))
    options.examples.write_text(json.dumps({"model": model, **sizes, "examples": written}))


if __name__ == "__main__":
    main()
