"""Reads untrusted little-endian bytes without running past their end."""

import struct
from typing import Any

MAX_LEB_BITS = 70


class MalformedError(Exception):
    """Its message says what is wrong, to be quoted in one that names the file."""


class Cursor:
    __slots__ = ("_what", "data", "position")

    def __init__(self, data: memoryview, what: str, position: int = 0) -> None:
        self.data = data
        self.position = position
        self._what = what

    def __bool__(self) -> bool:
        return self.position < len(self.data)

    def _cut_short(self) -> MalformedError:
        return MalformedError(f"{self._what} is cut short")

    def take(self, size: int) -> memoryview:
        start, self.position = self.position, self.position + size
        if size < 0 or self.position > len(self.data):
            raise self._cut_short()
        return self.data[start : self.position]

    def part(self, size: int) -> "Cursor":
        return Cursor(self.take(size), self._what)

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def byte(self) -> int:
        try:
            value = self.data[self.position]
        except IndexError:
            raise self._cut_short() from None
        self.position += 1
        return value

    def string(self) -> bytes:
        return bytes(iter(self.byte, 0))

    def uleb(self) -> int:
        value = shift = 0
        while (byte := self.byte()) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
            if shift >= MAX_LEB_BITS:
                raise MalformedError(f"{self._what} holds a number that does not end")
        return value | byte << shift

    def sleb(self) -> int:
        start = self.position
        value = self.uleb()
        sign = 1 << 7 * (self.position - start) - 1
        return (value ^ sign) - sign
