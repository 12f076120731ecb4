"""The work of x86-64 instructions, by iced-x86."""

import re
from functools import cache

from iced_x86 import Decoder, Instruction, InstructionInfoFactory, MemorySizeExt, OpAccess, OpKind, RegisterExt

from hpcscope.structure.loops.x86_64 import MNEMONICS
from hpcscope.structure.work.model import DOUBLE_BYTES, Work

_SIMPLE = r"ADD|SUB|MUL|DIV|SQRT|MIN|MAX|ADDSUB|HADD|HSUB|RCP\d*|RSQRT\d*"
_FUSED = r"FN?M(?:ADD|SUB|ADDSUB|SUBADD)\d*|DP"
_SSE_OR_AVX = re.compile(rf"V?(?:{_SIMPLE}|(?P<fused>{_FUSED}))(?P<shape>[PS])(?P<precision>[HSD])")
_X87 = re.compile(r"FI?(?:ADD|SUB|MUL|DIV)R?P?|FSQRT")
_LANE_BYTES = {"H": 2, "S": 4, "D": 8}
_PASSES = {OpAccess.NO_MEM_ACCESS: 0, OpAccess.READ_WRITE: 2, OpAccess.READ_COND_WRITE: 2}

_describer = InstructionInfoFactory()


def work_of(code: bytes) -> Work:
    """Of the first instruction. A repeated string instruction stands for one repetition."""
    instruction = Decoder(64, code).decode()
    operations, lane_bytes, is_packed = _arithmetic(instruction.mnemonic)
    if is_packed:
        operations *= RegisterExt.size(instruction.op0_register) // lane_bytes
    return Work.of(operations, lane_bytes, _moved_bytes(instruction))


@cache
def _arithmetic(mnemonic: int) -> tuple[int, int, bool]:
    """The operations in a lane, its size, and whether there are several."""
    name = MNEMONICS[mnemonic]
    if found := _SSE_OR_AVX.fullmatch(name):
        return 2 if found["fused"] else 1, _LANE_BYTES[found["precision"]], found["shape"] == "P"
    return int(_X87.fullmatch(name) is not None), DOUBLE_BYTES, False


def _moved_bytes(instruction: Instruction) -> int:
    if instruction.is_vsib:
        return _gathered_bytes(instruction)
    # The accesses of a repeated instruction have no size of their own.
    return sum(
        _PASSES.get(used.access, 1) * MemorySizeExt.size(used.memory_size or instruction.memory_size)
        for used in _describer.info(instruction).used_memory()
    )


def _gathered_bytes(instruction: Instruction) -> int:
    """Either the indices or the data may fill only half of their register."""
    indices = RegisterExt.size(instruction.memory_index) // (8 if instruction.is_vsib64 else 4)
    operands = (one for one in range(instruction.op_count) if instruction.op_kind(one) == OpKind.REGISTER)
    room = max((RegisterExt.size(instruction.op_register(one)) for one in operands), default=0)
    return min(indices * MemorySizeExt.size(instruction.memory_size), room)
