"""Builds a byte string for each of many rows at once, with Arrow's string kernels."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcscope.analysis.database.trees import Ids, Mask

Rows = Any  # an Arrow array of byte strings


def from_bytes(strings: list[bytes]) -> Rows:
    return pa.array(strings, pa.large_binary())


def from_lengths(lengths: Ids, contents: Any) -> Rows:
    buffers = [None, pa.py_buffer(np.append(0, np.cumsum(lengths))), pa.py_buffer(contents)]
    return pa.Array.from_buffers(pa.large_binary(), len(lengths), buffers)


def decimal(numbers: Ids) -> Rows:
    return pa.array(numbers).cast(pa.large_string()).cast(pa.large_binary())


def joined(*parts: Rows | bytes) -> Rows:
    """Bytes go into every row."""
    columns = (pa.scalar(part, pa.large_binary()) if isinstance(part, bytes) else part for part in (*parts, b""))
    return pc.binary_join_element_wise(*columns)


def lengths_of(rows: Rows) -> Ids:
    return np.diff(_offsets(rows))


def placed(rows: Rows, places: Ids | Mask, count: int) -> Rows:
    """`count` rows, each with those that have their place there, or else empty. The places are in order."""
    places = np.flatnonzero(places) if places.dtype == bool else places
    return from_lengths(np.bincount(places, lengths_of(rows), count).astype(np.int64), _contents(rows))


def write(file: BinaryIO, rows: Rows) -> None:
    file.write(_contents(rows))


def _offsets(rows: Rows) -> Ids:
    return np.frombuffer(rows.buffers()[1], np.int64, len(rows) + 1, 8 * rows.offset) if len(rows) else np.zeros(1, int)


def _contents(rows: Rows) -> Any:
    first, last = _offsets(rows)[[0, -1]].tolist()
    return rows.buffers()[2].slice(first, last - first) if last > first else b""
