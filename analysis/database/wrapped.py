"""Tidies the call paths around wrapped calls. Both functions take the caller and the function of each step of a tree,
and return the new callers."""

import os
import re
from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.schema import FunctionRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, follow, nearest
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.mpi.model import MPI_CALL

CALL_KINDS = (GPU_CALL, MPI_CALL)
# MPI's libraries for Fortran and C++, which call its C functions.
_BINDINGS = re.compile(r"libmpi(_\w+)?_(mpifh|usempi\w*|cxx)\b|libmpi(ch)?(fort|cxx)")


def under_their_calls(caller: Ids, function: Ids, functions: Sequence[FunctionRow]) -> Ids:
    """Puts samples that were taken inside a wrapped call under that call's frame.

    The shim's wrapper is in no stack, and a library's entry point may have jumped on and left none of its own. But an
    instruction that makes a wrapped call has that call as a child, so its other children ran inside it.
    """
    is_call = np.array([row.kind in CALL_KINDS for row in functions], bool)[function] & (caller != NONE)
    if not is_call.any():
        return caller
    call_at = np.full(len(caller), NONE)
    call_at[caller[is_call]] = np.flatnonzero(is_call)
    call_at[np.bincount(caller[is_call], minlength=len(caller)) > 1] = NONE  # it calls through a pointer
    call = follow(call_at, caller)
    name = np.unique([row.name.partition("@")[0] for row in functions], return_inverse=True)[1][function]
    return np.where((call != NONE) & (name != follow(name, call)), call, caller)


def without_bindings(caller: Ids, function: Ids, functions: Sequence[FunctionRow], modules: Sequence[ModuleRow]) -> Ids:
    """Hangs each MPI call from the code that made it, in whatever language."""
    is_binding = np.array([bool(_BINDINGS.match(os.path.basename(row.path))) for row in modules] + [False])
    if not is_binding.any():
        return caller
    is_hidden = is_binding[[row.module for row in functions]][function]
    is_call = np.array([row.kind == MPI_CALL for row in functions], bool)[function]
    return np.where(is_call, follow(nearest(caller, ~is_hidden), caller), caller)
