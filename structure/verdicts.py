"""Judges a binary's functions by the filter of a run. shim/calls/verdicts.c has this run when it first meets one."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.errors import HpcscopeError
from hpcscope.runtime import records
from hpcscope.runtime.directory import FILTER_RULES
from hpcscope.runtime.filters import FILES, Filter, read_filter
from hpcscope.structure.companions import open_debug_file
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.model import UNKNOWN, Structure
from hpcscope.structure.plt import find_stubs
from hpcscope.structure.recover import recover
from hpcscope.structure.signatures import signatures, whatever_they_return
from hpcscope.structure.symbols import Symbols


class Verdict(NamedTuple):
    address: int
    name: str
    line: int
    is_excluded: bool


def judge(elf: ElfFile, rules: Filter) -> tuple[list[Verdict], int]:
    """By ascending address; and how well the rules could be applied."""
    files = [elf, *_debug_file(elf)]
    spellings = defaultdict(set)
    for address, symbol in Symbols(files).spellings():
        # Without a version, or what link-time optimisation adds to a static function's name.
        spellings[address].add(symbol.partition("@")[0].partition(".")[0] or symbol)
    # In an executable that is not position-independent, a library's function has the address of its stub.
    for stub in find_stubs(elf):
        spellings[stub.start].add(os.fsdecode(stub.symbol))
    addresses = np.array(sorted(spellings), np.uint64)
    structure = recover(elf, addresses, loops=False)
    rules, verdicts = whatever_they_return(rules), []
    has_parameters = any(rule.has_parameters for rule in rules.rules)
    for address, scope in zip(addresses.tolist(), structure.locate(addresses).scope.tolist(), strict=True):
        if scope != UNKNOWN:
            (name, file, line), symbols = _definition(structure, scope), spellings[address]
            spelled = {one for symbol in symbols for one in signatures(symbol)} if has_parameters else set()
            is_excluded = _excludes(rules, name.removesuffix("@plt"), file, symbols, spelled)
            verdicts.append(Verdict(address, name, line, is_excluded))
    if not any(section.type == "SHT_SYMTAB" for file in files for section in file.sections):
        return verdicts, records.constant("VERDICTS_WITHOUT_NAMES")
    lacks_files = not structure.has_lines and any(rule.block == FILES for rule in rules.rules)
    return verdicts, records.constant("VERDICTS_WITHOUT_FILES" if lacks_files else "VERDICTS_WHOLE")


def _debug_file(elf: ElfFile) -> list[ElfFile]:
    try:
        return list(filter(None, [open_debug_file(elf)]))
    except (HpcscopeError, OSError):
        return []


def _definition(structure: Structure, scope: int) -> tuple[str, str, int]:
    """As the database will have them, so that `pyprof score` comes to the same verdict."""
    scopes = structure.scopes
    while scopes.parent[scope] != UNKNOWN:
        scope = scopes.parent[scope]
    file = scopes.file[scope]
    return (
        structure.names[scopes.name[scope]],
        "" if file == UNKNOWN else structure.files[file],
        int(scopes.line[scope]),
    )


def _excludes(rules: Filter, name: str, file: str, symbols: Iterable[str], spelled: set[str]) -> bool:
    """A function may have several symbols, as constructors do. A rule for any of them counts."""
    verdicts = {rules.excludes(name, symbol, file, spelled) for symbol in symbols}
    return verdicts.pop() if len(verdicts) == 1 else not rules.excludes(name, None, file, spelled)


def main() -> None:
    """Takes a binary, the build id that it has in memory, and the file to fill in."""
    binary, build_id, answer = sys.argv[1:]
    folder = Path(answer).parent
    try:
        elf = ElfFile.open(binary)
        if build_id and elf.build_id != build_id:
            raise HpcscopeError("it was replaced after it was loaded")
        verdicts, ending = judge(elf, read_filter(folder / FILTER_RULES))
    except (HpcscopeError, OSError, MemoryError) as error:
        sys.exit(f"{binary}: {str(error) or 'out of memory'}")
    # The ending comes only once the rest is there for other hosts to read.
    for words in ([one.address for one in verdicts if one.is_excluded], [ending]):
        with open(answer, "ab") as file:
            file.write(np.array(words, "<u8").tobytes())
