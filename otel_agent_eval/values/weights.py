"""The fitted cost of each trait, in bits. benchmarks/judges/fit_values.py writes weights.json."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_suffix(".json")
WEIGHTS: dict[str, float] = json.loads(FILE.read_text(encoding="utf-8"))
Traits = Mapping[str, Any]  # how much of each it has: numbers, or arrays of them


def weigh(traits: Traits) -> Any:
    return sum(WEIGHTS[name] * amount for name, amount in traits.items() if name in WEIGHTS)
