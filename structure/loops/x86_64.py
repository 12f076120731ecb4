"""Lists x86-64 code with iced-x86."""

import enum
import re
from bisect import bisect_left
from collections import defaultdict

from iced_x86 import Decoder, FlowControl, Instruction, MemorySizeExt, Mnemonic, OpKind, Register, RegisterExt

from hpcscope.structure.loops.listing import LOOKBACK, Flow, JumpTable, Listing, Transfer


class _Role(enum.Enum):
    PADDING = enum.auto()
    ADDRESS = enum.auto()
    PACKED_ARITHMETIC = enum.auto()
    PACKED_MOVE = enum.auto()


MNEMONICS = {number: name for name, number in vars(Mnemonic).items() if name.isupper()}
# Scalar code uses these too: to copy registers, to clear them, and for fabs, negation and selection.
_MERELY_MOVES = re.compile(r"V?P?(?:MOV|XOR|AND|OR|TERNLOG|BLEND|UNPCK|SHUF|PERM|BROADCAST|INS|EXTR|ALIGN)")
_FRAME_OR_CONSTANT = {Register.RSP, Register.RBP, Register.RIP, Register.NONE}
_FLOWS = {
    FlowControl.CONDITIONAL_BRANCH: Flow.BRANCH,
    FlowControl.UNCONDITIONAL_BRANCH: Flow.JUMP,
    FlowControl.INDIRECT_BRANCH: Flow.DISPATCH,
    FlowControl.RETURN: Flow.RETURN,
    FlowControl.EXCEPTION: Flow.TRAP,
}


class _Opcodes(dict[int, tuple[Flow | _Role, int] | None]):
    """What matters about each opcode, and its vector width. Most are None."""

    def learn(self, instruction: Instruction) -> tuple[Flow | _Role, int] | None:
        role = _role_of(instruction)
        self[instruction.code] = role and (role, _register_bits(instruction))
        return self[instruction.code]


_opcodes = _Opcodes()


def _role_of(instruction: Instruction) -> Flow | _Role | None:
    mnemonic = instruction.mnemonic
    if instruction.flow_control in _FLOWS:
        return _FLOWS[instruction.flow_control]
    if instruction.is_call_near:
        return Flow.CALL
    if mnemonic == Mnemonic.HLT:
        return Flow.TRAP
    if mnemonic in (Mnemonic.NOP, Mnemonic.INT3):
        return _Role.PADDING
    if mnemonic == Mnemonic.LEA:
        return _Role.ADDRESS
    size = instruction.memory_size
    if not (MemorySizeExt.is_packed(size) or instruction.is_broadcast or instruction.is_vsib):
        return None
    if not _MERELY_MOVES.match(MNEMONICS[mnemonic]):
        return _Role.PACKED_ARITHMETIC
    return _Role.PACKED_MOVE if instruction.is_broadcast or MemorySizeExt.size(size) >= 16 else None


def _register_bits(instruction: Instruction) -> int:
    operands = (one for one in range(instruction.op_count) if instruction.op_kind(one) == OpKind.REGISTER)
    return 8 * max((RegisterExt.size(instruction.op_register(one)) for one in operands), default=0)


def disassemble(code: bytes, address: int) -> Listing:
    listing = Listing(address, address + len(code))
    note_instruction, note_transfer = listing.instructions.append, listing.transfers.append
    addresses_in: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by register: where it is set, and to what
    dispatches = []
    for instruction in Decoder(64, code, ip=address):
        note_instruction(instruction.ip)
        try:
            opcode = _opcodes[instruction.code]
        except KeyError:
            opcode = _opcodes.learn(instruction)
        if opcode is None:
            continue
        role, bits = opcode
        if role is Flow.DISPATCH:
            dispatches.append((len(listing.transfers), len(listing.instructions)))
        if isinstance(role, Flow):
            note_transfer(Transfer(instruction.next_ip, role, instruction.near_branch_target))
        elif role is _Role.ADDRESS:
            if instruction.is_ip_rel_memory_operand:
                addresses_in[instruction.op0_register].append((instruction.ip, instruction.ip_rel_memory_address))
        elif role is _Role.PADDING:
            listing.padding.add(instruction.ip)
        elif role is _Role.PACKED_ARITHMETIC or _touches_data(instruction):
            listing.vector_bits[instruction.ip] = bits

    for row, count in dispatches:
        end, first = listing.transfers[row].end, listing.instructions[max(count - LOOKBACK, 0)]
        run_up = _run_up([*Decoder(64, code[first - address : end - address], ip=first)])
        if table := _table_of(run_up, addresses_in):
            listing.tables[end] = table
        elif _is_tail_call(run_up):
            listing.transfers[row] = Transfer(end, Flow.RETURN)
    return listing


def _touches_data(instruction: Instruction) -> bool:
    return instruction.memory_base not in _FRAME_OR_CONSTANT or instruction.memory_index != Register.NONE


def _run_up(instructions: list[Instruction]) -> list[Instruction]:
    """The last instruction and those that fall through to it, last first."""
    run_up = [instructions.pop()]
    while instructions and _FLOWS.get(instructions[-1].flow_control, Flow.BRANCH) is Flow.BRANCH:
        run_up.append(instructions.pop())
    return run_up


def _table_of(run_up: list[Instruction], addresses_in: dict[int, list[tuple[int, int]]]) -> JumpTable | None:
    jump, length = run_up[0], _checked_length(run_up)
    writers = (one for one in run_up if one.op0_kind == OpKind.REGISTER and one.op0_register == jump.op0_register)
    last = jump if jump.op0_kind == OpKind.MEMORY else next((one for one in writers if one is not jump), jump)
    if last.mnemonic == Mnemonic.ADD and last.op1_kind == OpKind.REGISTER:
        # Position-independent tables hold distances from their own start.
        address = _address_in((last.op1_register, last.op0_register), last.ip, addresses_in)
        return JumpTable(address, "i", address, 1, length) if address else None
    if last.memory_index_scale != 8:
        return None
    is_absolute = last.memory_base == Register.NONE
    address = last.memory_displacement if is_absolute else _address_in((last.memory_base,), last.ip, addresses_in)
    return JumpTable(address, "Q", 0, 1, length) if address else None


def _address_in(registers: tuple[int, ...], before: int, addresses_in: dict[int, list[tuple[int, int]]]) -> int:
    """The last address put in the first of these registers that has one. It is often hoisted far ahead of its use."""
    for settings in filter(None, map(addresses_in.get, registers)):
        return settings[max(bisect_left(settings, (before, 0)) - 1, 0)][1]
    return 0


def _checked_length(run_up: list[Instruction]) -> int:
    branch = next((one.mnemonic for one in run_up if one.is_jcc_short_or_near), None)
    comparison = next((one for one in run_up if one.mnemonic in (Mnemonic.CMP, Mnemonic.SUB)), None)
    if branch != Mnemonic.JA or comparison is None or comparison.op1_kind in (OpKind.REGISTER, OpKind.MEMORY):
        return 0
    return comparison.immediate(1) + 1


def _is_tail_call(run_up: list[Instruction]) -> bool:
    """Whether the jump follows an epilogue, or goes through a slot of the global offset table."""
    return run_up[0].is_ip_rel_memory_operand or any(
        one.mnemonic in (Mnemonic.POP, Mnemonic.LEAVE) or one.op0_register == Register.RSP for one in run_up
    )
