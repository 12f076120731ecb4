"""`gpu=amd`, on the stand-in for HIP's library and on the real one without a GPU."""

import itertools
import os
import re
import signal
import statistics
import struct
import subprocess
import sys
import time
import zlib
from collections import Counter

import pytest

from gpu.hip_stand_in import BACK_END, exports, output_of, shared_stand_in
from gpu.scripts import MS, by_name, end_of, real_trace, table, traced
from hpcscope.structure import store
from support.commands import BIN, folded, pyprof_json, run
from support.profiles import is_subsequence
from support.tools import build

UNMEASURED = {"hipGetLastError", "hipPeekAtLastError", "__hipRegisterFatBinary", "__hipRegisterFunction"}
# All that the back end may call for itself. Nothing here waits.
OWN_CALLS = re.compile(
    r"hip(Event(Create|Record|Query|ElapsedTime|Destroy)|[GS]etDevice|DeviceGet\w+|GetStreamDeviceId|StreamIsCapturing"
    r"|FuncGetAttributes?|\w*Occupancy\w+|PointerGetAttributes|GetChannelDesc|RuntimeGetVersion|ThreadExchange\w+)"
)
UNTIMED = "which failed or were still running at its end: "


@pytest.fixture
def hip(tmp_path_factory):
    return shared_stand_in(tmp_path_factory.getbasetemp())


@pytest.fixture
def scene(hip, tmp_path):
    """Measures a scene of scenes.hip, in which the program must see what it sees alone."""

    def play(*words, options=("-t",), **settings):
        command = hip.program("scenes"), *words
        assert hip.measure(tmp_path / "m", *command, options=options, **settings) == hip.alone(*command, **settings)
        return tmp_path / "m"

    return play


def kernels(measurement):
    return by_name(pyprof_json("gpu", measurement)["kernels"])


def counts(measurement):
    return {name: row["calls"] for name, row in kernels(measurement).items()}


def warnings(measurement):
    return "\n".join(pyprof_json(measurement)["warnings"])


@pytest.mark.parametrize("version", [pytest.param(5, marks=pytest.mark.full), 7])
@pytest.mark.full
def test_every_form(hip, tmp_path, version):
    command, measurement = (hip.program("forms"), hip.bundle, version), tmp_path / "m"
    printed = hip.measure(measurement, *command, version=version, log=tmp_path / "measured")
    assert printed == hip.alone(*command, version=version, log=tmp_path / "alone")

    alone, measured = ((tmp_path / name).read_text().splitlines() for name in ("alone", "measured"))
    assert is_subsequence(alone, measured)
    assert all(OWN_CALLS.fullmatch(line.split()[1]) for line in Counter(measured) - Counter(alone))

    symbols, expected_calls, expected_work, allocated = set(), [], [], Counter()
    for word, name, size, *stream in map(str.split, printed.splitlines()):
        if word == "call":
            symbols.add(name)
            expected_calls.append(re.sub(r"_Z24(\w{24}).*", r"\1", name))
            allocated[name] += int(size)
        else:
            expected_work.append((len(expected_calls) - 1, name, int(size), *stream))
    assert symbols == set(exports(BACK_END)) - UNMEASURED

    calls, operations = traced(measurement)
    assert [row["name"] for row in calls] == expected_calls
    streams = table(measurement, "streams")
    stream_names = {0: "null", 2: "own", 2**32 + 2**16: "made", 2**32 + 2**17: "far"}
    found = [
        (
            row["call"],
            {"<copy>": "unknown"}.get(row["name"]) or row["name"].strip("<>").removeprefix("copy ").replace(" ", "_"),
            row["bytes"],
            stream_names[streams[row["stream"]]["handle"]],
        )
        for row in operations
    ]
    assert sorted(found) == sorted(expected_work)
    assert all(row["duration_ns"] >= 1000 for row in operations)
    assert {path[-1]: size for path, size in folded(measurement, "--metric", "GMEM:BYTES").items()} == +allocated

    shape = {"blocks": 24, "threads": 256, "registers": 40, "shared_bytes": 16384, "occupancy": 0.5}
    shapes = {name: {key: row[key] for key in shape} for name, row in kernels(measurement).items() if name != "<graph>"}
    assert shapes == {"built_in": shape, "loaded": shape}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        *(
            pytest.param(other, marks=pytest.mark.full)
            for other in ({"version": 7}, {"events": 1}, {"version": 7, "events": 0})
        ),
    ],
    ids=str,
)
def test_the_program_sees_its_own_errors(scene, settings):
    measurement = scene("errors", **settings)
    report = pyprof_json("gpu", measurement)
    assert [(row["name"], row["calls"]) for row in report["kernels"]] == [("first", 2)]
    assert [(row["name"], row["bytes"]) for row in report["copies"]] == [("copy H2D", 8)]
    assert by_name(report["api"])["hipLaunchKernel"]["calls"] == 4
    told = warnings(measurement)
    assert f"{UNTIMED}{3 if 'events' in settings else 1}" in told
    assert ("HIP gave no events" in told) == ("events" in settings)


def test_threads_devices_and_streams(scene):
    measurement = scene("threads")
    paths = folded(measurement, "--metric", "GKER:COUNT")
    assert {path[-1]: count for path, count in paths.items() if "work_on" in path} == {"first": 6000, "second": 6000}
    devices = {row["name"]: row["streams"] for row in pyprof_json("gpu", measurement)["devices"]}
    assert devices == {"Stand-in 0": 4, "Stand-in 1": 4, "Stand-in 2": 1}
    assert UNTIMED not in warnings(measurement)


@pytest.mark.full
def test_events_are_used_again(scene):
    measurement = scene("bursts", events=500)
    assert counts(measurement) == {"first": 400}
    assert UNTIMED not in warnings(measurement)


def test_each_wait_names_what_it_awaited(scene):
    measurement = scene("waits")
    calls, operations = traced(measurement)
    found = [
        (calls[row["call"]]["name"], row["kind"], operations[row["operation"]]["name"])
        for row in table(measurement, "dependencies")
    ]
    assert found[:5] == [
        ("hipStreamWaitEvent", 2, "first"),
        ("hipEventSynchronize", 0, "first"),
        ("hipStreamSynchronize", 0, "second"),
        ("hipMemcpy", 0, "<copy D2H>"),
        ("hipDeviceSynchronize", 0, "<copy D2H>"),
    ]
    assert [row[:2] for row in found[5:]] == [("hipEventQuery", 1), ("hipStreamQuery", 1)]


@pytest.mark.full
def test_a_capture_is_left_alone(scene, hip):
    measurement = scene("capture", quick_host=1)
    assert "nodes = 2" in hip.alone(hip.program("scenes"), "capture")
    assert counts(measurement) == {"first": 1, "third": 1100, "<graph>": 3}
    assert kernels(measurement)["<graph>"]["total"] == pytest.approx(3 * 0.007)
    assert UNTIMED not in warnings(measurement)


@pytest.mark.full
def test_a_reset_loses_only_the_time_of_unfinished_work(scene):
    measurement = scene("reset", quick_host=1)
    found = {name: (row["calls"], row["total"]) for name, row in kernels(measurement).items()}
    assert found == {"first": (1, 0.001), "second": (1, 0), "third": (1, 0.002)}
    assert f"{UNTIMED}1" in warnings(measurement)


@pytest.mark.full
def test_a_killed_job_keeps_what_had_finished(hip, tmp_path):
    command = [BIN / "pyrun", "-q", "-e", "gpu=amd", "-o", tmp_path / "m", hip.program("scenes"), "hang"]
    with subprocess.Popen(command, env=hip.environment(), stdout=subprocess.PIPE, text=True) as job:
        pid = int(job.stdout.readline().split()[-1])
        try:
            deadline = time.monotonic() + 60
            while counts(tmp_path / "m") != {"first": 10} and time.monotonic() < deadline:
                time.sleep(0.3)
        finally:
            os.kill(pid, signal.SIGKILL)
    assert counts(tmp_path / "m") == {"first": 10}
    assert not pyprof_json(tmp_path / "m")["complete"]


@pytest.mark.full
def test_forked_children(scene):
    assert counts(scene("forks")) == {"first": 1, "second": 1}


@pytest.mark.full
def test_a_module_that_was_loaded_during_a_pause_is_known(scene, hip):
    assert counts(scene("pauses", hip.bundle, options=("-ds",))) == {"loaded": 1}


@pytest.mark.full
def test_a_plug_in_that_keeps_the_library_to_itself(hip, tmp_path):
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL).run_plug_in(12))"
    hip.measure(tmp_path / "m", sys.executable, "-c", script, hip.program("module", "-shared", "-fPIC"))
    ((path, count),) = folded(tmp_path / "m", "--metric", "GKER:COUNT").items()
    assert count == 12
    assert is_subsequence(("run_plug_in", "hipLaunchKernel", "loaded"), path)


@pytest.mark.full
def test_binaries_are_kept_once_each(scene, hip, tmp_path):
    bundle = hip.bundle.read_bytes()
    code = bundle[bundle.index(b"\x7fELF") :]
    code = code[: struct.unpack_from("<Q", code, 40)[0] + 64 * struct.unpack_from("<H", code, 60)[0]]
    packed = zlib.compress(bundle)
    compressed = [
        struct.pack(f"<4sHH2{size}8x", b"CCOB", version, 0, header + len(packed), len(bundle)) + packed
        for version, size, header in ((2, "I", 24), (3, "Q", 32))
    ]
    files = [bundle, code, code + b"tail", *compressed, code[:100], bundle[:60], b"CCOB", b"text", b""]
    for i, content in enumerate(files):
        (tmp_path / str(i)).write_bytes(content)
    measurement = scene("modules", *(tmp_path / str(i) for i in range(len(files))))
    assert counts(measurement) == {f"kernel{i + 2}": 1 for i in range(len(files))} | {"third": 1}
    assert "unknown format" in warnings(measurement)
    kept = [path.read_bytes() for path in (measurement / "gpubins").iterdir()]
    assert sorted(content for content in kept if not bundle.startswith(content)) == sorted([code, *compressed])
    assert len(kept) == 4
    run("pystruct", measurement)
    assert any("loaded" in store.load(path)[1].names for path in (measurement / "structure").glob("*.pystruct"))


@pytest.mark.full
def test_times_stay_exact_hours_later(scene):
    _, operations = traced(scene("later", jump_ns=3 * 3600 * 10**9))
    queued = [row for row in operations if row["name"] == "third"]
    gaps = [later["time_ns"] - end_of(earlier) for earlier, later in itertools.pairwise(queued)]
    assert statistics.median(row["duration_ns"] for row in queued) == 1001
    assert min(gaps) >= -10
    assert statistics.median(gaps) <= 10


@pytest.mark.parametrize("drift_ppm", [pytest.param(-50_000, marks=pytest.mark.full), 50_000])
def test_the_device_clock_is_kept_on_the_hosts(scene, drift_ppm):
    calls, operations = traced(scene("steady", drift_ppm=drift_ppm))
    # The clocks end 5 ms apart, and a kernel may come out a twentieth too long.
    assert operations[-1]["time_ns"] > calls[-2]["time_ns"] or drift_ppm > 0
    assert end_of(operations[-1]) <= end_of(calls[-1]) + operations[-1]["duration_ns"] // 20
    assert min(row["duration_ns"] for row in operations) >= MS + drift_ppm - 1


@pytest.mark.full
def test_a_real_trace_is_reproduced(hip, tmp_path):
    events = [event for event in real_trace("bert-mi300x")["traceEvents"] if "correlation" in event.get("args", {})]
    forms = {event["args"]["correlation"]: event["name"] for event in events if event["cat"] == "cuda_runtime"}
    lines, durations = [], []
    for event in sorted(events, key=lambda event: event["ts"]):
        details, form = event["args"], forms[event["args"]["correlation"]]
        if event["cat"] == "kernel":
            durations.append(int(event["dur"] * 1000))
            lines.append(" ".join(map(str, [form, durations[-1], *details["grid"], *details["block"], event["name"]])))
        elif event["cat"] == "gpu_memcpy":
            lines.append(f"{form} {details['bytes']}")
    measurement = tmp_path / "m"
    hip.measure(measurement, hip.program("scenes"), "replay", hip.bundle, input="\n".join(lines), quick_host=1)
    metrics = pyprof_json(measurement)["metrics"]
    assert (metrics["GKER:COUNT"], round(metrics["GKER"] * 1e9), metrics["GXCOPY:COUNT"]) == (60, 388_344, 1)
    calls, operations = traced(measurement)
    launched = sorted((row for row in operations if not row["bytes"]), key=lambda row: row["call"])
    assert [row["duration_ns"] for row in launched] == durations
    by_form = Counter(calls[row["call"]]["name"] for row in launched)
    assert by_form == {"hipLaunchKernel": 30, "hipExtModuleLaunchKernel": 26, "hipModuleLaunchKernel": 4}


def test_the_stand_in_refuses_what_hip_forbids(hip):
    result = subprocess.run([hip.program("scenes"), "misuse"], env=hip.environment(), capture_output=True, check=True)
    assert [line.partition(": ")[2] for line in result.stderr.decode().splitlines()] == [
        "it has not passed",
        "ROCm 5.2 would crash",
        "the event is another device's",
        "a capture is in progress",
        "the event was captured",
        "no such event",
    ]


def test_the_back_end_does_nothing_without_its_core(hip):
    command = hip.program("scenes"), "errors"
    assert output_of(*command, env=hip.environment() | {"LD_PRELOAD": str(BACK_END)}) == hip.alone(*command)


@pytest.mark.full
def test_a_function_that_hip_lacks_fails(tmp_path):
    (tmp_path / "probe.c").write_text(
        "__attribute__((weak)) int hipFree(void *); int main() { return hipFree(0) - 800; }"
    )
    run("pyrun", "-e", "gpu=amd", "-o", tmp_path / "m", build(tmp_path / "probe", tmp_path / "probe.c"), status=1)


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this machine has an AMD GPU")
@pytest.mark.parametrize("name", ["errors", pytest.param("reset", marks=pytest.mark.full)])
def test_the_real_library_without_a_gpu(hip, tmp_path, name):
    command = hip.program("scenes"), name
    result = run("pyrun", "-e", "gpu=amd", "-t", "-o", tmp_path / "m", *command)
    assert result.stdout == output_of(*command)
    for text in (result.stderr, warnings(tmp_path / "m")):
        assert "no AMD GPU driver" in text
        assert "HIP found no GPU" in text
    report = pyprof_json("gpu", tmp_path / "m")
    assert report["kernels"] == []
    assert "hipDeviceSynchronize" in by_name(report["api"])
