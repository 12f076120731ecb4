"""Lists AArch64 code with capstone. Its text is read, because asking it for operands is ten times slower."""

import re
from bisect import bisect_left
from collections import defaultdict

import capstone

from hpcscope.structure.loops.listing import LOOKBACK, Flow, JumpTable, Listing, Transfer
from hpcscope.structure.model import SCALABLE

INSTRUCTION_BYTES = 4

_FLOWS = {
    "b": Flow.JUMP,
    "bl": Flow.CALL,
    **dict.fromkeys(("cbz", "cbnz", "tbz", "tbnz"), Flow.BRANCH),
    **dict.fromkeys(("br", "braa", "brab", "braaz", "brabz"), Flow.DISPATCH),
    **dict.fromkeys(("ret", "retaa", "retab"), Flow.RETURN),
    **dict.fromkeys(("brk", "udf", "hlt"), Flow.TRAP),
}
# Scalar code uses these too: to copy registers, to clear them, and for copysign and selection.
_MERELY_MOVES = {"mov", "movi", "mvni", "fmov", "dup", "and", "orr", "eor", "bic", "bit", "bif", "bsl", "ext"}
_SCALABLE_VECTOR = re.compile(r"\bz\d")
_FIXED_VECTOR = re.compile(r"\bv\d+\.(\d+)([bhsd])|^q\d")
_LANE_BITS = {"b": 8, "h": 16, "s": 32, "d": 64}
_FRAME = re.compile(r"\[(?:sp|x29)\b")
_IMMEDIATE = r"#(0x[0-9a-f]+|\d+)"
_PAGE_OFFSET = re.compile(rf"x(\d+), x(\d+), {_IMMEDIATE}")
_LIMIT = re.compile(rf".*, {_IMMEDIATE}")
# gcc's entries are signed and clang's unsigned. Both count instructions from a label, or else bytes.
_TABLE_DISPATCH = re.compile(
    r"ldr(?P<size>b|h|sw|) [wx](?P<entry>\d+), \[x(?P<table>\d+), [wx]\d+.*\n(?:.*\n)*?"
    r"add x(?P<target>\d+), x(?P<base>\d+), [wx](?P=entry)(?:, (?P<extension>\w+)(?: #(?P<shift>\d))?)?\n(?:.*\n)*?"
    r"br x(?P=target)\n"
)
_ENTRY_FORMATS = {"b": "B", "h": "H", "sw": "i", "": "i"}
_EPILOGUE = re.compile(r"^(?:ld[pr] .*\[sp\], |add sp, |br x1[67]$)", re.MULTILINE)

_disassembler = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_disassembler.skipdata = True  # or it stops at the first instruction that it does not know

_Settings = dict[str, list[tuple[int, int]]]  # by register number: where it is set to an address, and to which


def disassemble(code: bytes, address: int) -> Listing:
    listing = Listing(address, address + len(code))
    pages: dict[str, int] = {}
    addresses_in: _Settings = defaultdict(list)
    run_up: list[str] = []
    lengths: dict[int, int] = {}  # by the address at which a range check has passed
    limit = None
    dispatches = []
    for here, _, mnemonic, operands in _disassembler.disasm_lite(code, address):
        listing.instructions.append(here)
        run_up.append(f"{mnemonic} {operands}\n")
        if flow := Flow.BRANCH if mnemonic.startswith(("b.", "bc.")) else _FLOWS.get(mnemonic):
            is_direct = flow in (Flow.BRANCH, Flow.JUMP, Flow.CALL)
            if flow is Flow.DISPATCH:
                dispatches.append((len(listing.transfers), "".join(run_up[-LOOKBACK:])))
            listing.transfers.append(Transfer(here + INSTRUCTION_BYTES, flow, _target(operands) if is_direct else 0))
            if limit and mnemonic in ("b.hi", "b.ls"):
                lengths[_target(operands) if mnemonic == "b.ls" else here + INSTRUCTION_BYTES] = int(limit[1], 0) + 1
            if flow is not Flow.BRANCH:
                run_up.clear()
        elif mnemonic in ("cmp", "subs"):
            limit = _LIMIT.fullmatch(operands)
        elif mnemonic == "nop":
            listing.padding.add(here)
        elif mnemonic == "adrp":
            pages[operands[1:].partition(",")[0]] = _target(operands)
        elif mnemonic == "adr":
            addresses_in[operands[1:].partition(",")[0]].append((here, _target(operands)))
        elif mnemonic == "add" and (found := _PAGE_OFFSET.fullmatch(operands)):
            if found[2] in pages:
                addresses_in[found[1]].append((here, pages.pop(found[2]) + int(found[3], 0)))
        elif bits := _vector_bits(mnemonic, operands):
            listing.vector_bits[here] = bits

    for row, text in dispatches:
        end = listing.transfers[row].end
        if table := _table_of(text, end, addresses_in, lengths):
            listing.tables[end] = table
        elif _EPILOGUE.search(text):
            listing.transfers[row] = Transfer(end, Flow.RETURN)
    return listing


def _target(operands: str) -> int:
    return int(operands.rpartition("#")[2], 0)


def _vector_bits(mnemonic: str, operands: str) -> int:
    if _SCALABLE_VECTOR.search(operands):
        return SCALABLE
    found = _FIXED_VECTOR.search(operands)
    if not found or mnemonic in _MERELY_MOVES or _FRAME.search(operands):
        return 0
    return int(found[1]) * _LANE_BITS[found[2]] if found[1] else 128


def _table_of(run_up: str, end: int, addresses_in: _Settings, lengths: dict[int, int]) -> JumpTable | None:
    """Any small number is a plausible entry, so a table whose length is not checked is of no use."""
    addresses = (end - INSTRUCTION_BYTES * count for count in range(1, run_up.count("\n") + 1))
    length = next(filter(None, map(lengths.get, addresses)), 0)
    found = _TABLE_DISPATCH.search(run_up, max(run_up.rfind("b.hi "), 0))
    if not (length and found and found["table"] in addresses_in and found["base"] in addresses_in):
        return None

    def address_in(register: str, used_at: int) -> int:
        settings = addresses_in[register]
        user = end - INSTRUCTION_BYTES * run_up.count("\n", used_at)
        return settings[max(bisect_left(settings, (user, 0)) - 1, 0)][1]

    entry_format = _ENTRY_FORMATS[found["size"]]
    return JumpTable(
        address=address_in(found["table"], found.start("table")),
        entry_format=entry_format.lower() if (found["extension"] or "").startswith("s") else entry_format,
        base=address_in(found["base"], found.start("base")),
        scale=1 << int(found["shift"] or 0),
        checked_length=length,
    )
