"""gpu=nvidia,pc against the stand-ins, with samples at the instructions of a real cubin."""

import re
import signal

import pytest
from structure.binaries import tool

from gpu.cuda_machines import HEAVY, StandIn, cubin, from_main, line_of, offsets_at
from gpu.cuda_standin import SOURCES, c_program
from gpu.scripts import gpu_warnings
from support.commands import pyprof_json, run

SAMPLING = "gpu=nvidia,pc"
LAUNCH = "main", "sampled", "cudaLaunchKernel", "heavy"

# As CUPTI's manual maps them. It does not list the last.
REASONS = {
    "NONE": "selected",
    "IFET": "branch_resolving no_instructions",
    "IDEP": "short_scoreboard wait",
    "GMEM": "long_scoreboard",
    "TMEM": "tex_throttle",
    "SYNC": "barrier membar",
    "CMEM": "imc_miss",
    "PIPE": "mio_throttle math_pipe_throttle",
    "MTHR": "drain lg_throttle",
    "NSEL": "not_selected",
    "SLP": "sleeping",
    "OTHR": "misc dispatch_stall warpgroup_arrive",
}


@pytest.fixture
def gpu(tmp_path):
    gpu = StandIn(tmp_path)
    gpu.plan_samples(
        (offsets_at("the hot line")[0], "wait", 90), (offsets_at("the cold line")[0], "long_scoreboard", 10)
    )
    return gpu


def test_the_hot_path_runs_from_main_to_the_gpu_line(gpu):
    # CUPTI may count an offset from the kernel, or from the function inside it.
    start, symbol = re.search(r"(\w{16}) +\w+ FUNC .* (\S+churn\S+)", tool("readelf", "-sW", cubin())).groups()
    hot, cold = offsets_at("the hot line"), offsets_at("the cold line")
    gpu.plan_samples(
        (hot[0], "wait", 60), (hot[1] - int(start, 16), "selected", 30, symbol), (cold[0], "long_scoreboard", 10)
    )
    gpu.measure(gpu.program(), "sampled", event=f"{SAMPLING}@12", OWN_IDS=1)
    assert gpu.logged("period") == ["12"]
    assert from_main(gpu.measurement, "GINS") == {LAUNCH: 30, (*LAUNCH, "churn"): 270}
    text = run("pyprof", "tree", "--hot", "--metric", "GINS", gpu.measurement).stdout
    assert re.search(".*".join(rf"\b{name}\b" for name in (*LAUNCH, "churn")), text, re.DOTALL)
    assert f"cuda_work.cu:{line_of('the hot line')}" in text.rstrip().splitlines()[-1]
    stalls = pyprof_json("gpu", gpu.measurement)["stalls"]
    assert [(row["line"], row["samples"], row["reason"]) for row in stalls] == [
        (line_of("the hot line"), 270, "IDEP"),
        (line_of("the cold line"), 30, "GMEM"),
    ]
    assert "waiting for global or local memory" in run("pyprof", "gpu", gpu.measurement).stdout
    assert gpu_warnings(gpu.measurement) == []


@pytest.mark.full
def test_every_stall_reason_on_two_devices_and_across_a_reset(gpu):
    counts = {name: 2 << bit for bit, name in enumerate(" ".join(REASONS.values()).split())}
    gpu.plan_samples(*((0, name, count) for name, count in counts.items()))
    gpu.measure(gpu.program(), "sampled", "reset", "sampled", "child", "second_device", "sampled", event=SAMPLING)
    assert gpu.logged("period") == []
    metrics = pyprof_json(gpu.measurement)["metrics"]
    expected = {f"GINS:STL_{kind}": 9 * sum(counts[name] for name in names.split()) for kind, names in REASONS.items()}
    expected |= {"GINS": 9 * sum(counts.values()), "GINS:STL_ANY": 9 * (sum(counts.values()) - counts["selected"])}
    assert {name: value for name, value in metrics.items() if name.startswith("GINS")} == expected


@pytest.mark.full
def test_more_records_than_a_buffer_holds(gpu):
    gpu.plan_samples(*[(offsets_at("the hot line")[0], "wait", 1)] * 10_000)
    gpu.measure(gpu.program(), "sampled", event=SAMPLING, LOST_SAMPLES=5)
    assert from_main(gpu.measurement, "GINS") == {(*LAUNCH, "churn"): 30_000}
    assert any("lost samples of GPU instructions: 15" in warning for warning in gpu_warnings(gpu.measurement))


@pytest.mark.full
def test_only_one_context_of_a_gpu_is_sampled(gpu):
    result = gpu.measure(c_program(SOURCES / "cuda_driver.c"), cubin(), HEAVY, 0, event=SAMPLING)
    assert "only in the first context" in result.stderr
    metrics = pyprof_json(gpu.measurement)["metrics"]
    assert (metrics["GINS"], metrics["GKER:COUNT"]) == (200, 4)


@pytest.mark.full
def test_samples_that_are_decoded_late_survive_an_exit_without_handlers(gpu):
    gpu.measure(gpu.program(), "sampled", "compute", "compute", "quit", event=SAMPLING)
    assert pyprof_json(gpu.measurement)["metrics"]["GINS"] == 300


@pytest.mark.full
def test_a_killed_job_keeps_its_samples(gpu):
    gpu.measure(gpu.program(), "sampled", "die", event=SAMPLING, status=-signal.SIGKILL)
    assert pyprof_json(gpu.measurement)["metrics"]["GINS:STL_IDEP"] == 270


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"cuptiPCSamplingEnable": 35}, "not sampled, since this user has no permission"),
        pytest.param(
            {"cuptiPCSamplingSetConfigurationAttribute": 35},
            "not sampled, since this user has no permission",
            marks=pytest.mark.full,
        ),
        pytest.param(
            {"BAD_ATTRIBUTE": 5},
            "not sampled, since CUPTI answered CUPTI_ERROR_INVALID_OPERATION",
            marks=pytest.mark.full,
        ),
        ({"VERSION": 18}, "needs the libcupti of CUDA 12.4"),
        pytest.param({"cuptiPCSamplingGetData": 8}, "a longer period", marks=pytest.mark.full),
    ],
)
def test_tracing_goes_on_without_samples(gpu, settings, told):
    assert gpu.measure(gpu.program(), "sampled", event=SAMPLING, **settings).stderr.count(told) == 1
    summary = pyprof_json(gpu.measurement)
    assert summary["metrics"]["GKER:COUNT"] == 3
    assert any(told in warning for warning in summary["warnings"])
