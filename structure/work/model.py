"""An instruction's work, in terms that suit every processor."""

from typing import NamedTuple

DOUBLE_BYTES = 8


class Work(NamedTuple):
    """Operations are counted as Intel's counters do: one for each lane, and two for a fused multiply-add.

    Comparisons, conversions and changes of sign are none. A masked instruction counts all of its lanes.
    """

    operations: int = 0
    single_operations: int = 0  # those among them on anything narrower than doubles
    arithmetic_instructions: int = 0  # 1 if it has operations
    bytes: int = 0  # loaded and stored; what is changed in place counts twice

    @classmethod
    def of(cls, operations: int, lane_bytes: int, moved_bytes: int = 0) -> "Work":
        return cls(operations, operations * (lane_bytes < DOUBLE_BYTES), int(operations > 0), moved_bytes)
