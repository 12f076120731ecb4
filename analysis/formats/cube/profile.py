"""A checked reader of a .cubex file.

pycubexr cannot serve here: it recurses on the call tree, takes only one root and no dense index, and joins compressed
rows in quadratic time.
"""

import mmap
import struct
import tempfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.reader import map_file
from hpcscope.analysis.database.trees import NONE, Amounts, Ids
from hpcscope.analysis.formats.cube.anchor import ANCHOR, Metric, read_anchor
from hpcscope.analysis.formats.cube.archive import UnreadableProfileError, find_members
from hpcscope.errors import FormatTooNewError

INDEX_MARK, DATA_MARK, COMPRESSED_MARK = b"CUBEX.INDEX", b"CUBEX.DATA", b"ZCUBEX.DATA"
INDEX_HEADER = "IHB"  # a 1 that shows the byte order, the version, and the format
INDEX_VERSION = 0
SPARSE, DENSE = 1, 3
EXTREMES = ("MINDOUBLE", "MAXDOUBLE")
PIECE_CELLS = 1 << 21
ROUNDING = 1e-12  # of an inclusive value: what is left of it when its children have it all

ByteOrder = Literal["<", ">"]

# Of a tuple, only the sum is read. A count that was subtracted below zero has wrapped, so 64 bits are always signed.
_TUPLE = np.dtype({"names": ["sum"], "formats": ["f8"], "offsets": [20], "itemsize": 36})
_TYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(layout)
    for layout, names in (
        ("f8", ("DOUBLE", "FLOAT", *EXTREMES)),
        ("i8", ("INT64", "INTEGER", "SIGNED INTEGER", "UINT64", "UNSIGNED INTEGER")),
        ("i4", ("INT32", "INT", "SIGNED INT")),
        ("u4", ("UINT32", "UNSIGNED INT")),
        ("i2", ("INT16", "SHORT INT", "SIGNED SHORT INT")),
        ("u2", ("UINT16", "UNSIGNED SHORT INT")),
        ("i1", ("INT8",)),
        ("u1", ("UINT8", "CHAR")),
    )
    for name in names
} | {"TAU_ATOMIC": _TUPLE}


class Piece(NamedTuple):
    """Exclusive values of some locations. Other nodes have none."""

    nodes: Ids  # ascending
    locations: slice
    values: Amounts  # a row for each node, a column for each location


def is_readable(metric: Metric) -> bool:
    """Formulas, histograms, rates and the like are not."""
    return metric.storage in ("EXCLUSIVE", "INCLUSIVE", "SIMPLE") and metric.data_type in _TYPES


def is_additive(metric: Metric) -> bool:
    return is_readable(metric) and metric.data_type not in EXTREMES


class CubeProfile:
    """Definitions are read at once and values on request. Either raises an HpcscopeError that names the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            contents = map_file(path)
        except ValueError:
            raise UnreadableProfileError(path, "it is empty") from None
        except OSError as error:
            raise UnreadableProfileError(path, str(error.strerror), "check its name and permissions") from None
        self._members = find_members(path, contents)
        if ANCHOR not in self._members:
            raise UnreadableProfileError(path, f"it ends before its {ANCHOR}")
        anchor = read_anchor(path, self._members[ANCHOR])
        self.attributes, self.metrics, self.regions, self.tree, self.groups, self.locations = anchor

    def metric(self, name: str) -> Metric | None:
        return next((metric for metric in self.metrics if metric.name == name and is_readable(metric)), None)

    def has_values(self, metric: Metric) -> bool:
        return any(f"{metric.number}.{part}" in self._members for part in ("index", "data"))

    def exclusive(self, metric: Metric) -> Amounts:
        """A row for each node and a column for each location, in the metric's unit. `pieces` needs less memory."""
        values = np.zeros((len(self.tree.parent), len(self.locations)))
        for piece in self.pieces(metric):
            values[piece.nodes, piece.locations] = piece.values
        return values

    def pieces(self, metric: Metric) -> Iterator[Piece]:
        """The values of a readable metric, in the order of the locations."""
        if not self.has_values(metric):
            return
        try:
            stored_nodes, byte_order = self._index(metric)
            stored = self._rows(metric, len(stored_nodes), byte_order)
        except (struct.error, zlib.error, KeyError, ValueError):
            raise self._damaged(metric) from None
        is_inclusive = metric.storage == "INCLUSIVE" and is_additive(metric)
        parents = self.tree.parent[stored_nodes]
        children = np.flatnonzero((parents != NONE) & is_inclusive)
        children = children[np.argsort(parents[children], kind="stable")]
        callers, eldest = np.unique(parents[children], return_index=True)
        nodes = np.union1d(stored_nodes, callers)
        own_rows, callers_rows = np.searchsorted(nodes, stored_nodes), np.searchsorted(nodes, callers)
        width = max(PIECE_CELLS // max(len(nodes), 1), 1)
        for first in range(0, len(self.locations), width):
            columns = slice(first, min(first + width, len(self.locations)))
            with np.errstate(all="ignore"):
                block = stored[:, columns].astype(np.float64)
                values = np.zeros((len(nodes), block.shape[1]))
                values[own_rows] = block
                if len(children):
                    below = np.add.reduceat(block[children], eldest)
                    left = values[callers_rows] - below
                    noise = ROUNDING * np.abs(below) if stored.dtype.kind == "f" else 0
                    values[callers_rows] = np.where(np.abs(left) < noise, 0, left)
            if is_additive(metric) and not (np.abs(values) < 1e100).all():
                raise self._damaged(metric)
            yield Piece(nodes, columns, values)

    def _damaged(self, metric: Metric) -> UnreadableProfileError:
        return UnreadableProfileError(self.path, f"the values of {metric.name[:80]!a} are damaged")

    def _index(self, metric: Metric) -> tuple[Ids, ByteOrder]:
        """The node of each stored row, and the byte order."""
        index = _after(INDEX_MARK, self._members[f"{metric.number}.index"])
        byte_order: ByteOrder = "<" if any(index[:1]) else ">"
        header = struct.Struct(byte_order + INDEX_HEADER)
        one, version, kind = header.unpack_from(index)
        if one == 1 and version > INDEX_VERSION:
            raise FormatTooNewError(f"{self.path} ({metric.number}.index)", version, INDEX_VERSION)
        if one != 1 or kind not in (SPARSE, DENSE):
            raise ValueError
        nodes = self._enumerations[metric.storage]
        if kind == DENSE:
            return nodes, byte_order
        words = np.frombuffer(index[header.size :], byte_order + "u4")
        count, places = words[:1].tolist(), words[1:]
        if count != [len(places)] or (places >= len(nodes)).any() or len(np.unique(places)) < len(places):
            raise ValueError
        return nodes[places], byte_order

    @cached_property
    def _enumerations(self) -> dict[str, Ids]:
        """For each kind of storage, the nodes in the order by which an index numbers them."""
        parent = self.tree.parent
        nodes = np.arange(len(parent))
        # Siblings stand together, and these families are in the depth-first order of their parents.
        by_family = np.argsort(np.where(parent == NONE, nodes, parent), kind="stable")
        return {"EXCLUSIVE": nodes, "INCLUSIVE": by_family, "SIMPLE": np.argsort(self.tree.number)}

    def _rows(self, metric: Metric, count: int, byte_order: ByteOrder) -> NDArray[Any]:
        data, cell = self._members[f"{metric.number}.data"], _TYPES[metric.data_type].newbyteorder(byte_order)
        if data[:1] == COMPRESSED_MARK[:1]:
            data = _inflate(_after(COMPRESSED_MARK, data), count, len(self.locations) * cell.itemsize, byte_order)
        else:
            data = _after(DATA_MARK, data)
        rows = np.frombuffer(data, cell).reshape(count, len(self.locations))
        return rows["sum"] if cell.names else rows


def _after(mark: bytes, member: memoryview) -> memoryview:
    if member[: len(mark)] != mark:
        raise ValueError
    return member[len(mark) :]


def _inflate(data: memoryview, rows: int, row_bytes: int, byte_order: ByteOrder) -> memoryview:
    """Each row is compressed by itself. They go to a file without a name, since they may not fit in memory."""
    (count,) = struct.unpack_from(byte_order + "Q", data)
    if count > len(data):
        raise ValueError
    table = np.frombuffer(data, byte_order + "u8", 3 * count, 8).reshape(count, 3)
    offset = 8 + table.nbytes
    inflated_at, stored_at, sizes = table[table[:, 2] > 0].T
    if not len(np.unique(inflated_at)) == len(sizes) == rows:
        raise ValueError
    in_turn = np.argsort(stored_at)
    places = np.argsort(np.argsort(inflated_at))[in_turn]
    if not rows:
        return memoryview(b"")
    with tempfile.TemporaryFile() as file:
        for place, size in zip(places.tolist(), sizes[in_turn].tolist(), strict=True):
            inflater = zlib.decompressobj()
            row = inflater.decompress(data[offset : offset + size], row_bytes + 1)
            if len(row) != row_bytes or not inflater.eof:
                raise ValueError
            file.seek(place * row_bytes)
            file.write(row)
            offset += size
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
