"""Decides whether a database is what a new build would give."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from hpcscope import __version__
from hpcscope.analysis.database.build import Built
from hpcscope.analysis.database.manifest import Origin
from hpcscope.analysis.database.schema import SourceState
from hpcscope.runtime.measurement import Measurement
from hpcscope.runtime.model import Ending
from hpcscope.structure.debugfiles import separate_debug_file
from hpcscope.structure.debuginfod import SERVERS_VARIABLE
from hpcscope.structure.magic import GPU_DUMPS
from hpcscope.structure.modules import FOLDER as STRUCTURE_FOLDER
from hpcscope.structure.remap import Remap


@dataclass(frozen=True)
class Inputs:
    """All that a build depends on."""

    measurement: Measurement
    fingerprint: str  # taken before the measurements are read
    structure_files: Sequence[Path]
    remaps: Sequence[Remap] = ()

    @property
    def run(self) -> str:
        return _digest(self.measurement.manifest)

    def describe(self, built: Built) -> Origin:
        start = self.measurement.manifest.working_directory
        unusable = [module.path for module in built.modules if module.problem]
        unusable += [os.path.join(start, file.path) for file in built.files if file.state == SourceState.MISSING]
        files = [quote(os.fsencode(path)) for path in unusable]
        build_ids = [module.build_id for module in built.modules if module.build_id and not module.has_lines]
        # A running process may be killed without a change to its file.
        running = any(process.ending == Ending.RUNNING for process in built.processes)
        return Origin(
            self.run, "" if running else self.fingerprint, self._surroundings(files, build_ids), files, build_ids
        )

    def match(self, origin: Origin) -> bool:
        surroundings = self._surroundings(origin.awaited_files, origin.awaited_debug_files)
        return (origin.measurements, origin.surroundings) == (self.fingerprint, surroundings)

    def _surroundings(self, awaited_files: list[str], build_ids: list[str]) -> str:
        paths = [
            *self.structure_files,
            *sorted((self.measurement.path / STRUCTURE_FOLDER).glob("[!.]*")),
            *sorted((self.measurement.path / GPU_DUMPS).glob("[!.]*")),
            *(Path(os.fsdecode(unquote_to_bytes(path))) for path in awaited_files),
        ]
        servers = os.environ.get(SERVERS_VARIABLE, "")
        debug_files = [separate_debug_file(build_id) or servers for build_id in build_ids]
        return _digest((__version__, [_stamp(path) for path in paths], debug_files, list(self.remaps)))


@dataclass(frozen=True)
class ImportInputs:
    """All that the import of another tool's files depends on."""

    run: str
    fingerprint: str
    remaps: Sequence[Remap]

    @classmethod
    def of(cls, path: Path, files: Sequence[Path], remaps: Sequence[Remap]) -> "ImportInputs":
        stamps = [(file.name, _stamp(file)) for file in files]
        return cls(_digest(str(path.resolve())), _digest((__version__, stamps)), remaps)

    def describe(self, working_directory: str, built: Built) -> Origin:
        missing = [file.path for file in built.files if file.state == SourceState.MISSING]
        files = [quote(os.fsencode(os.path.join(working_directory, path))) for path in missing]
        return Origin(self.run, self.fingerprint, self._surroundings(files), files, [])

    def match(self, origin: Origin) -> bool:
        """Rules of -R hold until others are given."""
        expected = self._surroundings(origin.awaited_files)
        return origin.measurements == self.fingerprint and origin.surroundings.startswith(expected)

    def _surroundings(self, awaited_files: list[str]) -> str:
        stamps = [_stamp(Path(os.fsdecode(unquote_to_bytes(path)))) for path in awaited_files]
        return _digest(stamps) + (_digest(list(self.remaps)) if self.remaps else "")


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_mode
