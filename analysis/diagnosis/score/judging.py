"""Comes to the verdicts on a run's functions that `pyrun --filter` would come to."""

from collections import defaultdict
from collections.abc import Sequence

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ModuleRow
from hpcscope.analysis.database.trees import NONE
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.filters import Filter
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.verdicts import judge


class Judge:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.notes: list[str] = []  # on the verdicts so far

    def __call__(self, rules: Filter, functions: Sequence[int]) -> list[bool]:
        database = self._database
        rows = [database.functions[function] for function in functions]
        files = [*(row.path for row in database.files), ""]  # the last is for NONE
        # The database has all that other rules look at.
        needs_symbols = any(rule.mangled or rule.has_parameters for rule in rules.rules)
        modules = {row.module for row in rows} - {NONE} if needs_symbols else set()
        by_symbol = {module: _verdicts_in(database.modules[module], rules) for module in sorted(modules)}
        verdicts = [
            by_symbol.get(row.module, {}).get((row.name, row.line))
            or {rules.excludes(row.name.removesuffix("@plt"), None, files[row.file])}
            for row in rows
        ]
        divided = [row.name for row, own in zip(rows, verdicts, strict=True) if len(own) > 1]
        if divided and not self.notes:
            self.notes.append(
                "the filter excludes only some of the functions that share a name and a line, such as "
                f"{divided[0]}; the run does not tell them apart, so all count as kept and the trace may be smaller"
            )
        return [all(own) for own in verdicts]


def _verdicts_in(module: ModuleRow, rules: Filter) -> dict[tuple[str, int], set[bool]]:
    """By name, and the line that tells a function from its overloads."""
    try:
        elf = ElfFile.open(module.path)
    except (HpcscopeError, OSError):
        elf = None
    if elf is None or elf.build_id != module.build_id:
        raise HpcscopeError(
            f"rules that are MANGLED or have parameters need the symbols of {module.path}, which is gone or has "
            "changed; score the run where that file is, or write the rules with the names that the reports show"
        )
    found = defaultdict(set)
    for verdict in judge(elf, rules)[0]:
        found[verdict.name, verdict.line].add(verdict.is_excluded)
    return found
