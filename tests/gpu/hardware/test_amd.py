"""Checks of `gpu=amd` for a machine with an AMD GPU. They also run on the stand-in, so that they are known to work."""

import importlib.util
import json
import os
import shutil
import sys
from collections import Counter
from typing import NamedTuple

import pytest

from gpu.hip_stand_in import SOURCES, output_of, shared_stand_in
from gpu.scripts import by_name, table
from hpcscope.runtime.gpu.events import objection
from hpcscope.structure import store
from support.commands import folded, pyprof_json, run
from support.tools import build

LAUNCHES = 20_000
TORCH_SCRIPT = """
import torch
values = torch.ones(1 << 20).to("cuda")
for _ in range(25):
    values.add_(1)
print(values.cpu()[0].item())
"""


class Machine(NamedTuple):
    program: os.PathLike
    environment: dict

    def alone(self, *words):
        return json.loads(output_of(self.program, *words, env=self.environment))

    def measure(self, output, *words):
        result = run("pyrun", "-e", "gpu=amd", "-t", "-o", output, self.program, *words, env=self.environment)
        assert "REFUSED" not in result.stderr
        return json.loads(result.stdout)


def need_gpu():
    if reason := objection("amd"):
        pytest.skip(reason)


@pytest.fixture(
    scope="module",
    params=[pytest.param("gpu", marks=pytest.mark.hardware), pytest.param("stand-in", marks=pytest.mark.full)],
)
def machine(request, tmp_path_factory):
    if request.param == "stand-in":
        hip = shared_stand_in(tmp_path_factory.getbasetemp())
        return Machine(hip.program("workload"), hip.environment())
    need_gpu()
    compiler = shutil.which("hipcc") or shutil.which(os.environ.get("ROCM_PATH", "/opt/rocm") + "/bin/hipcc")
    if not compiler:
        pytest.skip("needs hipcc")
    program = build(tmp_path_factory.mktemp("amd") / "workload", SOURCES / "workload.hip", compiler=compiler)
    return Machine(program, dict(os.environ))


class Run(NamedTuple):
    measurement: os.PathLike
    printed: dict
    report: dict


@pytest.fixture(scope="module")
def workload(machine, tmp_path_factory):
    measurement = tmp_path_factory.mktemp("amd") / "m"
    printed = machine.measure(measurement)
    return Run(measurement, printed, pyprof_json("gpu", measurement))


def test_results_are_unchanged(machine, workload, record_property):
    record_property("device", workload.report["devices"][0]["name"])
    assert workload.printed["sum"] == machine.alone()["sum"]
    assert not [text for text in pyprof_json(workload.measurement)["warnings"] if "GPU op" in text or "HIP" in text]


def test_counts_and_bytes(workload):
    size = workload.printed["bytes"]
    kernels = {row["name"]: row["calls"] for row in workload.report["kernels"]}
    assert kernels == {"add": 37, "lead_in": 1, "spin": 5, "<graph>": 4}
    copies = {row["name"]: (row["calls"], row["bytes"]) for row in workload.report["copies"]}
    assert copies == {"copy H2D": (2, size + size // 2), "copy D2H": (1, size), "memset": (1, size)}


def test_shapes(workload, record_property):
    add = by_name(workload.report["kernels"])["add"]
    record_property("occupancy", add["occupancy"])
    assert (add["blocks"], add["threads"]) == (4096, 256)
    assert add["registers"] > 0
    assert 0 < add["occupancy"] <= 1


def test_times_match_the_programs_events(workload, record_property):
    measured = by_name(workload.report["kernels"])["spin"]["total"]
    record_property("kernel time / the program's own", round(measured / workload.printed["spin"], 4))
    assert measured == pytest.approx(workload.printed["spin"], rel=0.05)


def test_operations_end_before_the_last_wait(workload, record_property):
    operations, calls = (table(workload.measurement, name) for name in ("operations", "calls"))
    spin = max((row for row in operations if not row["bytes"]), key=lambda row: row["time_ns"])
    wait = calls[spin["call"] + 2]  # hipEventRecord, hipEventSynchronize
    lag_ns = wait["time_ns"] + wait["duration_ns"] - spin["time_ns"] - spin["duration_ns"]
    record_property("microseconds from a kernel's end to its wait's", lag_ns // 1000)
    assert lag_ns > -1_000_000
    assert spin["time_ns"] > calls[spin["call"]]["time_ns"] + spin["duration_ns"]


def test_call_paths_and_graphs(workload):
    found = Counter()
    for path, count in folded(workload.measurement, "--metric", "GKER:COUNT").items():
        found[path[path.index("main") + 1], *path[-2:]] += count
    assert found == {
        ("add_often", "hipLaunchKernel", "add"): 30,
        ("add_seldom", "hipLaunchKernel", "add"): 7,
        ("run_graph", "hipGraphLaunch", "<graph>"): 4,
        ("time_spins", "hipLaunchKernel", "lead_in"): 1,
        ("time_spins", "hipLaunchKernel", "spin"): 5,
    }
    assert by_name(workload.report["kernels"])["<graph>"]["min"] > 0


def test_code_is_kept(workload):
    assert len(list((workload.measurement / "gpubins").iterdir())) == 1
    run("pystruct", workload.measurement)
    structures = (store.load(path)[1] for path in (workload.measurement / "structure").glob("*.pystruct"))
    assert any({"in_graph", "spend"} <= set(structure.names) for structure in structures)


def test_overhead(machine, tmp_path, record_property):
    alone = machine.alone(LAUNCHES)["launch"]
    measured = machine.measure(tmp_path / "m", LAUNCHES)["launch"]
    record_property("microseconds for an empty launch, alone", round(alone * 1e6, 2))
    record_property("microseconds for an empty launch, measured", round(measured * 1e6, 2))
    assert pyprof_json("gpu", tmp_path / "m")["kernels"][0]["calls"] == LAUNCHES + 100
    assert measured - alone < 200e-6


@pytest.mark.hardware
def test_pytorch(tmp_path, record_property):
    need_gpu()
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    version = output_of(sys.executable, "-c", "import torch; print(torch.version.hip)").strip()
    if version == "None":
        pytest.skip("needs PyTorch for ROCm")
    record_property("PyTorch's HIP", version)
    assert run("pyrun", "-e", "gpu=amd", "-o", tmp_path / "m", sys.executable, "-c", TORCH_SCRIPT).stdout == "26.0\n"
    report = pyprof_json("gpu", tmp_path / "m")
    assert [row["calls"] for row in report["kernels"] if "add" in row["name"].lower()] == [25]
    copies = by_name(report["copies"])
    assert copies["copy H2D"]["bytes"] == copies["copy D2H"]["bytes"] == 4 << 20
