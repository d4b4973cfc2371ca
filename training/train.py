"""Trains one adapter on a file that training.prepare wrote. This step alone needs torch.

python -m training.train EXAMPLES.json FOLDER/small.safetensors [--start EARLIER.safetensors]

The adapter's name chooses the model. Its checkpoint lies beside it, and the same command resumes.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence

from training.deberta import Classifier

_EXAMPLES_A_STEP = 24
_TOKENS_A_PASS = 900  # so that a pass's activations stay in the processor's cache
_WARM_UP = 25  # steps
_SMOOTHING = 0.02

Example = dict[str, Any]


def load(path: Path, name: str, start: Path | None) -> tuple[Classifier, list[Example]]:
    torch.set_flush_denormal(True)
    data = json.loads(path.read_bytes())
    labels = [(task, good) for task, own in data["tasks"].items() for good in own.values()]
    places = {task: [n for n, (t, _) in enumerate(labels) if t == task] for task in data["tasks"]}
    for example in data["examples"]:
        example["places"] = places[example["task"]]
        example["good"] = [n for n in example["places"] if labels[n][1]]
    model = Classifier(Path(data["models"][name]), data["tags"], [good for _, good in labels])
    for key, value in load_file(start).items() if start else ():
        model.trained[key].data.copy_(value)
    model.merge()
    return model, data["examples"]


def passes(examples: list[Example]) -> list[list[Example]]:
    """The examples in groups of like length, which need little padding."""
    groups: list[list[Example]] = []
    for example in sorted(examples, key=lambda each: -len(each["ids"])):
        longest = len(groups[-1][0]["ids"]) if groups else 0
        fits = groups and (len(groups[-1]) + 1) * longest <= _TOKENS_A_PASS
        if fits and longest - len(example["ids"]) <= 24:
            groups[-1].append(example)
        else:
            groups.append([example])
    return groups


def logits_of(model: Classifier, group: list[Example]) -> torch.Tensor:
    ids, tags = (
        pad_sequence([torch.tensor(each[key]) for each in group], batch_first=True)
        for key in ("ids", "tags")
    )
    # The kernels are compiled for each shape, so there must be few shapes.
    padding = (0, -ids.shape[1] % 8)
    return model(*(torch.nn.functional.pad(each, padding) for each in (ids, tags)))


def losses(model: Classifier, group: list[Example]) -> torch.Tensor:
    """Cross-entropy among the labels of each example's task. Several labels may be right."""
    found = []
    for example, logits in zip(group, logits_of(model, group), strict=True):
        own = logits[example["places"]]
        right = logits[example["labels"]].logsumexp(0)
        found.append(own.logsumexp(0) - (1 - _SMOOTHING) * right - _SMOOTHING * own.mean())
    return torch.stack(found)


def chosen(examples: list[Example], options: argparse.Namespace) -> list[Example]:
    """A shuffled sample, in which a pair stays together."""
    random, pairs = Random(options.seed), defaultdict(list)
    shares = {name: float(share) for name, share in (each.split("=") for each in options.share)}
    for number, example in enumerate(examples):
        pairs[example["pair"] or number].append(example)
    kept = []
    for pair in pairs.values():
        first = pair[0]
        share = shares.get(first["origin"], shares.get(first["task"], 1))
        times = share * options.sample
        times = times if first["is_english"] else options.other_languages
        kept += [pair] * (int(times) + (random.random() < times % 1))
    random.shuffle(kept)
    return [example for pair in kept for example in pair]


def _boost(name: str) -> float:
    """A parameter's learning rate, as a multiple of the given one."""
    if name.startswith("classifier"):  # any faster, and its noise drowns what the layers learn
        return 0.12 if ".tokens." in name else 0.5
    return {"tags": 8, "up": 1, "down": 0.15, "bias": 0.2}[name.rpartition(".")[2]]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("examples", type=Path)
    add("adapter", type=Path)
    add("--start", type=Path, help="an adapter to go on from")
    add("--share", nargs="*", default=[], metavar="NAME=SHARE", help="of a task or an origin")
    add("--sample", type=float, default=1, help="the share of all English examples")
    add("--other-languages", type=float, default=2, help="passes over the others")
    add("--rate", type=float, default=1e-3)
    add("--seed", type=int, default=0)
    add("--threads", type=int, default=1)
    return parser.parse_args()


def main() -> None:
    options = _options()
    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    model, examples = load(options.examples, options.adapter.stem, options.start)
    examples = chosen(examples, options)
    print(f"{len(examples)} examples, {sum(len(each['ids']) for each in examples)} tokens")
    groups = [{"params": [each], "boost": _boost(name)} for name, each in model.trained.items()]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    checkpoint, first = options.adapter.with_suffix(".checkpoint"), 0
    if checkpoint.exists():
        first, weights, moments = torch.load(checkpoint)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    steps, began, recent = len(examples) // _EXAMPLES_A_STEP, time.monotonic(), defaultdict(list)
    for step in range(first, steps):
        model.merge()
        rate = options.rate * min(1.5 * (1 - step / steps), 1, (step + 1) / _WARM_UP)
        for settings in optimizer.param_groups:
            settings["lr"] = settings["boost"] * rate
        for group in passes(examples[step * _EXAMPLES_A_STEP : (step + 1) * _EXAMPLES_A_STEP]):
            loss = losses(model, group)
            (loss.sum() / _EXAMPLES_A_STEP).backward()
            for example, value in zip(group, loss.tolist(), strict=True):
                recent[example["origin"]].append(value)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % 50 == 49 or step in (4, steps - 1):
            means = ", ".join(f"{name} {fmean(recent[name]):.2f}" for name in sorted(recent))
            print(f"{step + 1}/{steps}, {time.monotonic() - began:.0f} s: {means}", flush=True)
            recent.clear()
            save_file({k: v.detach().half() for k, v in model.trained.items()}, options.adapter)
            torch.save((step + 1, model.state_dict(), optimizer.state_dict()), checkpoint)


if __name__ == "__main__":
    main()
