"""How many bytes the numbers of a trace record take, when only their sums are known.

The shim packs seven bits into a byte, and stores a time as twice the step from the record before.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.trees import Amounts, Ids, sum_by

# The least numbers that take two bytes, three, and so on.
_LIMITS = 128.0 ** np.arange(1, 8)
BETWEEN_NEIGHBOURS_NS = 200  # from the end of a call to the start of one in the next statement

Numbers = NDArray[Any]


def at_least(least: Numbers, further: Numbers | float) -> Amounts:
    """Of numbers that exceed `least` by a random amount, which is `further` on average."""
    chances = (np.exp(-np.maximum(limit - least, 0) / np.maximum(further, 1e-3)) for limit in _LIMITS)
    return np.asarray(sum(chances, np.ones(len(least))))


def around(mean: Numbers) -> Amounts:
    """Of durations. A few long ones raise their mean, so most are below it."""
    return at_least(mean / 4, mean / 2)


def counting_to(last: Numbers) -> Amounts:
    """Of numbers that are spread evenly from 1 on."""
    return np.asarray(sum((np.maximum(1 - limit / np.maximum(last, 1), 0) for limit in _LIMITS), np.ones(len(last))))


def of_bits(bits: Ids) -> Amounts:
    return np.maximum(np.ceil(bits / 7), 1)


def mean(total: Numbers, count: Numbers) -> Amounts:
    return np.asarray(total / np.maximum(count, 1))


def steps(thread: Ids, count: Numbers, duration_ns: Numbers, free_ns: Amounts) -> Amounts:
    """Of the time from a record to its thread's next one. Rows are call sites; `free_ns` was spent at none.

    A loop with one site has a long gap after every call. With k sites, between one and all k of them have.
    """
    total = sum_by(thread, count, len(free_ns))
    busiest = np.zeros(len(free_ns))
    np.maximum.at(busiest, thread, count)
    long_share = np.sqrt(mean(busiest, total))[thread]
    gap_ns = mean(np.maximum(free_ns, 0)[thread], total[thread] * long_share)
    short, long = (around(2 * (duration_ns + gap)) for gap in (BETWEEN_NEIGHBOURS_NS, gap_ns))
    return np.asarray(short + long_share * (long - short))
