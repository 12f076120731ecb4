"""An ELF file's headers, sections and build id. Whatever is wrong with the file becomes an UnusableBinaryError."""

import io
import mmap
import os
import stat
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, cast

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.construct import Construct, ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from hpcscope.errors import HpcscopeError
from hpcscope.structure.compression import MAX_INFLATED_BYTES, METHODS
from hpcscope.structure.names import as_text

X86_64 = "EM_X86_64"
AARCH64 = "EM_AARCH64"

# The header of a `.zdebug` section, the GNU form of compression that came before SHF_COMPRESSED.
_GNU_COMPRESSED = struct.Struct(">4xQ")


class UnusableBinaryError(HpcscopeError):
    def __init__(self, path: str, cause: str, remedy: str = "rebuild or reinstall it") -> None:
        super().__init__(path, cause, remedy)

    def __str__(self) -> str:
        path, cause, remedy = self.args
        return f"{path} {cause}; {remedy}"


class Section(NamedTuple):
    name: str
    type: str | int  # pyelftools' name for it, if it has one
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
        try:
            elf = ELFFile(io.BytesIO(image) if isinstance(image, bytes) else cast(IO[bytes], image))
        except (ELFError, ConstructError, ValueError, OverflowError):
            raise self.damaged("its headers are malformed or cut short") from None
        self.machine = elf["e_machine"]
        self._structs = elf.structs
        self._check_kind(elf)
        self.sections = self._read_sections(elf.header)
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
            layout = self._structs.Elf_Chdr
            header = self._parse(layout, section.offset, section.name)
            return self._inflate(section, header.ch_type, header.ch_size, stored[layout.sizeof() :])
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

    def _check_kind(self, elf: ELFFile) -> None:
        if self.machine not in (X86_64, AARCH64) or elf.elfclass != 64 or not elf.little_endian:
            cause = f"is a {elf.elfclass}-bit binary for {str(self.machine).removeprefix('EM_')}"
            raise UnusableBinaryError(self.path, cause, "name one for 64-bit x86-64 or little-endian AArch64")
        if self._is_linked and elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise UnusableBinaryError(self.path, "is not a linked binary", "name an executable or a shared library")
        if elf["e_shoff"] == 0:
            raise UnusableBinaryError(self.path, "has no section headers", "use a build that keeps them")

    def _bytes(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > self.size:
            raise self.damaged(f"the file ends before the end of {what}")
        return self._image[offset : offset + size]

    def _parse(self, layout: Construct, offset: int, what: str) -> Any:
        return layout.parse(bytes(self._bytes(offset, layout.sizeof(), what)))

    def _read_sections(self, header: Any) -> list[Section]:
        # pyelftools' own section objects parse whole hash and version tables as they are made.
        layout = self._structs.Elf_Shdr
        offsets = [header.e_shoff + index * layout.sizeof() for index in range(header.e_shnum)]
        headers = [self._parse(layout, offset, "its section headers") for offset in offsets]
        if header.e_shstrndx >= len(headers):
            raise self.damaged("its sections have no names")
        table = headers[header.e_shstrndx]
        names = Strings(self._bytes(table.sh_offset, table.sh_size, "its section names"))
        fields = "sh_type", "sh_flags", "sh_addr", "sh_offset", "sh_size", "sh_link"
        return [Section(as_text(names.at(one.sh_name)), *(one[field] for field in fields)) for one in headers]

    def _read_build_id(self) -> str:
        layout = self._structs.Elf_Nhdr
        for section in self.sections_of_type("SHT_NOTE"):
            offset, end = section.offset, section.offset + section.size
            # A running program can see only the notes that are loaded.
            counts = section.flags & SH_FLAGS.SHF_ALLOC or not self._is_linked
            while counts and offset + layout.sizeof() <= end:
                note = self._parse(layout, offset, section.name)
                owner = offset + layout.sizeof()
                payload = owner + _padded(note.n_namesz)
                if note.n_type == "NT_GNU_BUILD_ID" and bytes(self._image[owner:payload]) == b"GNU\0":
                    return self._bytes(payload, note.n_descsz, section.name).hex()
                offset = payload + _padded(note.n_descsz)
        return ""

    def _inflate(self, section: Section, method: str | int, size: int, stream: memoryview) -> memoryview:
        if method not in METHODS:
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
