"""Parks arrays in files, so that a build holds one process in memory, not all of them."""

import os
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Ticket(NamedTuple):
    """Good in any process that sees the file, once its spool is closed."""

    path: Path
    offset: int
    rows: int
    types: str

    def get(self) -> list[NDArray[Any]]:
        kinds = [np.dtype(letter) for letter in self.types]
        if not self.rows:
            return [np.empty(0, kind) for kind in kinds]
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return [np.frombuffer(file.read(self.rows * kind.itemsize), kind) for kind in kinds]


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._path = Path(file.name)

    def put(self, *columns: NDArray[Any]) -> Ticket:
        offset = self._file.seek(0, os.SEEK_END)
        for column in columns:
            self._file.write(np.ascontiguousarray(column).data)
        return Ticket(self._path, offset, len(columns[0]), "".join(column.dtype.char for column in columns))
