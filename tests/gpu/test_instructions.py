"""Calling contexts on the GPU, rebuilt from samples at the instructions of a real cubin."""

import os
import shutil

import pytest
from structure.gpu_binaries import cubin

from gpu.scripts import call, play, record
from hpcscope.structure.gpu.containers import find_binaries
from hpcscope.structure.gpu.recover import recover
from support.commands import folded, pyprof_json, run
from support.tools import PROGRAMS

SOURCE = PROGRAMS / "gpu/calls.cu"
ISSUED, GLOBAL_MEMORY, BARRIER = 0, 3, 5


class Code:
    def __init__(self, flags):
        self.path = cubin(str(SOURCE), flags=flags)
        binary = find_binaries(self.path).binaries[0].open()
        self._functions, self._structure = binary.functions(), recover(binary, gpucfg=True)

    def _function(self, name):
        """Without -rdc, each kernel has its own copy."""
        return next(one for one in self._functions if one.symbol in (name, f"$solve${name}"))

    def samples(self, name, count, *, calling=None, line=None, launch=1, stall=ISSUED):
        function = self._function(name)
        addresses = range(function.start, function.end, 16)
        if calling:
            addresses = [one.site for one in self._structure.calls if one.site in addresses and one.callee == calling]
        if line:
            addresses = [address for address in addresses if self._structure.locate([address]).line[0] == line]
        return f"samples {launch} a.cubin {function.symbol} {addresses[0] - function.start} {stall} {count}"

    def measure(self, driver, output, *orders):
        return play(
            driver, output, f"dump {self.path} a.cubin", call("launch", 1), record(1, 0, 9000, "solve"), *orders
        )


@pytest.fixture(scope="module", params=["-lineinfo", pytest.param("-lineinfo -rdc=true", marks=pytest.mark.full)])
def code(request):
    return Code(request.param)


@pytest.fixture(scope="module")
def separate_code():
    return Code("-lineinfo -rdc=true")


def gpu_paths(measurement, metric="GINS", **options):
    lines = run("pyprof", "export", "--format", "folded", "--metric", metric, measurement, **options).stdout
    return {
        path.partition("make_call;")[2] or path: int(value)
        for path, value in (line.rsplit(" ", 1) for line in lines.splitlines())
    }


def test_samples_follow_the_calls_that_were_sampled(driver, tmp_path, code):
    hot_line = 1 + next(row for row, text in enumerate(SOURCE.read_text().splitlines()) if "// in leaf" in text)
    orders = [
        code.samples("left", 3, calling="leaf"),
        code.samples("right", 1, calling="leaf"),
        code.samples("leaf", 360, line=hot_line, stall=GLOBAL_MEMORY),
        code.samples("leaf", 40, line=hot_line),
        code.samples("ping", 10, stall=BARRIER),
        code.samples("pong", 20),
    ]
    measurement = code.measure(driver, tmp_path / "m", *orders)
    assert gpu_paths(measurement) == {
        "launch;solve;left": 3,
        "launch;solve;left;leaf": 300,
        "launch;solve;right": 1,
        "launch;solve;right;leaf": 100,
        "launch;solve;ping": 10,
        "launch;solve;ping;pong": 20,
    }
    summary = pyprof_json(measurement, "--metric", "GINS")
    assert (summary["samples"], summary["metrics"]["GINS"], summary["metrics"]["GINS:STL_ANY"]) == (434, 434, 370)
    assert summary["warnings"] == []

    hot = [row["name"] for row in pyprof_json("tree", "--hot", "--metric", "GINS", measurement)]
    assert "main" in hot
    assert hot[-6:] == [
        "launch",
        "solve",
        "left",
        "leaf",
        f"loop at calls.cu:{hot_line - 1}",
        f"line calls.cu:{hot_line}",
    ]
    report = pyprof_json("gpu", measurement)
    first = report["stalls"][0]
    assert [first[key] for key in ("line", "samples", "stalled", "reason", "GINS:STL_GMEM")] == [
        hot_line,
        400,
        0.9,
        "GMEM",
        360,
    ]
    assert [(row["name"], row["total"]) for row in report["kernels"]] == [("solve", 9e-6)]
    (kernel,) = pyprof_json("top", "--metric", "GKER", "--json", measurement)[:1]
    assert (kernel["name"], kernel["file"]) == ("solve", str(SOURCE))
    assert "waiting for global or local memory" in run("pyprof", "gpu", measurement).stdout


@pytest.mark.full
def test_unsampled_calls_share_evenly_and_each_launch_has_its_own_kernel(driver, tmp_path, separate_code):
    orders = [call("again", 2), record(2, 0, 5, "other"), separate_code.samples("leaf", 8, launch=2)]
    orders += [separate_code.samples("leaf", 10), separate_code.samples("chosen", 7)]
    orders += [separate_code.samples("other", 2, launch=99)]
    assert gpu_paths(separate_code.measure(driver, tmp_path / "m", *orders)) == {
        "launch;solve;left;leaf": 5,
        "launch;solve;right;leaf": 5,
        "launch;solve;chosen": 7,
        "again;other;leaf": 8,
        "<unknown launch>;other": 2,
    }


def test_a_kernels_own_copy_of_a_function_names_the_kernel_whose_record_is_missing(driver, tmp_path):
    code = Code("-lineinfo")
    measurement = play(driver, tmp_path / "m", f"dump {code.path} a.cubin", call("launch", 1), code.samples("leaf", 10))
    assert gpu_paths(measurement) == {"launch;solve;left;leaf": 5, "launch;solve;right;leaf": 5}


@pytest.mark.full
def test_without_nvdisasm_functions_hang_from_their_kernel(driver, tmp_path, separate_code):
    measurement = separate_code.measure(driver, tmp_path / "m", separate_code.samples("leaf", 10))
    environment = {**os.environ, "HPCSCOPE_NVDISASM": str(tmp_path / "absent")}
    assert gpu_paths(measurement, env=environment) == {"launch;solve;leaf": 10}
    assert "nvdisasm" in run("pyprof", measurement, env=environment).stdout
    run("pystruct", "--gpucfg", "yes", measurement)
    assert gpu_paths(measurement) == {"launch;solve;left;leaf": 5, "launch;solve;right;leaf": 5}


@pytest.mark.full
@pytest.mark.parametrize(
    "contents",
    [None, b"", b"\x7fELF and no more"],
)
def test_a_lost_binary_costs_only_its_lines(driver, tmp_path, separate_code, contents):
    measurement = separate_code.measure(driver, tmp_path / "m", separate_code.samples("leaf", 10))
    dump = measurement / "gpubins/a.cubin"
    dump.unlink()
    if contents is not None:
        dump.write_bytes(contents)
    assert gpu_paths(measurement) == {"launch;leaf": 10}
    assert any(str(dump) in warning for warning in pyprof_json(measurement)["warnings"])
    shutil.copy(separate_code.path, dump)
    assert len(folded(measurement, "--metric", "GINS")) == 2
