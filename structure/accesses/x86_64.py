"""Turns x86-64 code into operations, with iced-x86."""

import re
from collections.abc import Iterator

from iced_x86 import Decoder, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, RegisterExt

from hpcscope.structure.accesses.operations import Action, Operation, Sum, clobbered, masked, signed

_MNEMONICS = {number: name for name, number in vars(Mnemonic).items() if name.isupper()}
_REGISTERS = {number: name for name, number in vars(Register).items() if name.isupper()}
_WHOLE = {number: _REGISTERS[RegisterExt.full_register(number)] for number in _REGISTERS}
_CALLERS_OWN = ("RAX", "RCX", "RDX", "RSI", "RDI", "R8", "R9", "R10", "R11", "ZMM0")
_MOVES = re.compile(r"MOV(?:SXD?|ZX)?|V?MOV[DQ]")
_SCRAMBLES = re.compile(r"XOR|I?DIV|I?MULX?|S[HA]RX?|RO[LR]X?|BSWAP|CRC32|BZHI|BEXTR|ANDN")
_IDLE = re.compile(r"NOP|CDQE|CWDE|ENDBR64|RET|PREFETCH.*")
_BRANCHES = {"JE": Action.BRANCH_IF_EQUAL, "JNE": Action.BRANCH_IF_UNEQUAL}
_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_WRITES = (OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_IMMEDIATES = {number for name, number in vars(OpKind).items() if name.startswith("IMMEDIATE")}
_MEMORY = "memory"  # a register that stands for an instruction's operand in memory
_STACK = Sum.of("RSP")

_describe = InstructionInfoFactory().info


def lift(code: bytes, address: int) -> Iterator[Operation]:
    for instruction in Decoder(64, code, ip=address):
        name = _MNEMONICS[instruction.mnemonic]
        if _IDLE.fullmatch(name):
            continue
        if instruction.rflags_modified and name != "CMP":
            yield Operation(instruction.ip, Action.COMPARE)
        info = _describe(instruction)
        in_memory = (row for row in range(instruction.op_count) if instruction.op_kind(row) == OpKind.MEMORY)
        access = next(map(info.op_access, in_memory), OpAccess.NONE)
        if access in _READS:
            yield Operation(instruction.ip, Action.LOAD, _MEMORY, (_address(instruction),))
        yield from _effects(instruction, name, writes_memory=access in _WRITES)
        if access in _WRITES:
            yield Operation(instruction.ip, Action.STORE, "", (_address(instruction), Sum.of(_MEMORY)))


def _address(instruction: Instruction) -> Sum:
    if instruction.is_ip_rel_memory_operand:
        return Sum(instruction.ip_rel_memory_address)
    address = Sum(signed(instruction.memory_displacement, 32))
    for register, scale in ((instruction.memory_base, 1), (instruction.memory_index, instruction.memory_index_scale)):
        if register != Register.NONE:
            address = address.plus(Sum.of(_WHOLE[register]), scale)
    return address


def _place(instruction: Instruction, row: int) -> str:
    return _WHOLE[instruction.op_register(row)] if instruction.op_kind(row) == OpKind.REGISTER else _MEMORY


def _operand(instruction: Instruction, row: int) -> Sum:
    kind = instruction.op_kind(row)
    if kind not in _IMMEDIATES:
        return Sum.of(_place(instruction, row))
    return Sum(signed(instruction.immediate(row), 32 if kind == OpKind.IMMEDIATE32 else 64))


def _effects(instruction: Instruction, name: str, *, writes_memory: bool) -> list[Operation]:
    at, operands = instruction.ip, [_operand(instruction, row) for row in range(instruction.op_count)]
    target = _place(instruction, 0) if operands else ""
    if (value := _linear(instruction, name, operands)) is not None:
        return [Operation(at, Action.SET, target, (value,))]
    if name == "CALL":
        return clobbered(at, _CALLERS_OWN)
    if name in ("PUSH", "POP"):
        moved = Operation(at, Action.SET, "RSP", (_STACK.plus(Sum(8 if name == "POP" else -8)),))
        if name == "POP":
            return [Operation(at, Action.LOAD, target, (_STACK,)), moved]
        return [moved, Operation(at, Action.STORE, "", (_STACK, operands[0]))]
    if name in _BRANCHES:
        return [Operation(at, _BRANCHES[name])]
    if name == "CMP":
        return [Operation(at, Action.COMPARE, "", tuple(operands))]
    if name == "AND":
        return [masked(at, target, *operands)]
    if name.startswith("CMOV"):
        return [Operation(at, Action.CHOOSE, target, tuple(operands))]
    if name == "IMUL" and len(operands) > 1:
        return [Operation(at, Action.MULTIPLY, target, tuple(operands[-2:]))]
    return _obscure(instruction, Action.SCRAMBLE if _SCRAMBLES.fullmatch(name) else Action.OTHER, writes_memory)


def _linear(instruction: Instruction, name: str, operands: list[Sum]) -> Sum | None:
    """The new value of the first operand, if it is a sum."""
    if _MOVES.fullmatch(name):
        return operands[1]
    match name, operands:
        case "LEA", _:
            return _address(instruction)
        case (("ADD" | "SUB"), [first, second]):
            return first.plus(second, 1 if name == "ADD" else -1)
        case (("INC" | "DEC"), [first]):
            return first.plus(Sum(1 if name == "INC" else -1))
        case (("NEG" | "NOT"), [first]):
            return Sum(-(name == "NOT")).plus(first, -1)
        case "SHL", [first, count] if not count.terms:
            return first.times(1 << (count.constant & 63))
        case "XOR", [first, second] if first == second:
            return Sum()
        # Compilers add in this way where they know the low bits to be clear.
        case "OR", [first, low] if not low.terms and 0 <= low.constant < 64:
            return first.plus(low)
    return None


def _obscure(instruction: Instruction, action: Action, writes_memory: bool) -> list[Operation]:
    info = _describe(instruction)
    used = [(_WHOLE[one.register], one.access) for one in info.used_registers()]
    sources = [Sum.of(register) for register, access in used if access in _READS]
    if any(one.access in _READS for one in info.used_memory()):
        sources.append(Sum.of(_MEMORY))
    targets = [register for register, access in used if access in _WRITES] + [_MEMORY] * writes_memory
    result = [Operation(instruction.ip, action, target, tuple(sources)) for target in targets[:1]]
    return result + [Operation(instruction.ip, Action.SET, other, (Sum.of(targets[0]),)) for other in targets[1:]]
