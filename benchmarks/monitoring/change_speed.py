"""How long `changes`, `problems` and `compare` take on a large store, beside one scan of its spans.

python -m benchmarks.monitoring.change_speed DATABASE [SPANS]

It fills the store if there is none: records of 10 spans, with 20 keys of metadata and 3 scores.
"""

import json
import random
import subprocess
import sys
import time
from resource import RUSAGE_CHILDREN, getrusage

from otel_agent_eval import Score, Span, Store

_MONTH_NS = 30 * 86_400 * 10**9
_SPANS = 10


def record(number, when, draw):
    """From the middle of the month, a new model makes more runs fail."""
    trace_id, start = draw.randbytes(16).hex(), time.time_ns() - int((1 - when) * _MONTH_NS)
    shared = {"app": "shop", "version": f"v{int(when * 3)}", "session_id": str(number // 3)}
    shared |= {"trace_id": trace_id, "start_ns": start}
    shared["end_ns"] = start + int(draw.lognormvariate(20, 0.5))
    root = {
        "span_type": "agent",
        "is_entry": True,
        "status_code": 2 * (draw.random() < (0.15 if when > 0.5 else 0.05)),
        "record_input": f"Where is order {number}?",
        "record_output": "On its way.",
        "metadata": {f"f{n}": f"value {draw.randrange(2 + n % 4)}" for n in range(20)},
    }
    call = {"span_type": "generation", "model": "large" if when > 0.5 else "small"}
    call |= {"input": json.dumps([{"role": "system", "content": "Be brief."}])}
    call |= {"input_tokens": draw.randrange(900), "output_tokens": 50, "cost_usd": draw.random()}
    tools = [{"span_type": "tool", "tool_name": f"tool {n}"} for n in draw.sample(range(12), 3)]
    steps = [root, call, *tools, *[{}] * (_SPANS - 5)]
    spans = [
        Span(
            span_id=f"{n + 1:016x}",
            parent_span_id=f"{1:016x}" if n else None,
            name=f"step {n}",
            **shared | step,
        )
        for n, step in enumerate(steps)
    ]
    return spans, [Score(trace_id=trace_id, feedback=name, value=draw.random()) for name in "abc"]


def main(database, n_spans="1000000"):
    store, size, draw = Store(database), int(n_spans) // _SPANS, random.Random(0)
    for first in () if store.exists() else range(0, size, 2000):
        made = [record(n, n / size, draw) for n in range(first, min(first + 2000, size))]
        store.add_spans(span for spans, _ in made for span in spans)
        store.add_scores(score for _, scores in made for score in scores)
    scan = ["sql", "SELECT count(DISTINCT trace_id), count(DISTINCT model) FROM spans"]
    # The first run examines the records, which `serve` does as they come.
    for arguments in (["changes"], scan, ["changes"], ["problems"], ["compare", "v0", "v2"]):
        began, used = time.perf_counter(), sum(getrusage(RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "otel_agent_eval", *arguments, "--database", database]
        said = subprocess.run(command, capture_output=True, text=True).stderr.partition("\n")[0]
        cpu = sum(getrusage(RUSAGE_CHILDREN)[:2]) - used
        print(f"{arguments[0]}: {time.perf_counter() - began:.2f} s, {cpu:.2f} s of CPU. {said}")


if __name__ == "__main__":
    main(*sys.argv[1:])
