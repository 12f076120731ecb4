"""Set operations on addresses. numpy's own import its masked arrays or hash, which costs more than sorting."""

import numpy as np
from numpy.typing import NDArray


def sorted_unique(*parts: NDArray[np.uint64]) -> NDArray[np.uint64]:
    merged = np.sort(np.concatenate([np.empty(0, np.uint64), *parts]))
    return merged[run_starts(merged)]


def is_among(addresses: NDArray[np.uint64], others: NDArray[np.uint64]) -> NDArray[np.bool_]:
    others = np.sort(others)
    found: NDArray[np.bool_] = others.searchsorted(addresses) < others.searchsorted(addresses, "right")
    return found


def run_starts(*columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Marks the first row, and each row that differs from the one before."""
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return differs
