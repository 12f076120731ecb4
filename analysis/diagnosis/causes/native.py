"""The C library of analysis/native, with numpy arrays on this side."""

from functools import cache
from typing import Any

import numpy as np

from hpcscope._native import library_path
from hpcscope._native.graph_ffi import ffi
from hpcscope.analysis.database.trees import Ids, Mask
from hpcscope.analysis.diagnosis.causes.keys import Column

_TYPES = {"int64_t *": np.int64, "int32_t *": np.int32, "uint8_t *": np.bool_, "double *": np.float64}


@cache
def _library() -> Any:
    return ffi.dlopen(library_path("libhpcscope_graph"))


def _pointer(kind: str, array: Column) -> Any:
    return ffi.from_buffer(kind, np.ascontiguousarray(array, _TYPES[kind]))


def chain(following: Ids, first: int) -> Mask:
    """Marks `first`, `following[first]` and so on."""
    marked = np.zeros(len(following), bool)
    _library().hs_mark_chain(_pointer("int64_t *", following), first, _pointer("uint8_t *", marked))
    return marked


def replay(**arrays: Column) -> None:
    """Takes the arrays of `struct hs_replay`."""
    kinds = {name: field.type.cname for name, field in ffi.typeof("struct hs_replay").fields}
    pointers = {name: _pointer(kinds[name], array) for name, array in arrays.items()}
    _library().hs_replay(ffi.new("struct hs_replay *", {"gate_count": len(arrays["order"]), **pointers}))
