"""How often `compare` is wrong, and how often it finds a loss, by seeded simulation.

python -m benchmarks.experiments.error_rates

The kinds of score are those of the tests, with more trials and more sizes.
"""

import numpy

from otel_agent_eval.statistics import mean_interval
from tests.test_statistics import KINDS, difference

TRIALS = 4000
SIZES = (10, 30, 100, 300)
MEANS = {"pass or fail": 0.8, "repeated": 0.8, "graded": 5 / 7, "skewed": 1}


def rates(kind, n):
    random = numpy.random.default_rng(n)

    def trials(loss):
        return [difference(KINDS[kind](random, n, loss)) for _ in range(TRIALS)]

    equal, worse = trials(0), trials(0.1)
    means = (mean_interval(KINDS[kind](random, n, 0)[0][:, None].tolist()) for _ in range(TRIALS))
    return [
        numpy.mean([low <= MEANS[kind] <= high for low, high in means]),
        numpy.mean([each.ci_low <= -0.1 <= each.ci_high for each in worse]),
        numpy.mean([each.verdict == "worse" for each in equal]),
        numpy.mean([each.verdict == "worse" for each in worse]),
    ]


if __name__ == "__main__":
    print("score         cases  mean covered  change covered  equal flagged  loss of 0.1 found")
    for kind in KINDS:
        for n in SIZES:
            print(f"{kind:14}{n:5}" + "".join(f"{rate:15.1%}" for rate in rates(kind, n)))
