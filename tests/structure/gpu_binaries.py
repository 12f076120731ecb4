"""Builds GPU binaries, and asks pystruct and NVIDIA's own tools about them."""

import ctypes
import functools
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.commands import run
from support.tools import missing, need

from .binaries import SOURCES, Frame, tool

WHEELS = Path(sysconfig.get_path("purelib"), "nvidia")
INSTRUCTION_BYTES = 16

_BUILT = tempfile.TemporaryDirectory(prefix="hpcscope-gpu-tests-")


class Answer(NamedTuple):
    frames: list[Frame]
    loops: list[tuple[str, int]]


def from_wheel(package, path):
    return WHEELS / path if (WHEELS / path).exists() else missing(package)


def nvdisasm():
    return from_wheel("nvidia-cuda-nvdisasm", "cu13/bin/nvdisasm")


@functools.cache
def built(name, compiler, *arguments):
    """A compiler's output, shared by all tests, which must not change it."""
    output = Path(tempfile.mkdtemp(dir=_BUILT.name), name)
    command = [compiler, *arguments, "-o", output]
    result = subprocess.run(command, cwd=SOURCES / "gpu", capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return output


def nvcc(name, arguments):
    return built(name, shutil.which("nvcc") or from_wheel("nvidia-cuda-nvcc", "cu13/bin/nvcc"), *arguments.split())


def cubin(source="nests.cu", architecture="sm_90", flags="-lineinfo"):
    return nvcc(f"{Path(source).stem}.cubin", f"-cubin -arch={architecture} {flags} {source}")


def fatbin(compression="speed"):
    targets = "-gencode=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_90a,code=sm_90a"
    return nvcc(
        "nests.fatbin", f"-fatbin -lineinfo {targets} -Xfatbin=-compress-all -compress-mode={compression} nests.cu"
    )


def bundle(flags="-O2"):
    need("ld.lld")
    arguments = "-x hip --offload-arch=gfx90a --offload-arch=gfx908 --cuda-device-only -nogpulib -nogpuinc -g"
    return built("nests.hipfb", need("clang"), *f"{arguments} {flags} -include hip_words.h nests.cu".split())


def code_object(flags="-O2"):
    arguments = f"--unbundle --type=o --targets=hipv4-amdgcn-amd-amdhsa--gfx90a --inputs={bundle(flags)}"
    output = bundle(flags).with_suffix(".co")
    if not output.exists():
        tool(
            str(Path(need("clang")).resolve().with_name("clang-offload-bundler")),
            *arguments.split(),
            f"--outputs={output}",
        )
    return output


def code_sections(binary):
    """The offset in the file and the size of each."""
    rows = re.findall(r"\] (\.text\.\S+) +PROGBITS +\w{16} (\w+) (\w+)", tool("readelf", "-SW", binary))
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


def instructions(binary):
    sections = code_sections(binary).items()
    return [f"{name}+{offset:#x}" for name, (_, size) in sections for offset in range(0, size, INSTRUCTION_BYTES)]


def ask(binary, addresses, *options, warning=None, **run_options):
    """What --lookup says about each address."""
    result = run("pystruct", binary, "--lookup", *options, input="\n".join(addresses), **run_options)
    assert warning in result.stderr if warning else result.stderr == ""
    answers = list(map(json.loads, result.stdout.splitlines()))
    assert [answer["address"] for answer in answers] == list(addresses)
    return {
        answer["address"]: Answer(
            [Frame(**frame) for frame in answer["frames"]], [(loop["file"], loop["line"]) for loop in answer["loops"]]
        )
        for answer in answers
    }


def nvdisasm_chains(binary):
    """The files and lines at each instruction that has any, innermost first."""
    chains, section, chain, is_chain_open = {}, None, [], False
    for line in tool(str(nvdisasm()), "-c", "-gi", binary).splitlines():
        if found := re.match(r"\s*\.section\s+([^\s,]+)", line):
            section, chain = found[1], []
        elif found := re.match(r'\s*//## File "([^"]*)", line (\d+)', line):
            chain = [*(chain if is_chain_open else []), (os.path.normpath(found[1]), int(found[2]) or None)]
            is_chain_open = "inlined at" in line
        elif chain and (found := re.match(r"\s*/\*([0-9a-f]{4,})\*/", line)):
            chains[f"{section}+{int(found[1], 16):#x}"] = chain
    return chains


class _Correlation(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("cubin", ctypes.c_char_p),
        ("function", ctypes.c_char_p),
        ("cubin_size", ctypes.c_size_t),
        ("line", ctypes.c_uint32),
        ("offset", ctypes.c_uint64),
        ("file", ctypes.c_char_p),
        ("directory", ctypes.c_char_p),
    )


def cupti_lines(binary):
    """The innermost file and line at each instruction for which CUPTI has one."""
    cupti = ctypes.CDLL(from_wheel("nvidia-cuda-cupti", "cu13/lib/libcupti.so.13"))
    image, lines = binary.read_bytes(), {}
    for address in instructions(binary):
        function, offset = address.removeprefix(".text.").split("+")
        query = _Correlation(ctypes.sizeof(_Correlation), image, function.encode(), len(image), 0, int(offset, 16))
        if cupti.cuptiGetSassToSourceCorrelation(ctypes.byref(query)) == 0 and query.file:
            path = os.path.normpath(os.path.join(query.directory or b"", query.file))
            lines[address] = os.fsdecode(path), query.line or None
    return lines
