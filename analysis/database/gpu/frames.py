"""Knows the frames between a program's call of a GPU's API and the point at which the shim hears of it."""

import os
import re
from collections.abc import Sequence

import numpy as np

from hpcscope.analysis.database.schema import FunctionRow, ModuleRow
from hpcscope.analysis.database.trees import NONE, Ids, follow, nearest
from hpcscope.runtime.gpu.model import GPU_CALL

_LIBRARIES = re.compile(r"libcu(da|dart|pti)\b")
# A static cudart is part of the program, and has hidden its inner functions behind numbers and hashes.
_FUNCTIONS = re.compile(r"(__)?cudart\d*(::|$)|libcudart_static_|([^<]*::)?(__wrapper)?__device_stub_")
# The headers' templates may call through a lambda.
_API = re.compile(r"_*((?:cuda|hip)[A-Z][A-Za-z\d]*)(_\w+)?(<.*>)?(::\{lambda.*)?$")
_NVCC_STUB = re.compile(r"([^<]*::)?(__wrapper__device_stub_|__device_stub__Z)")
_WRAPPERS = {"cudaHostAlloc": "cudaMallocHost", "cudaMallocFromPoolAsync": "cudaMallocAsync"}


def _plain(name: str) -> str:
    """Leaves out what debug information and a mangled name spell differently."""
    return re.sub(r"_GLOBAL__N_\w+", "(anonymous namespace)", name.partition("<")[0])


def without_vendor_frames(
    caller: Ids, function: Ids, functions: Sequence[FunctionRow], modules: Sequence[ModuleRow]
) -> Ids:
    """Given the caller and the function of each step of a tree, hangs each API call from the code that made it."""
    is_call = np.array([row.kind == GPU_CALL for row in functions], bool)
    if not is_call.any():
        return caller
    called = {row.name for row in functions if row.kind == GPU_CALL}
    # Headers wrap cudaLaunchKernelExC as cudaLaunchKernelEx, and the like.
    stems = {name[:length] for name in called for length in range(len("cudaFree"), len(name) + 1)}
    stems |= {wrapper for name, wrapper in _WRAPPERS.items() if name in called}
    is_library = [bool(_LIBRARIES.match(os.path.basename(row.path))) for row in modules]

    def is_vendors(row: FunctionRow) -> bool:
        api = _API.match(row.name)
        return row.module != NONE and bool(
            is_library[row.module] or _FUNCTIONS.match(row.name) or (api and api[1] in stems)
        )

    is_hidden = np.array([is_vendors(row) for row in functions], bool)[function]
    # nvcc also gives each kernel a function of the same name on the host, which calls the stub.
    is_stub = np.array([bool(_NVCC_STUB.match(row.name)) for row in functions], bool)[function]
    kernels = {_plain(row.name) for row in functions if row.kind.startswith("gpu")}
    is_namesake = np.array([_plain(row.name) in kernels for row in functions], bool)[function]
    stub_callers = caller[is_stub & (caller != NONE)]
    # Without debug information, a stub that was inlined there leaves no trace.
    is_launch = np.array([row.kind == GPU_CALL and row.name == "cudaLaunchKernel" for row in functions], bool)[function]
    has_no_source = np.array([row.file == NONE for row in functions], bool)[function]
    launchers = follow(nearest(caller, ~is_hidden | is_stub), caller[is_launch])
    launchers = launchers[(launchers != NONE) & has_no_source[launchers]]
    suspects = np.append(stub_callers, launchers)
    is_hidden[suspects] |= is_namesake[suspects]
    return np.where(is_call[function], follow(nearest(caller, ~is_hidden), caller), caller)
