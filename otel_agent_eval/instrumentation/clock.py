"""The time for our spans, which rises with every reading.

Windows's clock may tick only every 15.6 ms, and steps that start on one tick have no order.
"""

import time

_LEAST_STEP_NS = 1000  # Jaeger and the store's timestamps keep microseconds
_MOST_AHEAD_NS = 10**9  # beyond this, the clock was set back

_last_ns = 0


def now_ns() -> int:
    global _last_ns
    now = time.time_ns()
    _last_ns = now = _last_ns + _LEAST_STEP_NS if 0 <= _last_ns - now < _MOST_AHEAD_NS else now
    return now
