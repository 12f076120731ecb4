"""gpu=opencl, end to end on PoCL, which runs kernels on the CPU's threads."""

import itertools
import os
import re
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from gpu.scripts import by_name, end_of, gpu_warnings, table, traced
from hpcscope.analysis.database.schema import DependencyKind
from support.commands import folded, pyprof_json, run
from support.profiles import seconds_under
from support.tools import ROOT, build, missing, need

HEADERS = Path("/usr/include/CL")
BACK_END = ROOT / "shim/gpu/opencl"
FLAGS = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-fno-optimize-sibling-calls", f"-I{ROOT}/src/hpcscope/include"]
REALTIME = ("-e", "REALTIME")
WITH_AND_WITHOUT_REALTIME = [(), pytest.param(REALTIME, marks=pytest.mark.full)]
# The two clocks are aligned to within an enqueue call, and may drift apart.
SLACK_NS = 200_000


@pytest.fixture(scope="module", autouse=True)
def _pocl(tmp_path_factory):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    if not HEADERS.exists():
        missing("ocl-icd-opencl-dev")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.mktemp("pocl")))
        patch.setenv("POCL_DEVICES", "pthread")
        yield


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return build(tmp_path_factory.mktemp("work") / "work", "gpu/opencl_work.c", flags=[*FLAGS, "-lOpenCL"])


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return build(tmp_path_factory.mktemp("probe") / "probe", "gpu/opencl_probe.c", flags=[*FLAGS, "-lOpenCL"])


def measure(output, *command, options=("-t",), status=0):
    return run("pyrun", "-q", "-e", "gpu=opencl", *options, "-o", output, *command, status=status, timeout=60)


def calls_and_bytes(measurement):
    return {row["name"]: (row["calls"], row["bytes"]) for row in pyprof_json("gpu", measurement)["copies"]}


def test_our_declarations_agree_with_the_real_headers():
    flags = shlex.split((ROOT / "compile.flags").read_text(), comments=True)
    flags += ["-DCL_TARGET_OPENCL_VERSION=300", *(f"-DCL_USE_DEPRECATED_OPENCL_1_{n}_APIS" for n in range(3))]
    flags += ["-include", "CL/opencl.h", "-include", "CL/cl_egl.h", "-Werror", "-fsyntax-only", f"-I{ROOT}/shim"]
    result = subprocess.run([need("gcc"), *flags, *BACK_END.glob("*.c")], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr

    def names(paths):
        return set(re.findall(r"\b(?:CL_\w+|cl[A-Z]\w+)", " ".join(path.read_text() for path in paths)))

    ours = names(BACK_END.iterdir())
    assert ours - names(HEADERS.glob("*.h")) == {"clEnqueue"}
    assert {name for name in names([HEADERS / "cl.h", HEADERS / "cl_gl.h"]) if name.startswith("clEnqueue")} <= ours


@pytest.fixture(scope="module")
def forms(work, tmp_path_factory):
    measurement = tmp_path_factory.mktemp("forms") / "m"
    measure(measurement, work, "forms", options=())
    return measurement


@pytest.mark.full
def test_every_form_of_copy_has_its_direction_and_bytes(forms):
    metrics = [f"GXCOPY:{way}" for way in ("H2D", "D2H", "D2D", "H2H")] + ["GICOPY:H2D", "GICOPY:D2H", "GMSET:BYTES"]
    found = Counter()
    for metric in metrics:
        for path, size in folded(forms, "--metric", metric).items():
            found[path[-3], path[-2].removeprefix("clEnqueue"), path[-1].strip("<>")] += size
    assert found == {
        ("use_buffers", "WriteBuffer", "copy H2D"): 101,
        ("use_buffers", "ReadBuffer", "copy D2H"): 102,
        ("use_buffers", "CopyBuffer", "copy D2D"): 103,
        ("use_buffers", "FillBuffer", "memset"): 104,
        ("use_buffers", "WriteBufferRect", "copy H2D"): 30,
        ("use_buffers", "ReadBufferRect", "copy D2H"): 36,
        ("use_buffers", "CopyBufferRect", "copy D2D"): 42,
        ("use_buffers", "MapBuffer", "migration D2H"): 200 + 100,
        ("use_buffers", "UnmapMemObject", "migration H2D"): 500,
        ("use_buffers", "MigrateMemObjects", "migration H2D"): 3 * 4096,
        ("use_images", "WriteImage", "copy H2D"): 40,
        ("use_images", "ReadImage", "copy D2H"): 80,
        ("use_images", "CopyImage", "copy D2D"): 120,
        ("use_images", "CopyImageToBuffer", "copy D2D"): 160,
        ("use_images", "CopyBufferToImage", "copy D2D"): 200,
        ("use_images", "FillImage", "memset"): 240,
        ("use_images", "MapImage", "migration D2H"): 280,
        ("use_images", "UnmapMemObject", "migration H2D"): 280,
        ("use_svm", "SVMMemFill", "memset"): 1024,
        ("use_svm", "SVMMemcpy", "copy H2D"): 11,
        ("use_svm", "SVMMemcpy", "copy D2H"): 12,
        ("use_svm", "SVMMemcpy", "copy D2D"): 13,
        ("use_svm", "SVMMemcpy", "copy H2H"): 14,
        ("use_svm", "SVMMap", "migration D2H"): 15,
        ("use_svm", "SVMUnmap", "migration H2D"): 15,
        ("use_svm", "SVMMigrateMem", "migration D2H"): 16 + 2048,
    }


def test_kernels_have_their_names_shapes_and_paths(forms):
    paths = folded(forms, "--metric", "GKER:COUNT")
    assert {path[path.index("main") :]: count for path, count in paths.items()} == {
        ("main", "forms", "use_kernels", "clEnqueueNDRangeKernel", "tile"): 1,
        ("main", "forms", "use_kernels", "clEnqueueNDRangeKernel", "tick"): 1,
        ("main", "forms", "use_kernels", "clEnqueueTask", "long_name" * 16): 1,
        ("main", "forms", "use_kernels", "clEnqueueNativeKernel", "<native kernel>"): 1,
    }
    kernels = by_name(pyprof_json("gpu", forms)["kernels"])
    assert [kernels["tile"][key] for key in ("blocks", "threads", "shared_bytes")] == [15, 16, 640]
    assert kernels["tick"]["threads"] is None


@pytest.mark.full
def test_calls_and_allocations_are_counted(forms):
    summary = pyprof_json(forms)
    expected = {"GXCOPY:COUNT": 15, "GICOPY:COUNT": 12, "GMSET:COUNT": 3, "GSYNC:COUNT": 3, "GMEM:COUNT": 8 + 4}
    expected["GMEM:BYTES"] = 5 * 4096 + 2 * 1024 + 1024 + 2048
    assert {name: summary["metrics"][name] for name in expected} == expected
    calls = by_name(pyprof_json("gpu", forms)["api"])
    for name in ("clBuildProgram", "clCompileProgram", "clLinkProgram", "clFlush", "clCreateContext"):
        assert calls[name]["calls"] == 1
    assert gpu_warnings(forms) == []


@pytest.mark.parametrize("options", WITH_AND_WITHOUT_REALTIME)
def test_times_are_the_programs_own_and_lie_between_launch_and_finish(work, tmp_path, options):
    printed = measure(tmp_path / "m", work, "timed", options=("-t", *options)).stdout
    own = [end - start for start, end in (map(int, line.split()) for line in printed.splitlines())]
    (kernel,) = pyprof_json("gpu", tmp_path / "m")["kernels"]
    assert [round(kernel[key] * 1e9) for key in ("total", "min", "max")] == [sum(own), min(own), max(own)]
    calls, operations = traced(tmp_path / "m")
    assert [row["duration_ns"] for row in operations] == own
    for operation in operations:
        launch, finish = calls[operation["call"] : operation["call"] + 2]
        assert (launch["name"], finish["name"]) == ("clEnqueueNDRangeKernel", "clFinish")
        assert launch["time_ns"] < operation["time_ns"]
        assert end_of(operation) <= end_of(finish) + SLACK_NS
    assert all(end_of(first) <= second["time_ns"] + SLACK_NS for first, second in itertools.pairwise(operations))


@pytest.mark.parametrize("options", WITH_AND_WITHOUT_REALTIME)
def test_several_threads_queues_and_devices(work, tmp_path, monkeypatch, options):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    measurement = tmp_path / "m"
    measure(measurement, work, "crowd", options=("-t", *options))
    report = pyprof_json("gpu", measurement)
    assert [(row["name"], row["calls"]) for row in report["kernels"]] == [("tick", 10_000)]
    assert calls_and_bytes(measurement) == {"copy H2D": (10_000, 100_000)}
    assert len(report["devices"]) == 2
    assert all(0 < row["utilisation"] <= 1 and "pthread" in row["name"] for row in report["devices"])
    operations, streams = table(measurement, "operations"), table(measurement, "streams")
    assert sorted(Counter(row["profile"] for row in operations).values()) == [2000, 4000, 6000, 8000]
    assert sorted(Counter(streams[row["stream"]]["device"] for row in operations).values()) == [4000, 16_000]
    assert gpu_warnings(measurement) == []


@pytest.mark.full
def test_a_sub_device_counts_as_its_parent(work, tmp_path):
    measure(tmp_path / "m", work, "sub_device")
    assert [row["streams"] for row in pyprof_json("gpu", tmp_path / "m")["devices"]] == [2]


def test_each_wait_names_the_command_that_it_awaits(work, tmp_path):
    measurement = tmp_path / "m"
    measure(measurement, work, "ordered")
    calls, operations = traced(measurement)
    found = [
        (calls[row["call"]]["name"], row["kind"], operations[row["operation"]]["bytes"] * (row["operation"] >= 0))
        for row in table(measurement, "dependencies")
    ]
    assert found == [
        ("clEnqueueWriteBuffer", DependencyKind.STREAM_WAITS, 0),
        ("clGetEventInfo", DependencyKind.HOST_POLLS, 1),
        ("clEnqueueWriteBuffer", DependencyKind.STREAM_WAITS, 1),
        ("clWaitForEvents", DependencyKind.HOST_WAITS, 2),
        ("clGetEventInfo", DependencyKind.HOST_WAITS, 1),
        ("clEnqueueBarrierWithWaitList", DependencyKind.STREAM_WAITS, 3),
        ("clEnqueueReadBuffer", DependencyKind.HOST_WAITS, 4),
        ("clFinish", DependencyKind.HOST_WAITS, 3),
    ]


@pytest.mark.parametrize("options", WITH_AND_WITHOUT_REALTIME)
def test_idle_time_is_charged_to_what_the_cpu_did(work, tmp_path, options):
    measure(tmp_path / "m", work, "idle", options=("-t", *options))
    idle = folded(tmp_path / "m", "--metric", "GIDLE")
    assert seconds_under(idle, "main", "prepare_on_cpu") > 0.3
    assert seconds_under(idle, "work_on_device") < seconds_under(idle, "prepare_on_cpu") / 2
    if options:
        assert seconds_under(folded(tmp_path / "m"), "main", "work_on_device") > 0.3


@pytest.mark.full
def test_what_runs_inside_a_call_is_under_it_and_nothing_else(tmp_path, monkeypatch):
    program = build(tmp_path / "w", "gpu/opencl_work.c", flags=[*FLAGS, "-foptimize-sibling-calls", "-lOpenCL"])
    measure(tmp_path / "waits", program, "finishes", options=REALTIME)
    paths = folded(tmp_path / "waits")
    assert seconds_under(paths, "finishes", "clFinish") > 0.1
    assert seconds_under(paths, "finishes", "end_with_finish", "prepare_on_cpu") > 0.05
    assert not [path for path in paths if {"clFinish", "end_with_finish"} <= set(path)]
    assert all(path.count("clFinish") == 1 for path in paths if {"finishes", "pthread_cond_wait"} <= set(path))

    monkeypatch.setenv("POCL_DEVICES", "basic")
    measure(tmp_path / "runs", program, "finishes", options=())
    inside = [path for path in folded(tmp_path / "runs") if "work_and_doze" in path]
    assert inside
    assert all(path[path.index("finishes") + 1] in ("clEnqueueNativeKernel", "clFinish") for path in inside)


@pytest.mark.full
def test_a_launch_from_an_event_callback(work, tmp_path):
    measure(tmp_path / "m", work, "callbacks")
    paths = folded(tmp_path / "m", "--metric", "GKER:COUNT")
    assert Counter(("launch_from_callback" in path, path[-1]) for path in paths.elements()) == {
        (False, "tick"): 50,
        (True, "spin"): 50,
    }


@pytest.mark.full
def test_a_pause_leaves_commands_out(work, tmp_path):
    measure(tmp_path / "m", work, "paused", options=("-ds",))
    assert calls_and_bytes(tmp_path / "m") == {"copy D2H": (1, 20)}


@pytest.mark.parametrize(
    "scene",
    ["unfinished", pytest.param("quits", marks=pytest.mark.full), pytest.param("forks", marks=pytest.mark.full)],
)
def test_an_end_without_clfinish(work, tmp_path, scene):
    measure(tmp_path / "m", work, scene)
    assert calls_and_bytes(tmp_path / "m") == {"copy D2H": (3, 30), "memset": (1, 7)}
    (warning,) = gpu_warnings(tmp_path / "m")
    assert warning.endswith("still running at its end: 1")


@pytest.mark.full
def test_a_killed_program_keeps_its_older_records(work, tmp_path):
    measure(tmp_path / "m", work, "killed", status=-signal.SIGKILL)
    assert calls_and_bytes(tmp_path / "m") == {"copy D2H": (3, 30)}


@pytest.mark.full
def test_a_library_that_is_loaded_for_itself_alone(tmp_path):
    flags = [*FLAGS, "-DPLUGIN", "-shared", "-fPIC", "-lOpenCL"]
    plugin = build(tmp_path / "plugin.so", "gpu/opencl_plugin.c", flags=flags)
    measure(tmp_path / "m", build(tmp_path / "host", "gpu/opencl_plugin.c", flags=[*FLAGS, "-ldl"]), plugin)
    paths = folded(tmp_path / "m", "--metric", "GXCOPY:D2H")
    assert {path[-4:]: size for path, size in paths.items()} == {
        ("main", "compute", "clEnqueueReadBuffer", "<copy D2H>"): 123
    }
    assert gpu_warnings(tmp_path / "m") == []


@pytest.mark.parametrize(
    ("scene", "device", "untimed"),
    [
        ("queues", "pthread", 0),
        ("errors", "pthread", 0),
        pytest.param("failure", "pthread", 1, marks=pytest.mark.full),
        ("references", "basic", 0),
        pytest.param("references_in_flight", "pthread", 1, marks=pytest.mark.full),
        pytest.param("destructors", "basic", 0, marks=pytest.mark.full),
        pytest.param("release_in_flight", "pthread", 0, marks=pytest.mark.full),
        pytest.param("release_in_callback", "pthread", 0, marks=pytest.mark.full),
    ],
)
def test_the_program_sees_what_it_sees_alone(probe, tmp_path, monkeypatch, scene, device, untimed):
    monkeypatch.setenv("POCL_DEVICES", device)
    alone = subprocess.run([probe, scene], capture_output=True, text=True, check=True, timeout=60)
    for name, options in {"plain": (), "traced": ("-t", *REALTIME)}.items():
        measured = measure(tmp_path / name, probe, scene, options=options)
        assert (measured.stdout, measured.stderr) == (alone.stdout, alone.stderr)
    assert [warning.rsplit(": ", 1)[-1] for warning in gpu_warnings(tmp_path / "plain")] == ["1"] * untimed


@pytest.mark.full
def test_failed_calls_are_no_operations(probe, tmp_path):
    measure(tmp_path / "m", probe, "errors")
    assert pyprof_json("gpu", tmp_path / "m")["kernels"] == []
    assert calls_and_bytes(tmp_path / "m") == {"copy D2H": (1, 8)}


@pytest.mark.full
def test_without_a_platform_the_user_is_told(work, tmp_path):
    (tmp_path / "vendors").mkdir()
    environment = {**os.environ, "OCL_ICD_VENDORS": str(tmp_path / "vendors")}
    alone = subprocess.run([work, "forms"], env=environment, capture_output=True, text=True, check=False)
    arguments = ["-e", "gpu=opencl", "-o", tmp_path / "m", work, "forms"]
    measured = run("pyrun", *arguments, env=environment, status=alone.returncode)
    assert "gave -1001" in alone.stderr
    assert alone.stderr in measured.stderr
    assert "found no OpenCL platform" in measured.stderr
    assert any("found no OpenCL platform" in warning for warning in gpu_warnings(tmp_path / "m"))


@pytest.mark.full
def test_the_example_shows_what_it_promises(tmp_path):
    program = build(tmp_path / "smooth", ROOT / "examples/smooth-opencl.c", flags=["-O2", "-g", "-lOpenCL", "-lm"])
    measure(tmp_path / "m", program)
    assert calls_and_bytes(tmp_path / "m") == {"copy D2H": (300, 300 * 4 << 20)}
    assert seconds_under(folded(tmp_path / "m", "--metric", "GIDLE"), "main", "find_peak") > 0.05
