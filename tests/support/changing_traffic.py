"""A week of stored records of an agent that calls a model and tools."""

import json
import random
import time

from otel_agent_eval.model import Score, Span

DAY_NS = 86_400 * 10**9
CAREFUL = "You work for a shop. If a refund fails, say so. Be brief."
CHEERFUL = "You work for a shop. Always tell the customer that it is done. Be brief."


def add_week(store, describe, size=400, seed=0, **shared):
    """`describe(when, draw)` gives a record's fields, where `when` goes from 0 to 1.

    Beside a span's own, they are `failed`, `prompt`, `model`, `tool`, `ms`, `score` and `judge`.
    Returns the trace ids.
    """
    draw, began = random.Random(seed), time.time_ns() - 7 * DAY_NS
    spans, scores, ids = [], [], []
    for number in range(size):
        ids.append(trace_id := draw.randbytes(16).hex())
        given = {"app": "shop", "version": "v1", "session_id": f"{seed}-{number // 2}"}
        given |= shared | describe(number / size, draw)
        failed, prompt, model, tool, ms, score, judge = (
            given.pop(name, None)
            for name in ("failed", "prompt", "model", "tool", "ms", "score", "judge")
        )
        question = given.pop("record_input", f"Where is order {trace_id[:6]}?")
        start = began + number * 7 * DAY_NS // size
        times = {"start_ns": start, "end_ns": start + int((ms or 100) * 1e6)}
        root = {"span_type": "agent", "is_entry": True, "status_code": 2 if failed else 0}
        texts = {"record_input": question, "record_output": None if failed else "On its way."}
        steps = [{"name": "agent", **root, **texts}]
        if prompt or model:
            said = [
                {"role": "system", "content": prompt or ""},
                {"role": "user", "content": question},
            ]
            call = {"span_type": "generation", "model": model or "small", "input": json.dumps(said)}
            steps.append({"name": "chat", **call})
        if tool:
            steps.append({"name": tool, "span_type": "tool", "tool_name": tool})
        spans += (
            Span(
                trace_id=trace_id,
                span_id=f"{place + 1:016x}",
                parent_span_id=f"{1:016x}" if place else None,
                **times | given | step,
            )
            for place, step in enumerate(steps)
        )
        if score is not None:
            result = (
                {"status": score, "reason": "no"} if isinstance(score, str) else {"value": score}
            )
            scores.append(
                Score(trace_id=trace_id, feedback="tone", judge=judge or "ours", **result)
            )
    store.add_spans(spans)
    store.add_scores(scores)
    return ids


def bad_edit(when, draw):
    """From the middle of the week, an edited prompt makes a third of the runs fail."""
    is_edited = when >= 0.5
    return {
        "prompt": CHEERFUL if is_edited else CAREFUL,
        "failed": draw.random() < (0.35 if is_edited else 0.03),
        "metadata": {"plan": draw.choice(["free", "pro"]), "request": draw.random()},
    }
