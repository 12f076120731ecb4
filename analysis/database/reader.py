"""An open database."""

import contextlib
import mmap
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from hpcscope.analysis.database import parquet, schema
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.manifest import DamagedDatabaseError, read_manifest
from hpcscope.analysis.database.schema import file_name
from hpcscope.analysis.database.scope import Scope
from hpcscope.analysis.database.trees import Amounts, Ids
from hpcscope.errors import HpcscopeError

SOURCES = "sources"
LEAST_MAPPED_BYTES = 1 << 20


def map_file(path: Path) -> memoryview:
    with path.open("rb") as file:
        # A mapping keeps a descriptor, and a script may hold hundreds of databases.
        if 0 < path.stat().st_size < LEAST_MAPPED_BYTES:
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class Database:
    """Maps every table at once, so that it stays whole if another pyprof replaces the directory."""

    # These two are set in a restricted view.
    scope: Scope | None = None
    left_out: Sequence[str] = ()  # the metrics that it lacks

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self._contents = {table: self._map_table(file_name(table)) for table in schema.TABLE_NAMES}
        self.metrics = self._rows(schema.MetricRow)
        self.modules = self._rows(schema.ModuleRow)
        self.files = self._rows(schema.FileRow)
        self.functions = self._rows(schema.FunctionRow)
        self.loops = self._rows(schema.LoopRow)
        self.processes = self._rows(schema.ProcessRow)
        self.profiles = self._rows(schema.ProfileRow)
        self.devices = self._rows(schema.DeviceRow)
        self.warnings = self._rows(schema.WarningRow)

    @property
    def whole(self) -> "Database":
        """Without any restriction. Contexts, profiles, processes and streams have the same ids in both."""
        return self

    @cached_property
    def origin_ns(self) -> int:
        """The start of the whole run, from which times are counted for the user."""
        return min((profile.start_ns for profile in self.whole.profiles), default=0)

    @cached_property
    def process_ns(self) -> Amounts:
        """How long each process lasted."""
        return np.array([row.end_ns - row.start_ns for row in self.processes], np.float64)

    def elapsed_ns(self, processes: Sequence[schema.ProcessRow]) -> int:
        return max((row.end_ns for row in processes), default=0) - min((row.start_ns for row in processes), default=0)

    def watched(self, device: schema.DeviceRow) -> Intervals:
        """When the trace shows all that a process had on a GPU."""
        return Intervals.covered(np.array([device.start_ns]), np.array([device.end_ns]))

    def caveats(self) -> list[str]:
        """What a restricted view has left out or estimated."""
        return []

    @cached_property
    def contexts(self) -> schema.Contexts:
        return parquet.read_columns(self._contents[schema.Contexts], schema.Contexts)

    @cached_property
    def streams(self) -> list[schema.StreamRow]:
        return self._rows(schema.StreamRow)

    @cached_property
    def communicators(self) -> list[schema.CommunicatorRow]:
        return self._rows(schema.CommunicatorRow)

    @cached_property
    def io_paths(self) -> list[schema.PathRow]:
        return self._rows(schema.PathRow)

    def pieces(self, table: type[parquet.Table], profiles: Ids) -> Iterator[parquet.Table]:
        """Pieces of a table that cover these profiles, and perhaps their neighbours."""
        with self._reading(table):
            yield from parquet.read_pieces(self._stored(table), table, profiles)

    def lookup(self, table: type, columns: type[parquet.Table]) -> parquet.Lookup[parquet.Table]:
        """For reading one thread's or stream's rows at a time."""
        return parquet.Lookup(self._stored(table), columns, partial(self._reading, table))

    def source_text(self, file: int) -> str | None:
        """The stored copy of a source file."""
        copy = self.files[file].copy
        if copy is None:
            return None
        path = (self.path / copy).resolve()
        # A database may come from anyone, so it cannot point at other files.
        if not (path.is_relative_to(self.path.resolve() / SOURCES) and path.is_file()):
            return None
        return path.read_bytes().decode("utf-8-sig", errors="replace")

    @contextlib.contextmanager
    def _reading(self, table: type) -> Iterator[None]:
        """Damage to a trace shows only when that part of it is read."""
        try:
            yield
        except parquet.READ_ERRORS:
            raise HpcscopeError(
                f"{self.path / file_name(table)} is damaged; copy the database again, "
                "or remove it and run pyprof on its measurements"
            ) from None

    def _stored(self, table: type) -> memoryview:
        return self._contents[table]

    def _rows(self, table: type[parquet.Table]) -> list[parquet.Table]:
        return parquet.read_rows(self._contents[table], table)

    def _map_table(self, name: str) -> memoryview:
        try:
            contents = map_file(self.path / name)
        except (FileNotFoundError, ValueError):
            raise DamagedDatabaseError(self.path, f"{name} is missing or empty") from None
        seal = self.manifest.tables.get(name)
        if seal is None or not seal.matches(contents):
            raise DamagedDatabaseError(self.path, f"{name} is not as it was written")
        return contents
