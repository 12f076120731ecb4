"""Reads the traces that are wanted whole. Times are nanoseconds since the Unix epoch."""

import os
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime import records
from hpcscope.runtime.blocks import Block
from hpcscope.runtime.clock import LONGEST_RUN_NS, Clock
from hpcscope.runtime.linking import MISSING, Profile
from hpcscope.runtime.model import Calls

Table = TypeVar("Table", bound=NamedTuple)


def unpack(path: Path, blocks: list[Block], dtype: np.dtype[np.void]) -> tuple[records.Records, NDArray[np.int64]]:
    """The records, and the thread that wrote each."""
    if not blocks:
        return np.empty(0, dtype), np.empty(0, np.int64)
    with path.open("rb", buffering=0) as file:
        pieces = [
            records.unpack_trace(os.pread(file.fileno(), block.used, block.offset), dtype, block.base)
            for block in blocks
        ]
    threads = np.repeat(np.array([block.thread for block in blocks], np.int64), [len(piece) for piece in pieces])
    return np.concatenate(pieces), threads


def amounts(stored: records.Records, name: str) -> NDArray[np.int64]:
    """A field of durations or sizes, with 0 for what only damage explains."""
    return np.where(stored[name] <= LONGEST_RUN_NS, stored[name], 0).astype(np.int64)


def take(table: Table, rows: NDArray[np.bool_] | NDArray[np.int64]) -> Table:
    return table._make(column[rows] for column in table)


def read_calls(path: Path, blocks: list[Block], profile: Profile, clock: Clock) -> Calls:
    stored, _ = unpack(path, blocks, records.CALL)
    context = profile.context_index.rows(stored["context"])
    stored, context = stored[context != MISSING], context[context != MISSING]
    calls = Calls(profile.owner[context], clock.at_each(stored["start_ns"]), amounts(stored, "duration_ns"), context)
    return take(calls, np.lexsort((calls.start_ns, calls.thread)))
