"""The flow graphs of the functions of a CPU binary."""

import functools
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from elftools.elf.constants import SH_FLAGS

from hpcscope.structure.elf import X86_64, ElfFile, Section
from hpcscope.structure.functions import Functions
from hpcscope.structure.loops.blocks import flow_graph
from hpcscope.structure.loops.graph import FlowGraph
from hpcscope.structure.loops.listing import Flow, JumpTable, Listing
from hpcscope.structure.model import Addresses

MAX_FUNCTION_BYTES = 16 << 20
MAX_TABLE_ENTRIES = 1 << 16
MAX_TAIL_CALLS = 8
KEPT_LISTINGS = 64
NO_PART = -1

# Functions of other libraries, whose code is not at hand, and those that leave by an indirect jump.
_NEVER_RETURNS = re.compile(
    r"""(?:abort|_?exit|_Exit|quick_exit|(?:pthread|thrd)_exit|v?errx?|_*(?:sig)?longjmp(?:_chk)?
    |__assert(?:_perror)?_fail|__(?:stack_)?chk_fail|__fortify_fail|_Unwind_Resume
    |__cxa_(?:throw\w*|rethrow|bad_cast|bad_typeid|call_unexpected)
    |std::(?:__throw_\w+|terminate|rethrow_exception|__glibcxx_assert_fail)
    |_gfortran_(?:(?:error_)?stop_\w+|(?:runtime|os)_error(?:_at)?))(?:@plt)?""",
    re.VERBOSE,
)


class Function(NamedTuple):
    graph: FlowGraph
    instructions: Addresses  # their addresses


class _Exits(NamedTuple):
    """The ways out of a part."""

    returns: bool
    jumps: dict[int, bool]  # the other parts that it jumps to, and whether it does so past their first instruction


def _disassembler(machine: int) -> Callable[[bytes, int], Listing]:
    # Imported late: a binary needs only one of them.
    if machine == X86_64:
        from hpcscope.structure.loops.x86_64 import disassemble
    else:
        from hpcscope.structure.loops.aarch64 import disassemble
    return disassemble


class MachineCode:
    """A part is one contiguous stretch of a function. Parts are numbered by address, and decoded on demand."""

    def __init__(self, elf: ElfFile, functions: Functions) -> None:
        self._elf = elf
        self._functions = functions
        self._sections = sorted((one for one in elf.sections if _is_loaded(one, elf)), key=lambda one: one.address)
        self._section_starts = [section.address for section in self._sections]
        self._starts: list[int]
        self._ends: list[int]
        self._starts, self._ends = (column.tolist() for column in functions.parts())
        self._listing = functools.lru_cache(KEPT_LISTINGS)(self._list)
        self._exits = functools.cache(self._find_exits)
        self._may_return = functools.cache(self._find_return)

    def functions_at(self, addresses: Addresses | None) -> Iterator[Function]:
        """The functions that hold these addresses, or all, except those that plainly have no loop."""
        wanted = range(len(self._starts)) if addresses is None else sorted(set(map(self._part_at, addresses.tolist())))
        done = {NO_PART}
        for part in wanted:
            if part in done:
                continue
            parts = self._parts_with(part)
            done.update(parts)
            listings = [*map(self._listing, parts)]
            if len(listings) > 1 or _may_cycle(listings[0]):
                instructions = np.concatenate([np.array(listing.instructions, np.uint64) for listing in listings])
                yield Function(self._graph(listings), instructions)

    def graph_at(self, address: int) -> FlowGraph | None:
        """Of the function that holds an address, whether it has loops or not."""
        part = self._part_at(address)
        return None if part == NO_PART else self._graph([*map(self._listing, self._parts_with(part))])

    def _graph(self, listings: list[Listing]) -> FlowGraph:
        cases = {table: found for listing in listings for table, found in self._cases(listing).items()}
        return flow_graph(listings, cases, self._may_return)

    def _part_at(self, address: int) -> int:
        part = bisect_right(self._starts, address) - 1
        return part if part >= 0 and address < self._ends[part] else NO_PART

    def read(self, address: int, size: int) -> bytes:
        """As many of these bytes as one section has."""
        row = bisect_right(self._section_starts, address) - 1
        if row < 0:
            return b""
        section = self._sections[row]
        start = section.offset + address - section.address
        return bytes(self._elf.image[start : min(start + size, section.offset + section.size)])

    def _list(self, part: int) -> Listing:
        start, size = self._starts[part], self._ends[part] - self._starts[part]
        code = self.read(start, size) if size <= MAX_FUNCTION_BYTES else b""
        return _disassembler(self._elf.machine)(code, start) if code else Listing(start, start)

    def _cases(self, listing: Listing) -> dict[JumpTable, list[int]]:
        """A table runs for its checked length, or else while it leads to instructions, but never into the next one."""
        tables = set(listing.tables.values())
        table_starts = sorted({table.address for table in tables})
        cases = {}
        for table in tables:
            following = bisect_right(table_starts, table.address)
            room = table_starts[following] - table.address if following < len(table_starts) else 1 << 64
            if targets := list(dict.fromkeys(self._targets(table, listing, room))):
                cases[table] = targets
        return cases

    def _targets(self, table: JumpTable, listing: Listing, room: int) -> Iterator[int]:
        entry = struct.Struct("<" + table.entry_format)
        for index in range(min(table.checked_length or MAX_TABLE_ENTRIES, MAX_TABLE_ENTRIES, room // entry.size)):
            stored = self.read(table.address + index * entry.size, entry.size)
            if len(stored) < entry.size:
                return
            target = table.base + table.scale * entry.unpack(stored)[0]
            row = bisect_left(listing.instructions, target)
            is_own = listing.instructions[row : row + 1] == [target]
            is_in_other_part = not listing.start <= target < listing.end and self._part_at(target) != NO_PART
            if not (is_own or (table.checked_length and is_in_other_part)):
                return
            yield target

    def _find_exits(self, part: int) -> _Exits:
        listing = self._listing(part)
        flows = [transfer.flow for transfer in listing.transfers]
        targets = [target for _, flow, target in listing.transfers if flow in (Flow.BRANCH, Flow.JUMP)]
        jumps: dict[int, bool] = {}
        for target in targets + [case for cases in self._cases(listing).values() for case in cases]:
            if not listing.start <= target < listing.end:
                other = self._part_at(target)
                jumps[other] = jumps.get(other, False) or target != self._starts[other]
        jumps_unseen = jumps.pop(NO_PART, None) is not None or flows.count(Flow.DISPATCH) > len(listing.tables)
        return _Exits(Flow.RETURN in flows or jumps_unseen or _runs_off_its_end(listing), jumps)

    def _parts_with(self, first: int) -> list[int]:
        """The parts of one function, with its entry first. Tail calls lead to a start, and never back."""
        parts, known = [first], {first}
        for part in parts:
            for other, goes_inside in self._exits(part).jumps.items():
                way_back = self._exits(other).jumps
                if other not in known and part in way_back and (goes_inside or way_back[part]):
                    known.add(other)
                    parts.append(other)
        return sorted(parts, key=lambda part: (self._starts[part] - self._ends[part], part))

    def _find_return(self, address: int) -> bool:
        pending, seen = [address], set()
        while pending:
            address = pending.pop()
            if _NEVER_RETURNS.fullmatch(self._functions.name_at(address) or ""):
                continue
            part = self._part_at(self._functions.behind_stub(address))
            if part in seen:
                continue
            seen.add(part)
            if part == NO_PART or len(seen) > MAX_TAIL_CALLS or self._exits(part).returns:
                return True
            pending += (self._starts[other] for other in self._exits(part).jumps)
        return False


def _is_loaded(section: Section, elf: ElfFile) -> bool:
    is_stored = section.type != "SHT_NOBITS" and section.offset + section.size <= elf.size
    return bool(section.flags & SH_FLAGS.SHF_ALLOC and is_stored and 0 < section.size < 2**64 - section.address)


def _runs_off_its_end(listing: Listing) -> bool:
    """Assembly code may fall through into the next function. A final call is to one that never returns."""
    if not listing.transfers or listing.transfers[-1].flow is Flow.BRANCH:
        return True
    rest = listing.instructions[bisect_left(listing.instructions, listing.transfers[-1].end) :]
    return not listing.padding.issuperset(rest)


def _may_cycle(listing: Listing) -> bool:
    return any(
        flow is Flow.DISPATCH or (flow is not Flow.CALL and listing.start <= target < end)
        for end, flow, target in listing.transfers
    )
