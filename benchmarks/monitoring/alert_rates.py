"""How often `groundedness<0.8` fires for nothing, and how soon it notices a drop of 0.1.

    python benchmarks/monitoring/alert_rates.py

Records arrive at random. The rule is checked at each one, or 100 times a window where there are
more. Beside it is a plain threshold on the same window's mean, with the same least count.
"""

import argparse
from itertools import pairwise
from statistics import median

import numpy as np

from otel_agent_eval.monitoring.alerts.measurements import LEAST_RECORDS, measurement_of
from otel_agent_eval.monitoring.alerts.rules import parse

RULE = parse("groundedness<0.8")
CLAIMS = {"pass or fail": 1, "4 claims": 4}  # a score is the share of them that are supported
CHECKS_PER_WINDOW = 100


def firings(chance, rate, claims, means, *, plain=False):
    """The times at which an alert fires, in windows. `means` has the true mean of each window."""
    times = np.sort(chance.uniform(0, len(means), chance.poisson(rate * len(means))))
    scores = chance.binomial(claims, np.take(means, times.astype(int))) / claims
    sums, squares = (np.append(0, (scores**power).cumsum()).tolist() for power in (1, 2))
    starts, times, scores = times.searchsorted(times - 1).tolist(), times.tolist(), scores.tolist()
    is_open, last_low = False, 0.0
    for end in range(1, len(times) + 1, max(1, rate // CHECKS_PER_WINDOW)):
        start, now = starts[end - 1], times[end - 1]
        n = end - start
        mean = (sums[end] - sums[start]) / n
        error = (max((squares[end] - squares[start]) / n - mean**2, 0) / n) ** 0.5
        if mean < RULE.bound or n < LEAST_RECORDS:
            last_low = now
        if plain:
            changes = n >= LEAST_RECORDS and (mean < RULE.bound) != is_open
        # The rule is slow to ask, and changes nothing within one standard error of the bound.
        elif is_open:
            may_end = mean > RULE.bound + error or now - last_low >= 1
            within_for = (now - last_low) * RULE.window
            changes = may_end and measurement_of(RULE, scores[start:end]).is_recovery(within_for)
        else:
            changes = (
                mean < RULE.bound - error and measurement_of(RULE, scores[start:end]).is_breach
            )
        if changes and (is_open := not is_open):
            yield now


def false_alarms(rate, claims, mean, windows, *, plain=False):
    fired = firings(np.random.default_rng(1), rate, claims, [mean] * windows, plain=plain)
    return f"{1000 * sum(1 for _ in fired) / windows:.0f}"


def drop(rate, claims, before, trials):
    """The median delay in windows, and the share of drops that fire again within 5 windows."""
    chance, delays, repeats = np.random.default_rng(2), [], 0
    for _ in range(trials):
        fired = []
        for time in firings(chance, rate, claims, [before] * 2 + [before - 0.1] * 20):
            fired += [time - 2] * bool(time > 2)
            if fired[1:]:
                break
        delays.append(fired[0] if fired else np.inf)
        repeats += any(second - first < 5 for first, second in pairwise(fired))
    return f"{median(delays):.1f}", f"{repeats / trials:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=1000)
    parser.add_argument("--drops", type=int, default=50)
    given = parser.parse_args()
    print(
        "| Score | Records a window | False alarms at 0.85 | A plain threshold's | At 0.80 "
        "| Delay in windows | Fires again |\n|---|" + "--:|" * 6
    )
    for kind, claims in CLAIMS.items():
        for rate in (30, 100, 500):
            cells = [
                false_alarms(rate, claims, 0.85, given.windows),
                false_alarms(rate, claims, 0.85, given.windows, plain=True),
                false_alarms(rate, claims, 0.8, given.windows // 4),
                *drop(rate, claims, 0.85, given.drops),
            ]
            print(f"| {kind} | {rate} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
