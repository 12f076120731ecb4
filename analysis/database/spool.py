"""Parks arrays in a nameless file, so that a build holds one process in memory, not all of them."""

import os
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Ticket(NamedTuple):
    offset: int
    rows: int
    types: tuple[np.dtype[Any], ...]


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, *columns: NDArray[Any]) -> Ticket:
        offset = self._file.seek(0, os.SEEK_END)
        for column in columns:
            self._file.write(np.ascontiguousarray(column).data)
        return Ticket(offset, len(columns[0]), tuple(column.dtype for column in columns))

    def get(self, ticket: Ticket) -> list[NDArray[Any]]:
        self._file.seek(ticket.offset)
        return [np.frombuffer(self._file.read(ticket.rows * kind.itemsize), kind) for kind in ticket.types]
