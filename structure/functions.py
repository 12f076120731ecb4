"""Where a binary's functions begin and end, without DWARF. An address outside them all belongs to none."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.arrays import is_among, run_starts, sorted_unique
from hpcscope.structure.decoder import RANGE, frame_ranges
from hpcscope.structure.elf import ElfFile
from hpcscope.structure.model import Addresses
from hpcscope.structure.plt import find_stubs
from hpcscope.structure.symbols import UNTYPED, Symbols

NO_FUNCTION = 0  # as a function's start: address 0 holds the ELF header, or nothing


class Extents:
    """Ranges of addresses, which may nest."""

    def __init__(self, starts: Addresses, ends: Addresses) -> None:
        # The empty first range gives every address a predecessor. Of ranges with one start, the longest comes last.
        order = np.lexsort((ends, starts))
        self.starts = np.insert(starts[order], 0, NO_FUNCTION)
        self.ends = np.insert(ends[order], 0, NO_FUNCTION)
        is_furthest = self.ends == np.maximum.accumulate(self.ends)
        self._furthest_so_far = np.maximum.accumulate(np.where(is_furthest, np.arange(len(self.ends)), 0))

    def rows_of(self, addresses: Addresses) -> NDArray[np.intp]:
        """The row of a range that holds each address, the innermost by preference, or else the empty row 0."""
        rows = np.searchsorted(self.starts, addresses, side="right") - 1
        rows = np.where(addresses < self.ends[rows], rows, self._furthest_so_far[rows])
        return np.where(addresses < self.ends[rows], rows, 0)


class Functions:
    def __init__(self, elf: ElfFile, debug_files: Sequence[ElfFile]) -> None:
        self._symbols = Symbols([elf, *debug_files])
        self._stubs = {stub.start: stub for stub in find_stubs(elf)}
        frames = _frame_extents(elf)
        stubs = np.array([(stub.start, stub.end) for stub in self._stubs.values()], RANGE)
        self._sources = [_symbol_extents(self._symbols, frames), Extents(stubs["start"], stubs["end"]), frames]

    def starts_of(self, addresses: Addresses) -> Addresses:
        """The start of the function that holds each address, or NO_FUNCTION."""
        starts = np.full(len(addresses), NO_FUNCTION, np.uint64)
        for extents in self._sources:
            starts = np.where(starts == NO_FUNCTION, extents.starts[extents.rows_of(addresses)], starts)
        return starts

    def name_at(self, start: int) -> str | None:
        stub = self._stubs.get(start)
        return stub.name(self._symbols) if stub else self._symbols.name_at(start)

    def behind_stub(self, address: int) -> int:
        """Where a call to this address ends up, as far as this binary tells."""
        stub = self._stubs.get(address)
        return (stub and stub.definition) or address

    def parts(self) -> tuple[Addresses, Addresses]:
        """The starts and ends of the stretches of code that have one function each. They do not overlap."""
        boundaries = self.boundaries()
        owners = self.starts_of(boundaries)
        changes = run_starts(owners)
        boundaries, is_function = boundaries[changes], owners[changes][:-1] != NO_FUNCTION
        return boundaries[:-1][is_function], boundaries[1:][is_function]

    def boundaries(self) -> Addresses:
        return sorted_unique(*(edges for extents in self._sources for edges in (extents.starts, extents.ends)))


def _frame_extents(elf: ElfFile) -> Extents:
    section = elf.section(".eh_frame")
    ranges = frame_ranges(elf.contents(section), section.address) if section else np.empty(0, RANGE)
    return Extents(ranges["start"], ranges["end"])


def _symbol_extents(symbols: Symbols, frames: Extents) -> Extents:
    """Assembly code often gives its symbols no size. Such a symbol ends with its unwind record, or at once.

    Where local symbols have been kept, the next function has one too, so a local function may reach up to that.
    """
    frame = frames.rows_of(symbols.address)
    is_sized = symbols.size > 0
    has_sized_alias = is_among(symbols.address, symbols.address[is_sized])
    is_mere_label = (symbols.type == UNTYPED) & (frames.starts[frame] != symbols.address)
    is_function = is_sized | ~(has_sized_alias | is_mere_label)
    unsized_ends = np.maximum(frames.ends[frame], symbols.address + np.uint64(1))
    neighbours = sorted_unique(symbols.address, frames.starts)
    following = neighbours[np.minimum(neighbours.searchsorted(symbols.address, "right"), len(neighbours) - 1)]
    unsized_ends = np.where(symbols.is_local & (frame == 0), np.maximum(following, unsized_ends), unsized_ends)
    ends = np.where(is_sized, symbols.address + symbols.size, unsized_ends)
    return Extents(symbols.address[is_function], ends[is_function])
