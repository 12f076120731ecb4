"""What must hold on any NVIDIA GPU. Here it runs on the stand-ins, and in hardware/test_nvidia.py on a real one."""

import sys

import pytest

from gpu.cuda_machines import HEAVY, StandIn, cubin, from_main, line_of, offsets_at
from gpu.scripts import by_name, gpu_warnings
from support.commands import folded, pyprof_json

MB = 1 << 20

# It launches as often as the script for PyTorch does.
THROUGH_CTYPES = """
import ctypes, pathlib, sys
cuda, context, module, kernel = ctypes.CDLL("libcuda.so.1"), *(ctypes.c_void_p() for _ in range(3))
cuda.cuInit(0)
cuda.cuCtxCreate_v4(ctypes.byref(context), None, 0, 0)
cuda.cuModuleLoadData(ctypes.byref(module), pathlib.Path(sys.argv[1]).read_bytes())
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, sys.argv[2].encode())
for _ in range(50):
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
cuda.cuCtxSynchronize()
"""


class TestChecks:
    @pytest.fixture
    def gpu(self, tmp_path):
        return StandIn(tmp_path)

    @pytest.fixture
    def sampled_gpu(self, gpu):
        hot = [(offset, ("wait", "selected")[offset % 32 // 16], 10) for offset in offsets_at("the hot line")]
        gpu.plan_samples(*hot, (offsets_at("the cold line")[0], "long_scoreboard", 7))
        return gpu

    @pytest.fixture
    def python_arguments(self):
        return "-c", THROUGH_CTYPES, cubin(), HEAVY

    @pytest.fixture
    def figure(self):
        """A stand-in's figures are of no interest."""
        return lambda name, value: None

    def test_counts_and_bytes(self, gpu, figure):
        command = gpu.program(), "kernels", "copies", "mistakes", "threads"
        assert gpu.measure(*command).stdout == gpu.alone(*command).stdout != ""
        assert from_main(gpu.measurement, "GKER:COUNT") == {
            ("main", "kernels", "cudaLaunchKernel", "scale"): 100,
            ("worker", "cudaLaunchKernel", "shift"): 2000,
        }
        metrics, report = pyprof_json(gpu.measurement)["metrics"], pyprof_json("gpu", gpu.measurement)
        expected = {"GXCOPY:H2D": 65536 + 1000, "GXCOPY:D2D": 3000, "GXCOPY:D2H": 7000, "GXCOPY:COUNT": 4}
        expected |= {"GMSET:BYTES": 5000, "GMEM:BYTES": MB, "GMEM:COUNT": 2, "GSYNC:COUNT": 5}
        assert {name: metrics[name] for name in expected} == expected
        kernel, (device,) = by_name(report["kernels"])["scale"], report["devices"]
        assert [kernel[key] for key in ("blocks", "threads", "shared_bytes")] == [24, 128, 512]
        assert kernel["registers"] > 0 and 0 < kernel["occupancy"] <= 1
        assert device["streams"] == 5
        assert gpu_warnings(gpu.measurement) == []
        figure("GPU", device["name"])

    def test_times_match_the_programs_events(self, gpu, figure):
        own_seconds = float(gpu.measure(gpu.program(), "timed").stdout)
        (spin,) = pyprof_json("gpu", gpu.measurement)["kernels"]
        # The longest and the shortest come before the first event.
        ratio = (spin["total"] - spin["max"] - spin["min"]) / own_seconds
        figure("kernel time over the program's own events", round(ratio, 4))
        assert spin["calls"] == 7
        assert ratio == pytest.approx(1, abs=0.03)

    @pytest.mark.full
    def test_kernels_stay_concurrent(self, gpu, figure):
        gpu.measure(gpu.program(), "overlapping")
        (device,) = pyprof_json("gpu", gpu.measurement)["devices"]
        figure("overlap of two kernels of 0.2 s, in seconds", round(device["kernel_overlap"], 4))
        assert device["kernel_overlap"] > 0

    @pytest.mark.parametrize(
        "flags",
        ["-O2", *(pytest.param(flags, marks=pytest.mark.full) for flags in ("-O2 -g", "-O0", "-O0 -g"))],
    )
    def test_call_paths_through_a_static_runtime(self, gpu, flags):
        gpu.measure(gpu.program("cuda_paths.cu", flags.split(), cudart="static"))
        assert set(from_main(gpu.measurement, "GKER:COUNT")) == {
            ("main", "call_plain", "cudaLaunchKernel", "plain"),
            ("main", "call_local", "cudaLaunchKernel", "local"),
            ("main", "call_unmangled", "cudaLaunchKernel", "unmangled"),
            ("main", "call_generic", "cudaLaunchKernel", "space::generic<float, 5>"),
            ("main", "call_nameless", "cudaLaunchKernel", "(anonymous namespace)::nameless<float>"),
            ("main", "call_afar", "cudaLaunchKernel", "local"),
            ("main", "call_by_pointer", "cudaLaunchKernel", "plain"),
            ("main", "call_with_attributes", "cudaLaunchKernelExC", "plain"),
        }
        assert from_main(gpu.measurement, "GMEM:BYTES") == {
            ("main", "allocate", "cudaMalloc"): 64,
            ("main", "allocate_on_host", "cudaHostAlloc"): 64,
        }

    @pytest.mark.full
    def test_a_graphs_kernels_belong_to_its_launch_and_not_to_its_capture(self, gpu):
        gpu.measure(gpu.program(), "graph")
        assert from_main(gpu.measurement, "GKER:COUNT") == {
            ("main", "graph", "cudaGraphLaunch", "scale"): 30,
            ("main", "graph", "cudaGraphLaunch", "shift"): 10,
        }

    @pytest.mark.full
    def test_unified_memory(self, gpu):
        result = gpu.measure(gpu.program(), "unified")
        if result.stdout or "UM_PROFILING_NOT_SUPPORTED" in result.stderr:
            pytest.skip(result.stdout or result.stderr)
        metrics = pyprof_json(gpu.measurement)["metrics"]
        assert (metrics["GICOPY:H2D"], metrics["GICOPY:D2H"]) == (8 * MB, 4 * MB)
        assert len(pyprof_json("gpu", gpu.measurement)["devices"]) == 1

    def test_work_survives_a_reset_a_fork_and_an_exec(self, gpu):
        gpu.measure(gpu.program(), "kernels", "reset", "kernels", "child", "replace", "kernels", "quit")
        assert [(row["name"], row["calls"]) for row in pyprof_json("gpu", gpu.measurement)["kernels"]] == [
            ("scale", 300)
        ]
        assert gpu_warnings(gpu.measurement) == []

    @pytest.mark.full
    def test_samples_fall_on_the_hot_line(self, sampled_gpu, figure):
        result = sampled_gpu.measure(sampled_gpu.program(), "sampled", event="gpu=nvidia,pc")
        if "no permission" in result.stderr:
            pytest.skip(result.stderr)
        measurement = sampled_gpu.measurement
        hottest = pyprof_json("gpu", measurement)["stalls"][0]
        figure("share of instruction samples on the hot line", round(hottest["share"], 3))
        assert (hottest["name"], hottest["line"]) == ("churn", line_of("the hot line"))
        assert hottest["share"] > 0.7 and 0 < hottest["stalled"] < 1
        paths = from_main(measurement, "GINS")
        assert {path[:4] for path in paths} == {("main", "sampled", "cudaLaunchKernel", "heavy")}
        assert from_main(measurement, "GKER:COUNT") == {("main", "sampled", "cudaLaunchKernel", "heavy"): 3}

    @pytest.mark.full
    def test_launches_from_python(self, gpu, python_arguments, figure):
        gpu.measure(sys.executable, *python_arguments)
        paths = folded(gpu.measurement, "--metric", "GKER:COUNT")
        figure("kernels launched from Python", paths.total())
        assert 50 in (row["calls"] for row in pyprof_json("gpu", gpu.measurement)["kernels"])
        assert all("<module>" in path and "Launch" in path[-2] for path in paths)

    @pytest.mark.full
    def test_overhead(self, gpu, figure):
        command = gpu.program(), "launches"
        alone, measured = float(gpu.alone(*command).stdout), float(gpu.measure(*command).stdout)
        figure("a launch alone, in microseconds", round(alone * 1e6, 2))
        figure("a launch under pyrun -t, CUPTI included, in microseconds", round(measured * 1e6, 2))
        assert pyprof_json(gpu.measurement)["metrics"]["GKER:COUNT"] == 10_000
        assert measured - alone < 50e-6
