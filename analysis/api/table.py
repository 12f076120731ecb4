"""The rows that a run gives, in the form that the caller wants."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from hpcscope.analysis.api.failures import one_kind_of_error
from hpcscope.extras import require

if TYPE_CHECKING:
    import pandas

ROWS_PER_BATCH = 1 << 18

Columns = Mapping[str, Any]  # Arrow's or numpy's arrays, by name


class Table:
    """Rows of a run. A `Run` makes these; traces are read from disk each time that they are asked for."""

    def __init__(self, title: str, first: Columns, rest: Callable[[], Iterable[Columns]] = tuple) -> None:
        """`first` gives the types, and may have no rows."""
        self._title, self._first, self._rest = title, _batch(first), rest

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._first.schema.names)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, at most 262,144 at a time, for a table that is too large for memory."""
        yield from _slices(self._first)
        with one_kind_of_error():
            for columns in self._rest():
                yield from _slices(_batch(columns))

    def to_arrow(self) -> pa.Table:
        """All rows, as an Arrow table."""
        return pa.Table.from_batches(self.batches(), self._first.schema)

    def to_pandas(self) -> pandas.DataFrame:
        """All rows, as a pandas frame. Integers stay integers where some are missing."""
        require("pandas", "to_pandas()")
        import pandas

        frame = self.to_arrow().to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        return frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets Polars, DuckDB and other users of Arrow's stream interface read the batches."""
        return pa.RecordBatchReader.from_batches(self._first.schema, self.batches()).__arrow_c_stream__(
            requested_schema
        )

    def __repr__(self) -> str:
        return f"<hpcscope.Table {self._title}: {', '.join(self.columns)}; see to_pandas(), to_arrow() or batches()>"


def _batch(columns: Columns) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(dict(columns))


def _slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    return (batch.slice(start, ROWS_PER_BATCH) for start in range(0, batch.num_rows, ROWS_PER_BATCH))
