"""Times one operation, and judges whether it has grown with the store."""

import math
import os
import statistics
import time
from itertools import pairwise

ALLOWED_AT_TEN_TIMES = 2
# A small store lies whole in SQLite's cache. A smaller rise, for ten times the size, is a few pages read.
NOTICED_SECONDS = 0.0005
RETRIES = 2

_WARM_UPS, _FEWEST, _MOST = 2, 7, 21
_ENOUGH_SECONDS, _LONGEST_SECONDS = 0.1, 3
# A command pays for its imports every time, so it needs no warming up, and varies little.
_COMMANDS = 3


def _samples(make_call, clock):
    while (call := make_call()) is not None:
        began = clock()
        call()
        yield clock() - began


def median_time(make_call, clock, *, is_command, is_flat):
    """None if the interface lacks the operation. What is slow is timed less often, at worst once."""
    warm_ups = 0 if is_command else _WARM_UPS
    fewest = 1 if not is_flat else _COMMANDS if is_command else _FEWEST
    times = []
    for seconds in _samples(make_call, clock):
        times.append(seconds)
        kept = times[warm_ups:]
        is_enough = len(kept) >= fewest and sum(kept) > _ENOUGH_SECONDS
        # A first call may have had to start a worker, and must not end the timing by itself.
        is_too_long = sum(times[is_flat:]) > _LONGEST_SECONDS
        if is_enough or is_too_long or len(kept) == _MOST:
            return statistics.median(kept or times[-1:])
    return None


def _steps(times):
    """From each size to the next: the factor and the rise in seconds, both for ten times the size."""
    for (small, before), (large, after) in pairwise(sorted(times.items())):
        decades = math.log10(large / small)
        yield (after / before) ** (1 / decades), (after - before) / decades


def growth(times):
    return max((factor for factor, _ in _steps(times)), default=0)


def has_grown(times):
    return any(factor > ALLOWED_AT_TEN_TIMES and rise > NOTICED_SECONDS for factor, rise in _steps(times))


def let_settle():
    """Waits for what may have disturbed a timing: writes that the disk owes, and work in the background."""
    os.sync()
    time.sleep(0.5)
