"""The delay that a guard adds to one answer, beside the same agent without it.

python benchmarks/tracing/guard.py

The model is scripted, so the agent's own time is all overhead. Every run has its own numbers in
the answer and the evidence, so that no cache helps the judge. The contenders take turns.
"""

import argparse
import time
from statistics import median

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import GenericFakeChatModel

import otel_agent_eval as oae
from otel_agent_eval import feedback

GOODS = (
    "Bikes",
    "Helmets",
    "Locks",
    "Lights",
    "Pumps",
    "Tyres",
    "Saddles",
    "Bags",
    "Bells",
    "Maps",
)


def guarding(check):
    @wrap_model_call
    def guard(request, handler):
        response = handler(request)
        assert check(oae.current_trace(output=response.result[0])).status == "ok"
        return response

    return [guard]


def measure(middleware, n_claims, number):
    facts = [f"{name} can be returned within {number + n} days." for n, name in enumerate(GOODS)]
    model = GenericFakeChatModel(messages=iter([" ".join(facts[:n_claims])]))
    agent = create_agent(model, system_prompt=" ".join(facts), middleware=middleware)
    with oae.record():
        wall, cpu = time.perf_counter(), time.process_time()
        agent.invoke({"messages": [("user", "How long can I return things?")]})
        return (time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    grounded = guarding(feedback.groundedness())
    contenders = {
        "no guard": ([], 1),
        "a plain function": (guarding(oae.Feedback(lambda output: bool(output))), 1),
        "groundedness, 1 sentence": (grounded, 1),
        "groundedness, 5 sentences": (grounded, 5),
    }
    print("the first check: {:.0f} ms, {:.0f} CPU ms".format(*measure(grounded, 1, 2)))
    samples, numbers = {name: [] for name in contenders}, iter(range(20, 10**6, 10))
    for _ in range(rounds):
        for name, (middleware, n_claims) in contenders.items():
            samples[name].append(measure(middleware, n_claims, next(numbers)))
    floor = median(cpu for _, cpu in samples["no guard"])
    print(f"{'':28}{'ms':>8}{'CPU ms':>8}{'added':>8}{'x no guard':>12}")
    for name, times in samples.items():
        wall, cpu = map(median, zip(*times, strict=True))
        print(f"{name:28}{wall:8.1f}{cpu:8.1f}{cpu - floor:8.1f}{cpu / floor:12.1f}")


if __name__ == "__main__":
    main()
