"""Cubins and fatbins from the compilers of CUDA 11 and 12."""

import ctypes

import pytest

from support.commands import run

from .binaries import SOURCES, Frame, place
from .fetched import from_conda, from_pypi
from .gpu_binaries import ask, built, instructions
from .test_gpu_containers import KERNELS, listing
from .test_gpu_lines import THROUGH_TWO_CALLS, assert_same_innermost_lines, chains_of
from .test_gpu_loops import NESTS, nests_of, with_loops

pytestmark = pytest.mark.full

BUILDS = ["-lineinfo", "-G", "-lineinfo -rdc=true"]
CUDA_12 = ["12.0", "12.9"]


def old_nvcc(release, name, arguments):
    return built(name, from_conda(f"cuda-nvcc-impl={release}") / "bin" / "nvcc", *arguments.split())


def nvrtc_11(output, flags):
    """No registry has the nvcc of CUDA 11. Its library for compiling at run time has the same front end and ptxas."""
    libraries = from_pypi("nvidia-cuda-nvrtc-cu11==11.8.89") / "nvidia" / "cuda_nvrtc" / "lib"
    ctypes.CDLL(libraries / "libnvrtc-builtins.so.11.8")
    nvrtc = ctypes.CDLL(libraries / "libnvrtc.so.11.2")
    source, program, size = SOURCES / "gpu" / "nests.cu", ctypes.c_void_p(), ctypes.c_size_t()
    options = [word.encode() for word in ("-arch=sm_80", f"-I{source.parent}", *flags.split())]
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), bytes(source), 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)) == 0
    assert nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)) == 0
    image = ctypes.create_string_buffer(size.value)
    assert nvrtc.nvrtcGetCUBIN(program, image) == 0
    output.write_bytes(image.raw)
    return output


def assert_is_read(binary):
    assert_same_innermost_lines(binary)
    assert THROUGH_TWO_CALLS in chains_of(binary)
    assert nests_of(with_loops(binary)) == NESTS
    assert listing(binary) == [("sm_80", "none", KERNELS)]


@pytest.mark.parametrize("flags", BUILDS)
def test_cubins_of_cuda_11(flags, tmp_path):
    assert_is_read(nvrtc_11(tmp_path / "old.cubin", flags))


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize("release", CUDA_12)
def test_cubins_of_cuda_12(release, flags):
    assert_is_read(old_nvcc(release, "old.cubin", f"-cubin -arch=sm_80 {flags} nests.cu"))


@pytest.mark.parametrize("release", CUDA_12)
def test_compressed_fatbins_of_cuda_12_with_an_older_target(release):
    targets = "-gencode=arch=compute_70,code=sm_70 -gencode=arch=compute_80,code=[sm_80,compute_80]"
    fatbin = old_nvcc(release, "old.fatbin", f"-fatbin -lineinfo {targets} -Xfatbin=-compress-all nests.cu")
    assert listing(fatbin) == [("sm_70", "LZ4", KERNELS), ("sm_80", "LZ4", KERNELS)]
    plain = old_nvcc(release, "old.cubin", "-cubin -arch=sm_70 -lineinfo nests.cu")
    answers = ask(fatbin, instructions(plain), "--gpu", "sm_70")
    assert answers == ask(plain, instructions(plain))
    assert THROUGH_TWO_CALLS in [frames for frames, _ in answers.values()]


@pytest.mark.parametrize("release", CUDA_12)
def test_the_device_linker_of_cuda_12(release):
    flags = "-cubin -arch=sm_80 -lineinfo"
    sources = "nests.cu", "plain.cu", "caller.cu"
    units = " ".join(str(old_nvcc(release, "unit.cubin", f"{flags} -rdc=true {source}")) for source in sources)
    linked = old_nvcc(release, "linked.cubin", f"-dlink {flags} {units}")
    shifted = Frame("shifted", *place("gpu/caller.cu", "in shifted"))
    assert [shifted, Frame("visit", *place("gpu/caller.cu", "calls shifted"))] in chains_of(linked)
    assert THROUGH_TWO_CALLS in chains_of(linked)
    assert "relax -> grid::settle" in run("pystruct", linked, "--calls").stdout
