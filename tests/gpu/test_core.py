"""The vendor-neutral core, from a scripted back end to the reports."""

import csv
import io
import random
import signal

import pytest

from gpu.scripts import MS, by_name, call, play, real_trace, record, table
from hpcscope.runtime.gpu.model import Kind, Link
from support.commands import error_line, folded, pyprof_json, run
from support.profiles import seconds_under

LATER = 1000 * MS  # than any launch of a short script


def kernel_counts(measurement, *options):
    return {row["name"]: row["calls"] for row in pyprof_json("gpu", measurement, *options)["kernels"]}


def test_operations_are_charged_to_the_outermost_call(driver, tmp_path):
    orders = [
        "nested outerCall 1 2",
        call("copyCall", 3),
        record(1, LATER, LATER + 3000, "_Z5firstPf"),
        record(2, LATER + 3000, LATER + 8000, "second"),
        record(3, LATER + 8000, LATER + 9000, kind=Kind.COPY_H2D, size=4096),
    ]
    paths = folded(play(driver, tmp_path / "m", *orders), "--metric", "GPUOP")
    assert {path[path.index("main") :]: value for path, value in paths.items()} == {
        ("main", "obey", "make_nested_call", "outerCall", "first"): 3,
        ("main", "obey", "make_nested_call", "outerCall", "second"): 5,
        ("main", "obey", "make_call", "copyCall", "<copy H2D>"): 1,
    }
    assert {row["name"]: row["calls"] for row in pyprof_json("gpu", tmp_path / "m")["api"]} == {
        "outerCall": 1,
        "copyCall": 1,
    }


@pytest.mark.parametrize("options", [pytest.param((), marks=pytest.mark.full), ("-t",)])
def test_tables_and_metrics(driver, tmp_path, options):
    orders = [
        "device 0 9 64 32 65536 233472",
        *(call("launch", number) for number in range(1, 8)),
        call("allocate", 0, kind=Kind.ALLOCATE),
        call("wait", 0, kind=Kind.SYNC_STREAM),
        record(1, LATER, LATER + 2000, "k", shape=(256, 32, 0)),
        record(2, LATER + 2000, LATER + 8000, "k", shape=(256, 128, 0)),
        record(3, LATER + 1000, LATER + 3000, kind=Kind.COPY_H2D, stream=8, size=3000),
        record(4, LATER + 9000, LATER + 10000, kind=Kind.COPY_D2H, size=5),
        record(5, LATER + 10000, LATER + 11000, kind=Kind.MEMSET, size=64),
        record(6, LATER + 7500, LATER + 8500, "other", stream=9),
        record(0, LATER + 12000, LATER + 13000, kind=Kind.MIGRATE_H2D, size=4096),
    ]
    measurement = play(driver, tmp_path / "m", *orders, options=options)
    report = pyprof_json("gpu", measurement)
    kernel = by_name(report["kernels"])["k"]
    expected = {"calls": 2, "total": 8e-6, "mean": 4e-6, "min": 2e-6, "max": 6e-6, "threads": 256, "registers": 80}
    assert {key: kernel[key] for key in expected} == pytest.approx(expected)
    assert kernel["occupancy"] == (1 + 0.25) / 2
    assert 0.9 < kernel["latency"] < 1.001
    assert by_name(report["copies"])["copy H2D"]["bandwidth"] == pytest.approx(1.5e9)

    (device,) = report["devices"]
    assert (device["name"], device["kernel_time"], device["copy_time"]) == ("Scripted GPU", 9e-6, 4e-6)
    use = [device[key] for key in ("streams", "busy", "copy_overlap", "kernel_overlap")]
    assert use == ([3, 11.5e-6, 2e-6, 0.5e-6] if options else [None] * 4)

    summary = pyprof_json(measurement)
    expected = {"GPUOP": 14e-6, "GKER": 9e-6, "GKER:COUNT": 3, "GXCOPY": 3e-6, "GXCOPY:H2D": 3000, "GXCOPY:D2H": 5}
    expected |= {"GXCOPY:D2D": 0, "GMSET": 1e-6, "GMSET:BYTES": 64, "GICOPY:H2D": 4096, "GAPI:COUNT": 9}
    expected |= {"GMEM:COUNT": 1, "GSYNC:COUNT": 1, "GKER:BLK_THR_ACUMU": 512, "GKER:FGP_ACT_ACUMU": 64 + 16}
    assert {name: summary["metrics"][name] for name in expected} == pytest.approx(expected)
    assert summary["threads"] == 1
    assert not [warning for warning in summary["warnings"] if "GPU" in warning]
    assert "9.00 us in 3 kernels" in run("pyprof", measurement).stdout


def test_records_in_any_order_from_any_thread(driver, tmp_path):
    chance = random.Random(5)
    orders = [f"{'thread ' * (number % 3 == 0)}{call(f'launch{number % 3}', number)}" for number in range(1, 61)]
    for number in range(1, 61):
        for node in range(number % 5 + 1):
            start = LATER + chance.randrange(10**6)
            text = record(number, start, start + 1000, f"kernel{number % 3}", device=node % 2, stream=number % 4)
            orders.append(f"{'thread ' * chance.randrange(2)}{text}")
    chance.shuffle(orders)
    measurement = play(driver, tmp_path / "m", *orders)
    paths = folded(measurement, "--metric", "GKER:COUNT")
    assert {path[-2:]: count for path, count in paths.items()} == {(f"launch{n}", f"kernel{n}"): 60 for n in range(3)}
    assert kernel_counts(measurement, "--thread", "0") == {"kernel1": 60, "kernel2": 60}

    operations, calls = table(measurement, "operations"), table(measurement, "calls")
    assert len(table(measurement, "streams")) == 8
    assert operations == sorted(operations, key=lambda row: (row["stream"], row["time_ns"]))
    assert len({row["call"] for row in operations}) == len(calls) == 60
    assert all(calls[row["call"]]["profile"] == row["profile"] for row in operations)


def test_what_has_no_launch_or_no_time_is_counted(driver, tmp_path):
    orders = [call("launch", 1), record(1, -1, 0, "k"), record(1, 9, 3, "k"), record(1, LATER, LATER + 4000, "k")]
    measurement = play(driver, tmp_path / "m", *orders, record(77, LATER, LATER + 2000, "stray"))
    kernel = by_name(pyprof_json("gpu", measurement)["kernels"])["k"]
    assert [kernel[key] for key in ("calls", "total", "mean", "min")] == [3, 4e-6, 4e-6, 4e-6]
    assert folded(measurement, "--metric", "GKER")["<unknown launch>", "stray"] == 2
    warnings = "\n".join(pyprof_json(measurement)["warnings"])
    assert "which failed or were still running at its end: 2" in warnings
    assert "whose launch was not seen: 1" in warnings


def test_an_operation_never_starts_before_its_launch(driver, tmp_path):
    measurement = play(driver, tmp_path / "m", "sleep 5", call("launch", 1), record(1, 0, 700, "k"))
    pyprof_json("gpu", measurement)
    (operation,), (launch,) = table(measurement, "operations"), table(measurement, "calls")
    assert (operation["time_ns"], operation["duration_ns"]) == (launch["time_ns"], 700)


@pytest.mark.full
def test_a_launch_outlasts_a_million_others(driver, tmp_path):
    orders = [call("early", 1), "launches 1000000 2", record(1, LATER, LATER + 5000, "slow")]
    paths = folded(play(driver, tmp_path / "m", *orders, options=()), "--metric", "GKER:COUNT")
    assert {path[-2:]: count for path, count in paths.items()} == {
        ("early", "slow"): 1,
        ("launchMany", "<unnamed kernel>"): 1_000_000,
    }


@pytest.mark.full
def test_a_full_trace_leaves_the_counts_exact(driver, tmp_path):
    measurement = play(driver, tmp_path / "m", "launches 200000 1", options=("-t", "--max-size", "1M"))
    report = pyprof_json("gpu", measurement)
    assert report["kernels"][0]["calls"] == 200_000
    assert (report["devices"][0]["utilisation"], report["idle"]) == (None, [])
    assert any("the trace lacks" in warning for warning in pyprof_json(measurement)["warnings"])


@pytest.mark.parametrize(("ending", "status"), [("quit", 0), ("sleep 1300\nkill", -signal.SIGKILL)])
def test_waiting_records_reach_the_file_without_exit_handlers(driver, tmp_path, ending, status):
    orders = [record(1, LATER, LATER + 1000, "early"), call("launch", 1), ending]
    paths = folded(play(driver, tmp_path / "m", *orders, status=status), "--metric", "GKER:COUNT")
    assert [path[-2:] for path in paths] == [("launch", "early")]


def test_a_forked_child_starts_afresh(driver, tmp_path):
    orders = [call("launch", 1), record(1, 0, 1000, "k"), record(9, 0, 1000, "parked"), "fork"]
    measurement = play(driver, tmp_path / "m", *orders, call("launch", 2), record(2, 0, 1000, "k"))
    assert kernel_counts(measurement) == {"k": 2, "parked": 1}
    assert pyprof_json("gpu", measurement)["devices"][0]["processes"] == 2
    assert not [warning for warning in pyprof_json(measurement)["warnings"] if "damaged" in warning]


def test_launches_during_a_pause_are_left_out(driver, tmp_path):
    orders = [call("launch", 1), "start", call("launch", 2), "stop", call("launch", 3)]
    records = [record(number, LATER, LATER + 1000, f"k{number}") for number in (1, 2, 3)]
    measurement = play(driver, tmp_path / "m", *orders, *records, options=("-t", "-ds"))
    assert kernel_counts(measurement) == {"k2": 1}
    assert pyprof_json("gpu", measurement)["api"][0]["calls"] == 1


def test_each_wait_names_the_operation_that_it_awaits(driver, tmp_path):
    orders = [
        call("waitForNothing", 0, (Link.AWAIT_STREAM, 0, 7, 0)),
        call("launch", 1),
        call("mark", 0, (Link.MARK, 0, 7, 500)),
        call("launch", 2),
        call("streamWaits", 0, (Link.STREAM_WAIT, 0, 8, 500)),
        call("graph", 3, (Link.SUBMIT, 0, 8, 0)),
        call("poll", 0, (Link.POLL_EVENT, 0, 0, 500)),
        call("waitForStream", 0, (Link.AWAIT_STREAM, 0, 7, 0)),
        call("waitForGraph", 0, (Link.AWAIT_STREAM, 0, 8, 0)),
        call("enqueue", 4, (Link.STREAM_WAIT, 0, 9, 500), (Link.MARK_OWN, 0, 0, 500), (Link.AWAIT_OWN, 0, 0, 0)),
        call("waitForEvent", 0, (Link.AWAIT_EVENT, 0, 0, 500)),
        call("waitForDevice", 0, (Link.AWAIT_DEVICE, 0, 0, 0)),
        call("launch", 5),
    ]
    # Each is known by its duration.
    ends = {(1, 7): 1, (2, 7): 2, (3, 20): 9, (3, 21): 3, (4, 9): 4, (5, 7): 50}
    orders += [record(number, LATER, LATER + end, "k", stream=stream) for (number, stream), end in ends.items()]
    measurement = play(driver, tmp_path / "m", *orders)
    pyprof_json("gpu", measurement)
    tables = (table(measurement, name) for name in ("calls", "operations", "contexts", "functions", "streams"))
    calls, operations, contexts, functions, streams = tables
    found = [
        (
            functions[contexts[calls[row["call"]]["context"]]["function"]]["name"],
            row["kind"],
            streams[row["stream"]]["handle"] if row["stream"] >= 0 else None,
            operations[row["operation"]]["duration_ns"] if row["operation"] >= 0 else None,
        )
        for row in table(measurement, "dependencies")
    ]
    assert found == [
        ("waitForNothing", 0, None, None),
        ("streamWaits", 2, 8, 1),
        ("poll", 1, None, 1),
        ("waitForStream", 0, None, 2),
        ("waitForGraph", 0, None, 9),
        ("enqueue", 2, 9, 1),
        ("enqueue", 0, None, 4),
        ("waitForEvent", 0, None, 4),
        ("waitForDevice", 0, None, 9),
    ]


def test_a_sleeping_launcher_is_blamed_for_an_idle_gpu(driver, tmp_path):
    orders = [call("launch", 1), "sleep 400", record(1, 0, 1000, "k")]
    measurement = play(driver, tmp_path / "m", *orders, options=("-t", "-e", "REALTIME"))
    report = pyprof_json("gpu", measurement)
    (device,) = report["devices"]
    assert sum(row["idle"] for row in report["idle"]) == pytest.approx(device["span"] - device["busy"], abs=1e-6)
    assert seconds_under(folded(measurement, "--metric", "GIDLE"), "doze") > 0.35
    assert "in the profiler" in run("pyprof", "gpu", measurement).stdout


@pytest.mark.full
def test_a_real_hip_graph_trace_is_reproduced(driver, tmp_path):
    events = [event for event in real_trace("vllm-hip-graph")["traceEvents"] if "correlation" in event.get("args", {})]
    origin = min(event["ts"] for event in events)
    orders = []
    for event in sorted(events, key=lambda event: event["ts"]):
        number, start = event["args"]["correlation"], LATER + int((event["ts"] - origin) * 1000)
        end = start + int(event["dur"] * 1000)
        if event["cat"] == "cuda_runtime":
            orders.append(call(event["name"], number))
        elif event["cat"] == "kernel":
            orders.append(record(number, start, end, event["name"]))
        else:
            orders.append(record(number, start, end, kind=Kind.COPY_D2D, size=event["args"]["bytes"]))
    measurement = play(driver, tmp_path / "m", *orders)
    metrics = pyprof_json(measurement)["metrics"]
    assert (metrics["GKER:COUNT"], round(metrics["GKER"] * 1e9), metrics["GXCOPY:COUNT"]) == (425, 10_674_517, 9)
    assert seconds_under(folded(measurement, "--metric", "GKER:COUNT"), "hipGraphLaunch") * 1e6 == pytest.approx(421)


@pytest.mark.full
def test_a_kernels_name_stays_text(driver, tmp_path):
    measurement = play(driver, tmp_path / "m", call("launch", 1), record(1, 0, 5, "=1+1,\x1b[2J;é"))
    (row,) = csv.DictReader(io.StringIO(run("pyprof", "gpu", measurement, "--csv").stdout))
    assert row["name"].startswith("'=1+1,")
    assert "\x1b" not in run("pyprof", "gpu", measurement).stdout


def test_a_run_without_gpu_events_is_told_what_to_type(tmp_path):
    run("pyrun", "-o", tmp_path / "m", "true")
    assert "pyrun -e gpu=nvidia" in error_line("pyprof", "gpu", tmp_path / "m")
