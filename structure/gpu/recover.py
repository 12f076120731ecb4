"""The Structure of one GPU binary."""

import os
from dataclasses import replace

import numpy as np

from hpcscope.structure import recover as linked
from hpcscope.structure.elf import UnusableBinaryError
from hpcscope.structure.gpu import nvdisasm, objdump
from hpcscope.structure.gpu.files import CodeObject, Cubin
from hpcscope.structure.gpu.flow import DisassemblerError, flow_graphs
from hpcscope.structure.gpu.scopes import cubin_structure
from hpcscope.structure.gpu.tools import StuckError
from hpcscope.structure.loops.placement import place_loops
from hpcscope.structure.model import UNDETERMINED, ScopeKind, Structure


def wants_loops(binary: Cubin | CodeObject, gpucfg: bool | None) -> bool:
    """Unless the user says, only AMDGPU code gets loops: llvm-objdump starts at once, and nvdisasm does not."""
    if gpucfg is None:
        return isinstance(binary, CodeObject) and objdump.find_objdump() is not None
    return gpucfg


def recover(binary: Cubin | CodeObject, gpucfg: bool | None) -> Structure:
    structure = cubin_structure(binary) if isinstance(binary, Cubin) else linked.recover(binary, None, loops=False)
    structure = replace(structure, kernels=[function.start for function in binary.functions() if function.is_kernel])
    if not wants_loops(binary, gpucfg):
        return structure
    try:
        disassembly = nvdisasm.disassemble(binary) if isinstance(binary, Cubin) else objdump.disassemble(binary)
    except DisassemblerError as error:
        return replace(structure, warning=structure.warning or str(error))
    except StuckError as error:
        cause = f"has no loops or calls, because {error}"
        return replace(structure, warning=structure.warning or str(UnusableBinaryError(binary.path, cause)))
    placed = place_loops(structure, list(flow_graphs(disassembly)), os.path.basename(binary.path))
    widths = np.where(placed.scopes.kind == ScopeKind.LOOP, UNDETERMINED, 0).astype(np.int32)
    scopes, warning = replace(placed.scopes, vector_bits=widths), structure.warning or disassembly.warning
    return replace(placed, scopes=scopes, calls=disassembly.calls, warning=warning)
