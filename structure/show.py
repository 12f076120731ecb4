"""`pystruct BINARY --show FUNCTION`: a function's loops and inlined calls, as a tree."""

import difflib
import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpcscope.command import say
from hpcscope.errors import HpcscopeError, printable
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.magic import HOST_SECTIONS
from hpcscope.structure.model import UNKNOWN, Addresses, ScopeKind, Structure, describe_vectors
from hpcscope.structure.names import readable
from hpcscope.structure.recover import recover, recover_some_loops
from hpcscope.structure.regions import host_of
from hpcscope.structure.remap import Remap, remapped

INDENT = "  "


def show_function(binary: Path, function: str, remaps: Sequence[Remap], *, loops: bool) -> int:
    elf = ElfFile.open(str(binary))
    if any(map(elf.section, HOST_SECTIONS)):
        say("pystruct", f"only the host's code of {binary} is searched; choose GPU code with --list-gpu and --gpu")
    choose = functools.partial(_addresses_of, function=function, binary_name=binary.name)
    structure = recover_some_loops(elf, choose) if loops else recover(elf, None, loops=False)
    if structure.warning:
        say("pystruct", structure.warning)
    return print_trees(remapped(structure, remaps), function, binary.name)


def print_trees(structure: Structure, function: str, binary_name: str) -> int:
    """One for each copy of the function, whether it is called or inlined. Clones that look alike share one."""
    for tree in dict.fromkeys(_trees(structure, _rows_named(structure, function, binary_name))):
        print(*map(printable, tree), sep="\n")
    return 0


def _addresses_of(structure: Structure, function: str, binary_name: str) -> Addresses:
    """An address in every span of the functions of that name, and of those that it is inlined into."""
    outermost = _outermost(structure)
    wanted = np.zeros(len(outermost) + 1, bool)
    wanted[outermost[_rows_named(structure, function, binary_name)]] = True
    starts: Addresses = structure.starts[wanted[np.append(outermost, UNKNOWN)[structure.spans.scope]]]
    return starts


def _trees(structure: Structure, tops: list[int]) -> Iterator[tuple[str, ...]]:
    scopes = structure.scopes
    children = defaultdict(list)
    lines = np.where(scopes.kind == ScopeKind.INLINED, scopes.call_line, scopes.line)
    for row in np.lexsort((scopes.kind, lines)).tolist():
        children[int(scopes.parent[row])].append(row)
    outermost = _outermost(structure)
    seen: set[int] = set()
    for top in (row for row in tops if row not in seen):
        caller = "" if top == outermost[top] else f" in {structure.names[scopes.name[outermost[top]]]}"
        tree = [_describe(structure, top, str) + caller]
        pending = [(child, 1) for child in reversed(children[top])]
        while pending:
            row, depth = pending.pop()
            seen.add(row)
            tree.append(INDENT * depth + _describe(structure, row, os.path.basename))
            pending += ((child, depth + 1) for child in reversed(children[row]))
        yield tuple(tree)


def _outermost(structure: Structure) -> NDArray[np.intp]:
    parents = structure.scopes.parent
    rows = np.where(parents == UNKNOWN, np.arange(len(parents)), parents)
    while (rows[rows] != rows).any():
        rows = rows[rows]
    return rows


def _rows_named(structure: Structure, function: str, binary_name: str) -> list[int]:
    """Those of its OpenMP regions too."""
    scopes = structure.scopes
    rows = np.flatnonzero(scopes.kind != ScopeKind.LOOP).tolist()
    names = [structure.names[name] for name in scopes.name[rows].tolist()]
    known = {*names, *map(host_of, names)}
    spellings = dict.fromkeys([function, readable(function), function.rpartition("(")[0], function.lower()])
    matching = next(filter(None, (_matching(spelling, known) for spelling in spellings if spelling)), None)
    if not matching:
        similar = difflib.get_close_matches(function, known, 1)
        remedy = f"did you mean '{similar[0]}'?" if similar else "name one as pyprof prints it"
        raise HpcscopeError(f"{binary_name} has no function named '{function}'; {remedy}")
    return [row for row, name in zip(rows, names, strict=True) if name in matching or host_of(name) in matching]


def _matching(function: str, names: set[str]) -> set[str]:
    """Namespaces and template arguments may be left out, unless another function has exactly that name."""
    shortened = re.compile(rf"(?:.*::)?{re.escape(function)}(?:<.*>)?")
    return {function} if function in names else set(filter(shortened.fullmatch, names))


def _describe(structure: Structure, row: int, spell_path: Callable[[str], str]) -> str:
    scopes = structure.scopes
    name = structure.names[scopes.name[row]]
    if scopes.kind[row] == ScopeKind.LOOP:
        return f"{name}  {describe_vectors(scopes.vector_bits[row])}"
    is_inlined = scopes.kind[row] == ScopeKind.INLINED
    file, line = (scopes.call_file[row], scopes.call_line[row]) if is_inlined else (scopes.file[row], scopes.line[row])
    where = f" at {spell_path(structure.files[file])}:{line}" if file != UNKNOWN and line else ""
    return f"{name}  inlined{where}" if is_inlined else name + (where and f"  defined{where}")
