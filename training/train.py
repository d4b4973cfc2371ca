"""Trains the adapter on a file that training.prepare wrote. This step alone needs torch.

python -m training.train EXAMPLES.json ADAPTER.safetensors [--start EARLIER.safetensors]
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
from safetensors.torch import save_file
from torch.nn.utils.rnn import pad_sequence

from training.deberta import FIRST_TRAINED_LAYER, Classifier

_EXAMPLES_A_STEP = 24
_TOKENS_A_PASS = 640  # so that a pass's activations stay in the processor's cache
_WARM_UP = 25  # steps
_SMOOTHING = 0.02

Example = dict[str, Any]


def passes(examples: list[Example]) -> list[list[Example]]:
    """One step's examples in groups of like length, which need little padding."""
    groups: list[list[Example]] = []
    for example in sorted(examples, key=lambda each: -len(each["ids"])):
        longest = len(groups[-1][0]["ids"]) if groups else 0
        fits = groups and (len(groups[-1]) + 1) * longest <= _TOKENS_A_PASS
        if fits and longest - len(example["ids"]) <= 16:
            groups[-1].append(example)
        else:
            groups.append([example])
    return groups


def losses(model: Classifier, group: list[Example]) -> torch.Tensor:
    """Cross-entropy among the labels of each example's task. Several labels may be right."""
    ids, tags = (
        pad_sequence([torch.tensor(each[key]) for each in group], batch_first=True)
        for key in ("ids", "tags")
    )
    found = []
    for example, logits in zip(group, model(ids, tags), strict=True):
        total = logits[example["task"]].logsumexp(0)
        right, even = logits[example["labels"]].logsumexp(0), logits[example["task"]].mean()
        found.append(total - (1 - _SMOOTHING) * right - _SMOOTHING * even)
    return torch.stack(found)


def save(model: Classifier, path: Path) -> None:
    tensors = {name: value.detach().half() for name, value in model.trained.items()}
    save_file(tensors, path, {"tags_layer": str(FIRST_TRAINED_LAYER)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("examples", type=Path)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    data = json.loads(options.examples.read_bytes())
    examples = data["examples"]
    Random(options.seed).shuffle(examples)
    model = Classifier(Path(data["model"]), data["tags"], data["labels"])
    tags = model.trained["tags"]
    others = [each for each in model.parameters() if each is not tags]
    optimizer = torch.optim.AdamW(
        [{"params": others, "boost": 1}, {"params": [tags], "boost": 4}],
        betas=(0.9, 0.98),
        fused=True,
    )
    steps, began, recent = len(examples) // _EXAMPLES_A_STEP, time.monotonic(), defaultdict(list)
    for step in range(steps):
        rate = options.rate * min(1.5 * (1 - step / steps), 1)
        for settings in optimizer.param_groups:
            settings["lr"] = settings["boost"] * rate * min((step + 1) / _WARM_UP, 1)
        for group in passes(examples[step * _EXAMPLES_A_STEP : (step + 1) * _EXAMPLES_A_STEP]):
            loss = losses(model, group)
            (loss.sum() / _EXAMPLES_A_STEP).backward()
            for example, value in zip(group, loss.tolist(), strict=True):
                recent[example["origin"]].append(value)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % 25 == 24 or step in (4, steps - 1):
            means = ", ".join(f"{name} {fmean(recent[name]):.2f}" for name in sorted(recent))
            print(f"{step + 1}/{steps}, {time.monotonic() - began:.0f} s: {means}", flush=True)
            recent.clear()
            save(model, options.adapter)


if __name__ == "__main__":
    main()
