"""A month of an agent's traffic, in sessions, with a known change or none."""

from dataclasses import replace

import numpy as np

from otel_agent_eval.store.queries.traffic import Factor, Metric, Traffic

SCENARIOS = (
    "a new prompt version, at once",
    "a new prompt version, gradually",
    "a new prompt version, on half of the traffic",
    "a new prompt version, after a harmless release",
    "a new metadata value, gradually",
    "one value rises until all the traffic is at 15%",
    "a value with half of the traffic rises to 15%",
    "the same with no sessions, in the middle of the month",
    "a value with a quarter of the traffic rises to 15%",
    "the mix alone changes",
    "everything rises, and nothing explains it",
    "nothing",
)
MONTH_US = 30 * 86_400 * 10**6


def simulated(scenario, seed, size=2000):
    """The traffic, and the field, value and kind that explain its change.

    It has 20 fields and 8 metrics. `false_success` goes from 5% to 15%, at a random time in the
    middle third. Sessions differ in their faults and scores, and some fields in their figures.
    """
    draw = np.random.default_rng([seed, SCENARIOS.index(scenario)])
    sessions = np.repeat(np.arange(size), draw.geometric(0.5, size))[:size]
    if is_plain := "no sessions" in scenario:
        sessions = np.arange(size)
    begun = np.searchsorted(sessions, sessions) / size  # when its session did, from 0 to 1
    at = 0.5 if is_plain else draw.uniform(1 / 3, 2 / 3)
    is_after = np.arange(size) / size >= at

    def by_session():
        return draw.random(size)[sessions]

    def happens(rate):
        """Three records in ten share their session's luck."""
        return 1.0 * (np.where(draw.random(size) < 0.3, by_session(), draw.random(size)) < rate)

    codes = {f"metadata.f{n}": (by_session() * (2 + n % 4)).astype(int) for n in range(18)}
    codes |= {"prompt_version": np.zeros(size, int), "version": np.zeros(size, int)}
    rate, ramp = np.full(size, 0.05), by_session() < (begun - at) / (1 - at)
    truth = None, None, "unexplained"
    if scenario.startswith("a new"):
        field = "metadata.f0" if "metadata" in scenario else "prompt_version"
        is_new = ramp if "gradually" in scenario else is_after
        is_new = is_new & (by_session() < 0.5) if "half" in scenario else is_new
        codes[field] = np.where(is_new, 2, codes[field])
        if "harmless" in scenario:
            codes["version"] = 1 * (begun > at - 0.1)
            codes[field] += begun < at - 0.2
        rate, truth = rate + 0.1 * is_new, (field, "c", "rollout")
    elif "value" in scenario or is_plain:
        field = "metadata.f0" if "half" in scenario or is_plain else "metadata.f2"
        rise = 0.4 if "all the traffic" in scenario else 0.1
        rate, truth = rate + rise * (is_after & (codes[field] == 1)), (field, "b", "within")
    elif "mix" in scenario:
        is_hard = by_session() < np.where(begun >= at, 0.6, 0.1)
        codes["metadata.f2"] = np.where(is_hard, 3, codes["metadata.f2"] % 3)
        rate, truth = np.where(is_hard, 0.23, 0.03), ("metadata.f2", "d", "mix")
    elif "everything" in scenario:
        rate = rate + 0.1 * is_after

    is_slow, is_flaky = codes["metadata.f5"] == 0, codes["metadata.f7"] == 0
    tokens = draw.lognormal(7 + is_slow + by_session(), 0.5)
    grounded = draw.binomial(4, 1 - 0.3 * by_session() ** 3) / 4
    thumbs = np.where(draw.random(size) < 0.1, happens(0.8), np.nan)
    traffic = Traffic(
        app="shop",
        environment=None,
        start_us=1.75e15 + np.arange(size) * (MONTH_US // size),
        sessions=sessions,
        people=1.0 * sessions,
        metrics=[
            Metric("false_success", "cause", happens(rate)),
            Metric("loop", "cause", happens(0.01)),
            Metric("error_rate", "errors", happens(np.where(is_flaky, 0.08, 0.02))),
            Metric("groundedness", "score", grounded, True, "local"),
            Metric("thumbs", "thumbs", thumbs, True),
            Metric("latency_ms", "amount", draw.lognormal(7 + is_slow, 0.5 + 0.5 * is_slow)),
            Metric("tokens", "amount", tokens),
            Metric("cost_usd", "amount", tokens * 2e-6),
        ],
        factors=[Factor(k, [None, *"abcde"[: v.max() + 1]], v + 1) for k, v in codes.items()],
    )
    return traffic, truth


def rows_of(traffic, start, end):
    """Its records from one row to another."""
    rows = slice(start, end)
    return replace(
        traffic,
        **{name: getattr(traffic, name)[rows] for name in ("start_us", "sessions", "people")},
        metrics=[replace(each, values=each.values[rows]) for each in traffic.metrics],
        factors=[replace(each, codes=each.codes[rows]) for each in traffic.factors],
    )
