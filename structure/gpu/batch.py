"""Analyses many GPU binaries into a folder of structure files. One that cannot be used costs only itself."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hpcscope.errors import HpcscopeError
from hpcscope.progress import track
from hpcscope.structure import store
from hpcscope.structure.gpu.containers import GpuBinary
from hpcscope.structure.gpu.files import CodeObject, Cubin
from hpcscope.structure.gpu.recover import recover, wants_loops
from hpcscope.structure.model import Structure
from hpcscope.workers import parallel_map, worker_count

# Rough rates, which only decide how many workers to start.
BYTES_PER_SECOND = 10e6
SECONDS_PER_DISASSEMBLY = 0.5
MEMORY_PER_BYTE = 20


class Outcome(NamedTuple):
    structure: Structure
    was_stored: bool = False
    storage_error: str | None = None


def analyse_all(
    binaries: list[GpuBinary], folder: Path, jobs: int | None, gpucfg: bool | None, *, reuse: bool
) -> Iterator[Outcome]:
    """In order. Each result is stored as IDENTITY.pystruct, after a hash of the binary's bytes."""
    sizes = [binary.size for binary in binaries]
    seconds = sum(sizes) / BYTES_PER_SECOND + (len(sizes) * SECONDS_PER_DISASSEMBLY if gpucfg else 0)
    workers = worker_count(jobs, len(sizes), seconds, max(sizes, default=0) * MEMORY_PER_BYTE)
    # A view of a mapped file cannot be sent to a worker.
    copies = (binary._replace(stored=bytes(binary.stored)) for binary in binaries)
    analyse = partial(_analyse, folder=folder, gpucfg=gpucfg, reuse=reuse)
    yield from track(parallel_map(analyse, copies, workers), "Reading GPU binaries", len(binaries))


def _analyse(packed: GpuBinary, folder: Path, gpucfg: bool | None, reuse: bool) -> Outcome:
    try:
        outcome = stored_or_recovered(packed.open(), folder, gpucfg, reuse=reuse)
    except HpcscopeError as error:
        return Outcome(Structure(problem=str(error)))
    if outcome.storage_error:
        raise HpcscopeError(f"cannot store results in {folder} ({outcome.storage_error}); make it writable")
    return outcome


def stored_or_recovered(binary: Cubin | CodeObject, folder: Path, gpucfg: bool | None, *, reuse: bool) -> Outcome:
    fingerprint = binary.fingerprint()
    path = folder / f"{fingerprint.build_id}{store.SUFFIX}"
    stored = _load(path) if reuse else None
    # A warning may be about a tool that has since been installed.
    if stored and not stored.warning and (stored.has_loops or not wants_loops(binary, gpucfg)):
        return Outcome(stored, was_stored=True)
    structure = recover(binary, gpucfg)
    try:
        folder.mkdir(exist_ok=True)
        store.save(path, fingerprint, structure)
    except OSError as error:
        return Outcome(structure, storage_error=error.strerror)
    return Outcome(structure)


def _load(path: Path) -> Structure | None:
    try:
        return store.load(path)[1]
    except (OSError, store.DamagedStructureError):
        return None
