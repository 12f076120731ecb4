"""The formats perfetto and chrome, which hold the same."""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causes.gpu_simulator import GpuJob
from causes.simulator import MS, Job
from exchange.slices import READERS, read_with_trace_processor
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import restricted
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.diagnosis.causes.messages import Matching
from hpcscope.analysis.diagnosis.causes.mpi import Mpi
from hpcscope.analysis.diagnosis.causes.records import Records
from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.analysis.formats.timeline import cursor, nesting, sorting
from hpcscope.analysis.formats.tracks.lanes import Lanes
from hpcscope.runtime.mpi.model import Message
from mpi import libraries
from support.commands import error_line, folded, pyprof_json, run

DATA = Path(__file__).resolve().parents[3] / "shared/data/otf2"
ARRIVAL = "<received>"


def exported(source, folder, *, part=(None, None, None), ranks=None, threads=None):
    """What both formats hold, and the selection."""
    database = Database(source / "database" if (source / "database").exists() else source)
    selection, found = select(restricted(database, *part), None, ranks, threads), []
    for name, read in READERS.items():
        EXPORTERS[name].write(selection, folder / name)
        found.append(read(folder / name))
    assert found[0].facts == found[1].facts
    return found[0], selection


def time_of_kind(contents, *kinds):
    return sum(one.end - one.start for one in contents.slices if one.category in kinds)


def on_gpus(contents):
    return [one for one in contents.slices if one.track.startswith("GPU")]


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(cursor, "ROWS_AT_ONCE", 7)
    monkeypatch.setattr(nesting, "EVENTS_AT_ONCE", 20)
    monkeypatch.setattr(sorting, "ROWS_PER_RUN", 16)
    monkeypatch.setattr(sorting, "SAMPLES_PER_RUN", 4)


@pytest.mark.parametrize("name", ["perfetto", pytest.param("chrome", marks=pytest.mark.full)])
def test_threads_regions_and_source_lines(cpu_run, tmp_path, name):
    run("pyprof", "export", "--format", name, cpu_run, "-o", tmp_path / "out")
    contents, whole = READERS[name](tmp_path / "out"), select(Database(cpu_run / "database"))
    assert {one.track for one in contents.slices} == {"thread 0: scenes", "thread 1: scenes"}
    phase, *_ = contents.named("phase")
    shares = contents.named("share")
    assert [one.category for one in shares] == ["region", "region"]
    # REGION:TIME of the outer region holds that of the first thread's inner one.
    assert phase.end - phase.start + shares[1].end - shares[1].start == whole.total_of("REGION:TIME")
    assert {("share" in one.path, "phase" in one.path) for one in contents.named("exchange")} == {(True, True)}
    place = contents.named("outside")[0].arguments
    assert "void outside(" in Path(place["file"]).read_text().splitlines()[place["line"] - 1]


def test_mpi_calls_and_their_arrows(mpi_run, tmp_path):
    contents, selection = exported(mpi_run, tmp_path)
    assert time_of_kind(contents, "mpi call") == selection.total_of("MPI:TIME")
    assert sum(one.category == "mpi call" for one in contents.slices) == selection.total_of("MPI:COUNT")
    assert len(contents.flows) == 4
    for (send, arrival), receive in zip(contents.flows, contents.named("MPI_Recv"), strict=True):
        assert (send.name, send.process[:6]) == ("MPI_Send", "rank 0")
        assert send.arguments == {"bytes": 8, "partner": 1, "tag": 0}
        assert (arrival.path, arrival.process[:6]) == ((*receive.path, ARRIVAL), "rank 1")
        assert send.start < arrival.start == receive.end


def test_streams_and_their_launches(gpu_run, tmp_path):
    contents, selection = exported(gpu_run, tmp_path)
    operations = on_gpus(contents)
    assert sum(one.end - one.start for one in operations) == selection.total_of("GPUOP")
    assert contents.time_in("spin") == selection.total_of("GKER")
    assert sum(one.arguments.get("bytes", 0) for one in operations) == 900
    assert Counter((call.name, work.name, work.track[:14]) for call, work in contents.flows) == {
        ("clEnqueueWriteBuffer", "<copy H2D>", "GPU 0 stream 0"): 3,
        ("clEnqueueNDRangeKernel", "spin", "GPU 0 stream 0"): 3,
        ("clEnqueueNDRangeKernel", "spin", "GPU 0 stream 1"): 3,
        ("clEnqueueReadBuffer", "<copy D2H>", "GPU 0 stream 1"): 3,
    }


def test_ranks_threads_and_regions_can_be_chosen(cpu_run, mpi_run, gpu_run, tmp_path):
    contents, selection = exported(mpi_run, tmp_path, ranks=[range(1, 2)])
    assert {one.process[:6] for one in contents.slices} == {"rank 1"}
    assert time_of_kind(contents, "mpi call") == selection.total_of("MPI:TIME")
    assert contents.flows == []
    assert on_gpus(exported(gpu_run, tmp_path, threads=[range(1, 2)])[0]) == []

    contents, selection = exported(cpu_run, tmp_path, part=("share", None, None))
    assert contents.time_in("share") == contents.time_in("main") == selection.total_of("REGION:TIME")
    assert contents.named("outside") == []


def test_an_interval_keeps_the_arrows_inside_it(mpi_run, tmp_path):
    whole, _ = exported(mpi_run, tmp_path)
    # It starts between the two ends of the first message.
    start, end = whole.flows[0][1].start - 1, whole.flows[3][0].start - 1
    contents, selection = exported(mpi_run, tmp_path, part=(None, start, end))
    assert (min(one.start for one in contents.slices), max(one.end for one in contents.slices)) == (start, end)
    assert time_of_kind(contents, "mpi call") == pytest.approx(selection.total_of("MPI:TIME"), abs=10)
    arrows = [[(tail.start, head.start) for tail, head in one.flows if tail.start > start] for one in (contents, whole)]
    assert arrows[0] == arrows[1][:2]


def busy_job():
    job, random = Job(3), np.random.default_rng(1)
    for step in range(40):
        sender, receiver, tag = *random.permutation(3)[:2].tolist(), int(random.integers(2))
        job.work(sender, "compute", int(random.integers(1, 20 * MS)))
        (job.eager, job.rendezvous, job.reversed_waits)[step % 3](sender, receiver, tag)
    job.call(0, "Isend", (Message.SEND, 1, 0, 8, 1000))
    job.call(0, "Wait", (Message.CANCELLED, -1, -1, 0, 1000))
    job.eager(0, 1)
    job.call(0, "Send", (Message.SEND, 2, 9, 8, 0))
    return job


def test_messages_are_paired_as_for_the_critical_path(tmp_path, small_pieces):
    contents, selection = exported(busy_job().save(tmp_path / "db"), tmp_path)
    mpi = Mpi(Records(selection.database))
    matching, origin = Matching(mpi), selection.database.origin_ns
    sent, received = mpi.records.lanes.time(mpi.entry(matching.send)), mpi.exit_ns(mpi.messages.call[matching.receive])
    assert len(sent) == 54
    expected = zip((sent - origin).tolist(), (received - origin).tolist(), strict=True)
    assert sorted((tail.start, head.start) for tail, head in contents.flows) == sorted(expected)


def test_a_message_from_before_the_measurement_has_no_arrow(tmp_path):
    job = Job(2)
    job.call(1, "Recv", (Message.RECEIVE, 0, 0, 8, 0))
    job.work(0, "compute", 10 * MS)
    job.eager(0, 1)
    contents, _ = exported(job.save(tmp_path / "db", delay=1.0), tmp_path)
    assert [(tail.start, head.start) for tail, head in contents.flows] == [(10 * MS, job.span)]


def overlapping_job(function):
    job = GpuJob()
    for step in range(30):
        job.free[0] = 0  # as on a queue that runs out of order
        job.launch('the "odd" \\ kernel', (1 + step % 5) * MS, 0)
        job.work(0, function, 2 * MS)
    job.sync_device()
    return job


def test_operations_that_overlap_keep_their_times_and_odd_names_stay(tmp_path, small_pieces):
    job = overlapping_job("compute\n\N{GREEK SMALL LETTER PI}")
    contents, _ = exported(job.save(tmp_path / "db"), tmp_path)
    assert sorted((one.start, one.end - one.start, one.path) for one in on_gpus(contents)) == [
        (start, ns, ('the "odd" \\ kernel',)) for start, ns, *_ in job.operations
    ]
    assert sorted((call.start, work.start) for call, work in contents.flows) == [
        (start - latency, start) for start, _, _, _, latency, *_ in job.operations
    ]
    assert contents.time_in("compute\\n\N{GREEK SMALL LETTER PI}") == 60 * MS


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 8)), max_size=20), st.integers(0, 20))
def test_lanes_never_overlap_and_are_few(spans, split):
    begin, length = np.array(sorted(spans, key=lambda span: span[0]), np.int64).reshape(-1, 2).T
    end, lanes = begin + length, Lanes()
    lane = np.append(lanes.of(begin[:split], end[:split]), lanes.of(begin[split:], end[split:]))
    for number in set(lane):
        assert (begin[lane == number][1:] >= end[lane == number][:-1]).all()
    most = max((1 + np.count_nonzero(end[:row] > begin[row]) for row in range(len(begin))), default=0)
    assert set(lane) == set(range(most))


def imported(name, folder):
    if not (DATA / name).is_dir():
        pytest.skip("the collection of real traces is absent")
    run("pyprof", DATA / name / "traces.otf2", "-o", folder / "db")
    return folder / "db"


@pytest.mark.full
@pytest.mark.parametrize("name", ["2_cuda_simple", "ping-pong-otf2", "4_mpi_ls_barr", "2_jacobi_blame_cpu_050"])
def test_an_imported_trace_keeps_every_time(tmp_path, name):
    contents, selection = exported(source := imported(name, tmp_path), tmp_path)
    times = {path: ns / 1000 for path, ns in contents.exclusive().items() if ns >= 1000}
    assert times == pytest.approx({path: us for path, us in folded(source).items() if path in times or us > 1}, abs=1)
    assert sum(contents.exclusive().values()) == selection.total_of("REALTIME")
    assert sum(one.end - one.start for one in on_gpus(contents)) == (selection.total_of("GPUOP") or 0)
    messages = sum(row["messages"] for row in pyprof_json("mpi", source)["matrix"])
    assert sum(head.name == ARRIVAL for _, head in contents.flows) == messages


@pytest.fixture(scope="module")
def heap_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heap") / "m"
    script = "import time; block = bytearray(50_000_000); time.sleep(0.3); del block; time.sleep(0.2)"
    events = "-e", "REALTIME", "-e", "MEMLEAK", "-e", "IO"
    run("pyrun", "-t", *events, "-o", folder, sys.executable, "-S", "-c", script)
    run("pyprof", folder)
    return folder


@pytest.mark.full
def test_the_heap_is_a_counter_and_waits_are_slices(heap_run, tmp_path):
    contents, selection = exported(heap_run, tmp_path)
    sizes = [size for _, _, size in contents.counters]
    assert max(sizes) == pytest.approx(selection.total_of("MEM:PEAK"), rel=0.02)
    assert max(sizes) > 50e6 > 10 * sizes[-1]
    (path, waited), *_ = folded(heap_run, "--metric", "REALTIME").most_common()
    assert waited > 490_000
    assert contents.exclusive()[path] == pytest.approx(1000 * waited, rel=0.03)


@pytest.mark.full
def test_polls_teams_files_and_waits_together(tmp_path, small_pieces):
    mpi = libraries.Mpi("openmpi", tmp_path)
    events = "-t", "-e", "REALTIME", "-e", "IO", "-e", "MEMLEAK"
    mpi.measure(tmp_path, mpi.build("../window/phases.c", "-fopenmp"), ranks=2, options=events)
    run("pyprof", source := tmp_path / "m")
    contents, selection = exported(source, tmp_path)
    assert time_of_kind(contents, "mpi call") == selection.total_of("MPI:TIME")
    assert len(contents.flows) == 16
    for name, elapsed in ((row["name"], row["elapsed"]) for row in pyprof_json("regions", source)):
        visits = [one for one in contents.named(name) if one.category == "region" and "thread 0" in one.track]
        assert (len(visits), sum(one.end - one.start for one in visits) / 1e9) == (2, pytest.approx(elapsed))
    solving, selection = exported(source, tmp_path, part=("solve", None, None))
    assert time_of_kind(solving, "mpi call") == selection.total_of("MPI:TIME")
    assert [tail.arguments["bytes"] for tail, _ in solving.flows] == [1000] * 10


@pytest.mark.full
@pytest.mark.parametrize("name", ["cpu_run", "mpi_run", "gpu_run", "heap_run", "messages", "overlaps", "imported"])
def test_the_trace_processor_finds_the_same(request, tmp_path, name):
    make = {
        "messages": lambda: busy_job().save(tmp_path / "db"),
        "overlaps": lambda: overlapping_job("\N{GREEK SMALL LETTER PI}").save(tmp_path / "db"),
        "imported": lambda: imported("2_cuda_simple", tmp_path),
    }
    contents, _ = exported(make.get(name, lambda: request.getfixturevalue(name))(), tmp_path)
    for written in READERS:
        assert read_with_trace_processor(tmp_path / written).facts == contents.facts


@pytest.mark.full
@pytest.mark.parametrize("name", READERS)
def test_a_run_without_a_trace_is_refused(tmp_path, name):
    run("pyrun", "-o", tmp_path / "m", "true")
    assert "pyrun -t" in error_line("pyprof", "export", "--format", name, "m", cwd=tmp_path)
    assert os.listdir(tmp_path) == ["m"]
