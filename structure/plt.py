"""Names the stubs of the procedure linkage table, which have no symbols, after the slots that they jump through."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.arrays import is_among
from hpcscope.structure.elf import AARCH64, X86_64, ElfFile, Section, Strings
from hpcscope.structure.model import Addresses
from hpcscope.structure.names import as_text, readable
from hpcscope.structure.symbols import INDIRECT_FUNCTION, SYMBOL, Symbols

SECTION_NAMES = (".plt", ".plt.sec", ".plt.got", ".iplt")
RELOCATION = np.dtype([("slot", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<u8")])
USUAL_STUB_BYTES = 16

Offsets = NDArray[np.int64]


class Stub(NamedTuple):
    start: int
    end: int
    symbol: bytes  # empty if the target is an indirect function of this binary
    resolver: int
    definition: int  # the symbol's address if this binary defines it, or else 0

    def name(self, symbols: Symbols) -> str | None:
        target = readable(as_text(self.symbol)) if self.symbol else symbols.name_at(self.resolver, INDIRECT_FUNCTION)
        return f"{target}@plt" if target else None


def _x86_64_jumps(code: memoryview, address: np.uint64) -> tuple[Offsets, Addresses]:
    """Finds `jmp *slot(%rip)`, which begins a stub or follows its endbr64."""
    octets = np.frombuffer(code, np.uint8)
    jumps = np.flatnonzero((octets[:-5] == 0xFF) & (octets[1:-4] == 0x25))
    displacements = octets[jumps[:, None] + np.arange(2, 6)].view("<i4").ravel()
    return jumps & ~7, address + (jumps + 6 + displacements).astype(np.uint64)


def _aarch64_jumps(code: memoryview, address: np.uint64) -> tuple[Offsets, Addresses]:
    """Finds `adrp x16, page; ldr x17, [x16, offset]`, which begins a stub or follows its `bti c`."""
    words = np.frombuffer(code, "<u4", len(code) // 4).astype(np.int64)
    found = np.flatnonzero((words[:-1] & 0x9F00001F == 0x90000010) & (words[1:] & 0xFFC003FF == 0xF9400211))
    adrp, ldr = words[found], words[found + 1]
    pages = (((adrp >> 3 & 0x1FFFFC | adrp >> 29 & 3) ^ 0x100000) - 0x100000) << 12
    own_page = (address + (4 * found).astype(np.uint64)) & ~np.uint64(0xFFF)
    has_landing_pad = (found > 0) & (words[found - 1] == 0xD503245F)
    return 4 * (found - has_landing_pad), own_page + (pages + 8 * (ldr >> 10 & 0xFFF)).astype(np.uint64)


_JUMP_FINDERS = {X86_64: _x86_64_jumps, AARCH64: _aarch64_jumps}


def find_stubs(elf: ElfFile) -> Iterator[Stub]:
    for section in filter(None, map(elf.section, SECTION_NAMES)):
        offsets, slots = _JUMP_FINDERS[elf.machine](elf.contents(section), np.uint64(section.address))
        targets = dict(_targets(elf, slots))
        jumps = zip(offsets.tolist(), slots.tolist(), strict=True)
        stubs = {offset: targets[slot] for offset, slot in jumps if slot in targets}
        size = int(np.diff(list(stubs)).min()) if len(stubs) > 1 else USUAL_STUB_BYTES
        for offset, target in stubs.items():
            start = section.address + offset
            if start < section.end:
                yield Stub(start, min(start + size, section.end), *target)


def _targets(elf: ElfFile, slots: Addresses) -> Iterator[tuple[int, tuple[bytes, int, int]]]:
    for section in elf.sections_of_type("SHT_RELA"):
        relocations = elf.records(section, RELOCATION)
        relocations = relocations[is_among(relocations["slot"], slots)]
        symbols = _symbols(elf, section, relocations["symbol"])
        for (slot, _, _, addend), (name, definition) in zip(relocations.tolist(), symbols, strict=True):
            yield slot, (name, addend, definition)


def _symbols(elf: ElfFile, relocations: Section, indices: NDArray[np.uint32]) -> list[tuple[bytes, int]]:
    if not indices.any():
        return [(b"", 0)] * len(indices)
    table = elf.linked(relocations)
    symbols, strings = elf.records(table, SYMBOL), Strings(elf.contents(elf.linked(table)))
    if indices.max() >= len(symbols):
        raise elf.damaged(f"{relocations.name} refers to a symbol that does not exist")
    chosen = symbols[indices]
    definitions = np.where(chosen["section"] != 0, chosen["address"], 0)
    return [*zip(map(strings.at, chosen["name"].tolist()), definitions.tolist(), strict=True)]
