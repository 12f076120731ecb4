"""The work of AArch64's scalar and NEON instructions, from capstone's text. Valgrind runs no SVE code."""

import re

import capstone

from hpcscope.structure.work.model import Work

_SIMPLE = re.compile(r"f(?:addp?|sub|n?mul|mulx|div|sqrt|abd|(?:min|max)(?:nm)?[pv]?|recpe|rsqrte|cadd)")
_FUSED = re.compile(r"f(?:n?madd|n?msub|ml[as](?:l2?)?|recps|rsqrts|cmla)")
_SIZES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
_REGISTER = re.compile(r"v\d+\.(?P<lanes>\d*)(?P<lane>[bhsd])|(?P<whole>[bhswdxq])(?:\d+|zr)")
_STRUCTURES = re.compile(r"(?:ld|st)[1-4](?P<replicates>r?)")
_PLAIN = re.compile(r"(?:ld|st)(?:a|l|ap|la|ll)?[untx]?(?:r|(?P<pair>p))(?:s?(?P<size>[bhw]))?")
_ATOMIC = re.compile(r"(?:(?:ld|st)(?:add|clr|eor|set|[su]max|[su]min)|swp|cas(?P<pair>p)?)a?l?(?P<size>[bh])?")

_disassembler = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)


def work_of(code: bytes) -> Work:
    """Of the first instruction."""
    _, _, mnemonic, operands = next(_disassembler.disasm_lite(code, 0, 1), (0, 0, "", ""))
    registers = [_shape(found) for found in _REGISTER.finditer(operands.partition("[")[0])]
    if not registers or operands.lstrip("{ ").startswith(("z", "p")):
        return Work()
    if operations := 2 if _FUSED.fullmatch(mnemonic) else 1 if _SIMPLE.fullmatch(mnemonic) else 0:
        lanes, lane_bytes = registers[0]
        is_reduction = mnemonic.endswith("v") and mnemonic != "fdiv"
        return Work.of(registers[1][0] - 1 if is_reduction else operations * lanes, lane_bytes)
    return Work(bytes=_moved_bytes(mnemonic, registers))


def _shape(register: re.Match[str]) -> tuple[int, int]:
    """How many lanes it has, and their size."""
    return int(register["lanes"] or 1), _SIZES[register["lane"] or register["whole"]]


def _moved_bytes(mnemonic: str, registers: list[tuple[int, int]]) -> int:
    if found := _STRUCTURES.fullmatch(mnemonic):
        return sum(size * (1 if found["replicates"] else lanes) for lanes, size in registers)
    if found := _PLAIN.fullmatch(mnemonic) or _ATOMIC.fullmatch(mnemonic):
        # An exclusive store's first register is its status.
        size = _SIZES[found["size"]] if found["size"] else registers[-1][1]
        return size * (2 if found["pair"] else 1) * (2 if found.re is _ATOMIC else 1)
    return 0
