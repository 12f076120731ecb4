"""A cubin's line table, which is DWARF's with an extension of NVIDIA's for inlined calls."""

import os
import re
import struct
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from hpcscope.structure.elf import Strings
from hpcscope.structure.gpu.cursor import Cursor, MalformedError
from hpcscope.structure.gpu.files import Cubin
from hpcscope.structure.names import as_text

EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE = range(5)
CONST_ADD_PC, FIXED_ADVANCE_PC = 8, 9
END_SEQUENCE, SET_ADDRESS = 1, 2
SET_INLINED_CALL = 0x90  # the calling row, counted from 1 in the sequence, and the offset of the callee's name

OPCODE_PARAMETERS = struct.Struct("<xbBB")  # the line base, the line range, the first special opcode
MAX_LINE = 2**31 - 1

_NAME_LABEL = re.compile(rb"info_string\d+:")


class Row(NamedTuple):
    address: int
    file: str | None
    line: int
    caller: int  # an earlier row of the sequence; -1 in code that is not inlined
    callee: str  # the inlined function's symbol


class Sequence(NamedTuple):
    rows: list[Row]
    end: int


class LineTable(NamedTuple):
    sequences: list[Sequence]
    damage: str | None


def read_line_table(cubin: Cubin) -> LineTable:
    """Damage costs the rest of the unit that it is in."""
    units = Cursor(cubin.debug_contents("line"), "a line table")
    strings = Strings(cubin.debug_contents("str"))
    linked_bases = iter(_linked_bases(cubin))
    sequences: list[Sequence] = []
    damage = None
    while units:
        try:
            if unit := units.part(units.number(4)):
                sequences += _Unit(unit, strings, linked_bases).sequences()
        except MalformedError as error:
            damage = damage or str(error)
    return LineTable(sequences, damage)


def _linked_bases(cubin: Cubin) -> list[int]:
    """Where the names of each unit that has any begin, or nothing if that cannot be told.

    The device linker joins the units' names but leaves each unit's base at 0. The PTX text that it keeps for each unit
    has a label for each name.
    """
    texts = [section for section in cubin.sections if section.name.startswith(".nv_debug_ptx_txt.")]
    counts = [len(_NAME_LABEL.findall(cubin.contents(text))) for text in texts]
    ends = [found.end() for found in re.finditer(b"\0", cubin.debug_contents("str"))] if counts else []
    if sum(counts) != len(ends):
        return []
    starts = [0, *ends]
    return [starts[first] for first in accumulate(filter(None, counts), initial=0)]


class _Unit:
    def __init__(self, unit: Cursor, strings: Strings, linked_bases: Iterator[int]) -> None:
        version = unit.number(2)
        if not 2 <= version <= 4:
            raise MalformedError(f"a line table has version {version}")
        header = unit.part(unit.number(4))
        self._instruction_size = header.byte()
        header.take(1 if version == 4 else 0)  # operations per instruction
        self._line_base, self._line_range, self._opcode_base = header.unpack(OPCODE_PARAMETERS)
        if not self._line_range or not self._opcode_base:
            raise MalformedError("a line table's header is malformed")
        self._operand_counts = header.take(self._opcode_base - 1)
        self._files = _read_files(header)
        # Only a unit with inlined calls has this word.
        self._names_base = max(header.number(4), next(linked_bases, 0)) if header else 0
        self._strings = strings
        self._program = unit

    def sequences(self) -> Iterator[Sequence]:
        while self._program:
            yield self._sequence()

    def _sequence(self) -> Sequence:
        program, step = self._program, self._instruction_size
        rows: list[Row] = []
        address, file, line, caller, callee = 0, self._files.get(1), 1, -1, ""
        while True:
            opcode = program.byte()
            if opcode >= self._opcode_base:
                instructions, lines = divmod(opcode - self._opcode_base, self._line_range)
                address += instructions * step
                line += self._line_base + lines
                opcode = COPY
            if opcode == COPY:
                rows.append(Row(address, file, line if 0 < line <= MAX_LINE else 0, caller, callee))
            elif opcode == ADVANCE_LINE:
                line += program.sleb()
            elif opcode == ADVANCE_PC:
                address += program.uleb() * step
            elif opcode == SET_FILE:
                file = self._files.get(program.uleb())
            elif opcode == EXTENDED:
                operands = program.part(program.uleb())
                extended = operands.byte()
                if extended == END_SEQUENCE:
                    return Sequence(rows, address)
                if extended == SET_ADDRESS:
                    address = operands.number(8)
                elif extended == SET_INLINED_CALL:
                    caller = operands.uleb() - 1
                    if caller >= len(rows):
                        raise MalformedError("an inlined call has no caller")
                    callee = as_text(self._strings.at(self._names_base + operands.uleb())) if caller >= 0 else ""
            elif opcode == CONST_ADD_PC:
                address += (255 - self._opcode_base) // self._line_range * step
            elif opcode == FIXED_ADVANCE_PC:
                address += program.number(2)
            else:
                for _ in range(self._operand_counts[opcode - 1]):
                    program.uleb()


def _read_files(header: Cursor) -> dict[int, str]:
    directories = dict(enumerate(iter(header.string, b""), 1))
    files = {}
    for number, name in enumerate(iter(header.string, b""), 1):
        directory, _time, _size = header.uleb(), header.uleb(), header.uleb()
        files[number] = os.fsdecode(os.path.normpath(os.path.join(directories.get(directory, b""), name)))
    return files
