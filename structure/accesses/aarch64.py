"""Turns AArch64 code into operations, from capstone's text."""

import re
from collections.abc import Iterator

import capstone

from hpcscope.structure.accesses.operations import Action, Operation, Sum, clobbered, masked, signed

_CALLERS_OWN = (*(f"x{number}" for number in range(19)), "v0")
_REGISTER = re.compile(r"\b(?:([xw])|[vqdshbz])(\d+)\b|\bsp\b")
_NUMBER = re.compile(r"#(-?(?:0x[0-9a-f]+|\d+))$")
_MODIFIER = re.compile(r"(lsl|[su]xt[bhwx]|lsr|asr|ror|mul vl)(?: #(\w+))?$")
_ACCESS = re.compile(r"(.*), \[([^\]]*)\](!?)(?:, (.*))?$")
_MOVES = {"mov", "fmov", "sxtw", "uxtw", "adr", "adrp"}
_SCRAMBLES = {"eor", "udiv", "sdiv", "umulh", "smulh", "lsr", "asr", "ror", "ubfx", "rev"}
_BRANCHES = {"b.eq": Action.BRANCH_IF_EQUAL, "b.ne": Action.BRANCH_IF_UNEQUAL}
_WRITES_NOTHING = re.compile(r"b|br|bc?\..*|[ct]bn?z|ret.*|prfu?m")
_ONLY_FLAGS = re.compile(r"cmn|tst|f?c?cm[pn]e?")
_SPARE = "spare"  # a register for a value on its way

_disassembler = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_disassembler.skipdata = True


def lift(code: bytes, address: int) -> Iterator[Operation]:
    for at, _, name, text in _disassembler.disasm_lite(code, address):
        if name in _BRANCHES:
            yield Operation(at, _BRANCHES[name])
        elif name in ("bl", "blr"):
            yield from clobbered(at, _CALLERS_OWN)
        elif name == "cmp":
            yield Operation(at, Action.COMPARE, "", tuple(_operands(text)))
        elif _ONLY_FLAGS.fullmatch(name):
            yield Operation(at, Action.COMPARE)
        elif _WRITES_NOTHING.fullmatch(name):
            continue
        elif name.startswith(("ld", "st")) and (access := _ACCESS.match(text)):
            yield from _transfer(at, name, *access.groups())
        elif targets := _registers(text.partition(",")[0]):
            if name in ("adds", "subs", "ands"):
                yield Operation(at, Action.COMPARE)
            yield from _compute(at, name, targets[0], text)


def _registers(text: str) -> list[str]:
    return [f"{'x' if one[1] else 'v'}{one[2]}" if one[2] else "sp" for one in _REGISTER.finditer(text)]


def _operands(text: str) -> list[Sum]:
    """A shift to the left becomes part of the operand before it."""
    operands: list[Sum] = []
    for word in text.split(", "):
        if (modifier := _MODIFIER.match(word)) and operands:
            if modifier[1] not in ("lsr", "asr", "ror"):
                operands[-1] = operands[-1].times(1 << int(modifier[2] or "0", 0))
        elif number := _NUMBER.match(word):
            operands.append(Sum(signed(int(number[1], 0))))
        else:
            operands.append(next(map(Sum.of, _registers(word)), Sum()))
    return operands


def _transfer(at: int, name: str, data: str, inside: str, before: str, after: str | None) -> Iterator[Operation]:
    base, *rest = _operands(inside)
    address = base.plus(rest[0]) if rest else base
    yield Operation(at, Action.SET, _SPARE, (address,))
    width = {"w": 4, "s": 4, "q": 16}.get(data[0], 8)
    for row, register in enumerate(_registers(data) or ["zero"]):
        place = Sum.of(_SPARE).plus(Sum(row * width))
        if name.startswith("ld"):
            yield Operation(at, Action.LOAD, register, (place,))
        else:
            yield Operation(at, Action.STORE, "", (place, Sum() if register == "zero" else Sum.of(register)))
    if before or after:
        moved = address.plus(_operands(after)[0]) if after else address
        yield Operation(at, Action.SET, _registers(inside)[0], (moved,))


def _compute(at: int, name: str, target: str, text: str) -> list[Operation]:
    def becomes(value: Sum) -> list[Operation]:
        return [Operation(at, Action.SET, target, (value,))]

    sources = _operands(text)[1:]
    match name, sources:
        case _, [value] if name in _MOVES:
            return becomes(value)
        case "movk", [part]:
            return becomes(Sum.of(target).plus(part))
        case (("add" | "adds" | "sub" | "subs"), [first, second]):
            return becomes(first.plus(second, 1 if name.startswith("add") else -1))
        case "neg", [value]:
            return becomes(value.times(-1))
        case (("lsl" | "sbfiz" | "ubfiz"), [value, count, *_]) if not count.terms:
            return becomes(value.times(1 << (count.constant & 63)))
        case (("and" | "ands"), [value, mask]):
            return [masked(at, target, value, mask)]
        case (("mul" | "smull" | "umull"), [_, _]):
            return [Operation(at, Action.MULTIPLY, target, tuple(sources))]
        case (("madd" | "smaddl" | "umaddl" | "msub"), [first, second, addend]):
            product = Operation(at, Action.MULTIPLY, _SPARE, (first, second))
            return [product, *becomes(addend.plus(Sum.of(_SPARE), -1 if name == "msub" else 1))]
        case (("csel" | "csinc"), [first, second, _]):
            return [Operation(at, Action.CHOOSE, target, (first, second.plus(Sum(int(name == "csinc")))))]
    return [Operation(at, Action.SCRAMBLE if name in _SCRAMBLES else Action.OTHER, target, tuple(sources))]
