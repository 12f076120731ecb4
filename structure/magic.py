"""Tells GPU binaries and their containers from other files by their first bytes."""

import enum
from pathlib import Path

GPU_DUMPS = "gpubins"  # the folder of a measurement that holds such files
# Where a host binary holds containers. What the driver loads comes before the code that it was linked from.
HOST_SECTIONS = ".nv_fatbin", ".hip_fatbin", "__nv_relfatbin"

HEAD_BYTES = 24
_ELF_MACHINE = slice(18, 20)


class GpuFormat(enum.Enum):
    """The values are ELF's machine numbers and the containers' signatures."""

    CUBIN = (190).to_bytes(2, "little")
    AMDGPU = (224).to_bytes(2, "little")
    FATBIN = (0xBA55ED50).to_bytes(4, "little")
    BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
    COMPRESSED_BUNDLE = b"CCOB"


CODE_FORMATS = GpuFormat.CUBIN, GpuFormat.AMDGPU
CONTAINER_FORMATS = GpuFormat.FATBIN, GpuFormat.BUNDLE, GpuFormat.COMPRESSED_BUNDLE


def gpu_format(data: bytes | memoryview) -> GpuFormat | None:
    head = bytes(data[:HEAD_BYTES])
    if head.startswith(b"\x7fELF"):
        return next((kind for kind in CODE_FORMATS if head[_ELF_MACHINE] == kind.value), None)
    return next((kind for kind in CONTAINER_FORMATS if head.startswith(kind.value)), None)


def is_gpu_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return gpu_format(stream.read(HEAD_BYTES)) is not None
