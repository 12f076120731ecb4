"""Builds and caches the database of another tool's run."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hpcscope.analysis.database import staging
from hpcscope.analysis.database.build import Built, build_database
from hpcscope.analysis.database.freshness import ImportInputs
from hpcscope.analysis.database.manifest import Origin
from hpcscope.analysis.database.merge import Share, merge_share
from hpcscope.analysis.database.naming import TreeNamer
from hpcscope.analysis.database.places import FOLDER, claim, is_replaceable, open_if_fresh, require_replaceable
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.shares import Part, merge_in_shares
from hpcscope.runtime import cachefolder
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.model import Process, Unreadable
from hpcscope.structure.remap import Remap

IMPORTS_FOLDER = "imports-1"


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
    name_tree: TreeNamer | None = None  # for a format that has its own tree of functions, loops and lines
    sources: Mapping[str, Path] | None = None  # for one that brings its sources: where each is. No other is read
    is_aligned: bool = False  # its hosts' clocks have been aligned already, and must not move again


class Importer(NamedTuple):
    """Another tool's format."""

    name: str
    find: Callable[[Path], list[Path]]  # the runs that a source is or holds
    files: Callable[[Path], list[Path]]  # all that one is made of
    open: Callable[[ImportRequest], Imported]


@contextlib.contextmanager
def open_import(
    importer: Importer,
    path: Path,
    output: Path | None,
    jobs: int | None,
    remaps: Sequence[Remap],
    announce_wait: Callable[[], None],
    tell: Callable[[str], None],
) -> Iterator[Database]:
    with contextlib.ExitStack() as cleanup:
        with staging.locked(path, announce_wait) as alone:
            inputs = ImportInputs.of(path, importer.files(path), remaps)
            destination = _place_of_import(path, output, inputs, cleanup, tell)
            if alone:
                staging.remove_leftovers(destination, inputs.run)
            database = open_if_fresh(destination, inputs) or _import(importer, path, destination, inputs, jobs)
        yield database


def _imports_folder() -> Path:
    return cachefolder.cache_folder().with_name(IMPORTS_FOLDER).resolve()


def _place_of_import(
    source: Path, output: Path | None, inputs: ImportInputs, cleanup: contextlib.ExitStack, tell: Callable[[str], None]
) -> Path:
    """Never beside the source, which is another tool's."""
    if output:
        claim(output, inputs)
        return output.resolve()
    cached = _imports_folder() / inputs.run
    with contextlib.suppress(OSError):
        cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if is_replaceable(cached):
        cachefolder.mark_used(cached)
        return cached
    tell(f"{cached.parent} cannot be written, so {source} is read anew each time; keep a database with -o DIR")
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hpcscope-")), FOLDER)


def _import(importer: Importer, path: Path, destination: Path, inputs: ImportInputs, jobs: int | None) -> Database:
    require_replaceable(destination)
    with staging.staged(destination, inputs.run) as new, tempfile.TemporaryDirectory(dir=new) as scratch:
        imported = importer.open(ImportRequest(path, Path(scratch), jobs, inputs.remaps))

        def merge_shares(folder: Path) -> Iterable[Share]:
            merge = partial(_merge_parts, read=imported.read, folder=folder)
            return merge_in_shares(merge, imported.parts, imported.seconds, jobs, None)

        staging.inherit(destination, new)
        describe = partial(_describe, inputs, imported)
        build_database(
            new,
            imported.run,
            merge_shares,
            lambda _: {},
            describe,
            importer.name,
            name_tree=imported.name_tree,
            sources=imported.sources,
            is_aligned=imported.is_aligned,
        )
    database = Database(destination)
    if destination.parent == _imports_folder():
        staging.trim(destination.parent, cachefolder.most_bytes(), destination)
    return database


def _describe(inputs: ImportInputs, imported: Imported, built: Built) -> Origin:
    """A missing source is awaited where it would be read."""
    if (sources := imported.sources) is not None:
        built = built._replace(
            files=[row._replace(path=str(sources[row.path])) for row in built.files if row.path in sources]
        )
    return inputs.describe(imported.run.working_directory, built)


def _merge_parts(parts: Iterable[Part], read: Callable[[Part], Process | Unreadable], folder: Path) -> Share:
    return merge_share(map(read, parts), folder)
