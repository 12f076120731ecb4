"""The rules about GPUs: on PoCL, and for stalls on the scripted core with a real cubin."""

import os
import subprocess
from pathlib import Path

import pytest

from gpu.scripts import MS, call, play, record
from gpu.test_instructions import BARRIER, GLOBAL_MEMORY, SOURCE, Code
from support.commands import run
from support.tools import build, missing

from .checks import FULL, findings, shown_by

pytestmark = pytest.mark.full

# Each scene's finding, the function that it names, and a word of its command's output.
SCENES = {
    "idle": ("idle_gpu", "prepare", "prepare"),
    "synchronise": ("redundant_sync", "make_sure", "make_sure"),
    "allocate": ("gpu_allocation", "scratch", "clCreateBuffer"),
    "small_copies": ("small_copies", "upload", "H2D"),
    "large_copies": ("unoverlapped_copies", "upload", "H2D"),
    "launches": ("launch_bound", "step", "spin"),
}


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    if not Path("/usr/include/CL").exists():
        missing("ocl-icd-opencl-dev")
    folder = tmp_path_factory.mktemp("device")
    flags = ("-O2", "-g", "-fno-optimize-sibling-calls", "-fno-ipa-cp", "-lOpenCL")
    program = build(folder / "device", "findings/device.c", flags=flags)
    environment = os.environ | {"POCL_CACHE_DIR": str(folder), "POCL_DEVICES": "pthread"}
    # Compiling the kernel would outweigh a scene.
    subprocess.run([program, "start"], env=environment, check=True, timeout=100)

    def measure(output, scene, *options, **variables):
        run(
            "pyrun", "-e", "gpu=opencl", *options, "-o", output, program, scene, env=environment | variables, timeout=60
        )
        return output

    return measure


@pytest.mark.parametrize("scene", SCENES)
def test_a_flaw_is_found_at_its_place(measure, tmp_path, scene):
    kind, function, _ = SCENES[scene]
    found = findings(measure(tmp_path / "m", scene, "-t"))
    assert (found[kind]["function"], Path(found[kind]["file"]).name) == (function, "device.c")
    # The GPU is idle in each scene, but only one has CPU code to blame.
    assert {"idle_gpu", "scalar_loop"} & found.keys() <= {kind}


@FULL
@pytest.mark.parametrize("options", [(), ("-t",)])
@pytest.mark.parametrize("scene", SCENES)
def test_a_flaw_needs_no_trace_and_its_command_shows_it(measure, tmp_path, scene, options):
    kind, function, word = SCENES[scene]
    finding = findings(measure(tmp_path / "m", scene, *options))[kind]
    assert finding["function"] == function
    assert word in shown_by(finding)


@pytest.mark.parametrize("options", [pytest.param((), marks=FULL), ("-t",)])
@pytest.mark.parametrize("scene", [pytest.param(scene, marks=[FULL] * (scene != "allocate")) for scene in SCENES])
def test_a_twin_is_left_alone(measure, tmp_path, scene, options):
    assert SCENES[scene][0] not in findings(measure(tmp_path / "m", scene, *options, FIXED="1"))


@pytest.fixture(scope="module")
def code():
    return Code("-lineinfo")


def sampled(driver, output, code, *samples):
    launch = call("launch", 1), record(1, 0, 300 * MS, "solve")
    return play(driver, output, f"dump {code.path} a.cubin", *launch, *samples, "sleep 300", options=())


def test_a_dominant_stall_is_found_at_its_line(driver, tmp_path, code):
    line = 1 + next(row for row, text in enumerate(SOURCE.read_text().splitlines()) if "// in leaf" in text)
    samples = code.samples("leaf", 800, line=line, stall=GLOBAL_MEMORY), code.samples("pong", 200)
    finding = findings(sampled(driver, tmp_path / "m", code, *samples))["gpu_stall"]
    assert (finding["function"], finding["line"], finding["gain"]) == ("leaf", line, pytest.approx(0.24))
    assert "global memory" in finding["title"]
    assert "80.0% of the samples of solve" in finding["text"]
    assert "GMEM" in shown_by(finding)


@FULL
def test_mixed_stalls_are_left_alone(driver, tmp_path, code):
    samples = [code.samples("leaf", 300, stall=stall) for stall in (GLOBAL_MEMORY, BARRIER)]
    assert "gpu_stall" not in findings(sampled(driver, tmp_path / "m", code, *samples, code.samples("pong", 400)))
