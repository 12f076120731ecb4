"""A process's clock."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LONGEST_RUN_NS = 2**55  # over a year
LATEST_START_NS = 2**62


class Clock:
    """Converts a process's monotonic times to times since the epoch. Damaged ones stay within bounds."""

    def __init__(self, header: dict[str, Any]) -> None:
        self._monotonic_start: int = header["start_ns"]
        self.start: int = min(header["start_epoch_ns"], LATEST_START_NS)

    def at(self, monotonic: int) -> int:
        elapsed = monotonic - self._monotonic_start
        return self.start + (elapsed if 0 <= elapsed <= LONGEST_RUN_NS else 0)

    def monotonic(self, epoch: int) -> int:
        return epoch - self.start + self._monotonic_start

    def at_each(self, monotonic: NDArray[np.uint64]) -> NDArray[np.int64]:
        elapsed = monotonic - np.uint64(self._monotonic_start)
        return self.start + np.where(elapsed <= LONGEST_RUN_NS, elapsed, 0).astype(np.int64)
