"""Builds the stand-ins for NVIDIA's libraries, and CUDA programs. tests/programs/gpu/cuda_standin/standin.h says more."""

import functools
import os
import re
import shutil

from structure.binaries import tool
from structure.gpu_binaries import built, from_wheel

from support.commands import run
from support.tools import PROGRAMS, need

SOURCES = PROGRAMS / "gpu"
BACK_END = PROGRAMS.parents[1] / "shim/gpu/nvidia"
LIBRARY = ("-shared", "-fPIC", "-Wl,-z,defs")
OPTIMISED = ("-O2", "-g", "-lineinfo")


def real(name):
    """One of NVIDIA's own libraries."""
    return from_wheel("nvidia-cuda-cupti" if "cupti" in name else "nvidia-cuda-runtime", f"cu13/lib/{name}")


def headers():
    return from_wheel("nvidia-cuda-crt", "cu13/include/crt").parent


def compiled(name, *arguments):
    """The frames of NVIDIA's libraries are not tail calls either."""
    flags = ("-O1", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", "-pthread", "-Wall", "-Werror", "-isystem", headers())
    return built(name, need("gcc"), *flags, *arguments)


def nvcc(name, *arguments):
    return built(name, shutil.which("nvcc") or from_wheel("nvidia-cuda-nvcc", "cu13/bin/nvcc"), *arguments)


def _in_both_forms(source, *flags):
    forms = ((), ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM",))
    return [compiled(f"{n}.o", "-c", "-fPIC", *flags, *form, SOURCES / "cuda_standin" / source) for n, form in enumerate(forms)]


def static_functions():
    """The names of the functions in NVIDIA's libcudart_static.a."""
    return re.findall(r" [TtW] (\S+)", tool("nm", real("libcudart_static.a")))


@functools.cache
def libraries():
    """A folder with libcuda and libcudart, to link and to run with."""
    parts = (SOURCES / "cuda_standin/device.c", *_in_both_forms("driver.c"))
    driver = compiled("libcuda.so.1", *LIBRARY, "-Wl,-soname,libcuda.so.1", *parts, "-ldl")
    folder = driver.parent
    inner = next(name for name in static_functions() if "cuda" not in name.replace("cudart", ""))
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


class StandIn:
    """A machine whose GPU is the stand-in. It keeps each run's measurement and log in `folder`."""

    is_real = False

    def __init__(self, folder):
        self.folder = folder
        self.measurement, self.log = folder / "m", folder / "log"

    def program(self, source="cuda_work.cu", flags=OPTIMISED, cudart="shared"):
        linking = ("-cudart", cudart, f"-L{libraries()}", "-lcuda")
        return nvcc(source.removesuffix(".cu"), "-arch=sm_90", "-no-compress", *flags, *linking, SOURCES / source)

    def environment(self, **settings):
        named = {f"CUDA_STANDIN_{name}": str(value) for name, value in {"LOG": self.log, **settings}.items()}
        return os.environ | {"LD_LIBRARY_PATH": str(libraries())} | named

    def options(self):
        return ["--cupti", cupti()]

    def arguments(self, *command, event="gpu=nvidia", options=None):
        """Of pyrun."""
        shutil.rmtree(self.measurement, ignore_errors=True)
        self.log.write_text("")
        return ["-e", event, "-t", *(self.options() if options is None else options), "-o", self.measurement, *command]

    def measure(self, *command, event="gpu=nvidia", options=None, status=0, input=None, more=None, **settings):
        """`more` are variables for the environment, and `settings` are the stand-in's."""
        arguments = self.arguments(*command, event=event, options=options)
        result = run("pyrun", *arguments, status=status, input=input, env=self.environment(**settings) | (more or {}))
        assert self.logged("refused") == []
        return result

    def logged(self, topic):
        return re.findall(rf"^{topic}: (.*)$", self.log.read_text(), re.MULTILINE)
