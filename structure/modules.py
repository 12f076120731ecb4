"""The structure of a measurement's modules: given by the user, stored by an earlier analysis, or recovered now."""

import enum
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hpcscope.errors import HpcscopeError
from hpcscope.progress import track
from hpcscope.runtime.measurement import Measurement
from hpcscope.runtime.model import Module
from hpcscope.structure import store
from hpcscope.structure.arrays import sorted_unique
from hpcscope.structure.debugfiles import separate_debug_file
from hpcscope.structure.model import Addresses, Structure
from hpcscope.workers import parallel_map, worker_count

FOLDER = "structure"

# Rough rates, which only decide how many workers to start.
SAMPLED_BYTES_PER_SECOND = 200e6
WHOLE_BYTES_PER_SECOND = 20e6
MEMORY_PER_FILE_BYTE = 6


class Provenance(enum.Enum):
    GIVEN = enum.auto()
    STORED = enum.auto()
    ANALYSED = enum.auto()


class Outcome(NamedTuple):
    module: Module
    structure: Structure
    provenance: Provenance
    storage_error: OSError | None = None


@dataclass(frozen=True)
class _Task:
    copies: list[Module]  # the same code under each path that it ran from
    addresses: Addresses | None


def structures_for(
    measurement: Measurement, wanted: Mapping[Module, Addresses], jobs: int | None, given: Sequence[Path] = ()
) -> dict[str, Structure]:
    """A structure that covers the wanted addresses of each module, by `Module.identity`.

    A binary that cannot be used is no error: its structure has a `problem`.
    """
    outcomes = analyse_modules(measurement, wanted, jobs, given)
    return {outcome.module.identity: outcome.structure for outcome in outcomes}


def analyse_modules(
    measurement: Measurement,
    wanted: Mapping[Module, Addresses],
    jobs: int | None,
    given: Sequence[Path] = (),
    *,
    whole: bool = False,
    reuse: bool = True,
) -> list[Outcome]:
    copies_by_identity = defaultdict(list)
    for module in wanted:
        copies_by_identity[module.identity].append(module)
    supplied = _match_given(given, list(wanted))

    outcomes = []
    pending: list[tuple[_Task, Structure | None]] = []
    for identity, copies in copies_by_identity.items():
        module = copies[0]
        if identity in supplied:
            outcomes.append(Outcome(module, supplied[identity], Provenance.GIVEN))
            continue
        addresses = None if whole else sorted_unique(*(wanted[copy] for copy in copies))
        stored = _load_stored(measurement, module) if reuse else None
        if stored and stored.covers(addresses) and not _gained_debug_file(module, stored):
            outcomes.append(Outcome(module, stored, Provenance.STORED))
        else:
            pending.append((_Task(copies, _widened(addresses, stored)), stored))

    sizes = [task.copies[0].file_size for task, _ in pending]
    seconds = sum(sizes) / (WHOLE_BYTES_PER_SECOND if whole else SAMPLED_BYTES_PER_SECOND)
    workers = worker_count(jobs, len(pending), seconds, max(sizes, default=0) * MEMORY_PER_FILE_BYTE)
    results = track(parallel_map(_analyse, (task for task, _ in pending), workers), "Reading binaries", len(pending))
    for structure, (task, stored) in zip(results, pending, strict=True):
        outcomes.append(_settle(measurement, task, structure, stored))
    return outcomes


def _stored_path(measurement: Measurement, module: Module) -> Path:
    return measurement.path / FOLDER / f"{module.identity}{store.SUFFIX}"


def _load_stored(measurement: Measurement, module: Module) -> Structure | None:
    try:
        binary, structure = store.load(_stored_path(measurement, module))
    except (OSError, store.DamagedStructureError):
        return None
    return structure if binary.matches(module) else None


def _gained_debug_file(module: Module, stored: Structure) -> bool:
    return not stored.has_lines and separate_debug_file(module.build_id) is not None


def _widened(addresses: Addresses | None, stored: Structure | None) -> Addresses | None:
    """Keep what was analysed before, so that new results can replace the stored ones."""
    if stored is None:
        return addresses
    if addresses is None or stored.analysed is None:
        return None
    return sorted_unique(addresses, stored.analysed)


def _match_given(paths: Sequence[Path], modules: list[Module]) -> dict[str, Structure]:
    supplied: dict[str, Structure] = {}
    for path in paths:
        binary, structure = store.load(path)
        matching = [module for module in modules if binary.matches(module)]
        if not matching:
            raise HpcscopeError(
                f"{path} describes a build of {binary.name} that matches no module sampled in this run; "
                "run pystruct on the very binary that was measured"
            )
        supplied |= {module.identity: structure for module in matching}
    return supplied


def _analyse(task: _Task) -> Structure:
    # Imported late: stored results need neither pyelftools nor the decoder.
    from hpcscope.structure.measured import open_module
    from hpcscope.structure.recover import recover

    problems = []
    for module in task.copies:
        try:
            return recover(open_module(module), task.addresses)
        except HpcscopeError as error:
            problems.append(str(error))
    return Structure(problem=problems[0])


def _settle(measurement: Measurement, task: _Task, structure: Structure, stored: Structure | None) -> Outcome:
    module = task.copies[0]
    if structure.problem is None:
        path = _stored_path(measurement, module)
        try:
            path.parent.mkdir(exist_ok=True)
            store.save(path, store.Fingerprint.of(module), structure)
        except OSError as error:
            return Outcome(module, structure, Provenance.ANALYSED, error)
    elif stored:
        if not stored.covers(task.addresses):
            stored = replace(stored, warning=f"only code analysed earlier has names, because {structure.problem}")
        return Outcome(module, stored, Provenance.STORED)
    return Outcome(module, structure, Provenance.ANALYSED)
