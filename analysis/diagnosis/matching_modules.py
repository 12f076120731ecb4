"""Finds the modules whose code cannot be matched by name, since it has none and was rebuilt."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.database.trees import NONE, follow

# The least shares of a run at which calls are compared, tried in turn. Smaller ones come and go with the samples.
COSTLY = (0.02, 0.05, 0.1)

_UNNAMED = re.compile(r"\+0x([0-9a-f]+)$")
_LIBRARY = re.compile(r"(?:-[\d.]+)?\.so(?:\.[\d.]+)?$")
_PROGRAM = ""


class Pool(NamedTuple):
    """The code of a module that counts as one function."""

    name: str
    is_whole: bool  # its named functions are in it too, since some run lacks their names
    ranks: dict[str, int]  # the unnamed functions that stay outside it, each known by its place among them


def offset_of(function: str) -> int | None:
    """Of a function without a name."""
    found = _UNNAMED.search(function)
    return int(found[1], 16) if found else None


def module_roles(databases: Sequence[Database]) -> list[list[str]]:
    """A library keeps its role through a change of version, and a program through a change of name."""
    names = [[os.path.basename(row.path) for row in database.modules] for database in databases]
    everywhere = set.intersection(*map(set, names))
    return [
        [_LIBRARY.sub(".so", name) if name in everywhere or _LIBRARY.search(name) else _PROGRAM for name in run]
        for run in names
    ]


class _Code(NamedTuple):
    """What one run has of one role."""

    run: int
    database: Database
    modules: list[int]
    offsets: dict[int, int]  # of its unnamed functions, by their rows
    has_names: bool

    @property
    def builds(self) -> frozenset[str]:
        rows = (self.database.modules[module] for module in self.modules)
        return frozenset(row.build_id or row.path for row in rows)

    @property
    def has_lines(self) -> bool:
        return any(self.database.modules[module].has_lines for module in self.modules)


def pooled_modules(databases: Sequence[Database]) -> list[dict[int, Pool]]:
    """For each run, by the module's row."""
    pools: list[dict[int, Pool]] = [{} for _ in databases]
    for codes in _code_by_role(databases):
        is_whole = any(code.has_lines or not code.offsets for code in codes) and not all(c.has_names for c in codes)
        is_rebuilt = len({code.builds for code in codes}) > 1
        if not is_whole and not (is_rebuilt and len({frozenset(code.offsets.values()) for code in codes}) > 1):
            continue
        for code, ranks in zip(codes, [{}] * len(codes) if is_whole else _ranks(codes), strict=True):
            for module in code.modules:
                name = os.path.basename(code.database.modules[module].path)
                pools[code.run][module] = Pool(f"{'all' if is_whole else 'unnamed'} code of {name}", is_whole, ranks)
    return pools


def _code_by_role(databases: Sequence[Database]) -> list[list[_Code]]:
    codes = defaultdict(list)
    for run, (database, roles) in enumerate(zip(databases, module_roles(databases), strict=True)):
        rows_of_role = defaultdict(list)
        for index, row in enumerate(database.functions):
            if row.module != NONE and not row.name.endswith("@plt"):
                rows_of_role[roles[row.module]].append(index)
        for role, rows in rows_of_role.items():
            offsets = {row: offset for row in rows if (offset := offset_of(database.functions[row].name)) is not None}
            modules = sorted({database.functions[row].module for row in rows})
            codes[role].append(_Code(run, database, modules, offsets, len(offsets) < len(rows)))
    return list(codes.values())


def _ranks(codes: list[_Code]) -> list[dict[str, int]]:
    """A rebuild keeps the order of functions. It is trusted if they then also call each other in the same way."""
    calls = [_calls(code) for code in codes]
    for least in COSTLY:
        rankings, graphs = [], set()
        for code, shares in zip(codes, calls, strict=True):
            costly = [call for call, share in shares.items() if share >= least]
            ranks = {
                row: rank for rank, row in enumerate(sorted({row for _, row in costly}, key=code.offsets.__getitem__))
            }
            rankings.append({code.database.functions[row].name: rank for row, rank in ranks.items()})
            graphs.add(frozenset((ranks.get(caller, NONE), ranks[callee]) for caller, callee in costly))
        if len(graphs) == 1:
            return rankings
    return [{}] * len(codes)


def _calls(code: _Code) -> dict[tuple[int, int], float]:
    """The share of the run under each pair of a caller and an unnamed function."""
    selection, contexts = select(code.database), code.database.contexts
    frames = np.flatnonzero(contexts.is_frame() & np.isin(contexts.function, list(code.offsets)))
    pairs = np.stack([follow(contexts.function, contexts.parent[frames]), contexts.function[frames]], axis=1)
    distinct, index = np.unique(pairs, axis=0, return_inverse=True)
    amounts = np.bincount(index.ravel(), selection.inclusive[frames], len(distinct)).tolist()
    return {
        (caller, callee): selection.share(amount)
        for (caller, callee), amount in zip(distinct.tolist(), amounts, strict=True)
    }
