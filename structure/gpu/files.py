"""GPU binaries as ELF files in which all code has an address of its own."""

import functools
import itertools
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.model import Module
from hpcscope.structure.elf import RELOCATABLE, ElfFile, Header, Section, Strings, UnusableBinaryError
from hpcscope.structure.gpu.extents import COMPLETED_SECTIONS, with_extents
from hpcscope.structure.names import as_text, readable
from hpcscope.structure.store import Fingerprint
from hpcscope.structure.symbols import FUNCTION, SYMBOL

_RELOCATION_FIELDS = [("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4")]
RELOCATIONS = {".rel": np.dtype(_RELOCATION_FIELDS), ".rela": np.dtype([*_RELOCATION_FIELDS, ("addend", "<i8")])}
RELOCATED_BYTES = {1: 4, 2: 8, 3: 4, 4: 8}  # by type: R_CUDA_32, R_CUDA_64, R_CUDA_G32, R_CUDA_G64
CUDA_ENTRY = 0x10  # in a symbol's `other`

# A device function that is compiled into a kernel's section is `$kernel$function`. clang's lambdas hold `$_0`.
_OWNER = re.compile(r"^\$.+?\$(?!_\d)")
# nvcc wraps what has internal linkage in a namespace named after the source file.
_FILE_NAMESPACE = re.compile(r"\b_INTERNAL_\w+::")


def source_name(symbol: str) -> str:
    return _FILE_NAMESPACE.sub("", readable(_OWNER.sub("", symbol)))


class Function(NamedTuple):
    start: int
    end: int
    symbol: str
    symbol_number: int
    is_kernel: bool


class AnyElfFile(ElfFile):
    """An ELF file for any processor, linked or not."""

    def _check_kind(self, header: Header) -> None:
        if not header.is_64_bit_little_endian:
            raise UnusableBinaryError(self.path, "is not a 64-bit little-endian binary")


class GpuFile(AnyElfFile):
    def fingerprint(self) -> Fingerprint:
        """Cubins have no build id, and a dump's time says nothing, so the bytes identify a GPU binary."""
        identity = Module(self.path, "", image=bytes(self.image)).identity
        return Fingerprint.of(Module(self.path, identity, self.size))

    def symbol_table(self) -> Section | None:
        return next(self.sections_of_type("SHT_SYMTAB"), None) or next(self.sections_of_type("SHT_DYNSYM"), None)

    def functions(self) -> list[Function]:
        """By address, and cut so that none overlap: a kernel's symbol also covers the functions in its section."""
        table = self.symbol_table()
        if not table:
            return []
        symbols, strings = self.records(table, SYMBOL).tolist(), Strings(self.contents(self.linked(table)))
        names = [as_text(strings.at(name)) for name, *_ in symbols]
        descriptors = {name.removesuffix(".kd") for name in names if name.endswith(".kd")}
        code = {number: section for number, section in enumerate(self.sections) if section.is_code}
        found: dict[int, Function] = {}
        for number, (name, (_, info, other, home, start, size)) in enumerate(zip(names, symbols, strict=True)):
            if info & 0xF == FUNCTION and size and home in code and code[home].address <= start < code[home].end:
                is_kernel = bool(other & CUDA_ENTRY) or name in descriptors
                found.setdefault(start, Function(start, min(start + size, code[home].end), name, number, is_kernel))
        ordered = sorted(found.values())
        cut = [one._replace(end=min(one.end, after.start)) for one, after in itertools.pairwise(ordered)]
        return cut + ordered[-1:]


class CodeObject(GpuFile):
    """An AMDGPU binary, which has link-time addresses as a shared library does."""

    def _check_kind(self, header: Header) -> None:
        super()._check_kind(header)
        if header.kind == RELOCATABLE:
            raise UnusableBinaryError(self.path, "is not a linked code object", "link it with `ld.lld -shared`")


class Cubin(GpuFile):
    """Every section of code starts at 0 in a cubin. Here it starts at its offset in the file.

    The contents of the symbol table and of the debug sections are relocated to match.
    """

    def __init__(self, path: str, image: bytes) -> None:
        super().__init__(path, image)
        if any(one.is_code and one.offset + one.size > self.size for one in self.sections):
            raise self.damaged("the file ends before the end of its code")
        shifts = [(one.offset - one.address) % 2**64 if one.is_code else 0 for one in self.sections]
        self._shifts = np.array([*shifts, 0], np.uint64)
        self.sections = [one._replace(address=one.offset) if one.is_code else one for one in self.sections]

    def contents(self, section: Section) -> memoryview:
        stored = super().contents(section)
        if section.type == "SHT_SYMTAB":
            return memoryview(self._shifted(stored).tobytes())
        return self._relocated(section, stored) if section.name.startswith(".debug_") else stored

    def debug_contents(self, name: str) -> memoryview:
        return self._completed[name] if name in COMPLETED_SECTIONS else super().debug_contents(name)

    @functools.cached_property
    def _completed(self) -> dict[str, memoryview]:
        code = [section for section in self.sections if section.is_code]
        extent = range(min((one.address for one in code), default=0), max((one.end for one in code), default=0))
        info, abbrev, ranges = map(super().debug_contents, COMPLETED_SECTIONS)
        return dict(zip(COMPLETED_SECTIONS, with_extents(info, abbrev, ranges, extent), strict=True))

    def _shifted(self, table: memoryview) -> NDArray[np.void]:
        symbols = np.frombuffer(table, SYMBOL, len(table) // SYMBOL.itemsize).copy()
        symbols["address"] += self._shifts[np.minimum(symbols["section"].astype(int), len(self.sections))]
        return symbols

    def _relocated(self, section: Section, stored: memoryview) -> memoryview:
        data = bytearray(stored)
        table = self.symbol_table()
        values = self._shifted(super().contents(table))["address"].tolist() if table else []
        for prefix, layout in RELOCATIONS.items():
            relocations = self.section(prefix + section.name)
            for offset, kind, symbol, *addend in self.records(relocations, layout).tolist() if relocations else []:
                size = RELOCATED_BYTES.get(kind, 0)
                if size and offset + size <= len(data) and symbol < len(values):
                    field = slice(offset, offset + size)
                    value = values[symbol] + (addend[0] if addend else int.from_bytes(data[field], "little"))
                    data[field] = (value % 256**size).to_bytes(size, "little")
        return memoryview(bytes(data))
