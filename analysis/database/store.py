"""Finds the database of a source, and builds it when it is missing, damaged or stale."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hpcscope.analysis.database import staging
from hpcscope.analysis.database.build import build_database
from hpcscope.analysis.database.freshness import Inputs
from hpcscope.analysis.database.gpu.idle import watched_span, with_idle_time
from hpcscope.analysis.database.gpu.instructions import with_gpu_contexts
from hpcscope.analysis.database.importing import Importer, open_import
from hpcscope.analysis.database.manifest import is_database
from hpcscope.analysis.database.merge import Share, merge_share
from hpcscope.analysis.database.places import FOLDER, claim, is_replaceable, open_if_fresh, require_replaceable
from hpcscope.analysis.database.reader import SOURCES, Database
from hpcscope.analysis.database.schema import Contexts, file_name
from hpcscope.analysis.database.shares import merge_in_shares
from hpcscope.analysis.database.team import Team
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cache.metrics import simulation_of
from hpcscope.runtime.measurement import Manifest, Measurement, is_measurement, open_measurement
from hpcscope.runtime.model import Module, Process, Unreadable
from hpcscope.runtime.reader import read_process
from hpcscope.structure.gpu.dumps import Dumps
from hpcscope.structure.model import Addresses, Structure
from hpcscope.structure.modules import structures_for
from hpcscope.structure.remap import Remap

# A rough rate, which only decides how many workers to start.
BYTES_PER_SECOND = 20e6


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
            with open_import(importer, found[0], output, jobs, remaps, announce_wait, tell) as imported:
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
                claim(output, inputs)
            database = open_if_fresh(destination, inputs)
            if database is None:
                if not output and not is_replaceable(destination):
                    tell(f"{source} is read-only, so the database is built anew each time; keep one with -o DIR")
                    destination = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hpcscope-")), FOLDER)
                    team = None  # other hosts can't see that folder
                if alone:
                    staging.remove_leftovers(destination, inputs.run)
                _build(destination, inputs, jobs, team)
                database = Database(destination)
        yield database


def _build(destination: Path, inputs: Inputs, jobs: int | None, team: Team | None) -> None:
    require_replaceable(destination)
    measurement = inputs.measurement
    files = measurement.process_files()
    dumps = Dumps(measurement.path, inputs.remaps)

    def merge_shares(folder: Path) -> Iterable[Share]:
        merge = partial(_merge_files, measurement=measurement, remaps=inputs.remaps, folder=folder)
        seconds = sum(file.stat().st_size for file in files if file.is_file()) / BYTES_PER_SECOND
        return merge_in_shares(merge, files, seconds, jobs, team)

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
    return merge_share((_completed(read_process(file), measurement.manifest, dumps) for file in files), folder)


def _completed(process: Process | Unreadable, run: Manifest, dumps: Dumps) -> Process | Unreadable:
    """Adds the metrics that are worked out from binaries."""
    if isinstance(process, Unreadable):
        return process
    if simulation_of(run):
        # Imported late: other runs need none of it.
        from hpcscope.analysis.database.patterns import with_patterns
        from hpcscope.analysis.database.work import with_work

        return with_work(with_patterns(process))
    return _with_gpu_work(process, run, dumps)


def _with_gpu_work(process: Process, run: Manifest, dumps: Dumps) -> Process:
    process = with_gpu_contexts(process, dumps.find)
    if not process.gpu:
        return process
    trace = process.gpu.trace()
    span = watched_span(process, trace, is_whole_run=not run.measures_part)
    return with_idle_time(replace(process, gpu=replace(process.gpu, watched_span=span)), trace, span)
