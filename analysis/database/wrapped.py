"""Tidies the call paths around wrapped calls. `caller` and `function` are those of each step of a tree."""

import os
import re
from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.schema import FunctionRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, follow, nearest
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.mpi.model import MPI_CALL

CALL_KINDS = (GPU_CALL, MPI_CALL)
# MPI's libraries for Fortran and C++, which call its C functions.
_BINDINGS = re.compile(r"libmpi(_\w+)?_(mpifh|usempi\w*|cxx)\b|libmpi(ch)?(fort|cxx)")

# The libraries that carry out wrapped calls: HIP, OpenCL's loader and the drivers that it jumps to, and MPI.
_IMPLEMENTATIONS = re.compile(
    r"lib(amdhip\d*|(nvidia-|Mesa|Rusticl)?OpenCL|pocl|amdocl\w*|igdrcl|intelocl|oclgrind|(GLES_)?mali)\b"
    r"|lib(mpi|mpich|mpi_\w+|open-pal)\b|mca_",
    re.IGNORECASE,
)

# The wrappers of printf and scanf call their va_list twins, which may jump on to code without a name.
_LIBC = re.compile(r"libc[.-]")
_FORMATS = re.compile(r"(__(isoc\d\d_)?)?[fd]?w?(printf|scanf)(_chk)?")
_TWINS = re.compile(r"\w*v[fd]?w?(printf|scanf)\w*|.*\+0x\w+")


def _implementations(modules: Sequence[ModuleRow]) -> set[int]:
    return {index for index, row in enumerate(modules) if _IMPLEMENTATIONS.match(os.path.basename(row.path))}


def under_their_calls(
    caller: Ids, function: Ids, functions: Sequence[FunctionRow], modules: Sequence[ModuleRow]
) -> Ids:
    """Puts samples that were taken inside a wrapped call under that call's frame.

    The shim's wrapper is in no stack, and a library's entry point may have jumped on and left none of its own. But an
    instruction that makes a wrapped call has that call as a child, so its children in that library ran inside it. Its
    other children are the program's: a function that ends by jumping to the call, or another target of a pointer.
    """
    implementations = _implementations(modules)
    libc = {index for index, row in enumerate(modules) if _LIBC.match(os.path.basename(row.path))}
    in_libc = [row.name if row.module in libc else "" for row in functions]
    formats, twins = ([bool(pattern.fullmatch(name)) for name in in_libc] for pattern in (_FORMATS, _TWINS))
    calls, insides = [row.kind in CALL_KINDS for row in functions], [row.module in implementations for row in functions]
    return _under(_under(caller, function, functions, formats, twins), function, functions, calls, insides)


def _under(caller: Ids, function: Ids, functions: Sequence[FunctionRow], calls: list[bool], insides: list[bool]) -> Ids:
    is_call = np.array(calls, bool)[function] & (caller != NONE)
    if not is_call.any():
        return caller
    call_at = np.full(len(caller), NONE)
    call_at[caller[is_call]] = np.flatnonzero(is_call)
    call_at[np.bincount(caller[is_call], minlength=len(caller)) > 1] = NONE  # it calls through a pointer
    call = follow(call_at, caller)
    is_inside = np.array(insides, bool)[function]
    name = Numbering[str]().of(row.name.partition("@")[0] for row in functions)[function]
    return np.where(is_inside & (call != NONE) & (name != follow(name, call)), call, caller)


def as_mpi_calls(functions: Sequence[FunctionRow], modules: Sequence[ModuleRow]) -> Ids:
    """For each function, itself; but for MPI's own entry point, the wrapped call, so that one row has all metrics."""
    calls = {row.name: index for index, row in enumerate(functions) if row.kind == MPI_CALL}
    implementations = _implementations(modules)
    same = (
        calls.get(row.name.removeprefix("P"), index) if row.module in implementations else index
        for index, row in enumerate(functions)
    )
    return np.fromiter(same, np.int64, len(functions))


def without_bindings(caller: Ids, function: Ids, functions: Sequence[FunctionRow], modules: Sequence[ModuleRow]) -> Ids:
    """Hangs each MPI call from the code that made it, in whatever language."""
    is_binding = np.array([bool(_BINDINGS.match(os.path.basename(row.path))) for row in modules] + [False])
    if not is_binding.any():
        return caller
    is_hidden = is_binding[[row.module for row in functions]][function]
    is_call = np.array([row.kind == MPI_CALL for row in functions], bool)[function]
    return np.where(is_call, follow(nearest(caller, ~is_hidden), caller), caller)
