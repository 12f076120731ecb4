"""Sorts a table of any length in bounded memory, through a temporary file."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from hpcscope.analysis.database.parquet import Table
from hpcscope.analysis.database.trees import Ids

ROWS_PER_RUN = 1 << 16
SAMPLES_PER_RUN = 256


def sorted_pieces(table: type[Table], pieces: Iterable[Table], folder: Path) -> Iterator[Table]:
    """By the first column, and stably. Rows with equal keys come in one piece, and no piece is empty."""
    width, stride = len(table._fields), max(ROWS_PER_RUN // SAMPLES_PER_RUN, 1)
    with tempfile.TemporaryFile(dir=folder) as file:

        def read(first: int, last: int) -> Ids:
            stored = os.pread(file.fileno(), (last - first) * width * 8, first * width * 8)
            return np.frombuffer(stored, np.int64).reshape(-1, width)

        starts, samples = [0], []
        for run in map(_in_order, _runs(pieces)):
            file.write(run.data)
            starts.append(starts[-1] + len(run))
            samples.append(run[::stride, 0].copy())
        if not samples:
            return
        file.flush()
        # Between two of these keys lie about as many rows as a run has.
        splits = np.unique(np.sort(np.concatenate(samples))[SAMPLES_PER_RUN::SAMPLES_PER_RUN])
        cuts = np.array([[a, *(a + read(a, b)[:, 0].searchsorted(splits)), b] for a, b in pairwise(starts)])
        for firsts, lasts in pairwise(cuts.T):
            if parts := [read(firsts[run], lasts[run]) for run in np.flatnonzero(firsts < lasts)]:
                yield table._make(_in_order(np.concatenate(parts)).T)


def _runs(pieces: Iterable[Table]) -> Iterator[Ids]:
    pending, count = [], 0
    for piece in pieces:
        pending.append(np.column_stack(piece).astype(np.int64, copy=False))
        count += len(pending[-1])
        if count >= ROWS_PER_RUN:
            yield np.concatenate(pending)
            pending, count = [], 0
    if count:
        yield np.concatenate(pending)


def _in_order(rows: Ids) -> Ids:
    return rows[np.argsort(rows[:, 0], kind="stable")]
