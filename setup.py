"""Builds the C parts: plain shared libraries without Python symbols, and the cffi modules that describe them."""

import os
import shlex
import sys
from pathlib import Path

from cffi import FFI
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "hpcscope._native"
PEAKS = "analysis/native/peaks"

# Each header is free of includes, guards and attributes, which cffi cannot parse.
CFFI_MODULES = {
    "records_ffi": "shim/**/records.h",
    "dwarf_ffi": "structure/native/api.h",
    "graph_ffi": "analysis/native/api.h",
    "peaks_ffi": "analysis/native/peaks/api.h",
}


def flags(name: str) -> list[str]:
    """Read a file of compiler flags, which the Makefile and the tests share."""
    return shlex.split(Path(name).read_text(), comments=True)


def nvidia_headers() -> list[str]:
    """Flags for the headers in NVIDIA's wheels, which only the build needs."""
    folders = (Path(root, "nvidia/cu13/include") for root in sys.path)
    return [flag for folder in folders if folder.is_dir() for flag in ("-isystem", str(folder))]


def library(name: str, folder: str, sources: set[Path], link_flags: list[str], *compile_flags: str) -> Extension:
    return Extension(
        f"{PACKAGE}.{name}",
        sources=sorted(map(str, sources)),
        depends=sorted(map(str, Path(folder).rglob("*.h"))),
        include_dirs=[folder],
        extra_compile_args=[*flags("compile.flags"), *compile_flags],
        extra_link_args=["-Wl,-z,defs", "-Wl,-z,now", *link_flags],
    )


def c_files(folder: str) -> set[Path]:
    return set(Path(folder).rglob("*.c"))


def core_files() -> set[Path]:
    """What lies a level deeper has a library of its own: GPUs' back ends, and wrappers that are not free."""
    return set(Path("shim").glob("*/*.c")) - c_files("shim/waits")


def wrappers(name: str, folder: str) -> Extension:
    return library(name, "shim", c_files(folder) | {Path("shim/core/real.c")}, flags(f"{folder}/link.flags"))


class BuildNative(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extensions(self) -> None:
        # The interpreter's own flags would leak its run path into every measured program.
        compiler = shlex.split(os.environ.get("CC", "cc"))
        self.compiler.set_executables(
            compiler_so=[*compiler, *shlex.split(os.environ.get("CFLAGS", ""))],
            linker_so=[*compiler, "-shared", *shlex.split(os.environ.get("LDFLAGS", ""))],
        )
        self.compiler.set_library_dirs([])
        super().build_extensions()

    def run(self) -> None:
        super().run()
        folder = Path(self.get_ext_fullpath(self.extensions[0].name)).parent
        for name, headers in CFFI_MODULES.items():
            ffi = FFI()
            for header in sorted(Path().glob(headers)):
                ffi.cdef(header.read_text())
            ffi.set_source(f"{PACKAGE}.{name}", None)
            ffi.emit_python_code(str(folder / f"{name}.py"))


setup(
    ext_modules=[
        library("libhpcscope", "shim", core_files(), flags("shim/link.flags")),
        library("libhpcscope-nvidia", "shim", c_files("shim/gpu/nvidia"), ["-ldl"], *nvidia_headers()),
        library(
            "libhpcscope-amd", "shim", c_files("shim/gpu/amd") | c_files("shim/gpu/interpose"), ["-ldl", "-lpthread"]
        ),
        library(
            "libhpcscope-opencl",
            "shim",
            c_files("shim/gpu/opencl") | c_files("shim/gpu/interpose"),
            ["-ldl", "-lpthread"],
        ),
        wrappers("libhpcscope-waits", "shim/waits"),
        wrappers("libhpcscope-io", "shim/io/wrappers"),
        wrappers("libhpcscope-memory", "shim/memory/wrappers"),
        wrappers("libhpcscope-calls", "shim/calls/wrappers"),
        library("libhpcscope_dwarf", "structure/native", c_files("structure/native"), []),
        library("libhpcscope_graph", "analysis/native", c_files("analysis/native") - c_files(PEAKS), []),
        library("libhpcscope_peaks", PEAKS, c_files(PEAKS), []),
    ],
    cmdclass={"build_ext": BuildNative},
)
