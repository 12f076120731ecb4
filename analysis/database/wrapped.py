"""Puts samples that were taken inside a wrapped call under that call's frame."""

import os
import re
from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.schema import FunctionRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.runtime.gpu.model import GPU_CALL

CALL_KINDS = (GPU_CALL,)

# The libraries that carry out wrapped calls: HIP, OpenCL's loader, and the drivers that the loader jumps to.
_IMPLEMENTATIONS = re.compile(
    r"lib(amdhip\d*|(nvidia-|Mesa|Rusticl)?OpenCL|pocl|amdocl\w*|igdrcl|intelocl|oclgrind|(GLES_)?mali)\b",
    re.IGNORECASE,
)


def under_their_calls(
    caller: Ids, function: Ids, functions: Sequence[FunctionRow], modules: Sequence[ModuleRow]
) -> Ids:
    """Given the caller and the function of each step of a tree, returns the new callers.

    The shim's wrapper is in no stack, and a library's entry point may have jumped on and left none of its own. But an
    instruction that makes a wrapped call has that call as a child, so its children in that library ran inside it. Its
    other children are the program's: a function that ends by jumping to the call, or another target of a pointer.
    """
    is_call = np.array([row.kind in CALL_KINDS for row in functions], bool)[function] & (caller != NONE)
    if not is_call.any():
        return caller
    call_at = np.full(len(caller), NONE)
    call_at[caller[is_call]] = np.flatnonzero(is_call)
    call_at[np.bincount(caller[is_call], minlength=len(caller)) > 1] = NONE  # it calls through a pointer
    call = follow(call_at, caller)
    implementations = {index for index, row in enumerate(modules) if _IMPLEMENTATIONS.match(os.path.basename(row.path))}
    is_inside = np.array([row.module in implementations for row in functions], bool)[function]
    name = Numbering[str]().of(row.name.partition("@")[0] for row in functions)[function]
    return np.where(is_inside & (call != NONE) & (name != follow(name, call)), call, caller)
