"""The symbols of code, from all the symbol tables of a binary and of its separate debug file."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hpcscope.structure.elf import ElfFile, Strings
from hpcscope.structure.names import as_text, best_alias, readable

SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("address", "<u8"), ("size", "<u8")]
)

UNTYPED, FUNCTION, INDIRECT_FUNCTION = 0, 2, 10
LOCAL, GLOBAL, WEAK = 0, 1, 2
BINDING_RANKS = {GLOBAL: 0, WEAK: 1}
# An indirect function's symbol lies on its resolver, which is better known by its own name.
TYPE_RANKS = {FUNCTION: 0, INDIRECT_FUNCTION: 1, UNTYPED: 2}


class Symbols:
    """Sorted by address. Names stay in their string tables until they are asked for."""

    def __init__(self, files: Sequence[ElfFile]) -> None:
        self._strings = []
        tables = []
        for elf in files:
            code_sections = [index for index, section in enumerate(elf.sections) if section.is_code]
            for section in elf.sections_of_type("SHT_SYMTAB", "SHT_DYNSYM"):
                symbols = elf.records(section, SYMBOL)
                is_code = np.isin(symbols["section"], code_sections) & np.isin(symbols["info"] & 0xF, list(TYPE_RANKS))
                tables.append(symbols[is_code & (symbols["name"] != 0)])
                self._strings.append(Strings(elf.contents(elf.linked(section))))
        symbols = np.concatenate([np.empty(0, SYMBOL), *tables])
        order = np.argsort(symbols["address"])
        self._table = np.repeat(np.arange(len(tables)), [len(table) for table in tables])[order]
        self._name = symbols["name"][order]
        self._binding = symbols["info"][order] >> 4
        self.is_local: NDArray[np.bool_] = self._binding == LOCAL
        self.type: NDArray[np.uint8] = symbols["info"][order] & 0xF
        self.address: NDArray[np.uint64] = symbols["address"][order]
        self.size: NDArray[np.uint64] = symbols["size"][order]

    def spellings(self) -> Iterator[tuple[int, str]]:
        """Each symbol's address, and its name as the table has it."""
        for address, table, name in zip(self.address.tolist(), self._table.tolist(), self._name.tolist(), strict=True):
            yield address, as_text(self._strings[table].at(name))

    def name_at(self, address: int, only_type: int | None = None) -> str | None:
        """The best name among the symbols at exactly this address."""
        wanted = np.uint64(address)
        aliases: dict[int, list[tuple[str, int]]] = {}
        for row in range(self.address.searchsorted(wanted), self.address.searchsorted(wanted, "right")):
            name, symbol_type = self._strings[self._table[row]].at(int(self._name[row])), int(self.type[row])
            # AArch64's $x and $d only mark where instructions and data begin.
            if name and not name.startswith(b"$") and only_type in (None, symbol_type):
                binding = BINDING_RANKS.get(int(self._binding[row]), len(BINDING_RANKS))
                aliases.setdefault(TYPE_RANKS[symbol_type], []).append((readable(as_text(name)), binding))
        return best_alias(aliases[min(aliases)]) if aliases else None
