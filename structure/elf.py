"""An ELF file's headers, sections and build id. Whatever is wrong with the file becomes an UnusableBinaryError."""

import mmap
import os
import stat
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from elftools.elf.constants import SH_FLAGS
from numpy.typing import NDArray

from hpcscope.errors import HpcscopeError
from hpcscope.structure.compression import MAX_INFLATED_BYTES, METHODS
from hpcscope.structure.names import as_text

X86_64 = 62
AARCH64 = 183
RELOCATABLE, EXECUTABLE, SHARED = 1, 2, 3  # kinds of file

# pyelftools' parsers take longer to import and to set up than a measurement takes to answer from the cache.
_HEADER = struct.Struct("<4xBB10xHH20xQ12xHH")
_SECTION_HEADER = struct.Struct("<IIQQQQI20x")
_COMPRESSED = struct.Struct("<I4xQ8x")  # the method, and the inflated size
_NOTE = struct.Struct("<III")  # the sizes of the owner and the payload, and the type
_GNU_BUILD_ID = 3
_SECTION_TYPES = {2: "SHT_SYMTAB", 4: "SHT_RELA", 7: "SHT_NOTE", 8: "SHT_NOBITS", 11: "SHT_DYNSYM"}
_COMPRESSIONS = {1: "ELFCOMPRESS_ZLIB", 2: "ELFCOMPRESS_ZSTD"}

# The header of a `.zdebug` section, the GNU form of compression that came before SHF_COMPRESSED.
_GNU_COMPRESSED = struct.Struct(">4xQ")


class UnusableBinaryError(HpcscopeError):
    def __init__(self, path: str, cause: str, remedy: str = "rebuild or reinstall it") -> None:
        super().__init__(path, cause, remedy)

    def __str__(self) -> str:
        path, cause, remedy = self.args
        return f"{path} {cause}; {remedy}"


class Header(NamedTuple):
    word_size: int  # 1 for 32 bits, 2 for 64
    byte_order: int  # 1 for little-endian, 2 for big-endian
    kind: int
    machine: int
    sections_offset: int
    section_count: int
    names_section: int

    @property
    def is_64_bit_little_endian(self) -> bool:
        return (self.word_size, self.byte_order) == (2, 1)

    def describe(self) -> str:
        from elftools.elf.enums import ENUM_E_MACHINE

        machine = self.machine if self.byte_order == 1 else int.from_bytes(self.machine.to_bytes(2, "little"), "big")
        name = next((name for name, number in ENUM_E_MACHINE.items() if number == machine), f"processor {machine}")
        return f"{32 * self.word_size}-bit binary for {name.removeprefix('EM_')}"


class Section(NamedTuple):
    name: str
    type: str | int  # its name, if it is one that we read
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR and self.flags & SH_FLAGS.SHF_ALLOC)

    @property
    def end(self) -> int:
        return min(self.address + self.size, 2**64 - 1)


class Strings:
    """A string table."""

    def __init__(self, table: memoryview) -> None:
        self._table = bytes(table) + b"\0"

    def at(self, offset: int) -> bytes:
        return self._table[offset : self._table.find(b"\0", offset)]


class ElfFile:
    """A 64-bit little-endian binary. With `linked=False`, also a file that only holds DWARF for one."""

    def __init__(self, path: str, image: bytes | mmap.mmap, mtime_ns: int = 0, *, linked: bool = True) -> None:
        self.path = path
        self._is_linked = linked
        self.size = len(image)
        self.mtime_ns = mtime_ns
        self._image = memoryview(image)
        if image[:4] != b"\x7fELF":
            raise UnusableBinaryError(path, "is not an ELF binary", "name an executable or a shared library")
        header = Header(*self._parse(_HEADER, 0, "its header"))
        if not {header.word_size, header.byte_order} <= {1, 2}:
            raise self.damaged("its header is malformed")
        self.machine = header.machine
        self._check_kind(header)
        self.sections = self._read_sections(header)
        self.build_id = self._read_build_id()

    @classmethod
    def open(cls, path: str, *, linked: bool = True) -> "ElfFile":
        # Opening a named pipe would otherwise wait for a writer.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            mappable = stat.S_ISREG(status.st_mode) and status.st_size > 0
            image = mmap.mmap(descriptor, 0, prot=mmap.PROT_READ) if mappable else b""
        finally:
            os.close(descriptor)
        return cls(path, image, status.st_mtime_ns, linked=linked)

    @property
    def image(self) -> memoryview:
        return self._image

    def damaged(self, detail: str) -> UnusableBinaryError:
        return UnusableBinaryError(self.path, f"is damaged ({detail})")

    def section(self, name: str) -> Section | None:
        """The section of that name, if this file holds its bytes."""
        return next((one for one in self.sections if one.name == name and one.type != "SHT_NOBITS"), None)

    def sections_of_type(self, *types: str) -> Iterator[Section]:
        return (section for section in self.sections if section.type in types)

    def linked(self, section: Section) -> Section:
        if section.link >= len(self.sections):
            raise self.damaged(f"{section.name} refers to a section that does not exist")
        return self.sections[section.link]

    def contents(self, section: Section) -> memoryview:
        stored = self._bytes(section.offset, section.size, section.name)
        if section.flags & SH_FLAGS.SHF_COMPRESSED:
            method, size = self._parse(_COMPRESSED, section.offset, section.name)
            return self._inflate(section, _COMPRESSIONS.get(method), size, stored[_COMPRESSED.size :])
        if section.name.startswith(".zdebug_") and len(stored) >= _GNU_COMPRESSED.size:
            (size,) = _GNU_COMPRESSED.unpack_from(stored)
            return self._inflate(section, "ELFCOMPRESS_ZLIB", size, stored[_GNU_COMPRESSED.size :])
        return stored

    def debug_sections(self, name: str) -> list[Section]:
        names = f".debug_{name}", f".zdebug_{name}"
        return [one for one in self.sections if one.name in names and one.type != "SHT_NOBITS"]

    def debug_contents(self, name: str) -> memoryview:
        """The bytes of `.debug_NAME`, if any. A `.dwo` file has a section of the same name for each type unit."""
        sections = self.debug_sections(name)
        if sum(section.size for section in sections) > self.size and len(sections) > 1:
            raise self.damaged(f"its sections named {sections[0].name} overlap")
        parts = [self.contents(section) for section in sections]
        return parts[0] if len(parts) == 1 else memoryview(b"".join(parts))

    def records(self, section: Section, dtype: np.dtype[np.void]) -> NDArray[np.void]:
        contents = self.contents(section)
        return np.frombuffer(contents, dtype, len(contents) // dtype.itemsize)

    def _check_kind(self, header: Header) -> None:
        if self.machine not in (X86_64, AARCH64) or not header.is_64_bit_little_endian:
            cause = f"is a {header.describe()}"
            raise UnusableBinaryError(self.path, cause, "name one for 64-bit x86-64 or little-endian AArch64")
        if self._is_linked and header.kind not in (EXECUTABLE, SHARED):
            raise UnusableBinaryError(self.path, "is not a linked binary", "name an executable or a shared library")
        if header.sections_offset == 0:
            raise UnusableBinaryError(self.path, "has no section headers", "use a build that keeps them")

    def _bytes(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > self.size:
            raise self.damaged(f"the file ends before the end of {what}")
        return self._image[offset : offset + size]

    def _parse(self, layout: struct.Struct, offset: int, what: str) -> tuple[int, ...]:
        return layout.unpack(self._bytes(offset, layout.size, what))

    def _read_sections(self, header: Header) -> list[Section]:
        table = self._bytes(header.sections_offset, header.section_count * _SECTION_HEADER.size, "its section headers")
        rows = list(_SECTION_HEADER.iter_unpack(table))
        if header.names_section >= len(rows):
            raise self.damaged("its sections have no names")
        *_, offset, size, _ = rows[header.names_section]
        names = Strings(self._bytes(offset, size, "its section names"))
        return [Section(as_text(names.at(name)), _SECTION_TYPES.get(kind, kind), *rest) for name, kind, *rest in rows]

    def _read_build_id(self) -> str:
        for section in self.sections_of_type("SHT_NOTE"):
            offset, end = section.offset, section.offset + section.size
            # A running program can see only the notes that are loaded.
            counts = section.flags & SH_FLAGS.SHF_ALLOC or not self._is_linked
            while counts and offset + _NOTE.size <= end:
                owner_size, payload_size, kind = self._parse(_NOTE, offset, section.name)
                owner = offset + _NOTE.size
                payload = owner + _padded(owner_size)
                if kind == _GNU_BUILD_ID and bytes(self._image[owner:payload]) == b"GNU\0":
                    return self._bytes(payload, payload_size, section.name).hex()
                offset = payload + _padded(payload_size)
        return ""

    def _inflate(self, section: Section, method: str | None, size: int, stream: memoryview) -> memoryview:
        if method is None:
            cause = f"has {section.name} compressed with something other than zlib or zstd"
            raise UnusableBinaryError(self.path, cause, "convert it with `objcopy --compress-debug-sections=zlib`")
        decompress, highest_ratio = METHODS[method]
        if size > min(MAX_INFLATED_BYTES, len(stream) * highest_ratio):
            raise self.damaged(f"{section.name} claims to hold {size} bytes")
        inflated = decompress(stream, size + 1)
        if inflated is None or len(inflated) != size:
            raise self.damaged(f"{section.name} does not decompress")
        return memoryview(inflated)


def _padded(size: int) -> int:
    return (size + 3) & ~3
