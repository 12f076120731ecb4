"""The structure of a measurement's modules: given by the user, stored by an earlier analysis, or recovered now."""

import enum
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hpcscope.errors import HpcscopeError
from hpcscope.progress import track
from hpcscope.runtime.arrays import sorted_unique
from hpcscope.runtime.measurement import Measurement
from hpcscope.runtime.model import Module
from hpcscope.structure import store
from hpcscope.structure.debugfiles import may_have_gained_lines, separate_debug_file
from hpcscope.structure.model import Addresses, Structure
from hpcscope.structure.remap import Remap, load_remaps, remapped
from hpcscope.workers import parallel_map, worker_count

FOLDER = "structure"

# Rough rates, which only decide how many workers to start.
BYTES_PER_SECOND = {  # by whether the whole binary is analysed, and whether loops are
    (False, False): 200e6,
    (False, True): 100e6,
    (True, False): 20e6,
    (True, True): 3e6,
}
DEBUG_COMPRESSION_RATIO = 3
MEMORY_PER_FILE_BYTE = 6


class Provenance(enum.Enum):
    GIVEN = enum.auto()
    STORED = enum.auto()
    CACHED = enum.auto()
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
    loops: bool
    use_cache: bool
    size: int


def structures_for(
    measurement: Measurement,
    wanted: Mapping[Module, Addresses],
    jobs: int | None,
    given: Sequence[Path] = (),
    remaps: Sequence[Remap] = (),
) -> dict[str, Structure]:
    """A structure that covers the wanted addresses of each module, by `Module.identity`.

    A binary that cannot be used is no error: its structure has a `problem`. `remaps` come before those that
    pystruct was given.
    """
    outcomes = analyse_modules(measurement, wanted, jobs, given)
    remaps = [*remaps, *load_remaps(measurement.path / FOLDER)]
    return {outcome.module.identity: remapped(outcome.structure, remaps) for outcome in outcomes}


def analyse_modules(
    measurement: Measurement,
    wanted: Mapping[Module, Addresses],
    jobs: int | None,
    given: Sequence[Path] = (),
    *,
    whole: bool = False,
    reuse: bool = True,
    loops: bool = True,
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
        if stored and stored.covers(addresses) and stored.has_loops >= loops and _is_final(measurement, module, stored):
            outcomes.append(Outcome(module, stored, Provenance.STORED))
            continue
        addresses = stored.widened(addresses) if stored else addresses
        task = _Task(copies, addresses, loops or bool(stored and stored.has_loops), reuse, _input_bytes(copies))
        pending.append((task, stored))

    # The largest come first, so that no worker is left alone with one at the end.
    pending.sort(key=lambda item: -item[0].size)
    tasks = [task for task, _ in pending]
    results = track(parallel_map(_analyse, tasks, _workers_for(tasks, jobs)), "Reading binaries", len(tasks))
    for outcome, (task, stored) in zip(results, pending, strict=True):
        outcomes.append(_settle(measurement, task, outcome, stored))
    return outcomes


def _stored_path(measurement: Measurement, module: Module) -> Path:
    return measurement.path / FOLDER / f"{module.identity}{store.SUFFIX}"


def _load_stored(measurement: Measurement, module: Module) -> Structure | None:
    try:
        binary, structure = store.load(_stored_path(measurement, module))
    except (OSError, store.DamagedStructureError):
        return None
    return structure if binary.matches(module) else None


def _is_final(measurement: Measurement, module: Module, stored: Structure) -> bool:
    """Whether analysing the same addresses again would give nothing more."""
    if stored.warning:
        return False
    if stored.has_lines:
        return True
    stored_ns = _stored_path(measurement, module).stat().st_mtime_ns
    return not may_have_gained_lines(module.path, module.build_id, stored_ns)


def _workers_for(tasks: Sequence[_Task], jobs: int | None) -> int:
    seconds = sum(task.size / BYTES_PER_SECOND[task.addresses is None, task.loops] for task in tasks)
    return worker_count(jobs, len(tasks), seconds, max((task.size for task in tasks), default=0) * MEMORY_PER_FILE_BYTE)


def _input_bytes(copies: Sequence[Module]) -> int:
    """Roughly, how much there is to read: a binary, and its debug file as if that were compressed."""
    binary = next((os.path.getsize(copy.path) for copy in copies if os.path.isfile(copy.path)), 0)
    debug_file = separate_debug_file(copies[0].build_id)
    return binary + (debug_file.stat().st_size * DEBUG_COMPRESSION_RATIO if debug_file else 0)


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


def _analyse(task: _Task) -> Outcome:
    # Imported late: stored results need no reader of binaries.
    from hpcscope.structure.cache import recover_cached
    from hpcscope.structure.measured import open_module_or_copy

    problems = []
    for module in task.copies:
        try:
            binary, warning = open_module_or_copy(module)
            structure, was_cached = recover_cached(binary, task.addresses, loops=task.loops, use_cache=task.use_cache)
            structure = replace(structure, warning=structure.warning or warning)
            return Outcome(task.copies[0], structure, Provenance.CACHED if was_cached else Provenance.ANALYSED)
        except HpcscopeError as error:
            problems.append(str(error))
        except MemoryError:
            problems.append(f"{module.path} does not fit in memory, so its code has no names; try again with -j 1")
    return Outcome(task.copies[0], Structure(problem=problems[0]), Provenance.ANALYSED)


def _settle(measurement: Measurement, task: _Task, outcome: Outcome, stored: Structure | None) -> Outcome:
    module, structure = outcome.module, outcome.structure
    if structure.problem is None:
        path = _stored_path(measurement, module)
        try:
            path.parent.mkdir(exist_ok=True)
            store.save(path, store.Fingerprint.of(module), structure)
        except OSError as error:
            return outcome._replace(storage_error=error)
    elif stored:
        if not stored.covers(task.addresses):
            stored = replace(stored, warning=f"only code analysed earlier has names, because {structure.problem}")
        return Outcome(module, stored, Provenance.STORED)
    return outcome
