"""Finds the database of a source, and builds it when it is missing, damaged or stale."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hpcscope.analysis.database import staging
from hpcscope.analysis.database.build import build_database
from hpcscope.analysis.database.freshness import ImportInputs, Inputs
from hpcscope.analysis.database.gpu.idle import watched_span, with_idle_time
from hpcscope.analysis.database.gpu.instructions import with_gpu_contexts
from hpcscope.analysis.database.manifest import MANIFEST, DamagedDatabaseError, is_database, read_manifest
from hpcscope.analysis.database.merge import Share, merge_share
from hpcscope.analysis.database.reader import SOURCES, Database
from hpcscope.analysis.database.schema import Contexts, file_name
from hpcscope.analysis.database.team import Team
from hpcscope.errors import HpcscopeError
from hpcscope.progress import track
from hpcscope.runtime.measurement import Manifest, Measurement, is_measurement, open_measurement
from hpcscope.runtime.model import Module, Process, Unreadable
from hpcscope.runtime.reader import read_process
from hpcscope.structure import cachefolder
from hpcscope.structure.gpu.dumps import Dumps
from hpcscope.structure.model import Addresses, Structure
from hpcscope.structure.modules import structures_for
from hpcscope.structure.remap import Remap
from hpcscope.workers import parallel_map, worker_count

FOLDER = "database"
IMPORTS_FOLDER = "imports-1"

# Rough rates, which only decide how many workers to start.
BYTES_PER_SECOND = 20e6
MEMORY_PER_WORKER = 500 << 20
SHARES_PER_WORKER = 2

Part = TypeVar("Part")


class ImportRequest(NamedTuple):
    path: Path
    scratch: Path  # lasts until the database is built
    jobs: int | None
    remaps: Sequence[Remap]


class Imported(NamedTuple):
    """Another tool's run. Its parts and `read` may go to other processes."""

    run: Manifest
    parts: Sequence[Any]  # one for each process
    read: Callable[[Any], Process | Unreadable]
    seconds: float  # roughly, to read them all


class Importer(NamedTuple):
    """Another tool's format."""

    name: str
    find: Callable[[Path], list[Path]]  # the runs that a source is or holds
    files: Callable[[Path], list[Path]]  # all that one is made of
    open: Callable[[ImportRequest], Imported]


@contextlib.contextmanager
def open_source(
    source: Path,
    *,
    output: Path | None = None,
    jobs: int | None = None,
    structure_files: Sequence[Path] = (),
    remaps: Sequence[Remap] = (),
    team: Team | None = None,
    importers: Sequence[Importer] = (),
    tell: Callable[[str], None],
) -> Iterator[Database]:
    # A database that has lost its manifest is still known by its tables, and is then reported as damaged.
    if not is_measurement(source) and (is_database(source) or (source / file_name(Contexts)).is_file()):
        if output or structure_files or remaps:
            raise HpcscopeError(f"{source} is a finished database; -o, -R and -S need the measurement directory")
        yield Database(source)
        return

    def announce_wait() -> None:
        if sys.stderr.isatty():
            tell(f"waiting for another pyprof that is reading {source}")

    for importer in () if is_measurement(source) else importers:
        if found := importer.find(source):
            if found[1:]:
                raise HpcscopeError(f"{source} holds several runs; name one, such as {found[0]}")
            if structure_files:
                raise HpcscopeError(f"{source} has its own names and lines; leave out -S")
            with contextlib.ExitStack() as cleanup:
                with staging.locked(found[0], announce_wait) as alone:
                    imports = ImportInputs.of(found[0], importer.files(found[0]), remaps)
                    destination = _place_of_import(source, output, imports, cleanup, tell)
                    if alone:
                        staging.remove_leftovers(destination, imports.run)
                    imported = _open_if_fresh(destination, imports) or _import(
                        importer, found[0], destination, imports, jobs
                    )
                yield imported
            return

    measurement = open_measurement(source)
    if not measurement.process_files():
        raise HpcscopeError(
            f"{source} holds no measured process; wait if the job is still starting, or see what pyrun printed; "
            + (
                "--ranks or -f may have chosen none of its ranks"
                if measurement.manifest.ranks or measurement.manifest.fraction
                else "if pyrun was outside a launcher, try it inside"
            )
        )
    for path in structure_files:
        if not path.is_file():
            raise HpcscopeError(f"{path} is not a structure file; -S takes what `pystruct BINARY` writes")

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
                    team = None  # other hosts can't see that folder
                if alone:
                    staging.remove_leftovers(destination, inputs.run)
                _build(destination, inputs, jobs, team)
                database = Database(destination)
        yield database


def _replaceable(directory: Path) -> bool:
    return os.access(directory.parent, os.W_OK) and (not directory.exists() or os.access(directory, os.W_OK))


def _claim(output: Path, inputs: Inputs | ImportInputs) -> None:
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


def _open_if_fresh(directory: Path, inputs: Inputs | ImportInputs) -> Database | None:
    if directory.exists() and not directory.is_dir():
        raise HpcscopeError(f"{directory} is in the way of the database; move it, or give -o a new directory")
    try:
        return Database(directory) if inputs.match(read_manifest(directory).origin) else None
    except DamagedDatabaseError:
        return None


def _require_replaceable(destination: Path) -> None:
    if not _replaceable(destination):
        raise HpcscopeError(f"{destination} cannot be written; give -o a directory in a place that you may write to")


def _merge_in_shares(
    merge: Callable[[Iterable[Part]], Share], parts: Sequence[Part], seconds: float, jobs: int | None, team: Team | None
) -> Iterable[Share]:
    workers = team.size if team else worker_count(jobs, len(parts), seconds, MEMORY_PER_WORKER)
    count = min(len(parts), workers if team or workers == 1 else workers * SHARES_PER_WORKER)
    shares = [parts[len(parts) * index // count : len(parts) * (index + 1) // count] for index in range(count)]
    if team:
        return team.map(merge, shares)
    if count == 1:
        return [merge(track(parts, "Merging processes", len(parts)))]
    return track(parallel_map(merge, shares, workers), "Merging processes", count)


def _build(destination: Path, inputs: Inputs, jobs: int | None, team: Team | None) -> None:
    _require_replaceable(destination)
    measurement = inputs.measurement
    files = measurement.process_files()
    dumps = Dumps(measurement.path, inputs.remaps)

    def merge_shares(folder: Path) -> Iterable[Share]:
        merge = partial(_merge_files, measurement=measurement, remaps=inputs.remaps, folder=folder)
        seconds = sum(file.stat().st_size for file in files if file.is_file()) / BYTES_PER_SECOND
        return _merge_in_shares(merge, files, seconds, jobs, team)

    def find_structures(wanted: Mapping[Module, Addresses]) -> dict[str, Structure]:
        on_gpu = dumps.structures_among(wanted)
        on_cpu = {module: addresses for module, addresses in wanted.items() if module.identity not in on_gpu}
        return on_gpu | structures_for(measurement, on_cpu, jobs, inputs.structure_files, inputs.remaps)

    with staging.staged(destination, inputs.run) as new:
        staging.inherit(destination, new)
        staging.inherit(measurement.path / FOLDER / SOURCES, new / SOURCES)
        build_database(new, measurement.manifest, merge_shares, find_structures, inputs.describe)


def _merge_files(files: Iterable[Path], measurement: Measurement, remaps: Sequence[Remap], folder: Path) -> Share:
    dumps = Dumps(measurement.path, remaps)
    return merge_share((_with_gpu_work(read_process(file), measurement.manifest, dumps) for file in files), folder)


def _with_gpu_work(process: Process | Unreadable, run: Manifest, dumps: Dumps) -> Process | Unreadable:
    if isinstance(process, Unreadable):
        return process
    process = with_gpu_contexts(process, dumps.find)
    if not process.gpu:
        return process
    trace = process.gpu.trace()
    span = watched_span(process, trace, is_whole_run=not run.measures_part)
    return with_idle_time(replace(process, gpu=replace(process.gpu, watched_span=span)), trace, span)


def _imports_folder() -> Path:
    return cachefolder.cache_folder().with_name(IMPORTS_FOLDER).resolve()


def _place_of_import(
    source: Path, output: Path | None, inputs: ImportInputs, cleanup: contextlib.ExitStack, tell: Callable[[str], None]
) -> Path:
    """Never beside the source, which is another tool's."""
    if output:
        _claim(output, inputs)
        return output.resolve()
    cached = _imports_folder() / inputs.run
    with contextlib.suppress(OSError):
        cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if _replaceable(cached):
        cachefolder.mark_used(cached)
        return cached
    tell(f"{cached.parent} cannot be written, so {source} is read anew each time; keep a database with -o DIR")
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hpcscope-")), FOLDER)


def _import(importer: Importer, path: Path, destination: Path, inputs: ImportInputs, jobs: int | None) -> Database:
    _require_replaceable(destination)
    with staging.staged(destination, inputs.run) as new, tempfile.TemporaryDirectory(dir=new) as scratch:
        imported = importer.open(ImportRequest(path, Path(scratch), jobs, inputs.remaps))

        def merge_shares(folder: Path) -> Iterable[Share]:
            merge = partial(_merge_parts, read=imported.read, folder=folder)
            return _merge_in_shares(merge, imported.parts, imported.seconds, jobs, None)

        staging.inherit(destination, new)
        describe = partial(inputs.describe, imported.run.working_directory)
        build_database(new, imported.run, merge_shares, lambda _: {}, describe, importer.name)
    database = Database(destination)
    if destination.parent == _imports_folder():
        staging.trim(destination.parent, cachefolder.most_bytes(), destination)
    return database


def _merge_parts(parts: Iterable[Part], read: Callable[[Part], Process | Unreadable], folder: Path) -> Share:
    return merge_share(map(read, parts), folder)
