"""A program that turns columns of numbers into an archive, with the C library in the otf2 package.

Like the decoder, it is a process of its own because that library prints its errors and may abort. It also carries on
after some failed writes, so the first error that it reports ends this program.
"""

import ctypes
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count, repeat
from typing import Any

import _otf2

from hpcscope.analysis.formats.otf2.protocol import ARCHIVE_NAME, ATTRIBUTE_PREFIX, Arrays, Closing, Writing

LIBRARY = _otf2.Config.conf.lib

# Readers hold a chunk of each location at once, so they are as small as OTF2 allows.
SMALLEST_CHUNK_BYTES, LARGEST_CHUNK_BYTES = 1 << 18, 1 << 24
FLUSH = 1

# On 64-bit Linux every number and pointer takes one word as an argument. So -1 is OTF2's UNDEFINED of any width.
Word = ctypes.c_uint64


@cache
def _function(name: str, parameters: int) -> Any:
    return ctypes.CFUNCTYPE(Word, *[Word] * parameters)((f"OTF2_{name}", LIBRARY))


def _address(contents: bytes) -> int:
    return ctypes.cast(ctypes.c_char_p(contents), ctypes.c_void_p).value or 0


def _call(name: str, *arguments: int | bytes) -> int:
    words = [_address(one) if isinstance(one, bytes) else one for one in arguments]
    return int(_function(name, len(words))(*words))


@ctypes.CFUNCTYPE(ctypes.c_int, *[Word] * 4, ctypes.c_int)  # type: ignore[untyped-decorator]
def _on_error(_data: int, _file: int, _line: int, _function: int, code: int) -> int:
    if code > 0:  # the others are warnings
        try:
            print(ctypes.string_at(_call("Error_GetDescription", code)).decode(), file=sys.stderr, flush=True)
        finally:
            os._exit(1)
    return code


class _Buffers:
    """Gives each writer one chunk, and so makes it write that out when it is full. By itself it would gather 128 MB."""

    def __init__(self, archive: int) -> None:
        self._chunks: dict[int, Any] = {}  # by the address of the writer's slot
        self._callbacks = [
            ctypes.CFUNCTYPE(Word)(lambda: FLUSH),
            ctypes.CFUNCTYPE(Word, *[Word] * 5)(self._allocate),
            ctypes.CFUNCTYPE(None, *[Word] * 4)(self._free),
        ]
        flush, allocate, free = (ctypes.cast(one, ctypes.c_void_p).value or 0 for one in self._callbacks)
        # Without a callback after flushes, they leave no record in the trace.
        self._tables = (Word * 2)(flush, 0), (Word * 2)(allocate, free)
        _call("Archive_SetFlushCallbacks", archive, ctypes.addressof(self._tables[0]), 0)
        _call("Archive_SetMemoryCallbacks", archive, ctypes.addressof(self._tables[1]), 0)

    def _allocate(self, _data: int, _file_type: int, _location: int, slot: int, size: int) -> int:
        if slot in self._chunks:
            return 0
        self._chunks[slot] = ctypes.create_string_buffer(size)
        return ctypes.addressof(self._chunks[slot])

    def _free(self, _data: int, _file_type: int, _location: int, slot: int) -> None:
        self._chunks.pop(slot, None)


def _values(column: bytes | Arrays) -> Iterable[int]:
    return (
        count(_address(column.contents), column.stride) if isinstance(column, Arrays) else memoryview(column).cast("q")
    )


def _write_events(writer: int, attributes: int, order: Writing) -> None:
    def calls(name: str, columns: list[bytes | Arrays]) -> Iterator[int]:
        # An attribute has no time, and waits in the list for the next event.
        if name.startswith(ATTRIBUTE_PREFIX):
            return map(_function(name, len(columns)), repeat(attributes), *map(_values, columns[1:]))
        function = _function(f"EvtWriter_{name}", 2 + len(columns))
        return map(function, repeat(writer), repeat(attributes), *map(_values, columns))

    kinds = [calls(*kind) for kind in order.kinds]
    deque(map(next, map(kinds.__getitem__, order.turns)), maxlen=0)


def _finish(archive: int, order: Closing) -> None:
    _call("Archive_CloseEvtFiles", archive)
    # Each definition must fit in a chunk.
    longest = max(len(field) for fields in order.definitions for field in fields if isinstance(field, bytes))
    _call("Archive_SetDefChunkSize", archive, min(max(2 * longest, SMALLEST_CHUNK_BYTES), LARGEST_CHUNK_BYTES))
    # The locations have no definitions of their own, but readers complain if the files are missing.
    _call("Archive_OpenDefFiles", archive)
    for location in (number for name, number, *_ in order.definitions if name == "Location"):
        _call("Archive_CloseDefWriter", archive, _call("Archive_GetDefWriter", archive, location))
    _call("Archive_CloseDefFiles", archive)
    writer = _call("Archive_GetGlobalDefWriter", archive)
    for name, *fields in order.definitions:
        _call(f"GlobalDefWriter_Write{name}", writer, *fields)
    _call("Archive_SetCreator", archive, order.creator.encode())
    for name, value in order.properties.items():
        _call("Archive_SetBoolProperty", archive, name.encode(), value, True)
    _call("Archive_Close", archive)


def _run() -> None:
    _call("Error_RegisterCallback", ctypes.cast(_on_error, ctypes.c_void_p).value or 0, 0)
    chunks = SMALLEST_CHUNK_BYTES, -1
    form = _otf2.SUBSTRATE_POSIX.value, _otf2.COMPRESSION_NONE.value
    archive = _call("Archive_Open", b".", ARCHIVE_NAME.encode(), _otf2.FILEMODE_WRITE.value, *chunks, *form)
    buffers = _Buffers(archive)
    _call("Archive_SetSerialCollectiveCallbacks", archive)
    _call("Archive_OpenEvtFiles", archive)
    attributes = _call("AttributeList_New")
    while isinstance(order := pickle.load(sys.stdin.buffer), Writing):
        writer = _call("Archive_GetEvtWriter", archive, order.location)
        _write_events(writer, attributes, order)
        if order.is_last:
            _call("Archive_CloseEvtWriter", archive, writer)
    _finish(archive, order)
    del buffers


if __name__ == "__main__":
    # An exception in a callback would be swallowed.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _run()
