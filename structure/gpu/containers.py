"""Finds the GPU binaries in a file: a cubin or code object, a fatbin or offload bundle, or a host binary."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hpcscope.structure.elf import UnusableBinaryError
from hpcscope.structure.gpu.compression import Compression, unpack
from hpcscope.structure.gpu.cursor import Cursor, MalformedError
from hpcscope.structure.gpu.files import AnyElfFile, CodeObject, Cubin
from hpcscope.structure.magic import CODE_FORMATS, CONTAINER_FORMATS, HOST_SECTIONS, GpuFormat, gpu_format

FATBIN_HEADER = struct.Struct("<6xHQ")  # its own size, and that of the entries
# The kind, the sizes of the header, the payload and its compressed part, the architecture, flags, the unpacked size.
FATBIN_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
FATBIN_CUBIN = 2
FATBIN_COMPRESSIONS = {0x2000: Compression.LZ4, 0x8000: Compression.ZSTD}
FATBIN_ARCHITECTURE_SUFFIXES = {0x100000: "a", 0x200000: "f"}

BUNDLE_ENTRY = struct.Struct("<QQQ")  # the offset and size of the code, and the length of the target's name
COMPRESSED_BUNDLE_HEADER = struct.Struct("<4xHH")  # the version and the method
COMPRESSED_BUNDLE_SIZES = {2: struct.Struct("<II8x"), 3: struct.Struct("<QQ8x")}  # by version: stored, unpacked
BUNDLE_COMPRESSIONS = {0: Compression.ZLIB, 1: Compression.ZSTD}

SMALLEST_MAPPED_BYTES = 16 << 20

UNKNOWN_ARCHITECTURE = "unknown"
CUBIN_TARGET = struct.Struct("<8xB39xBB")  # the ABI version, and the low bytes of the flags
FIRST_SHIFTED_CUBIN_ABI = 8

_SIGNATURE = re.compile(b"|".join(re.escape(kind.value) for kind in CONTAINER_FORMATS))
_NOT_PADDING = re.compile(rb"[^\0]")
_AMDGPU_TARGET = re.compile(rb"amdgcn-amd-amdhsa-+(gfx[0-9a-z]+(?:-[0-9]+)?(?:-generic)?)")


class GpuBinary(NamedTuple):
    """A cubin or an AMDGPU code object, still packed."""

    name: str  # the path; for one in a container, followed by its number in brackets
    architecture: str
    size: int
    stored: bytes | memoryview
    compression: Compression = Compression.NONE

    def open(self) -> Cubin | CodeObject:
        try:
            image = unpack(self.stored, self.compression, self.size)
        except MalformedError as error:
            raise UnusableBinaryError(self.name, f"is damaged ({error})") from None
        match gpu_format(image):
            case GpuFormat.CUBIN:
                return Cubin(self.name, image)
            case GpuFormat.AMDGPU:
                return CodeObject(self.name, image)
        raise UnusableBinaryError(self.name, "is neither a cubin nor an AMDGPU code object")


class Contents(NamedTuple):
    binaries: list[GpuBinary]
    damage: str | None = None  # a message, if some of the file was skipped


def find_binaries(path: Path) -> Contents:
    if not path.is_file():
        return binaries_in(str(path), b"")
    # A mapping keeps its file open, and a measurement can have more dumps than a process has descriptors.
    if path.stat().st_size < SMALLEST_MAPPED_BYTES:
        return binaries_in(str(path), path.read_bytes())
    with path.open("rb") as stream:
        return binaries_in(str(path), mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ))


def binaries_in(path: str, image: bytes | mmap.mmap) -> Contents:
    data = memoryview(image)
    kind = gpu_format(data)
    if kind in CODE_FORMATS:
        return Contents([GpuBinary(path, _architecture_of(data), len(data), data)])
    if kind:
        return _scan(path, [data])
    if image[:4] != b"\x7fELF":
        raise UnusableBinaryError(path, "is not a GPU binary", "name a cubin, a code object, or a file that holds some")
    host = AnyElfFile(path, image)
    return _scan(path, [host.contents(section) for section in map(host.section, HOST_SECTIONS) if section])


def _scan(path: str, regions: list[memoryview]) -> Contents:
    """Containers follow one another, padded with zeros. After a damaged one, the next is found by its signature."""
    binaries: list[GpuBinary] = []
    faults = []
    for region in regions:
        found = _NOT_PADDING.search(region)
        while found:
            start = found.start()
            cursor = Cursor(region[start:], "a container of GPU code")
            try:
                for member in _members(cursor):
                    binaries.append(member._replace(name=f"{path}[{len(binaries)}]"))
                found = _NOT_PADDING.search(region, start + cursor.position)
            except MalformedError as error:
                faults.append(f"is damaged ({error}), so some of its GPU binaries are missing")
                found = _SIGNATURE.search(region, start + 1)
    return Contents(binaries, str(UnusableBinaryError(path, faults[0])) if faults else None)


def _members(cursor: Cursor) -> Iterator[GpuBinary]:
    """Leaves the cursor at the container's end."""
    match gpu_format(cursor.data):
        case GpuFormat.FATBIN:
            return _fatbin_members(cursor)
        case GpuFormat.BUNDLE:
            return _bundle_members(cursor)
        case GpuFormat.COMPRESSED_BUNDLE:
            return _bundle_members(Cursor(memoryview(_unpack_bundle(cursor)), "a compressed offload bundle"))
    raise MalformedError("a container of GPU code has no known signature")


def _fatbin_members(cursor: Cursor) -> Iterator[GpuBinary]:
    header_size, size = cursor.unpack(FATBIN_HEADER)
    cursor.take(header_size - FATBIN_HEADER.size)
    # The size is not checked against the file's, so that the whole entries of a truncated fatbin are kept.
    while cursor.position < header_size + size:
        kind, entry_size, payload_size, packed_size, number, flags, unpacked_size = cursor.unpack(FATBIN_ENTRY)
        cursor.take(entry_size - FATBIN_ENTRY.size)
        payload = cursor.take(payload_size)
        if kind != FATBIN_CUBIN:
            continue
        architecture = f"sm_{number}" + "".join(
            text for bit, text in FATBIN_ARCHITECTURE_SUFFIXES.items() if flags & bit
        )
        if compression := next((method for bit, method in FATBIN_COMPRESSIONS.items() if flags & bit), None):
            yield GpuBinary("", architecture, unpacked_size, payload[:packed_size], compression)
        else:
            yield GpuBinary("", architecture, payload_size, payload)


def _bundle_members(cursor: Cursor) -> Iterator[GpuBinary]:
    cursor.take(len(GpuFormat.BUNDLE.value))
    end = 0
    for _ in range(cursor.number(8)):
        offset, size, target_size = cursor.unpack(BUNDLE_ENTRY)
        cursor.take(target_size)
        code = Cursor(cursor.data, "an offload bundle", offset).take(size)
        end = max(end, offset + size)
        # The host's entry is empty, and code for link-time compilation is bitcode.
        if gpu_format(code) in CODE_FORMATS:
            yield GpuBinary("", _architecture_of(code), size, code)
    cursor.position = max(end, cursor.position)


def _unpack_bundle(cursor: Cursor) -> bytes:
    version, method = cursor.unpack(COMPRESSED_BUNDLE_HEADER)
    if version not in COMPRESSED_BUNDLE_SIZES or method not in BUNDLE_COMPRESSIONS:
        raise MalformedError(f"an offload bundle is compressed in the unknown format {version}.{method}")
    stored_size, size = cursor.unpack(COMPRESSED_BUNDLE_SIZES[version])
    return unpack(cursor.take(stored_size - cursor.position), BUNDLE_COMPRESSIONS[method], size)


def _architecture_of(code: memoryview) -> str:
    if gpu_format(code) is GpuFormat.AMDGPU:
        target = _AMDGPU_TARGET.search(code)
        return target[1].decode() if target else UNKNOWN_ARCHITECTURE
    if len(code) < CUBIN_TARGET.size:
        return UNKNOWN_ARCHITECTURE
    abi, low, high = CUBIN_TARGET.unpack_from(code)
    return f"sm_{high if abi >= FIRST_SHIFTED_CUBIN_ABI else low}"
