"""Builds the stand-ins for NVIDIA's libraries, which tests/programs/gpu/cuda_standin/standin.h describes."""

import functools
import re
import shutil

from structure.binaries import tool
from structure.gpu_binaries import built, from_wheel

from support.tools import PROGRAMS, need

SOURCES = PROGRAMS / "gpu"
BACK_END = PROGRAMS.parents[1] / "shim/gpu/nvidia"
LIBRARY = ("-shared", "-fPIC", "-Wl,-z,defs")


def real(name):
    """One of NVIDIA's own libraries."""
    return from_wheel("nvidia-cuda-cupti" if "cupti" in name else "nvidia-cuda-runtime", f"cu13/lib/{name}")


def headers():
    return from_wheel("nvidia-cuda-crt", "cu13/include/crt").parent


def compiled(name, *arguments):
    """The frames of NVIDIA's libraries are not tail calls either."""
    flags = (
        "-O1",
        "-fno-optimize-sibling-calls",
        "-D_GNU_SOURCE",
        "-pthread",
        "-Wall",
        "-Werror",
        "-isystem",
        headers(),
    )
    return built(name, need("gcc"), *flags, *arguments)


def nvcc(name, *arguments):
    return built(name, shutil.which("nvcc") or from_wheel("nvidia-cuda-nvcc", "cu13/bin/nvcc"), *arguments)


def _in_both_forms(source, *flags):
    forms = ((), ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM",))
    return [
        compiled(f"{n}.o", "-c", "-fPIC", *flags, *form, SOURCES / "cuda_standin" / source)
        for n, form in enumerate(forms)
    ]


def static_functions():
    """The names of the functions in NVIDIA's libcudart_static.a."""
    return re.findall(r" [TtW] (\S+)", tool("nm", real("libcudart_static.a")))


@functools.cache
def libraries():
    """A folder with libcuda and libcudart, to link and to run with."""
    parts = (SOURCES / "cuda_standin/device.c", *_in_both_forms("driver.c"))
    driver = compiled("libcuda.so.1", *LIBRARY, "-Wl,-soname,libcuda.so.1", *parts, "-ldl")
    folder = driver.parent
    inner = next(name for name in static_functions() if not name.lstrip("_").startswith("cuda"))
    objects = _in_both_forms("runtime.c", f"-DINNER={inner}")
    tool(need("ar"), "rcs", folder / "libcudart_static.a", *objects)
    flags = ("-Wl,-soname,libcudart.so.13", "-Wl,--default-symver")
    shutil.copy(compiled("libcudart.so.13", *LIBRARY, *flags, *objects, driver), folder)
    (folder / "libcudart.so").symlink_to("libcudart.so.13")
    (folder / "libcuda.so").symlink_to("libcuda.so.1")
    return folder


def cupti():
    sources = (SOURCES / "cuda_standin" / name for name in ("callbacks.c", "activity.c", "sampling.c"))
    flags = ("-Wl,-soname,libcupti.so.13", "-Wl,-Bsymbolic", f'-DREAL_CUPTI="{real("libcupti.so.13")}"')
    return compiled("libcupti.so.13", *LIBRARY, *flags, *sources, f"-L{libraries()}", "-lcuda", "-ldl")


def c_program(source, *flags):
    return compiled(source.stem, "-g", source, *flags, f"-L{libraries()}", "-lcuda")
