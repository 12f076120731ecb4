"""The back end declares HIP's interface for itself. The compiler's view of both must agree."""

import pytest
from elftools.elf.elffile import ELFFile

from gpu.hip_stand_in import BACK_END, SOURCES, exports, output_of, prototypes, real_library
from support.tools import ROOT, need

OURS = ROOT / "shim/gpu/amd/api.h"
FLAGS = ["-D_GNU_SOURCE", f"-I{ROOT}/shim"]
UNDECLARED = {"__hipRegisterFatBinary", "__hipRegisterFunction"}  # the compiler makes these calls
STRUCTS = {"struct hip5_driver_copy_3d": "HIP_MEMCPY3D", "struct hip6_driver_copy_3d": "WideCopy"}
CONSTANTS = {
    "HIP_OK": "hipSuccess",
    "HIP_INVALID_VALUE": "hipErrorInvalidValue",
    "HIP_NOT_READY": "hipErrorNotReady",
    "HIP_NOT_SUPPORTED": "hipErrorNotSupported",
    "HIP_CAPTURE_WRONG_THREAD": "hipErrorStreamCaptureWrongThread",
    "HIP_STREAM_PER_THREAD": "hipStreamPerThread",
    "HIP_CPU_DEVICE": "hipCpuDeviceId",
    "HIP_NOT_CAPTURING": "hipStreamCaptureStatusNone",
    "HIP_CAPTURE_RELAXED": "hipStreamCaptureModeRelaxed",
    "HIP_COPY_H2H": "hipMemcpyHostToHost",
    "HIP_COPY_H2D": "hipMemcpyHostToDevice",
    "HIP_COPY_D2H": "hipMemcpyDeviceToHost",
    "HIP_COPY_D2D": "hipMemcpyDeviceToDevice",
    "HIP_COPY_DEFAULT": "hipMemcpyDefault",
    "HIP_FUNCTION_SHARED_BYTES": "HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES",
    "HIP_FUNCTION_REGISTERS": "HIP_FUNC_ATTRIBUTE_NUM_REGS",
    "HIP_DEVICE_MAJOR": "hipDeviceAttributeComputeCapabilityMajor",
    "HIP_DEVICE_MINOR": "hipDeviceAttributeComputeCapabilityMinor",
    "HIP_DEVICE_RESIDENT_THREADS": "hipDeviceAttributeMaxThreadsPerMultiProcessor",
    "HIP_DEVICE_MULTIPROCESSORS": "hipDeviceAttributeMultiprocessorCount",
    "HIP_DEVICE_WARP_THREADS": "hipDeviceAttributeWarpSize",
    **{f"HIP5_MEMORY_{name.upper()}": f"hipMemoryType{name}" for name in ("Host", "Device", "Array", "Unified")},
}


def target_of(entry):
    """The type that an entry refers to, without its aliases; None for void."""
    while "DW_AT_type" in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        if entry.tag not in ("DW_TAG_typedef", "DW_TAG_const_type"):
            return entry
    return None


def fields(kind, offset=0):
    """Each scalar of a type: its offset, its class, and its size."""
    if kind is None:
        return []
    if kind.tag == "DW_TAG_structure_type":
        places = ((member, member.attributes["DW_AT_data_member_location"].value) for member in kind.iter_children())
        return [field for member, place in places for field in fields(target_of(member), offset + place)]
    if kind.tag == "DW_TAG_array_type":
        element, count = target_of(kind), next(kind.iter_children()).attributes["DW_AT_upper_bound"].value + 1
        size = element.attributes["DW_AT_byte_size"].value
        return [field for i in range(count) for field in fields(element, offset + i * size)]
    is_float = kind.tag == "DW_TAG_base_type" and kind.attributes["DW_AT_name"].value in (b"float", b"double")
    family = "pointer" if kind.tag == "DW_TAG_pointer_type" else "float" if is_float else "integer"
    return [(offset, family, kind.attributes["DW_AT_byte_size"].value)]


def types_in(header, expressions, compiler, folder):
    lines = (f"__typeof__({text}) *probe{i};" for i, text in enumerate(expressions))
    command = [compiler, "-x", "c", "-c", "-g", "-w", "-idirafter", "/usr/include", *FLAGS, "-include", header, "-"]
    output_of(*command, "-o", folder / "probes.o", input="\n".join(lines))
    with (folder / "probes.o").open("rb") as file:
        (unit,) = ELFFile(file).get_dwarf_info().iter_CUs()
    variables = (entry for entry in unit.get_top_DIE().iter_children() if entry.tag == "DW_TAG_variable")
    by_name = {entry.attributes["DW_AT_name"].value.decode(): entry for entry in variables}
    return [target_of(target_of(by_name[f"probe{i}"])) for i in range(len(expressions))]


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_functions_and_structs(machine, tmp_path):
    real_library()
    compiler = need(f"{machine}-linux-gnu-gcc")
    declared = {name for name in prototypes(OURS, tmp_path, *FLAGS) if "hip" in name}
    assert set(exports(BACK_END)) <= declared
    names = sorted(declared - UNDECLARED)
    ours = types_in(OURS, [*names, *STRUCTS], compiler, tmp_path)
    theirs = types_in(SOURCES / "newer.h", [*names, *STRUCTS.values()], compiler, tmp_path)
    for name, our, their in zip([*names, *STRUCTS], ours, theirs, strict=True):
        if name in STRUCTS:
            assert fields(our) == fields(their), name
            continue
        for pair in zip([our, *our.iter_children()], [their, *their.iter_children()], strict=True):
            our_type, their_type = map(target_of, pair)
            assert fields(our_type) == fields(their_type), name
            if our_type.tag == "DW_TAG_pointer_type" and target_of(our_type):
                assert fields(target_of(our_type)) == fields(target_of(their_type)), name


def test_constants():
    real_library()
    # The two headers cannot be in one file, so ours is asked for the numbers.
    lines = "".join(f"long probe{i} = {name};" for i, name in enumerate(CONSTANTS))
    listing = output_of(need("gcc"), "-x", "c", "-S", "-o-", "-g0", *FLAGS, "-include", OURS, "-", input=lines)
    lines = "".join(f"long probe{i} = (long){name};" for i, name in enumerate(CONSTANTS.values()))
    assert listing == output_of("gcc", "-x", "c", "-S", "-o-", "-g0", "-include", SOURCES / "newer.h", "-", input=lines)


def test_no_launch_or_transfer_of_the_real_library_is_left_out():
    real, wrapped = set(exports(real_library())), set(exports(BACK_END))
    words = ("Launch", "Memcpy", "Memset", "Malloc", "Synchronize")
    wanted = {name for name in real if any(word in name for word in words) and "Node" not in name}
    # This one ends in hipModuleLaunchKernel, through the symbol table.
    assert {name for name in wanted - wrapped if "hipLaunchKernelGGLImpl" not in name} == set()
    assert {name for name in wrapped if name.startswith("_Z")} <= real
