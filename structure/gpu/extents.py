"""Gives the DWARF units of a cubin the ranges of code that nvcc leaves out, by which the decoder chooses units."""

import struct

from hpcscope.structure.gpu.cursor import Cursor, MalformedError

COMPLETED_SECTIONS = "info", "abbrev", "ranges"

COMPILE_UNIT, RANGES, IMPLICIT_CONST = 0x11, 0x55, 0x21
UNIT_HEADER = struct.Struct("<IHI")  # before DWARF 5: the length, the version, the offset of the abbreviations
LENGTH_BYTES = 4
MAX_GROWTH = 4  # sound tables do not overlap, so their copies only double the section
WHOLE_RANGE = struct.Struct("<QQ16x")


def with_extents(info: memoryview, abbrev: memoryview, ranges: memoryview, code: range) -> list[memoryview]:
    """The three sections, in which each unit claims all the code. Its line table and functions then say which is its.

    A unit gets a copy of its abbreviations with one more attribute. That has an implicit value, so no entry moves.
    """
    attribute = bytes([RANGES, IMPLICIT_CONST]) + _sleb(len(ranges))
    new_info, new_abbrev = bytearray(info), bytearray(abbrev)
    copies: dict[int, int] = {}
    position = 0
    while position + UNIT_HEADER.size <= len(info) and len(new_abbrev) <= MAX_GROWTH * len(abbrev):
        length, version, table = UNIT_HEADER.unpack_from(info, position)
        if version < 5:
            if table not in copies:
                copies[table] = len(new_abbrev)
                new_abbrev += _extended(Cursor(abbrev, "an abbreviation table", table), attribute)
            UNIT_HEADER.pack_into(new_info, position, length, version, copies[table])
        position += LENGTH_BYTES + length
    new_ranges = bytes(ranges) + WHOLE_RANGE.pack(code.start, code.stop)
    return [memoryview(bytes(section)) for section in (new_info, new_abbrev, new_ranges)]


def _extended(table: Cursor, attribute: bytes) -> bytes:
    """A damaged table is copied as it is, for the decoder to report."""
    parts, copied = [], table.position
    try:
        while table.uleb():
            tag, _has_children = table.uleb(), table.byte()
            end = table.position
            while (table.uleb(), table.uleb()) != (0, 0):
                end = table.position
            if tag == COMPILE_UNIT:
                parts += [bytes(table.data[copied:end]), attribute]
                copied = end
    except MalformedError:
        return bytes(table.data[copied:])
    return b"".join([*parts, table.data[copied : table.position]])


def _sleb(number: int) -> bytes:
    """Of a number that is not negative."""
    return bytes([*(number >> shift & 0x7F | 0x80 for shift in range(0, number.bit_length(), 7)), 0])
