"""Joins what the symbols, the unwind tables and the DWARF of one binary say into its Structure."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.arrays import run_starts, sorted_unique
from hpcscope.structure.companions import open_debug_file
from hpcscope.structure.decoder import Decoder
from hpcscope.structure.dwarf import Declarations, cause_of, open_decoder, shortfall
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.functions import NO_FUNCTION, Functions
from hpcscope.structure.loops.machine import Function, MachineCode
from hpcscope.structure.loops.placement import place_loops
from hpcscope.structure.loops.sourcemap import LineDetails
from hpcscope.structure.model import UNKNOWN, Addresses, Column, Located, ScopeKind, Scopes, Structure, pick
from hpcscope.structure.names import as_text
from hpcscope.structure.narrow import narrowed
from hpcscope.structure.regions import region_of, shown_name


class _Definition(NamedTuple):
    name: str
    file: int = UNKNOWN
    line: int = 0


class _Sources(NamedTuple):
    functions: Functions
    decoder: Decoder
    warning: str | None = None


def recover(elf: ElfFile, addresses: Addresses | None, *, loops: bool = True) -> Structure:
    """The structure at these addresses, or of the whole binary."""
    sources = _open_sources(elf)
    looping: Iterable[Function] = MachineCode(elf, sources.functions).functions_at(addresses) if loops else ()
    if addresses is None:
        points = _all_boundaries(sources)
    else:
        # Naming a loop takes the lines of all its code, sampled or not.
        looping = list(looping)
        points = sorted_unique(addresses, *(function.instructions for function in looping))
    structure, details = _without_loops(elf, sources, points)
    if loops:
        structure = place_loops(structure, (function.graph for function in looping), _module_name(elf), details)
    return structure if addresses is None else narrowed(structure, sorted_unique(addresses))


def recover_some_loops(elf: ElfFile, choose: Callable[[Structure], Addresses]) -> Structure:
    """The whole binary, with loops only in the functions at the addresses that are chosen from its structure."""
    sources = _open_sources(elf)
    structure, details = _without_loops(elf, sources, _all_boundaries(sources))
    looping = MachineCode(elf, sources.functions).functions_at(choose(structure))
    return place_loops(structure, (function.graph for function in looping), _module_name(elf), details)


def _all_boundaries(sources: _Sources) -> Addresses:
    """Nothing changes between two boundaries, so a whole binary is just a longer list of addresses."""
    return sorted_unique(sources.functions.boundaries(), sources.decoder.boundaries())


def _without_loops(elf: ElfFile, sources: _Sources, points: Addresses) -> tuple[Structure, LineDetails]:
    """What holds at each of the points is taken to hold up to the next."""
    functions, decoder, warning = sources
    locations, dwarf_scopes = decoder.locate(points)

    undescribed = locations["scope"] == UNKNOWN
    starts = functions.starts_of(points[undescribed])
    plain_functions = sorted_unique(starts[starts != NO_FUNCTION])
    plain_rows = len(dwarf_scopes) + plain_functions.searchsorted(starts)
    locations["scope"][undescribed] = np.where(starts == NO_FUNCTION, UNKNOWN, plain_rows)

    definitions, definition_rows = _Namer(elf, functions, decoder).define(dwarf_scopes, plain_functions)
    names, name_indices = _intern(definition.name for definition in definitions)
    files, file_indices = _intern(decoder.files())

    def per_scope(values: Iterable[int]) -> Column:
        return np.fromiter(values, np.int32)[definition_rows]

    def padded(field: str, for_plain_functions: int) -> Column:
        return np.append(dwarf_scopes[field], np.full(len(plain_functions), for_plain_functions, np.int32))

    parent = padded("parent", UNKNOWN)
    scopes = Scopes(
        parent=parent,
        kind=np.where(parent == UNKNOWN, ScopeKind.FUNCTION, ScopeKind.INLINED).astype(np.int32),
        name=name_indices[definition_rows],
        file=pick(file_indices, per_scope(definition.file for definition in definitions)),
        line=per_scope(definition.line for definition in definitions),
        call_file=pick(file_indices, padded("call_file", UNKNOWN)),
        call_line=padded("call_line", 0),
        vector_bits=np.zeros(len(parent), np.int32),
    )
    located = Located(locations["scope"], pick(file_indices, locations["file"]), locations["line"])
    changes = np.flatnonzero(run_starts(*located))
    warning = shortfall(elf, decoder) or warning
    structure = Structure(
        names, files, scopes, points[changes], located.pick(changes), has_lines=decoder.has_lines, warning=warning
    )
    opening = locations["opening_line"]
    is_codeless = run_starts(*located, opening) & (opening != located.line)
    codeless = np.where(is_codeless, opening, 0)
    return structure, LineDetails(points, codeless, locations["column"], locations["leftmost_column"])


def _open_sources(elf: ElfFile) -> _Sources:
    """Debug information that cannot be read costs the lines, but not the functions."""
    try:
        debug_file = open_debug_file(elf)
        return _Sources(Functions(elf, [debug_file] if debug_file else []), open_decoder(elf, debug_file))
    except (HpcscopeError, OSError) as error:
        cause = cause_of(error)
        return _Sources(Functions(elf, []), Decoder({}, 0, 0), f"{os.path.basename(elf.path)} has no lines: {cause}")


def _module_name(elf: ElfFile) -> str:
    return as_text(os.fsencode(os.path.basename(elf.path)))


class _Namer:
    def __init__(self, elf: ElfFile, functions: Functions, decoder: Decoder) -> None:
        self._module_name = _module_name(elf)
        self._functions = functions
        self._decoder = decoder
        self._declarations = Declarations(decoder)

    def define(
        self, dwarf_scopes: NDArray[np.void], plain_functions: Addresses
    ) -> tuple[list[_Definition], NDArray[np.intp]]:
        """The distinct definitions, and which of them belongs to each DWARF scope and then each plain function."""
        # The top bit keeps a function apart from inlined copies that refer to the same entry.
        keys = dwarf_scopes["declaration"] | (dwarf_scopes["parent"] == UNKNOWN).astype(np.uint64) << np.uint64(63)
        _, examples, rows = np.unique(keys, return_index=True, return_inverse=True)
        scopes = dwarf_scopes[examples]
        symbol_starts = np.where(scopes["parent"] == UNKNOWN, self._functions.starts_of(scopes["entry"]), NO_FUNCTION)
        columns = scopes["declaration"].tolist(), scopes["entry"].tolist(), symbol_starts.tolist()
        definitions = [*map(self._declared, *columns), *map(self._plain, plain_functions.tolist())]

        # What the compiler made up, such as an OpenMP body, is declared nowhere. Its first instruction has a line.
        functions = np.flatnonzero(scopes["parent"] == UNKNOWN).tolist()
        unplaced = {int(scopes["entry"][row]): row for row in functions if definitions[row].file == UNKNOWN}
        entries = sorted(unplaced)
        for entry, first in zip(entries, self._decoder.locate(np.array(entries, np.uint64))[0], strict=True):
            row = unplaced[entry]
            definitions[row] = definitions[row]._replace(file=int(first["file"]), line=int(first["opening_line"]))
        for row, (name, file, line) in enumerate(definitions):
            if region_of(name):
                definitions[row] = _Definition(shown_name(name, self._decoder.path_of(file), line), file, line)
        return definitions, np.append(rows, len(scopes) + np.arange(len(plain_functions)))

    def _declared(self, offset: int, entry: int, symbol_start: int) -> _Definition:
        declaration = self._declarations[offset]
        symbol = self._functions.name_at(symbol_start) if symbol_start != NO_FUNCTION else None
        # Symbols know the public alias and the full C++ name. Outside modules, Fortran's are `solve_` or `MAIN__`.
        preferred = None if declaration.is_fortran and "::" not in (symbol or "") else symbol
        name = preferred or self._declarations.name_of(declaration) or symbol or self._nameless(entry)
        name, line = self._declarations.hosted(offset, name)
        return _Definition(name, declaration.file, line)

    def _plain(self, start: int) -> _Definition:
        return _Definition(self._functions.name_at(start) or self._nameless(start))

    def _nameless(self, start: int) -> str:
        return f"{self._module_name}+{start:#x}"


def _intern(strings: Iterable[str]) -> tuple[list[str], Column]:
    indices: dict[str, int] = {}
    column = np.fromiter((indices.setdefault(string, len(indices)) for string in strings), np.int32)
    return list(indices), column
