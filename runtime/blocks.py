"""Splits a process's file into blocks. The file may be damaged, or growing as we read."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hpcscope.runtime import records

CHUNK_BYTES = records.constant("CHUNK_BYTES")
BLOCK_ALIGNMENT = records.constant("BLOCK_ALIGNMENT")
FORMAT_VERSION = records.constant("FORMAT_VERSION")
MAGIC = records.constant("MAGIC")
SAMPLES = records.constant("BLOCK_SAMPLES")
TRACES = {kind for kind in range(32) if records.constant("TRACE_BLOCKS") >> kind & 1}
LOST_PAGE = bytes(16)  # more zeros than two records of a trace can have in a row
STILL_GOING = records.constant("ENDING_NONE")


class BadHeaderError(Exception):
    """Its message completes a sentence that starts with the file's name."""


class Block(NamedTuple):
    kind: int
    thread: int
    base: int
    offset: int  # of its records, in the file
    used: int
    data: bytes  # empty for a trace, which is read again when wanted


def read_header(file: BinaryIO) -> dict[str, Any]:
    data = os.pread(file.fileno(), records.FILE_HEADER.itemsize, 0)
    if not any(data):
        raise BadHeaderError(
            "is empty: that process had no room (a full disk, --max-size) or no free descriptor, or was killed at once"
        )
    if len(data) < records.FILE_HEADER.itemsize:
        raise BadHeaderError("is cut short, and nothing in it can be read")
    header, _ = records.split_record(data, records.FILE_HEADER)
    if header["magic"] != MAGIC or not header["version"]:
        raise BadHeaderError("is damaged, and nothing in it can be read")
    if header["version"] > FORMAT_VERSION:
        found = f"has format version {header['version']}, but this hpcscope reads up to version {FORMAT_VERSION}"
        raise BadHeaderError(f"{found}; upgrade hpcscope, unless the file is damaged")
    return header


class BlockScan:
    """One pass over the blocks. The file is read, not mapped: its writer may shorten it."""

    def __init__(self, file: BinaryIO, header: dict[str, Any]) -> None:
        self._descriptor = file.fileno()
        self._header = header
        self.is_damaged = False
        self.is_cut_short = False

    def __iter__(self) -> Iterator[Block]:
        length = os.fstat(self._descriptor).st_size
        last_chunk = (self._header["chunk_count"] - 1) * CHUNK_BYTES
        self.is_cut_short = length < self._header["next_block"] or length <= last_chunk
        for start in range(0, length, CHUNK_BYTES):
            yield from self._chunk_blocks(start)

    def _is_in_use(self, chunk_start: int, position: int) -> bool:
        """Every chunk is full, but the one that small blocks are being cut from and one that is just being added."""
        is_last = chunk_start >= (self._header["chunk_count"] - 1) * CHUNK_BYTES
        return chunk_start + position < self._header["next_block"] or not (position or is_last)

    def _chunk_blocks(self, start: int) -> Iterator[Block]:
        header_bytes = records.BLOCK.itemsize
        position = 0 if start else records.FILE_HEADER.itemsize
        while position + header_bytes <= CHUNK_BYTES:
            # The header is read first: all that it counts as used was written before it was.
            header = os.pread(self._descriptor, header_bytes, start + position).ljust(header_bytes, b"\0")
            size, used, kind, thread, base = np.frombuffer(header, records.BLOCK).item()
            if not size:
                self.is_damaged |= self._is_in_use(start, position)
                return
            if size % BLOCK_ALIGNMENT or position + size > CHUNK_BYTES or header_bytes + used > size:
                self.is_damaged = True
                return
            offset = start + position + header_bytes
            if used:
                data = os.pread(self._descriptor, used, offset)
                self.is_cut_short |= len(data) < used
                if kind in TRACES:
                    self.is_damaged |= (b"\0\0" if kind == SAMPLES else LOST_PAGE) in data  # no context is 0
                    data = b""
                yield Block(kind, thread, base, offset, used, data)
            position += size


def change_marker(path: Path) -> tuple[int, ...]:
    """Differs whenever the file's contents do."""
    if not path.is_file():
        return ()
    try:
        with path.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            checksum = 0
            # Stores through a mapping do not reliably move the file's time.
            if read_header(file)["ending"] == STILL_GOING:
                while data := file.read(16 * CHUNK_BYTES):
                    checksum = zlib.crc32(data, checksum)
            return status.st_size, status.st_mtime_ns, checksum
    except (OSError, BadHeaderError):
        return ()
