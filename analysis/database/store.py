"""Finds the database of a source, and builds it when it is missing, damaged or stale."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hpcscope.analysis.database import staging
from hpcscope.analysis.database.build import build_database
from hpcscope.analysis.database.freshness import Inputs
from hpcscope.analysis.database.gpu.idle import watched_span, with_idle_time
from hpcscope.analysis.database.gpu.instructions import with_gpu_contexts
from hpcscope.analysis.database.manifest import MANIFEST, DamagedDatabaseError, is_database, read_manifest
from hpcscope.analysis.database.reader import SOURCES, Database
from hpcscope.analysis.database.schema import Contexts, file_name
from hpcscope.errors import HpcscopeError
from hpcscope.progress import track
from hpcscope.runtime.measurement import Manifest, is_measurement, open_measurement
from hpcscope.runtime.model import Module, Process, Unreadable
from hpcscope.runtime.reader import read_process
from hpcscope.structure.gpu.dumps import Dumps
from hpcscope.structure.model import Addresses, Structure
from hpcscope.structure.modules import structures_for
from hpcscope.structure.remap import Remap

FOLDER = "database"


@contextlib.contextmanager
def open_source(
    source: Path,
    *,
    output: Path | None = None,
    jobs: int | None = None,
    structure_files: Sequence[Path] = (),
    remaps: Sequence[Remap] = (),
    tell: Callable[[str], None],
) -> Iterator[Database]:
    # A database that has lost its manifest is still known by its tables, and is then reported as damaged.
    if not is_measurement(source) and (is_database(source) or (source / file_name(Contexts)).is_file()):
        if output or structure_files or remaps:
            raise HpcscopeError(f"{source} is a finished database; -o, -R and -S need the measurement directory")
        yield Database(source)
        return

    measurement = open_measurement(source)
    if not measurement.process_files():
        raise HpcscopeError(
            f"{source} holds no measured process; wait if the job is still starting, or see what pyrun printed"
        )
    for path in structure_files:
        if not path.is_file():
            raise HpcscopeError(f"{path} is not a structure file; -S takes what `pystruct BINARY` writes")

    def announce_wait() -> None:
        if sys.stderr.isatty():
            tell(f"waiting for another pyprof that is reading {source}")

    with contextlib.ExitStack() as cleanup:
        with staging.locked(source, announce_wait) as alone:
            inputs = Inputs(measurement, measurement.fingerprint(), structure_files, remaps)
            destination = (output or source / FOLDER).resolve()
            if output:
                _claim(output, inputs)
            database = _open_if_fresh(destination, inputs)
            if database is None:
                if not output and not _replaceable(destination):
                    tell(f"{source} is read-only, so the database is built anew each time; keep one with -o DIR")
                    destination = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hpcscope-")), FOLDER)
                if alone:
                    staging.remove_leftovers(destination, inputs.run)
                _build(destination, inputs, jobs)
                database = Database(destination)
        yield database


def _replaceable(directory: Path) -> bool:
    return os.access(directory.parent, os.W_OK) and (not directory.exists() or os.access(directory, os.W_OK))


def _claim(output: Path, inputs: Inputs) -> None:
    """Refuse a directory that holds anything but this run's database."""
    if not output.exists():
        output.resolve().parent.mkdir(parents=True, exist_ok=True)
    elif not output.is_dir() or (any(output.iterdir()) and not is_database(output)):
        raise HpcscopeError(f"{output} exists and has no {MANIFEST}; give -o a new directory")
    elif output.samefile("."):
        raise HpcscopeError("a build would replace the working directory; give -o a new directory")
    elif is_database(output):
        try:
            run = read_manifest(output).origin.run
        except DamagedDatabaseError:
            raise HpcscopeError(f"{output} has a damaged {MANIFEST}; remove it, or give -o a new directory") from None
        if run != inputs.run:
            raise HpcscopeError(f"{output} is the database of another run; remove it, or give -o a new directory")


def _open_if_fresh(directory: Path, inputs: Inputs) -> Database | None:
    if directory.exists() and not directory.is_dir():
        raise HpcscopeError(f"{directory} is in the way of the database; move it, or give -o a new directory")
    try:
        return Database(directory) if inputs.match(read_manifest(directory).origin) else None
    except DamagedDatabaseError:
        return None


def _build(destination: Path, inputs: Inputs, jobs: int | None) -> None:
    if not _replaceable(destination):
        raise HpcscopeError(f"{destination} cannot be written; give -o a directory in a place that you may write to")
    measurement = inputs.measurement
    files = measurement.process_files()
    dumps = Dumps(measurement.path, inputs.remaps)

    def find_structures(wanted: Mapping[Module, Addresses]) -> dict[str, Structure]:
        on_gpu = dumps.structures
        on_cpu = {module: addresses for module, addresses in wanted.items() if module.identity not in on_gpu}
        return on_gpu | structures_for(measurement, on_cpu, jobs, inputs.structure_files, inputs.remaps)

    processes = (_with_gpu_work(read_process(file), measurement.manifest, dumps) for file in files)
    with staging.staged(destination, inputs.run) as new:
        staging.inherit(destination, new)
        staging.inherit(measurement.path / FOLDER / SOURCES, new / SOURCES)
        build_database(
            new,
            measurement.manifest,
            track(processes, "Merging processes", len(files)),
            find_structures,
            inputs.describe,
        )


def _with_gpu_work(process: Process | Unreadable, run: Manifest, dumps: Dumps) -> Process | Unreadable:
    if isinstance(process, Unreadable):
        return process
    process = with_gpu_contexts(process, dumps.find)
    if not process.gpu:
        return process
    trace = process.gpu.trace()
    span = watched_span(process, trace, is_whole_run=not run.measures_part)
    return with_idle_time(replace(process, gpu=replace(process.gpu, watched_span=span)), trace, span)
