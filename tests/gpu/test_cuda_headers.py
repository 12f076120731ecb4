"""What the back end assumes, against NVIDIA's headers and libraries of several versions."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from structure.binaries import tool

from gpu.cuda_standin import BACK_END, SOURCES, compiled, headers, real, static_functions
from hpcscope.analysis.database.gpu.frames import without_vendor_frames
from hpcscope.analysis.database.schema import FunctionRow, ModuleRow
from hpcscope.analysis.database.trees import NONE
from hpcscope.runtime.gpu.model import GPU_CALL, Kind
from support.tools import build

SIZE, STREAM, EVENT = r"size_t (size|bytesize)", r"(cudaStream_t|CUstream) \w+", r"(cudaEvent_t|CUevent) \w+"

# The parameters that api.c reads for each role, by position.
READ = {
    "ALLOCATES": {1: SIZE},
    "ALLOCATES_MANAGED": {1: SIZE},
    "ALLOCATES_PITCHED": {2: "size_t (width|WidthInBytes)", 3: "size_t [Hh]eight"},
    "ALLOCATES_EXTENT": {1: "struct cudaExtent extent"},
    "LAUNCHES_GRAPH": {1: STREAM},
    "REGISTERS_EVENT": {0: EVENT, 1: STREAM},
    "STREAM_WAITS": {0: STREAM, 1: EVENT},
    "BEGINS_CAPTURE": {0: STREAM},
    "ENDS_CAPTURE": {0: STREAM},
    "AWAITS_CONTEXT": {0: "CUcontext ctx"},
    "AWAITS_STREAM": {0: STREAM},
    "POLLS_STREAM": {0: STREAM},
    "AWAITS_EVENT": {0: EVENT},
    "POLLS_EVENT": {0: EVENT},
}
WORD = r".*\*.*|size_t \w+|CU[a-z]\w+ \w+|cuda\w+_t \w+"

# The variable through which activity.c reads each kind of record, after the function that has it.
RECORDS = {
    "Kernel9": ("add_kernel", "record"),
    "Memcpy5": ("add_record", "copy"),
    "MemcpyPtoP4": ("add_record", "peer_copy"),
    "Memset4": ("add_record", "fill"),
    "UnifiedMemoryCounter2": ("add_migration", "record"),
    "Device5": ("add_device", "record"),
}


def classified(names):
    """The role and the kind that the back end gives each call."""
    program = compiled("roles", SOURCES / "cuda_roles.c", BACK_END / "roles.c", f"-I{BACK_END.parents[1]}")
    listed = re.search(r"enum role \{(.*?)\}", (BACK_END / "nvidia.h").read_text(), re.DOTALL)[1]
    roles = re.findall(r"^ +([A-Z_]+),", listed, re.MULTILINE)
    rows = [line.split() for line in tool(str(program), input="\n".join(names)).splitlines()]
    return {name: (roles[int(role)], Kind(int(kind))) for name, (role, kind) in zip(names, rows, strict=True)}


def listed_calls(include):
    text = (include / "cupti_driver_cbid.h").read_text() + (include / "cupti_runtime_cbid.h").read_text()
    return re.findall(r"_TRACE_CBID_(_*cu\w+) += \d", text)


def real_calls():
    """What the real cuptiGetCallbackName says."""
    script = """
import ctypes, sys
cupti, name = ctypes.CDLL(sys.argv[1]), ctypes.c_char_p()
for domain in 1, 2:
    for number in range(1, 4096):
        if cupti.cuptiGetCallbackName(domain, number, ctypes.byref(name)) == 0:
            assert number < 2048
            print(name.value.decode())
"""
    return tool(sys.executable, "-c", script, real("libcupti.so.13")).split()


def check_parameters(include, names):
    text = (include / "generated_cuda_meta.h").read_text() + (include / "generated_cuda_runtime_api_meta.h").read_text()
    structures = dict(re.findall(r"typedef struct (\w+)_params_st \{(.*?)\}", text, re.DOTALL))
    seen = set()
    for name, (role, _) in classified(names).items():
        if role in READ and name in structures:
            fields = [field.strip() for field in structures[name].split(";")]
            for position, wanted in READ[role].items():
                assert re.fullmatch(wanted, fields[position]), name
                assert all(re.fullmatch(WORD, field) for field in fields[:position]), name
            seen.add(role)
    assert seen >= set(READ) - {"AWAITS_CONTEXT"}


def test_parameters_stand_where_they_are_read():
    check_parameters(headers(), real_calls())


def test_each_call_has_a_fitting_role():
    calls = classified(real_calls())
    assert len(calls) > 1300

    def named(pattern):
        found = [what for name, what in calls.items() if re.match(pattern, name)]
        assert found, pattern
        return found

    def roles(pattern):
        return {role for role, _ in named(pattern)}

    def kinds(pattern):
        return {kind for _, kind in named(pattern)}

    assert roles(r"_*cu(da)?Launch") == {"LAUNCHES"}
    assert roles(r"cu(da)?GraphLaunch") == {"LAUNCHES_GRAPH"}
    assert roles(r"cu(da)?(Memset|MemPrefetch|GraphUpload|Memcpy\w*(Async|Peer|DtoD))") == {"PLAIN"}
    assert roles(r"cu(da)?Memcpy(|HtoD|DtoH|2D|3D|ToSymbol|FromSymbol)(_|$)") == {"COPIES_AND_WAITS"}
    assert all(role.startswith("AWAITS") for role in roles(r".*Synchronize"))
    assert kinds(r"cu(da)?(Malloc|MemAlloc|HostAlloc|MemHostAlloc|MemCreate)") == {Kind.ALLOCATE}
    assert kinds(r"cu(da)?(Free|MemFree|MemRelease)") == {Kind.FREE}
    assert roles(r"_*cuda(GetLastError|GetDevice_|PushCall|PopCall|GetKernel|Register|StreamIsCapturing)") == {
        "IGNORED"
    }
    ignored = [name for name, (role, _) in calls.items() if role == "IGNORED"]
    assert not [name for name in ignored if re.search("Launch|Memcpy|Memset|Alloc|Free|Synchronize|Wait|Async_", name)]


def test_every_function_of_the_real_static_runtime_is_hidden():
    calls = {name.lstrip("_").split("_")[0] for name in real_calls()}
    inner = [name for name in static_functions() if "cuda" not in name.replace("libcudart", "")]
    outer = [name for name in static_functions() if name.lstrip("_").split("_")[0] in calls]
    assert len(inner) > 1000 and len(outer) > 400
    rows = [FunctionRow(name, "native", 0, NONE, 0) for name in ("main", "cudaStep", *outer, *inner)]
    rows += [FunctionRow(name, GPU_CALL, NONE, NONE, 0) for name in calls]
    first_call, steps = len(rows) - len(calls), np.arange(len(rows))
    module = ModuleRow._make(["/bin/app" if field == "path" else None for field in ModuleRow._fields])
    caller = without_vendor_frames(np.minimum(steps, first_call) - 1, steps, rows, [module])
    assert {rows[step].name for step in caller[first_call:]} == {"cudaStep"}


def fields_read(record):
    function, variable = RECORDS[record]
    body = re.search(rf"void {function}\(.*?\n\}}", (BACK_END / "activity.c").read_text(), re.DOTALL)[0]
    fields = set(re.findall(rf"\b{variable}->(\w+)", body))
    return sorted(fields | ({"deviceId", "streamId", "start", "end"} if "OPERATION(" in body else set()))


def newest(record, names):
    family = record.rstrip("0123456789")
    return max(
        (name for name in names if re.fullmatch(rf"{family}\d+", name)), key=lambda name: int(name[len(family) :])
    )


def layout(folder, include, has_sampling=True):
    """The offset and the size of each field that is read, in the records that this version of CUPTI delivers."""
    delivered = re.findall(r"\} CUpti_Activity(\w+);", (include / "cupti_activity.h").read_text())
    places = {
        (name, field): f"CUpti_Activity{newest(name, delivered)}" for name in RECORDS for field in fields_read(name)
    }
    for name in ("CUpti_PCSamplingData", "CUpti_PCSamplingPCData", "CUpti_PCSamplingStallReason") * has_sampling:
        body = (headers() / "cupti_pcsampling.h").read_text().partition(f"}} {name};")[0].rpartition("typedef")[2]
        places |= {(name, field): name for field in re.findall(r"^ +\w+\W+(\w+);", body, re.MULTILINE)}
    figures = {key: f"offsetof({name}, {key[1]}), sizeof(({name} *)0)->{key[1]}" for key, name in places.items()}
    if has_sampling:
        # They come in arrays.
        figures["strides"] = "sizeof(CUpti_PCSamplingPCData), sizeof(CUpti_PCSamplingConfigurationInfo)"
    lines = "".join(f'printf("%zu %zu\\n", {figure});\n' for figure in figures.values())
    source = folder / "layout.c"
    source.write_text(
        f"#include <stdio.h>\n#include <cupti_activity.h>\n#include <cupti_pcsampling.h>\nint main() {{\n{lines}}}"
    )
    printed = tool(str(build(folder / "layout", source, flags=[f"-I{include}", f"-I{headers()}"]))).splitlines()
    return {key: tuple(map(int, line.split())) for key, line in zip(figures, printed, strict=True)}


def installed(folder, *packages):
    """These would replace the libcupti that the other tests need, so they get a folder of their own."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "site", *packages]
    subprocess.run(command, capture_output=True, check=True)
    return folder / "site"


def test_the_records_that_are_read_are_the_start_of_those_that_come(tmp_path):
    source = tmp_path / "prefix.c"
    ours = {key: place for key, place in layout(tmp_path, headers()).items() if key[0] in RECORDS}
    assert len(ours) > 50
    checks = (
        f'_Static_assert(offsetof(CUpti_Activity{name}, {field}) == {at}, "");'
        for (name, field), (at, _) in ours.items()
    )
    source.write_text("\n".join(["#include <cupti.h>", *checks]))
    build(tmp_path / "prefix.o", source, flags=["-c", f"-I{headers()}"])


@pytest.mark.full
@pytest.mark.parametrize(
    ("suffix", "version"), [("-cu12", "==12.0.*"), ("-cu12", "==12.4.*"), ("-cu12", "==12.9.*"), ("", ">13.1,<14")]
)
def test_other_versions_of_cupti(tmp_path, suffix, version):
    site = installed(tmp_path, f"nvidia-cuda-cupti{suffix}{version}", f"nvidia-cuda-runtime{suffix}{version}")
    include = next(site.rglob("cupti.h")).parent
    for header in next(site.rglob("cuda.h")).parent.glob("*.h"):
        header.rename(include / header.name)
    has_sampling = version != "==12.0.*"
    assert layout(tmp_path, include, has_sampling) == layout(tmp_path, headers(), has_sampling)
    check_parameters(include, listed_calls(include))
    needed = {f"cupti{name}" for name in re.findall(r"\bF\((\w+)\)", (BACK_END / "nvidia.h").read_text())}
    assert needed <= set(re.findall(r" T (\w+)", tool("nm", "-D", next(site.rglob("libcupti.so.*")))))
    least = int(re.search(r"CUDA_12_API_VERSION = (\d+)", (BACK_END / "library.c").read_text())[1])
    assert int(re.search(r"define CUPTI_API_VERSION (\d+)", (include / "cupti_version.h").read_text())[1]) >= least


@pytest.mark.full
def test_layouts_match_cupti_pythons(tmp_path):
    site = installed(tmp_path, "cupti-python", "cuda-pathfinder", "cuda-bindings")
    script = """
import json, sys
sys.path.insert(0, sys.argv[1])
from cupti import cupti
plain = lambda name: name.replace("_", "").removeprefix("activity").removesuffix("dtype")
names = [name for name in dir(cupti) if name.startswith("activity") and name.endswith("dtype")]
types = {plain(name): getattr(cupti, name) for name in names}
places = lambda fields: {plain(name): [field[1], field[0].itemsize] for name, field in fields.items()}
print(json.dumps({name: places(dtype.fields) for name, dtype in types.items()}))
"""
    theirs = json.loads(tool(sys.executable, "-c", script, site))
    for (record, field), place in layout(tmp_path, headers(), has_sampling=False).items():
        for name in record.lower(), newest(record.lower(), theirs):
            assert tuple(theirs[name][field.lower()]) == place, (name, field)
