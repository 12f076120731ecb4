"""Unpacks the members of fatbins and offload bundles, to no more than the size that they claim."""

import enum

import lz4.block

from hpcscope.structure.compression import METHODS
from hpcscope.structure.gpu.cursor import MalformedError

MAX_UNPACKED_BYTES = 2**31 - 2  # LZ4 counts in a signed int, and is asked for one byte more


class Compression(enum.Enum):
    NONE = "none"
    LZ4 = "LZ4"
    ZLIB = "zlib"
    ZSTD = "zstd"


def _inflate_lz4(stream: memoryview, limit: int) -> bytes | None:
    try:
        return bytes(lz4.block.decompress(stream, uncompressed_size=limit))
    except lz4.block.LZ4BlockError:
        return None


# Each with the highest ratio that its format can reach.
_METHODS = {
    Compression.LZ4: (_inflate_lz4, 255),
    Compression.ZLIB: METHODS["ELFCOMPRESS_ZLIB"],
    Compression.ZSTD: METHODS["ELFCOMPRESS_ZSTD"],
}


def unpack(stored: bytes | memoryview, compression: Compression, size: int) -> bytes:
    if compression is Compression.NONE:
        return bytes(stored)
    inflate, highest_ratio = _METHODS[compression]
    if size > min(MAX_UNPACKED_BYTES, len(stored) * highest_ratio):
        raise MalformedError(f"its {compression.value} data claims to hold {size} bytes")
    unpacked = inflate(memoryview(stored), size + 1)
    if unpacked is None or len(unpacked) != size:
        raise MalformedError(f"its {compression.value} data does not decompress")
    return unpacked
