"""The jumps and calls of a cubin, from the listing of NVIDIA's nvdisasm. Its JSON lacks the targets of jump tables."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from hpcscope.structure.gpu.files import Cubin, Function, source_name
from hpcscope.structure.gpu.flow import DisassemblerError, Disassembly, Jump
from hpcscope.structure.gpu.tools import RejectedError, as_file, output_of
from hpcscope.structure.model import Call

VARIABLE = "HPCSCOPE_NVDISASM"
INSTRUCTION_BYTES = 16  # since sm_70
MAX_NAMED_FUNCTIONS = 3
# One argument of a command holds at most 128 KiB.
MAX_FUNCTIONS_A_RUN = 10_000

_CALLS = "CALL", "CAL", "JCAL"
_JUMPS = "BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU", "EXIT", "RET", "KILL", "BPT", "BRK", "CONT", "SYNC"
_SECTION = re.compile(r"^\s*\.section\s+([^\s,]+),.*$", re.M)
_LABEL = re.compile(r"^(\S+):\n(?=(?:.*\n)*?[ \t]*/\*([0-9a-f]{4,})\*/)", re.M)
_TRANSFER = re.compile(
    rf"^\s*/\*(?P<offset>[0-9a-f]{{4,}})\*/[\s{{]+(?P<predicate>@\S+\s+)?(?P<opcode>{'|'.join(_CALLS + _JUMPS)})\b"
    r"(?P<modifiers>[\w.]*)(?P<operands>.*)\n(?=(?:.*\n)*?[ \t]*/\*(?P<next>[0-9a-f]{4,})\*/)?",
    re.M,
)
_TARGET = re.compile(r"`\(([^\s()]+)\)")
_TABLE = re.compile(r'"BRANCH_TARGETS ([^"]*)"')
_CONDITION = re.compile(r"\s*(?:!?U?P\d|~?UR(?:\d|Z)|CC\.)[^,;]*,")
_COMPUTATION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+([\w.]+) (U?[PR]\d+),(.*)")
_PREDICATE = re.compile(r"\bU?P\d\b")
_VALUE = re.compile(r"\bU?R\d+\b")
_REGISTER = re.compile(r"\s*U?R\d")


def find_nvdisasm() -> str | None:
    """The user's choice, or else that of NVIDIA's wheel, of the PATH or of a CUDA toolkit."""
    wheels = [str(folder) for root in sys.path for folder in sorted(Path(root).glob("nvidia/cu*/bin"), reverse=True)]
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    folders = os.pathsep.join([*wheels, *os.get_exec_path(), toolkit])
    return shutil.which(os.environ.get(VARIABLE) or "nvdisasm", path=folders)


def disassemble(cubin: Cubin) -> Disassembly:
    program = find_nvdisasm()
    if not program:
        raise DisassemblerError(
            "loops and calls in cubins need nvdisasm, which was not found; "
            f"run `pip install nvidia-cuda-nvdisasm`, or set {VARIABLE} to its path"
        )
    functions = cubin.functions()
    bases = {section.name: section.address for section in cubin.sections if section.is_code}
    ends = {section.name: section.end for section in cubin.sections if section.is_code}
    section_starts = set(bases.values())
    with as_file(cubin.image) as path:
        try:
            listing = output_of(program, ["--print-code"], path)
        except RejectedError:
            _check_file(program, path, cubin)
            listing = _readable_parts(program, path, [one for one in functions if one.start in section_starts])

    _, *parts = _SECTION.split(listing)
    listed = {name: text for name, text in zip(parts[::2], parts[1::2], strict=True) if name in bases}
    entries = {function.symbol: function.start for function in functions}
    transfers = [one for name, text in listed.items() for one in _transfers(text, bases[name], ends[name], entries)]
    missed = [range(bases[name], ends[name]) for name in bases if name not in listed]
    unread = [function for function in functions if any(function.start in section for section in missed)]
    return Disassembly(
        functions=sorted({*functions} - {*unread}),
        jumps=[one for one in transfers if isinstance(one, Jump)],
        calls=sorted((one for one in transfers if isinstance(one, Call)), key=lambda call: call.site),
        warning=_unread_warning(cubin, unread) if unread else None,
    )


def _check_file(program: str, path: Path, cubin: Cubin) -> None:
    """Asked for the null symbol, nvdisasm objects at most to that, unless it rejects the whole file."""
    try:
        output_of(program, ["--print-code", "-fun", "0"], path)
    except RejectedError as error:
        if "index 0" in str(error):
            return
        raise DisassemblerError(
            f"{cubin.path} has no loops or calls, because nvdisasm rejects it ({error}); "
            f"set {VARIABLE} to the nvdisasm of the toolkit that built it"
        ) from None


def _readable_parts(program: str, path: Path, functions: list[Function]) -> str:
    """Halve a list that nvdisasm fails on until the culprits stand alone: starting it costs more than a function."""
    if len(functions) <= 1:
        return ""
    listings = []
    for half in (functions[: len(functions) // 2], functions[len(functions) // 2 :]):
        listing = _listing_of(program, path, half) if len(half) <= MAX_FUNCTIONS_A_RUN else None
        listings.append(_readable_parts(program, path, half) if listing is None else listing)
    return "\n".join(listings)


def _listing_of(program: str, path: Path, functions: list[Function]) -> str | None:
    numbers = ",".join(str(function.symbol_number) for function in functions)
    try:
        return output_of(program, ["--print-code", "-fun", numbers], path)
    except RejectedError:
        return None


def _unread_warning(cubin: Cubin, unread: list[Function]) -> str:
    names = ", ".join(source_name(function.symbol) for function in unread[:MAX_NAMED_FUNCTIONS])
    others = f" and {len(unread) - MAX_NAMED_FUNCTIONS} more" if len(unread) > MAX_NAMED_FUNCTIONS else ""
    return (
        f"{cubin.path} has no loops or calls in {names}{others}, which nvdisasm cannot read; "
        f"set {VARIABLE} to the nvdisasm of the toolkit that built it"
    )


def _transfers(text: str, base: int, end: int, entries: dict[str, int]) -> Iterator[Jump | Call]:
    labels = {label: base + int(offset, 16) for label, offset in _LABEL.findall(text)}
    positions = {found[1]: found.start() for found in _LABEL.finditer(text)}
    previous = 0
    for found in _TRANSFER.finditer(text):
        before, previous = text[previous : found.start()], found.end()
        address, operands = base + int(found["offset"], 16), found["operands"]
        table = _TABLE.search(operands)
        named = table[1].split(",") if table else _TARGET.findall(operands)
        if found["opcode"] in _CALLS:
            # Beside a register, the name is only the base that the register is added to.
            callee = named[0] if named and not table and not _REGISTER.match(operands) else None
            # ptxas also leaves loops by calling a label.
            if callee is None or not callee.startswith(".L"):
                yield Call(address, callee and source_name(callee), entries.get(callee or ""))
                continue
        elif found["opcode"] == "RET":
            named = []
        elif found["opcode"] == "BPT" and found["modifiers"] != ".TRAP":
            continue
        is_conditional = found["predicate"] or _CONDITION.match(operands) or ".DIV" in found["modifiers"]
        after = base + int(found["next"], 16) if found["next"] else end
        condition = f"{found['predicate'] or ''} {operands}"
        # The comparison behind a jump backwards may be anywhere in the loop.
        loop = text[positions[named[0]] : found.start()] if len(named) == 1 and named[0] in positions else ""
        tests = tuple(base + offset for offset in [*_tests(before, condition)] or _tests(loop, condition))
        yield Jump(address, after, [labels[name] for name in named if name in labels], bool(is_conditional), tests)


def _tests(code: str, condition: str) -> Iterator[int]:
    """Where the comparison behind a condition ends in this code, and the step of the counter that it compares."""
    wanted = set(_PREDICATE.findall(condition))
    for offset, opcode, written, read in reversed(_COMPUTATION.findall(code) if wanted else []):
        if written not in wanted:
            continue
        sources = set(_VALUE.findall(read))
        if "SETP" in opcode:
            yield int(offset, 16) + INSTRUCTION_BYTES
            wanted = sources
        elif "IADD" in opcode and written in sources:
            yield int(offset, 16) + INSTRUCTION_BYTES
            return
        else:
            wanted.remove(written)
