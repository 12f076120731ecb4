"""What pystruct does with GPU binaries, and its account of that."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from hpcscope.command import say
from hpcscope.errors import HpcscopeError, printable
from hpcscope.structure import lookup
from hpcscope.structure.actions import COMMAND, checked_output, count, findings, listing, write
from hpcscope.structure.gpu import addresses
from hpcscope.structure.gpu.batch import analyse_all
from hpcscope.structure.gpu.containers import GpuBinary, find_binaries
from hpcscope.structure.gpu.files import CodeObject, Cubin, source_name
from hpcscope.structure.model import UNKNOWN, ScopeKind, Structure


def binaries_of(path: Path) -> list[GpuBinary]:
    binaries, damage = find_binaries(path)
    if damage and not binaries:
        raise HpcscopeError(damage)
    if damage:
        say(COMMAND, damage)
    return binaries


def required_binaries(path: Path) -> list[GpuBinary]:
    if binaries := binaries_of(path):
        return binaries
    raise HpcscopeError(
        f"{path} holds no machine code for a GPU; PTX is not read, so build for a real GPU, as with `nvcc -arch=sm_90`"
    )


def choose(path: Path, binaries: list[GpuBinary], choice: str | None) -> Cubin | CodeObject:
    """The binary with this number or architecture, or the only one."""
    chosen = [one for number, one in enumerate(binaries) if choice in (None, str(number), one.architecture)]
    if len(chosen) == 1:
        return chosen[0].open()
    held = count(len(chosen), "GPU binary", "GPU binaries") + ("" if choice is None else f" that match '{choice}'")
    raise HpcscopeError(f"{path} holds {held}; see them with --list-gpu, and choose one with --gpu NUMBER")


def list_binaries(binaries: list[GpuBinary]) -> int:
    print(f"{'Number':>6}  {'Target':8}  {'Bytes':>11}  {'Packing':7}  Kernels")
    for number, binary in enumerate(binaries):
        try:
            kernels = ", ".join(source_name(one.symbol) for one in binary.open().functions() if one.is_kernel)
        except HpcscopeError as error:
            say(COMMAND, str(error))
            kernels = "?"
        row = f"{number:6}  {binary.architecture:8}  {binary.size:11,}  {binary.compression.value:7}  {kernels}"
        print(printable(row.rstrip()))
    return 0


def look_up(binary: Cubin | CodeObject, structure: Structure) -> int:
    data = sys.stdin.buffer.read() if sys.stdin else b""
    asked = addresses.parse_addresses(binary, data) if isinstance(binary, Cubin) else lookup.parse_addresses(data)
    sys.stdout.writelines(lookup.answers(structure, *asked))
    return 0


def print_calls(structure: Structure) -> int:
    for line in dict.fromkeys(_call_lines(structure)):
        print(printable(line))
    return 0 if structure.has_loops else 1


def _call_lines(structure: Structure) -> Iterator[str]:
    scopes = structure.scopes
    located = structure.locate(np.array([call.site for call in structure.calls], np.uint64))
    for call, scope, file, line in zip(structure.calls, *located, strict=True):
        while scope != UNKNOWN and scopes.kind[scope] != ScopeKind.FUNCTION:
            scope = scopes.parent[scope]
        caller = f"{call.site:#x}" if scope == UNKNOWN else structure.names[scopes.name[scope]]
        place = "" if file == UNKNOWN else f" at {structure.files[file]}:{line}"
        yield f"{caller} -> {call.callee or '<indirect>'}{place}"


def write_structure(binary: Cubin | CodeObject, structure: Structure, output: Path | None) -> int:
    fingerprint = binary.fingerprint()
    output = checked_output(output, fingerprint.name.replace("[", ".").replace("]", ""))
    write(output, fingerprint, structure)
    print(printable(f"{fingerprint.name}: {_findings(structure)}"))
    print(printable(f"Wrote {output}."))
    return 0


def usable_binaries(paths: list[Path], find: Callable[[Path], list[GpuBinary]]) -> Iterator[GpuBinary]:
    """A file that cannot be used gets a message, and is skipped."""
    for path in paths:
        try:
            yield from find(path)
        except HpcscopeError as error:
            say(COMMAND, str(error))
        except OSError as error:
            say(COMMAND, f"{path} cannot be read ({error.strerror}); make it readable")


def analyse_into(
    folder: Path, found: Iterable[GpuBinary], jobs: int | None, gpucfg: bool | None, *, reuse: bool
) -> int:
    """Returns how many of the binaries could be used."""
    binaries = list(found)
    if not binaries:
        return 0
    troubles: dict[str, None] = {}
    rows = []
    usable = reused = with_lines = 0
    for (structure, was_stored, _), binary in zip(
        analyse_all(binaries, folder, jobs, gpucfg, reuse=reuse), binaries, strict=True
    ):
        if trouble := structure.problem or structure.warning:
            troubles[trouble] = None
        rows.append((f"{Path(binary.name).name} ({binary.architecture})", _findings(structure)))
        usable += not structure.problem
        reused += was_stored
        with_lines += structure.has_lines
    for trouble in troubles:
        say(COMMAND, trouble)
    lines = listing(rows)
    lines.append(
        f"{count(len(rows), 'GPU binary', 'GPU binaries')}: {usable - reused} analysed, {reused} up to date, "
        f"{with_lines} with source lines. Results are in {folder}."
    )
    print(*map(printable, lines), sep="\n")
    return usable


def _findings(structure: Structure) -> str:
    if structure.problem:
        return findings(structure)
    advice = "" if structure.has_lines else " (nvcc needs -lineinfo, hipcc -g)"
    return f"{count(len(structure.kernels), 'kernel')} among {findings(structure)}{advice}"
