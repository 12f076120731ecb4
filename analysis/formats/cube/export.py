"""Writes a selection as a CUBE profile."""

import struct
import tarfile
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.spool import Spool, Ticket
from hpcscope.analysis.database.trees import Amounts, Ids, group_rows, members
from hpcscope.analysis.formats.calltree import CallTree
from hpcscope.analysis.formats.cube.anchor import ANCHOR
from hpcscope.analysis.formats.cube.markup import anchor_lines, system_tree
from hpcscope.analysis.formats.cube.profile import DATA_MARK, INDEX_HEADER, INDEX_MARK, INDEX_VERSION, SPARSE
from hpcscope.progress import track

BAND_CELLS = 1 << 21
BATCH_CELLS = 1 << 18
CELL_BYTES = 8


class _Matrices:
    """Our values come thread by thread, and Cube's go node by node. They are parked by bands of nodes in between."""

    def __init__(self, tree: CallTree, locations: int, spool: Spool) -> None:
        self._locations, self._spool = locations, spool
        self._band_nodes = max(BAND_CELLS // locations, 1)
        self._bands = defaultdict[tuple[int, int], list[Ticket]](list)
        self._batch: list[tuple[Ids, Ids, Ids, Amounts]] = []
        self._batch_cells = 0
        self.has_row = np.zeros((tree.samples + 1, len(tree.parent)), bool)

    def add(self, location: int, node: Ids, metric: Ids, value: Amounts) -> None:
        self.has_row[metric, node] = True
        self._batch.append((metric, node, np.full(len(node), location), value))
        self._batch_cells += len(node)
        if self._batch_cells >= BATCH_CELLS:
            self.park()

    def park(self) -> None:
        if self._batch:
            metric, node, location, value = map(np.concatenate, zip(*self._batch, strict=True))
            band = node // self._band_nodes
            for rows in members(group_rows(metric, band)):
                ticket = self._spool.put(node[rows].astype(np.int32), location[rows].astype(np.int32), value[rows])
                self._bands[int(metric[rows[0]]), int(band[rows[0]])].append(ticket)
        self._batch, self._batch_cells = [], 0

    def rows(self, metric: int) -> Iterator[Amounts]:
        for band, first in enumerate(range(0, self.has_row.shape[1], self._band_nodes)):
            has_row = self.has_row[metric, first : first + self._band_nodes]
            row_of = np.cumsum(has_row) - 1
            rows = np.zeros((np.count_nonzero(has_row), self._locations))
            for ticket in self._bands[metric, band]:
                node, location, value = ticket.get()
                rows[row_of[node - first], location] = value
            yield rows


def export(selection: Selection, path: Path) -> Sequence[str]:
    tree, system = CallTree(selection), system_tree(selection)
    profiles = [profile for processes in system.values() for threads in processes.values() for profile in threads]
    location_of = {profile: location for location, profile in enumerate(profiles)}
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        Path(scratch, "parked").open("wb") as parked,
        path.open("wb") as file,
    ):
        matrices = _Matrices(tree, len(profiles), Spool(parked))
        for profile, cells in track(tree.cells(), "Reading the threads", len(profiles)):
            matrices.add(location_of[profile], *cells)
        matrices.park()
        parked.flush()
        # Extra-P knows only the paths that have a row, and takes a metric without any for an error.
        matrices.has_row[0] = matrices.has_row[tree.visits, 0] = True
        metrics = [0, tree.visits, tree.samples, *range(1, len(tree.metrics))]
        metrics = [metric for metric in metrics if matrices.has_row[metric].any()]

        for number, metric in enumerate(track(metrics, "Writing the profile", len(metrics))):
            nodes = np.flatnonzero(matrices.has_row[metric])
            header = struct.pack(f"<{INDEX_HEADER}I", 1, INDEX_VERSION, SPARSE, len(nodes))
            _add_member(file, f"{number}.index", [INDEX_MARK, header, nodes.astype("<u4").tobytes()])
            rows = (_stored(tree, metric, rows) for rows in matrices.rows(metric))
            size = len(DATA_MARK) + len(nodes) * len(profiles) * CELL_BYTES
            _add_member(file, f"{number}.data", chain([DATA_MARK], rows), size)
        _add_member(file, ANCHOR, (line.encode() for line in anchor_lines(selection, tree, metrics, system)))
        file.write(bytes(2 * tarfile.BLOCKSIZE))
    return ()


def _stored(tree: CallTree, metric: int, rows: Amounts) -> bytes:
    if metric >= tree.visits:
        return rows.clip(0, 2.0**62).astype("<u8").tobytes()
    return (rows / 1e9 if tree.metrics[metric].unit == NANOSECONDS else rows).astype("<f8").tobytes()


def _add_member(file: IO[bytes], name: str, pieces: Iterable[bytes], size: int = 0) -> None:
    """The header is written last. Only a member of 8 GiB or more, whose header is longer, needs its size told."""
    info = tarfile.TarInfo(name)
    info.size, info.mtime = size, int(time.time())
    start = file.tell()
    file.write(info.tobuf())
    info.size = sum(map(file.write, pieces))
    file.write(bytes(-info.size % tarfile.BLOCKSIZE))
    end = file.tell()
    file.seek(start)
    file.write(info.tobuf())
    file.seek(end)
