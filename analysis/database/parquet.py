"""Writes and reads the tables that `schema` declares. Columns are found by name, and unknown ones are ignored."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hpcscope.analysis.database.schema import file_name
from hpcscope.analysis.database.trees import Amounts, Ids

Table = TypeVar("Table", bound=NamedTuple)

ROWS_PER_GROUP = 1 << 18
READ_ERRORS = (OSError, pa.ArrowInvalid)

_ARROW_TYPES: dict[Any, Any] = {
    bool: pa.bool_(),
    int: pa.int64(),
    int | None: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    str | None: pa.string(),
    list[list[str]]: pa.list_(pa.list_(pa.string())),
    list[list[int]]: pa.list_(pa.list_(pa.int64())),
    Ids: pa.int64(),
    Amounts: pa.float64(),
}


def valid_text(value: Any) -> Any:
    """Spell undecodable bytes as `\\xNN` in every string of a value, since Parquet and JSON want UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    if isinstance(value, list):
        return [valid_text(item) for item in value]
    if isinstance(value, dict):
        return {valid_text(key): valid_text(item) for key, item in value.items()}
    return value


def _schema(table: type[NamedTuple], *, numbered: bool) -> Any:
    fields = [(name, _ARROW_TYPES[annotation]) for name, annotation in table.__annotations__.items()]
    return pa.schema([("id", pa.int64()), *fields] if numbered else fields)


def write_rows(directory: Path, table: type[Table], rows: Sequence[Table]) -> None:
    columns = [valid_text([row[field] for row in rows]) for field in range(len(table._fields))]
    contents = pa.table([np.arange(len(rows)), *columns], schema=_schema(table, numbered=True))
    # Python opens the file because Arrow takes only paths that are valid UTF-8.
    with (directory / file_name(table)).open("xb") as file:
        pq.write_table(contents, file, compression="zstd")


class ColumnWriter:
    """Streams pieces of a table of arrays into row groups of even size."""

    def __init__(self, directory: Path, table: type[NamedTuple], *, numbered: bool = False) -> None:
        self._schema = _schema(table, numbered=numbered)
        self._numbered = numbered
        self._rows = 0
        self._pending: list[list[Any]] = []
        self._pending_rows = 0
        self._file = (directory / file_name(table)).open("xb")
        ascending = [name for name in ("id", "time_ns") if name in self._schema.names]
        self._writer = pq.ParquetWriter(
            self._file,
            self._schema,
            compression="zstd",
            use_dictionary=[name for name in self._schema.names if name not in ascending],
            column_encoding=dict.fromkeys(ascending, "DELTA_BINARY_PACKED"),
            write_page_checksum=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._file, self._writer:
            if error is None and self._pending_rows:
                self._flush(self._pending_rows)

    def append(self, piece: Sequence[Any]) -> None:
        rows = len(piece[0])
        self._pending.append([np.arange(self._rows, self._rows + rows), *piece] if self._numbered else list(piece))
        self._rows += rows
        self._pending_rows += rows
        if self._pending_rows >= ROWS_PER_GROUP:
            self._flush(self._pending_rows - self._pending_rows % ROWS_PER_GROUP)

    def _flush(self, rows: int) -> None:
        columns = [np.concatenate(pieces) for pieces in zip(*self._pending, strict=True)]
        self._writer.write_table(pa.table([column[:rows] for column in columns], schema=self._schema), ROWS_PER_GROUP)
        self._pending = [[column[rows:] for column in columns]]
        self._pending_rows -= rows


def let_go(contents: memoryview) -> None:
    """Keeps the pages of a mapped table that have been read from counting as our memory."""
    if isinstance(contents.obj, mmap.mmap):
        contents.obj.madvise(mmap.MADV_DONTNEED)


def _parquet_file(contents: memoryview) -> Any:
    return pq.ParquetFile(pa.BufferReader(pa.py_buffer(contents)), page_checksum_verification=True)


def read_rows(contents: memoryview, table: type[Table]) -> list[Table]:
    """A column that has a default may be absent, as in a database from before it was added."""
    file = _parquet_file(contents)
    names = [name for name in table._fields if name in file.schema_arrow.names or name not in table._field_defaults]
    stored = file.read(names, use_threads=False)
    columns = [
        stored[name].to_pylist() if name in names else [table._field_defaults[name]] * stored.num_rows
        for name in table._fields
    ]
    return [table._make(row) for row in zip(*columns, strict=True)]


def _arrays(stored: Any, table: type[Table]) -> Table:
    return table._make(stored[name].to_numpy() for name in table._fields)


def read_columns(contents: memoryview, table: type[Table]) -> Table:
    return _arrays(_parquet_file(contents).read(list(table._fields), use_threads=False), table)


def read_pieces(contents: memoryview, table: type[Table], profiles: Ids) -> Iterator[Table]:
    """The row groups that may hold rows of these profiles, which must be sorted."""
    file = _parquet_file(contents)
    column = file.schema_arrow.get_field_index("profile")
    for group in range(file.num_row_groups):
        bounds = file.metadata.row_group(group).column(column).statistics
        if np.searchsorted(profiles, bounds.min) < np.searchsorted(profiles, bounds.max, side="right"):
            yield _arrays(file.read_row_group(group, list(table._fields), use_threads=False), table)
            let_go(contents)


class Lookup(Generic[Table]):
    """Some columns of a table, looked up by the first of them, by which it must be sorted. For one thread at a time."""

    def __init__(
        self, contents: memoryview, columns: type[Table], guard: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """`guard` is around all reading."""
        self._contents, self._columns, self._guard = contents, columns, guard
        with guard():
            self._file = _parquet_file(contents)
        key, groups = self._file.schema_arrow.get_field_index(columns._fields[0]), range(self._file.num_row_groups)
        bounds = [self._file.metadata.row_group(group).column(key).statistics for group in groups]
        self._least, self._most = np.array([(one.min, one.max) for one in bounds], np.int64).reshape(-1, 2).T
        self._group = lru_cache(maxsize=1)(self._read)

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def rows(self, key: int) -> Table:
        pieces: list[Any] = [[np.empty(0, np.int64)] * len(self._columns._fields), *self.pieces(key)]
        return self._columns._make(pieces[1] if len(pieces) == 2 else map(np.concatenate, zip(*pieces, strict=True)))

    def pieces(self, key: int) -> Iterator[Table]:
        """The same rows, a row group at a time."""
        for group in range(self._most.searchsorted(key), self._least.searchsorted(key, "right")):
            stored = self._group(group)
            first, last = stored[0].searchsorted([key, key + 1])
            yield self._columns._make(column[first:last] for column in stored)

    def keys(self) -> Ids:
        """Those that have rows."""
        name = self._columns._fields[0]
        found = [self._least]
        for group in np.flatnonzero(self._least < self._most).tolist():
            with self._guard():
                keys = self._file.read_row_group(group, [name], use_threads=False)[name].to_numpy()
            found.append(keys[1:][keys[1:] != keys[:-1]])
        return np.unique(np.concatenate(found))

    def at(self, keys: Ids) -> Table:
        """The row of each key, where every key has exactly one."""
        found = np.empty((len(self._columns._fields), len(keys)), np.int64)
        groups = self._most.searchsorted(keys)
        for group in np.unique(groups).tolist():
            stored, wanted = self._group(group), groups == group
            rows = stored[0].searchsorted(keys[wanted])
            found[:, wanted] = [column[rows] for column in stored]
        return self._columns._make(found)

    def _read(self, group: int) -> Any:
        with self._guard():
            stored = self._file.read_row_group(group, list(self._columns._fields), use_threads=False)
        let_go(self._contents)
        return _arrays(stored, self._columns)
