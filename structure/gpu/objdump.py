"""The jumps and calls of an AMDGPU code object, from the listing of llvm-objdump."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from hpcscope.structure.gpu.files import CodeObject, Function, source_name
from hpcscope.structure.gpu.flow import DisassemblerError, Disassembly, Jump
from hpcscope.structure.gpu.tools import RejectedError, as_file, output_of
from hpcscope.structure.model import Call

VARIABLE = "HPCSCOPE_LLVM_OBJDUMP"
WORD_BYTES = 4
REMEDY = f"install LLVM (`apt install llvm`), or set {VARIABLE} to the llvm-objdump of your ROCm"

_INSTRUCTION = re.compile(r"^\s+(\S+) *(.*?)\s*// ([0-9A-F]+):((?: [0-9A-F]{8})+)", re.M)
_FIRST_REGISTER = re.compile(r"s\[?(\d+)")
_REGISTERS = re.compile(r"s(\d+)|s\[(\d+):(\d+)\]")
_NUMBER = re.compile(r"-?(?:0x[0-9a-f]+|0|[1-9]\d*)")


def find_objdump() -> str | None:
    """The user's choice, or else ROCm's or the newest on the PATH, since each LLVM adds processors."""
    if chosen := os.environ.get(VARIABLE):
        return shutil.which(chosen)
    rocm = os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "llvm/bin/llvm-objdump")
    numbered = [path for folder in os.get_exec_path() for path in Path(folder).glob("llvm-objdump-[0-9][0-9]")]
    newest = [str(path) for path in sorted(numbered, key=lambda path: path.name, reverse=True)]
    return next(filter(None, map(shutil.which, [rocm, *newest, "llvm-objdump"])), None)


def disassemble(code: CodeObject) -> Disassembly:
    program = find_objdump()
    if not program:
        raise DisassemblerError(f"loops and calls in AMDGPU code need llvm-objdump, which was not found; {REMEDY}")
    try:
        with as_file(code.image) as path:
            listing = output_of(program, ["--disassemble"], path)
    except RejectedError as error:
        cause = f"{code.path} has no loops or calls, because {program} rejects it ({error})"
        raise DisassemblerError(f"{cause}; {REMEDY}") from None
    functions = code.functions()
    transfers = list(_transfers(listing, {function.start: function for function in functions}))
    jumps = [one for one in transfers if isinstance(one, Jump)]
    return Disassembly(functions, jumps, [one for one in transfers if isinstance(one, Call)])


def _transfers(listing: str, functions: dict[int, Function]) -> Iterator[Jump | Call]:
    # Calls and long branches add a constant to the program counter. This holds the sums, by their first register.
    sums: dict[int, int] = {}
    comparison = 0  # where the latest one ends
    for opcode, text, written_address, encoding in _INSTRUCTION.findall(listing):
        address, words, operands = int(written_address, 16), encoding.split(), text.split(", ")
        end = address + WORD_BYTES * len(words)
        if address in functions:
            sums.clear()
        if opcode.startswith(("s_branch", "s_cbranch_")):
            distance = (int(words[0], 16) & 0xFFFF ^ 0x8000) - 0x8000
            is_conditional = opcode != "s_branch"
            tests = (comparison,) if is_conditional else ()
            yield Jump(address, end, [end + WORD_BYTES * distance], is_conditional, tests)
        elif opcode.startswith(("s_cmp", "v_cmp")):
            comparison = end
        elif opcode.startswith("s_endpgm"):
            yield Jump(address, end, [], False)
        elif opcode in ("s_swappc_b64", "s_setpc_b64"):
            target = sums.get(_register(operands[-1]))
            callee = None if target is None else functions.get(target)
            if callee or opcode == "s_swappc_b64":
                yield Call(address, callee and source_name(callee.symbol), callee and callee.start)
            if opcode == "s_setpc_b64":
                yield Jump(address, end, [] if target is None or callee else [target], False)
        elif opcode.startswith("s_"):
            _track(sums, opcode, operands, end)


def _register(operand: str) -> int:
    found = _FIRST_REGISTER.match(operand)
    return int(found[1]) if found else -1


def _track(sums: dict[int, int], opcode: str, operands: list[str], end: int) -> None:
    written = _REGISTERS.fullmatch(operands[0])
    if not written:
        return
    first, last = int(written[1] or written[2]), int(written[1] or written[3])
    if opcode == "s_getpc_b64":
        sums[first] = end
    elif opcode == "s_add_u32" and first in sums and operands[1] == operands[0] and _NUMBER.fullmatch(operands[-1]):
        sums[first] += (int(operands[-1], 0) & 0xFFFFFFFF ^ 0x80000000) - 0x80000000
    elif opcode == "s_mov_b64" and _register(operands[-1]) in sums:
        sums[first] = sums[_register(operands[-1])]
    else:
        for register in range(first, last + 1):
            sums.pop(register, None)
