"""Decompresses a section whose size is declared, and never produces more than that."""

import sys
import zlib
from collections.abc import Callable

MAX_INFLATED_BYTES = 16 << 30

# A decompressor takes the stream and the most that it may produce. A damaged stream gives None.
Decompressor = Callable[[memoryview, int], bytes | None]


def inflate_zlib(stream: memoryview, limit: int) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(stream, limit)
    except zlib.error:
        return None


def inflate_zstd(stream: memoryview, limit: int) -> bytes | None:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # Linkers that compress in parallel write several frames.
    frames = []
    rest: bytes | memoryview = stream
    try:
        while rest and limit > 0:
            decompressor = zstd.ZstdDecompressor()
            frames.append(decompressor.decompress(rest, limit))
            limit -= len(frames[-1])
            rest = decompressor.unused_data
    except zstd.ZstdError:
        return None
    return b"".join(frames)


# By ELF's name or number for each method, with the highest ratio that its format can reach.
METHODS: dict[str | int, tuple[Decompressor, int]] = {
    "ELFCOMPRESS_ZLIB": (inflate_zlib, 1032),
    "ELFCOMPRESS_ZSTD": (inflate_zstd, 32768),
    2: (inflate_zstd, 32768),
}
