"""What pystruct does with a measurement directory or a whole binary, and its account of that."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hpcscope.command import say
from hpcscope.errors import HpcscopeError, printable
from hpcscope.progress import track
from hpcscope.runtime.arrays import sorted_unique
from hpcscope.runtime.measurement import Measurement, open_measurement
from hpcscope.runtime.model import Module
from hpcscope.runtime.reader import sampled_addresses
from hpcscope.structure import store
from hpcscope.structure.model import Addresses, ScopeKind, Structure
from hpcscope.structure.modules import FOLDER, Outcome, Provenance, analyse_modules
from hpcscope.structure.remap import Remap, remapped, save_remaps
from hpcscope.workers import parallel_map, worker_count

COMMAND = "pystruct"
SECONDS_PER_PROCESS_FILE = 0.005
MAX_LISTED_MODULES = 20


def analyse_measurement(
    path: Path, jobs: int | None, remaps: Sequence[Remap], *, whole: bool, reuse: bool, loops: bool
) -> int:
    measurement = open_measurement(path)
    wanted = _sampled(measurement, jobs)
    outcomes = analyse_modules(measurement, wanted, jobs, whole=whole, reuse=reuse, loops=loops)
    for outcome in outcomes:
        if trouble := outcome.structure.problem or outcome.structure.warning:
            say(COMMAND, trouble)
    errors = [outcome.storage_error for outcome in outcomes if outcome.storage_error]
    try:
        save_remaps(path / FOLDER, remaps)
    except OSError as error:
        errors.append(error)
    if errors:
        raise HpcscopeError(
            f"cannot store results in {path / FOLDER} ({errors[0].strerror}); "
            "make it writable, or just run pyprof, which does not need them stored"
        )
    outcomes.sort(key=lambda outcome: (-len(wanted[outcome.module]), outcome.module.name))
    print(*map(printable, _account(path, outcomes)), sep="\n")
    return 0


def analyse_binary(binary: Path, output: Path | None, remaps: Sequence[Remap], *, reuse: bool, loops: bool) -> int:
    # Imported late: a measurement whose results are stored reads no binary.
    from hpcscope.structure.cache import recover_cached
    from hpcscope.structure.elf import ElfFile
    from hpcscope.structure.measured import fingerprint_of

    elf = ElfFile.open(str(binary))
    output = checked_output(output, binary.name)
    structure = remapped(recover_cached(elf, None, loops=loops, use_cache=reuse).structure, remaps)
    if structure.warning:
        say(COMMAND, structure.warning)
    write(output, fingerprint_of(elf), structure)
    print(printable(f"{binary.name}: {findings(structure)}"))
    print(printable(f"Wrote {output}, which pyprof takes with -S."))
    return 0


def checked_output(chosen: Path | None, binary_name: str) -> Path:
    output = chosen or Path(binary_name + store.SUFFIX)
    if output.exists() and not store.is_replaceable(output):
        raise HpcscopeError(f"{output} exists and is not a structure file; name another file with -o")
    return output


def write(output: Path, binary: store.Fingerprint, structure: Structure) -> None:
    try:
        store.save(output, binary, structure)
    except OSError as error:
        raise HpcscopeError(f"cannot write {output} ({error.strerror}); name another file with -o") from None


def _sampled(measurement: Measurement, jobs: int | None) -> dict[Module, Addresses]:
    files = measurement.process_files()
    workers = worker_count(jobs, len(files), len(files) * SECONDS_PER_PROCESS_FILE)
    wanted: dict[Module, Addresses] = defaultdict(sorted_unique)
    for sampled in track(parallel_map(sampled_addresses, files, workers), "Reading processes", len(files)):
        for module, addresses in sampled.items():
            wanted[module] = sorted_unique(wanted[module], addresses)
    return dict(wanted)


def _account(path: Path, outcomes: list[Outcome]) -> list[str]:
    if not outcomes:
        return [f"{path} holds no samples in any binary, so there is nothing to analyse."]
    lines = listing([(outcome.module.name, findings(outcome.structure)) for outcome in outcomes])
    usable = [outcome for outcome in outcomes if not outcome.structure.problem]
    reused = sum(outcome.provenance is Provenance.STORED for outcome in usable)
    cached = sum(outcome.provenance is Provenance.CACHED for outcome in usable)
    analysed = f"{len(usable) - reused} analysed" + (f" ({cached} from the cache)" if cached else "")
    with_lines = sum(outcome.structure.has_lines for outcome in usable)
    lines.append(
        f"{count(len(outcomes), 'module')}: {analysed}, {reused} up to date, "
        f"{with_lines} with source lines. Results are in {path / FOLDER}."
    )
    return lines


def listing(rows: list[tuple[str, str]]) -> list[str]:
    """The first of these names of binaries, each with what was found in it."""
    listed = rows[:MAX_LISTED_MODULES]
    width = max(len(name) for name, _ in listed)
    rest = [f"... and {len(rows) - len(listed)} more"] if len(rows) > len(listed) else []
    return [*(f"{name:{width}}  {found}" for name, found in listed), *rest]


def findings(structure: Structure) -> str:
    if structure.problem:
        return "not analysed"
    counts = np.bincount(structure.scopes.kind, minlength=len(ScopeKind)).tolist()
    functions, inlined = count(counts[ScopeKind.FUNCTION], "function"), counts[ScopeKind.INLINED]
    loops = [count(counts[ScopeKind.LOOP], "loop")] if structure.has_loops else []
    if not structure.has_lines:
        return ", ".join([functions, *loops, "no source lines"])
    return ", ".join([functions, count(inlined, "inlined call"), *loops, "source lines"])


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
