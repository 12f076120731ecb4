"""gpu=nvidia against the stand-ins, in what a real GPU can't be made to do on demand."""

import signal
import subprocess
import time
from collections import Counter

import pytest

from gpu.cuda_machines import HEAVY, OPTIMISED, StandIn, cubin, from_main, line_of, offsets_at
from gpu.cuda_standin import SOURCES, c_program
from gpu.scripts import by_name, gpu_warnings, real_trace, table, traced
from gpu.test_cuda_checks import MB
from hpcscope.analysis.database.schema import DependencyKind
from hpcscope.runtime.gpu.model import Kind
from support.commands import BIN, folded, pyprof_json, run

WAITS, POLLS, STREAM_WAITS = DependencyKind


@pytest.fixture
def gpu(tmp_path):
    return StandIn(tmp_path)


def dependencies(measurement):
    """For each, the call, its kind, and the name and the row of the operation that it awaits."""
    calls, operations = traced(measurement)
    rows = table(measurement, "dependencies")
    assert all(row["operation"] >= 0 for row in rows)
    return [
        (calls[row["call"]]["name"], row["kind"], operations[row["operation"]]["name"], row["operation"])
        for row in rows
    ]


@pytest.mark.parametrize("nesting", ["OWN_IDS", pytest.param("SILENT_DRIVER", marks=pytest.mark.full)])
def test_threads_devices_and_streams_with_scrambled_buffers(gpu, nesting):
    pieces = "kernels", "threads", "copies", "second_device", "kernels", "graph"
    gpu.measure(gpu.program(), *pieces, BUFFER_RECORDS=7, **{nesting: 1})
    assert len(gpu.logged("delivered")) > 300
    assert from_main(gpu.measurement, "GKER:COUNT") == {
        ("main", "kernels", "cudaLaunchKernel", "scale"): 200,
        ("main", "graph", "cudaGraphLaunch", "scale"): 30,
        ("main", "graph", "cudaGraphLaunch", "shift"): 10,
        ("worker", "cudaLaunchKernel", "shift"): 2000,
    }
    assert from_main(gpu.measurement, "GXCOPY:COUNT") == {
        ("main", "copies", "cudaMemcpy", "<copy H2D>"): 1,
        ("main", "copies", "cudaMemcpyAsync", "<copy H2D>"): 1,
        ("main", "copies", "cudaMemcpy", "<copy D2D>"): 1,
        ("main", "copies", "cudaMemcpy", "<copy D2H>"): 1,
        ("main", "second_device", "cudaMemcpyAsync", "<copy P2P>"): 1,
    }
    report = pyprof_json("gpu", gpu.measurement)
    assert {row["device"]: round(row["kernel_time"] * 1e9) for row in report["devices"]} == {
        "nvidia:0": 2_100_000,
        "nvidia:1": 140_000,
    }
    assert by_name(report["copies"])["copy P2P"]["bytes"] == 9000
    assert not [row for row in report["api"] if not row["name"].startswith("cuda") or "Configuration" in row["name"]]
    operations = table(gpu.measurement, "operations")
    assert sorted(Counter(row["profile"] for row in operations).values()) == [246, 500, 500, 500, 500]
    assert all(row["call"] >= 0 for row in operations)


@pytest.mark.full
def test_allocations(gpu):
    gpu.measure(gpu.program(), "allocations", "mistakes")
    assert {path[-1]: size for path, size in from_main(gpu.measurement, "GMEM:BYTES").items()} == {
        "cudaMalloc": MB,
        "cudaHostAlloc": 1,
        "cudaMallocAsync": 20,
        "cudaMallocManaged": 300,
        "cudaMallocPitch": 4000,
        "cudaMalloc3D": 50000,
    }
    assert pyprof_json(gpu.measurement)["metrics"]["GMEM:COUNT"] == 8


@pytest.mark.parametrize(
    "flags",
    [(), pytest.param(("--default-stream", "per-thread"), marks=pytest.mark.full)],
    ids=["legacy", "per-thread"],
)
def test_dependencies(gpu, flags):
    gpu.measure(gpu.program(flags=(*OPTIMISED, *flags)), "waits", "graph")
    assert [row[:3] for row in dependencies(gpu.measurement)] == [
        ("cudaStreamWaitEvent", STREAM_WAITS, "spin"),
        ("cudaEventQuery", POLLS, "spin"),
        ("cudaStreamQuery", POLLS, "shift"),
        ("cudaEventSynchronize", WAITS, "spin"),
        ("cudaStreamSynchronize", WAITS, "scale"),
        ("cudaStreamSynchronize", WAITS, "shift"),
        ("cudaStreamQuery", WAITS, "shift"),
        ("cudaMemcpy", WAITS, "<copy D2H>"),
        ("cudaDeviceSynchronize", WAITS, "<copy D2H>"),
        ("cudaStreamSynchronize", WAITS, "shift"),
    ]
    assert {path[:3] for path in from_main(gpu.measurement, "GKER:COUNT")} == {
        ("main", "waits", "cudaLaunchKernel"),
        ("main", "graph", "cudaGraphLaunch"),
    }


def test_waits_during_a_capture_are_no_dependencies(gpu):
    gpu.measure(gpu.program(), "forked_capture")
    assert [row[:3] for row in dependencies(gpu.measurement)] == [("cudaStreamWaitEvent", STREAM_WAITS, "shift")]


@pytest.mark.full
def test_the_driver_api(gpu):
    gpu.measure(c_program(SOURCES / "cuda_driver.c"), cubin(), HEAVY, 1)
    assert from_main(gpu.measurement, "GKER:COUNT") == {("main", "use", "cuLaunchKernel", "heavy"): 4}
    metrics = pyprof_json(gpu.measurement)["metrics"]
    assert [metrics[name] for name in ("GMEM:BYTES", "GXCOPY:H2D", "GXCOPY:D2D")] == [8192, 2048, 1024]
    found = dependencies(gpu.measurement)
    assert [row[0] for row in found] == ["cuMemcpyHtoD", "cuCtxSynchronize", "cuCtxSynchronize"] * 2 + [
        "cuCtxSynchronize"
    ]
    assert found[-1] == found[2], "the last wait names the first context, though the second is current"

    (dumped,) = (gpu.measurement / "gpubins").iterdir()
    assert dumped.read_bytes() == cubin().read_bytes()
    answer = run("pystruct", dumped, "--lookup", input=f".text.{HEAVY}+{offsets_at('the hot line')[0]:#x}").stdout
    assert f'"line": {line_of("the hot line")}' in answer


def test_faulty_records_are_counted(gpu):
    gpu.measure(gpu.program(), "kernels", DROP=50, UNTIMED=33, REVERSED=47, STRAY=19)
    (kernel,) = pyprof_json("gpu", gpu.measurement)["kernels"]
    assert (kernel["calls"], round(kernel["total"] * 1e9)) == (98, 93_000)
    assert from_main(gpu.measurement, "GKER:COUNT")["<unknown launch>", "scale"] == 5
    warnings = "\n".join(gpu_warnings(gpu.measurement))
    for told in ("for want of room: 2", "still running at its end: 5", "whose launch was not seen: 5"):
        assert told in warnings


@pytest.mark.full
def test_drops_are_counted_when_no_buffer_follows(gpu):
    gpu.measure(gpu.program(), "reset", "kernels", DROP=1)
    assert any("for want of room: 100" in warning for warning in gpu_warnings(gpu.measurement))


@pytest.mark.parametrize(("fault", "told"), [("GARBLED", "could not be read"), ("FATAL", "missing from here on")])
@pytest.mark.full
def test_what_ends_the_records_is_told(gpu, fault, told):
    assert told in gpu.measure(gpu.program(), "kernels", **{fault: 61}).stderr
    summary = pyprof_json(gpu.measurement)
    assert summary["metrics"]["GKER:COUNT"] == 60
    assert any(told in warning for warning in summary["warnings"])


@pytest.mark.full
def test_times_are_converted_if_cupti_keeps_its_own_clock(gpu):
    gpu.measure(gpu.program(), "overlapping", cuptiActivityRegisterTimestampCallback=27)
    (kernel,) = pyprof_json("gpu", gpu.measurement)["kernels"]
    assert kernel["total"] == pytest.approx(0.4, abs=1e-9)
    wait = table(gpu.measurement, "calls")[-1]
    for operation in table(gpu.measurement, "operations"):
        assert operation["time_ns"] + operation["duration_ns"] < wait["time_ns"] + wait["duration_ns"] + 1_000_000
    assert kernel["latency"] > 0


@pytest.mark.full
def test_missing_migrations_are_told_only_to_programs_with_managed_memory(gpu):
    refusal = {"cuptiActivityConfigureUnifiedMemoryCounter": 28}
    assert "unified" not in gpu.measure(gpu.program(), "kernels", **refusal).stderr
    assert "migrations of unified memory are not measured" in gpu.measure(gpu.program(), "unified", **refusal).stderr


@pytest.mark.parametrize(
    "ending",
    [(), pytest.param(("quit",), marks=pytest.mark.full), pytest.param(("replace",), marks=pytest.mark.full)],
    ids=["exit", "_exit", "exec"],
)
def test_a_kernel_that_outlives_the_program_is_counted_without_a_time(gpu, ending):
    gpu.measure(gpu.program(), "kernels", "hang", *ending)
    kernels = pyprof_json("gpu", gpu.measurement)["kernels"]
    assert [(row["name"], row["calls"], round(row["total"] * 1e6)) for row in kernels] == [
        ("scale", 100, 100),
        ("spin", 1, 0),
    ]


@pytest.mark.full
def test_a_killed_job_keeps_its_work_though_the_gpu_was_always_busy(gpu):
    gpu.measure(gpu.program(), "busy", "die", status=-signal.SIGKILL)
    assert pyprof_json(gpu.measurement)["metrics"]["GKER:COUNT"] >= 1


@pytest.mark.full
def test_a_job_that_hangs_in_a_kernel_shows_its_other_work(gpu):
    arguments = gpu.arguments(gpu.program(), "threads", "hang", "synchronise")
    with subprocess.Popen([BIN / "pyrun", "-q", *arguments], env=gpu.environment()) as job:
        try:
            # The pid is the program's. The flush thread fetches what the four workers left.
            deadline = time.monotonic() + 60
            while sum(map(int, gpu.logged("delivered"))) < 2000 and time.monotonic() < deadline:
                time.sleep(0.05)
            while (count := pyprof_json(gpu.measurement)["metrics"].get("GKER:COUNT")) != 2000:
                assert time.monotonic() < deadline, count
        finally:
            job.kill()
    summary = pyprof_json(gpu.measurement)
    assert (summary["metrics"]["GKER:COUNT"], summary["complete"]) == (2000, False)


def replay_lines(events):
    """For cuda_replay.c. The numbers are CUPTI's for domains, kinds of record and directions."""
    domains, kinds = {"cuda_driver": 1, "cuda_runtime": 2}, {"gpu_memcpy": 1, "gpu_memset": 2, "kernel": 3}
    directions = {"HtoD": 1, "DtoH": 2, "DtoD": 8}
    events = sorted((event for event in events if event.get("cat") in domains | kinds), key=lambda event: event["ts"])
    for event in events:
        facts = event["args"]
        if event["cat"] in domains:
            yield f"call {domains[event['cat']]} {facts['cbid']} {facts['correlation']}"
            continue
        direction = directions[event["name"].split()[1]] if event["cat"] == "gpu_memcpy" else 0
        fields = [kinds[event["cat"]], direction, facts["device"], facts["stream"], facts["correlation"]]
        fields += [int((event["ts"] - events[0]["ts"]) * 1000), int(event["dur"] * 1000)]
        fields += [facts.get(key, 0) for key in ("bytes", "registers per thread", "shared memory")]
        yield " ".join(
            map(str, ["work", *fields, *facts.get("grid", [0] * 3), *facts.get("block", [0] * 3), event["name"]])
        )


@pytest.mark.parametrize(
    ("name", "kernels", "kernel_ns", "copies", "streams"),
    [
        ("bert-h100", 60, 307_197, 1, 1),
        pytest.param("event-sync", 3, 369_000, 0, 3, marks=pytest.mark.full),
        pytest.param("cuda-graphs", 6080, 401_445_000, 1390, 5, marks=pytest.mark.full),
    ],
)
def test_real_traces_are_reproduced(gpu, name, kernels, kernel_ns, copies, streams):
    events = real_trace(name)["traceEvents"]
    gpu.measure(c_program(SOURCES / "cuda_replay.c"), input="\n".join(replay_lines(events)), BUFFER_RECORDS=500)
    metrics = pyprof_json(gpu.measurement)["metrics"]
    assert (metrics["GKER:COUNT"], round(metrics["GKER"] * 1e9), metrics["GXCOPY:COUNT"]) == (
        kernels,
        kernel_ns,
        copies,
    )
    operations = table(gpu.measurement, "operations")
    assert len({row["stream"] for row in operations if row["kind"] == Kind.KERNEL}) == streams

    calls = {e["args"]["correlation"]: e["name"] for e in events if e.get("cat") in ("cuda_runtime", "cuda_driver")}
    launches = Counter(
        calls.get(e["args"]["correlation"], "<unknown launch>") for e in events if e.get("cat") == "kernel"
    )
    # That PyTorch did not know this call's name.
    launches["cudaLaunchKernelExC"] += launches.pop("INVALID", 0)
    found = Counter()
    for path, count in folded(gpu.measurement, "--metric", "GKER:COUNT").items():
        found[path[-2]] += count
    assert found == launches
