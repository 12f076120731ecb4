"""Finds the modules whose code cannot be matched function by function, since it has no names and was rebuilt."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.trees import NONE

_UNNAMED = re.compile(r"\+0x[0-9a-f]+$")
_LIBRARY = re.compile(r"(?:-[\d.]+)?\.so(?:\.[\d.]+)?$")
_PROGRAM = ""


class Pool(NamedTuple):
    role: str  # the same in all runs
    name: str
    is_whole: bool  # its named functions are in it too, since some run lacks their names


def is_unnamed(function: str) -> bool:
    return _UNNAMED.search(function) is not None


def module_roles(databases: Sequence[Database]) -> list[list[str]]:
    """A library keeps its role through a change of version, and a program through a change of name."""
    names = [[os.path.basename(row.path) for row in database.modules] for database in databases]
    everywhere = set.intersection(*map(set, names))
    return [
        [_LIBRARY.sub(".so", name) if name in everywhere or _LIBRARY.search(name) else _PROGRAM for name in run]
        for run in names
    ]


def pooled_modules(databases: Sequence[Database]) -> list[dict[int, Pool]]:
    """For each run, by the module's row."""
    roles = module_roles(databases)
    builds: dict[str, set[frozenset[str]]] = defaultdict(set)
    offsets: dict[str, set[frozenset[str]]] = defaultdict(set)
    named, stripped = set(), set()
    for database, own_roles in zip(databases, roles, strict=True):
        names, own_builds = defaultdict(list), defaultdict(set)
        for row in database.functions:
            if row.module != NONE:
                module = database.modules[row.module]
                own_builds[own_roles[row.module]].add(module.build_id or module.path)
                if not row.name.endswith("@plt"):
                    names[own_roles[row.module]].append(row.name)
        for role, found in names.items():
            unnamed = frozenset(name.rpartition("+")[2] for name in found if is_unnamed(name))
            builds[role].add(frozenset(own_builds[role]))
            offsets[role].add(unnamed)
            if not unnamed:
                named.add(role)
            elif all(map(is_unnamed, found)):
                stripped.add(role)
        for module, role in zip(database.modules, own_roles, strict=True):
            if module.has_lines:
                named.add(role)

    def pool(role: str, path: str) -> Pool | None:
        if role in named and role in stripped:
            return Pool(role, f"all code of {os.path.basename(path)}", is_whole=True)
        if len(builds[role]) > 1 and len(offsets[role]) > 1:
            return Pool(role, f"unnamed code of {os.path.basename(path)}", is_whole=False)
        return None

    return [
        {index: found for index, role in enumerate(own_roles) if (found := pool(role, database.modules[index].path))}
        for database, own_roles in zip(databases, roles, strict=True)
    ]
