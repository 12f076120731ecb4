"""Puts samples that were taken inside a wrapped call under that call's frame."""

from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.schema import FunctionRow
from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.runtime.gpu.model import GPU_CALL

CALL_KINDS = (GPU_CALL,)


def under_their_calls(caller: Ids, function: Ids, functions: Sequence[FunctionRow]) -> Ids:
    """Given the caller and the function of each step of a tree, returns the new callers.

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
