"""How much arithmetic and how many bytes one execution of an instruction stands for."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hpcscope.structure.elf import X86_64, ElfFile
from hpcscope.structure.work.model import Work

LONGEST_INSTRUCTION_BYTES = 15


def _classifier(machine: int) -> Callable[[bytes], Work]:
    # Each disassembler is slow to import.
    if machine == X86_64:
        from hpcscope.structure.work.x86_64 import work_of
    else:
        from hpcscope.structure.work.aarch64 import work_of
    return work_of


def work_at(elf: ElfFile, addresses: NDArray[np.uint64]) -> NDArray[np.float64]:
    """A row for each link-time address, with the fields of `Work`. It is zero where there is no code."""
    work_of = _classifier(elf.machine)
    work = np.zeros((len(addresses), len(Work._fields)))
    for section in elf.sections:
        rows = np.flatnonzero((addresses >= section.address) & (addresses < section.end))
        if section.is_code and section.type != "SHT_NOBITS" and len(rows):
            code = elf.contents(section)
            offsets = (addresses[rows] - np.uint64(section.address)).tolist()
            work[rows] = [work_of(bytes(code[start : start + LONGEST_INSTRUCTION_BYTES])) for start in offsets]
    return work
