"""Comes to the verdicts on a run's functions that `pyrun --filter` would come to."""

from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ModuleRow
from hpcscope.analysis.database.trees import NONE
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.filters import Filter
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.model import UNKNOWN
from hpcscope.structure.recover import recover
from hpcscope.structure.verdicts import judge


def excluded_functions(database: Database, rules: Filter, functions: Sequence[int]) -> list[bool]:
    rows = [database.functions[function] for function in functions]
    files = [*(row.path for row in database.files), ""]  # the last is for NONE
    # The database has all that other rules look at.
    modules = {row.module for row in rows} - {NONE} if any(rule.mangled for rule in rules.rules) else set()
    by_symbol = {module: _excluded_in(database.modules[module], rules) for module in sorted(modules)}
    return [
        (row.name, row.line) in by_symbol[row.module]
        if row.module in by_symbol
        else rules.excludes(row.name.removesuffix("@plt"), None, files[row.file])
        for row in rows
    ]


def _excluded_in(module: ModuleRow, rules: Filter) -> set[tuple[str, int]]:
    """Names, each with the line that tells it from its overloads."""
    try:
        elf = ElfFile.open(module.path)
    except (HpcscopeError, OSError):
        elf = None
    if elf is None or elf.build_id != module.build_id:
        raise HpcscopeError(
            f"MANGLED rules need the symbols of {module.path}, which is gone or has changed; "
            "score the run where that file is, or write the rules with readable names"
        )
    addresses = np.array(judge(elf, rules)[0], np.uint64)
    structure = recover(elf, addresses, loops=False)
    scopes, scope = structure.scopes, structure.locate(addresses).scope
    scope = scope[scope != UNKNOWN]
    while (is_inlined := scopes.parent[scope] != UNKNOWN).any():
        scope = np.where(is_inlined, scopes.parent[scope], scope)
    names = (structure.names[name] for name in scopes.name[scope].tolist())
    return set(zip(names, scopes.line[scope].tolist(), strict=True))
