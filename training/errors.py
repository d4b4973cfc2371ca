"""Prints how well an adapter ranks held-out examples, and writes them out with the worst first.

python -m training.errors EXAMPLES.json FOLDER/small.safetensors [--size 300]

The examples come from `training.prepare --split fit`. They go to a .errors file beside the adapter.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
import torch

from training.train import load, logits_of, passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("examples", type=Path)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--size", type=int, default=300, help="examples of each origin, at most")
    parser.add_argument("--origins", nargs="*", help="all by default")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model, examples = load(options.examples, options.adapter.stem, options.adapter)
    origins, lines = defaultdict(list), []
    for each in Random(0).sample(examples, len(examples)):
        if each["origin"] in (options.origins or [each["origin"]]):
            origins[each["origin"] + ("" if each["is_english"] else ", translated")].append(each)
    for origin, own in sorted(origins.items()):
        odds = {True: [], False: []}
        for group in passes(own[: options.size]):
            for each, logits in zip(group, logits_of(model, group), strict=True):
                good = logits[each["good"]].logsumexp(0)
                bad = logits[[n for n in each["places"] if n not in each["good"]]].logsumexp(0)
                is_good = each["labels"][0] in each["good"]
                odds[is_good].append(value := float(good - bad))
                lines.append((value if is_good else -value, origin, is_good, each["text"]))
        if all(odds.values()):
            good, bad = np.array(odds[True]), np.array(odds[False])
            caught = [f"{(bad < np.quantile(good, share)).mean():.0%}" for share in (0.01, 0.05)]
            print(
                f"{origin:26} {len(good):4} good {len(bad):4} bad, "
                f"AUROC {(good[:, None] > bad).mean():.3f}, "
                f"caught at 1% and 5% false alarms {', '.join(caught)}",
                flush=True,
            )
    written = (f"{m:.1f} [{o}] {'good' if g else 'bad'}: {t}\n" for m, o, g, t in sorted(lines))
    options.adapter.with_suffix(".errors").write_text("".join(written))


if __name__ == "__main__":
    main()
