"""Joins what the symbols, the unwind tables and the DWARF of one binary say into its Structure."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.structure.arrays import run_starts, sorted_unique
from hpcscope.structure.debugfiles import separate_debug_file
from hpcscope.structure.decoder import Decoder
from hpcscope.structure.dwarf import Declarations, has_dwarf, open_decoder
from hpcscope.structure.elf import ElfFile, UnusableBinaryError
from hpcscope.structure.functions import NO_FUNCTION, Functions
from hpcscope.structure.model import UNKNOWN, Addresses, Column, Located, ScopeKind, Scopes, Structure, pick
from hpcscope.structure.names import as_text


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
    functions, decoder, warning = _open_sources(elf)
    analysed = None if addresses is None else sorted_unique(addresses)
    # Nothing changes between two boundaries, so a whole binary is just a longer list of addresses.
    points = sorted_unique(functions.boundaries(), decoder.boundaries()) if analysed is None else analysed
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
    span_starts, spans = _step_function(points, located, isolated=analysed is not None)
    if decoder.damage:
        cause = f"has damaged debug information ({decoder.damage}), so some lines and inlined calls are missing"
        warning = str(UnusableBinaryError(elf.path, cause))
    return Structure(names, files, scopes, span_starts, spans, analysed, decoder.has_lines, loops, warning=warning)


def _open_sources(elf: ElfFile) -> _Sources:
    """Debug information that cannot be read costs the lines, but not the functions."""
    try:
        debug_file = None if has_dwarf(elf) else _open_debug_file(elf)
        return _Sources(Functions(elf, [debug_file] if debug_file else []), open_decoder(debug_file or elf))
    except (UnusableBinaryError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        return _Sources(Functions(elf, []), Decoder({}, 0, 0), f"{os.path.basename(elf.path)} has no lines: {cause}")


def _open_debug_file(elf: ElfFile) -> ElfFile | None:
    path = separate_debug_file(elf.build_id)
    debug_file = ElfFile.open(str(path)) if path else None
    if debug_file and debug_file.build_id != elf.build_id:
        raise UnusableBinaryError(debug_file.path, "belongs to another build", "install the matching debug file")
    return debug_file


class _Namer:
    def __init__(self, elf: ElfFile, functions: Functions, decoder: Decoder) -> None:
        self._module_name = as_text(os.fsencode(os.path.basename(elf.path)))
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
            definitions[row] = definitions[row]._replace(file=int(first["file"]), line=int(first["line"]))
        return definitions, np.append(rows, len(scopes) + np.arange(len(plain_functions)))

    def _declared(self, offset: int, entry: int, symbol_start: int) -> _Definition:
        declaration = self._declarations[offset]
        symbol = self._functions.name_at(symbol_start) if symbol_start != NO_FUNCTION else None
        # Symbols know the public alias and the full C++ name. Outside modules, Fortran's are `solve_` or `MAIN__`.
        preferred = None if declaration.is_fortran and "::" not in (symbol or "") else symbol
        name = preferred or self._declarations.name_of(declaration) or symbol or self._nameless(entry)
        return _Definition(name, declaration.file, declaration.line)

    def _plain(self, start: int) -> _Definition:
        return _Definition(self._functions.name_at(start) or self._nameless(start))

    def _nameless(self, start: int) -> str:
        return f"{self._module_name}+{start:#x}"


def _intern(strings: Iterable[str]) -> tuple[list[str], Column]:
    indices: dict[str, int] = {}
    column = np.fromiter((indices.setdefault(string, len(indices)) for string in strings), np.int32)
    return list(indices), column


def _step_function(points: Addresses, located: Located, isolated: bool) -> tuple[Addresses, Located]:
    """Merge equal neighbours. Isolated points say nothing about the addresses after them."""
    if isolated:
        starts = sorted_unique(points, points + np.uint64(1))
        rows = np.full(len(starts), UNKNOWN)
        rows[starts.searchsorted(points)] = np.arange(len(points))
        points, located = starts, located.pick(rows)
    changes = np.flatnonzero(run_starts(*located))
    return points[changes], located.pick(changes)
