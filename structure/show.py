"""`pystruct BINARY --show FUNCTION`: a function's loops and inlined calls, as a tree."""

import difflib
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpcscope.command import say
from hpcscope.errors import HpcscopeError, printable
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.model import SCALABLE, UNKNOWN, Addresses, ScopeKind, Structure
from hpcscope.structure.recover import recover, recover_some_loops

INDENT = "  "


def show_function(binary: Path, function: str, *, loops: bool) -> int:
    elf = ElfFile.open(str(binary))
    choose = functools.partial(_addresses_of, function=function, binary_name=binary.name)
    structure = recover_some_loops(elf, choose) if loops else recover(elf, None, loops=False)
    if structure.warning:
        say("pystruct", structure.warning)
    print(*map(printable, function_tree(structure, function, binary.name)), sep="\n")
    return 0


def _addresses_of(structure: Structure, function: str, binary_name: str) -> Addresses:
    """An address in every span of the functions of that name, and of those that it is inlined into."""
    outermost = _outermost(structure)
    wanted = np.zeros(len(outermost) + 1, bool)
    wanted[outermost[_rows_named(structure, function, binary_name)]] = True
    starts: Addresses = structure.starts[wanted[np.append(outermost, UNKNOWN)[structure.spans.scope]]]
    return starts


def function_tree(structure: Structure, function: str, binary_name: str) -> Iterator[str]:
    """One tree for each copy of the function, whether it is called or inlined."""
    scopes = structure.scopes
    children = defaultdict(list)
    lines = np.where(scopes.kind == ScopeKind.INLINED, scopes.call_line, scopes.line)
    for row in np.lexsort((scopes.kind, lines)).tolist():
        children[int(scopes.parent[row])].append(row)
    outermost = _outermost(structure)
    for top in _rows_named(structure, function, binary_name):
        pending = [(top, 0)]
        while pending:
            row, depth = pending.pop()
            caller = f" in {structure.names[scopes.name[outermost[row]]]}" if row == top != outermost[row] else ""
            yield INDENT * depth + _describe(structure, row) + caller
            pending += ((child, depth + 1) for child in reversed(children[row]))


def _outermost(structure: Structure) -> NDArray[np.intp]:
    parents = structure.scopes.parent
    rows = np.where(parents == UNKNOWN, np.arange(len(parents)), parents)
    while (rows[rows] != rows).any():
        rows = rows[rows]
    return rows


def _rows_named(structure: Structure, function: str, binary_name: str) -> list[int]:
    """Namespaces and template arguments may be left out, unless another function has exactly that name."""
    scopes = structure.scopes
    rows = np.flatnonzero(scopes.kind != ScopeKind.LOOP).tolist()
    names = [structure.names[name] for name in scopes.name[rows].tolist()]
    shortened = re.compile(rf"(?:.*::)?{re.escape(function)}(?:<.*>)?")
    matching = {function} if function in names else set(filter(shortened.fullmatch, set(names)))
    if not matching:
        similar = difflib.get_close_matches(function, set(names), 1)
        remedy = f"did you mean '{similar[0]}'?" if similar else "name one as pyprof prints it"
        raise HpcscopeError(f"{binary_name} has no function named '{function}'; {remedy}")
    return [row for row, name in zip(rows, names, strict=True) if name in matching]


def _describe(structure: Structure, row: int) -> str:
    scopes = structure.scopes
    name = structure.names[scopes.name[row]]
    if scopes.kind[row] == ScopeKind.LOOP:
        bits = scopes.vector_bits[row]
        return f"{name}  {'scalable vectors' if bits == SCALABLE else f'{bits}-bit vectors' if bits else 'scalar'}"
    is_inlined = scopes.kind[row] == ScopeKind.INLINED
    file, line = (scopes.call_file[row], scopes.call_line[row]) if is_inlined else (scopes.file[row], scopes.line[row])
    where = f" at {os.path.basename(structure.files[file])}:{line}" if file != UNKNOWN and line else ""
    return f"{name}  inlined{where}" if is_inlined else name + (where and f"  defined{where}")
