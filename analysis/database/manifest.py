"""The JSON file that names a database's version, its run, its tables and what it was built from."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hpcscope import __version__
from hpcscope.analysis.database.parquet import let_go, valid_text
from hpcscope.errors import FormatTooNewError, HpcscopeError
from hpcscope.runtime import measurement

CHECKSUM_STEP_BYTES = 8 << 20
MANIFEST = "database.json"
FORMAT = "hpcscope-database"
FORMAT_VERSION = 1


class DamagedDatabaseError(HpcscopeError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}); copy the database again, or run pyprof on its measurements")


@dataclass(frozen=True)
class Origin:
    """What tells whether a database still matches its measurement directory."""

    run: str
    measurements: str  # empty if they were still changing
    surroundings: str
    awaited_files: list[str]  # percent-encoded paths of the binaries and sources that could not be used
    awaited_debug_files: list[str]  # build ids


@dataclass(frozen=True)
class Seal:
    size: int
    crc32: int | None  # None for a table that is too large to check at each opening

    @classmethod
    def of(cls, contents: memoryview, *, checksum: bool) -> "Seal":
        crc32 = 0
        for start in range(0, len(contents) * checksum, CHECKSUM_STEP_BYTES):
            crc32 = zlib.crc32(contents[start : start + CHECKSUM_STEP_BYTES], crc32)
            let_go(contents)
        return cls(len(contents), crc32 if checksum else None)

    def matches(self, contents: memoryview) -> bool:
        return self == Seal.of(contents, checksum=self.crc32 is not None)


@dataclass(frozen=True)
class Manifest:
    run: measurement.Manifest
    unreadable_processes: int
    origin: Origin
    tables: dict[str, Seal]  # by file name
    imported_from: str | None = None  # another tool's format

    @property
    def has_exact_trace(self) -> bool:
        """Whether each record of the trace holds until its thread's next one. Otherwise it is a sample."""
        return self.imported_from == "otf2"


def is_database(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def write_manifest(directory: Path, manifest: Manifest) -> None:
    stored = {"format": FORMAT, "version": FORMAT_VERSION, "tool_version": __version__, **asdict(manifest)}
    (directory / MANIFEST).write_text(json.dumps(valid_text(stored), indent=1) + "\n")


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError("another program wrote it")
        if stored["version"] > FORMAT_VERSION:
            raise FormatTooNewError(path, stored["version"], FORMAT_VERSION)
        return Manifest(
            run=measurement.Manifest.from_json(stored["run"]),
            unreadable_processes=int(stored["unreadable_processes"]),
            origin=_origin(stored["origin"]),
            tables={name: Seal(seal["size"], seal["crc32"]) for name, seal in dict(stored["tables"]).items()},
            imported_from=str(stored["imported_from"]) if stored.get("imported_from") else None,
        )
    except FileNotFoundError:
        raise DamagedDatabaseError(directory, f"it lacks {MANIFEST}") from None
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        raise DamagedDatabaseError(path, f"it lacks {error}" if isinstance(error, KeyError) else error) from None


def _origin(stored: dict[str, Any]) -> Origin:
    return Origin(
        run=str(stored["run"]),
        measurements=str(stored["measurements"]),
        surroundings=str(stored["surroundings"]),
        awaited_files=[str(path) for path in stored["awaited_files"]],
        awaited_debug_files=[str(build_id) for build_id in stored["awaited_debug_files"]],
    )
