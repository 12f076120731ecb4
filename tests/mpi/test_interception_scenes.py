"""How the wrappers get in, call paths, polls, pauses and deaths."""

import os

import pytest

from hpcscope.runtime.mpi.model import Message
from mpi.libraries import each_mpi
from mpi.oracles import check_trace, is_set, match_messages, paths, table, trace
from support.commands import folded, pyprof_json, run
from support.profiles import seconds_under
from support.tools import PROGRAMS, build


def under(scene, measurement, metric="MPI:COUNT", rank=0):
    found = paths(measurement, metric, rank).items()
    return {path[path.index(scene) + 1 :]: value for path, value in found if scene in path}


def test_callers_that_share_a_return_address_and_a_stack_pointer(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build("scenes.c"), "callers")
    assert under("callers", tmp_path / "m") == {
        (caller, "shared", *rest): count
        for caller, count in (("left", 200), ("right", 100))
        for rest in (("talk", "MPI_Sendrecv"), ("MPI_Iprobe",))
    }


@each_mpi("openmpi")
@pytest.mark.parametrize(
    "flags",
    [
        "-no-pie -fno-pie -Wl,-z,now",
        *(
            pytest.param(flags, marks=pytest.mark.full)
            for flags in ("-fno-plt", "-Wl,-z,now,-z,relro", "-no-pie -fno-pie -Wl,-z,lazy")
        ),
    ],
)
def test_ways_of_linking(mpi, tmp_path, flags):
    assert mpi.measure(tmp_path, mpi.build("scenes.c", *flags.split()), "linking").stdout == "1\n"
    assert under("linking", tmp_path / "m") == {("talk", "MPI_Sendrecv"): 1, ("MPI_Barrier",): 2}


@each_mpi("mpich")
@pytest.mark.parametrize("is_shared", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_profiling_layer_of_the_programs_own(mpi, tmp_path, is_shared):
    layer = mpi.build("layer.c", "-shared", "-fPIC") if is_shared else PROGRAMS / "mpi/layer.c"
    result = mpi.measure(tmp_path, mpi.build("scenes.c", layer), "linking")
    assert result.stdout == "1\nthe layer saw 1\n"
    assert "this MPI" not in result.stderr
    assert sum(value for path, value in under("linking", tmp_path / "m").items() if "Barrier" in path[-1]) == 2


def test_calls_count_after_an_exception_out_of_one(mpi, tmp_path):
    assert mpi.measure(tmp_path, mpi.build("throws.cpp", "-lstdc++")).stdout == "refused\n"
    assert under("deeper", tmp_path / "m") == {("MPI_Barrier",): 3}


def as_rank(rank, size):
    return {"TORCHELASTIC_RUN_ID": "none", "RANK": str(rank), "WORLD_SIZE": str(size)}


@pytest.mark.parametrize("is_shared", [True, False])
def test_an_unknown_or_static_mpi_is_sampled_and_told_of(tmp_path, is_shared):
    flags = ["-O2", "-shared" if is_shared else "-c", "-fPIC", "-DLIBRARY"]
    library = build(tmp_path / ("libmpi.so" if is_shared else "mpi.o"), "mpi/unknown.c", flags=flags)
    program = build(tmp_path / "app", "mpi/unknown.c", library)
    # The lowest rank that is measured speaks for the job.
    result = run("pyrun", "--ranks", "1", "-o", tmp_path / "m", program, env=os.environ | as_rank(1, 2))
    assert result.stdout == "1 2 3\n"
    assert result.stderr.count("this MPI is not one that hpcscope knows") == is_shared
    summary = pyprof_json("summary", tmp_path / "m")
    assert "MPI:COUNT" not in summary["metrics"]
    (warning,) = (text for text in summary["warnings"] if "sampled but not counted" in text)
    assert warning.startswith("rank 1 (app): this MPI" if is_shared else "the MPI in app ")
    assert seconds_under(folded(tmp_path / "m"), "main", "MPI_Send") > 0.05


@each_mpi("mpich", among=("openmpi", "mpich"))
def test_ranks_that_mpi_sees_as_lone_jobs_keep_the_launchers_numbers(mpi, tmp_path):
    command = ["-t", "-o", tmp_path / "m", mpi.build("scenes.c"), "linking"]
    results = [run("pyrun", *command, env=mpi.environment(**as_rank(rank, 2))) for rank in range(2)]
    assert [result.stderr.count("a job of its own") for result in results] == [1, 0]
    check_trace(tmp_path / "m")
    assert [row.runs for row in table(tmp_path / "m", "communicators")] == [[[0, 0, 1]], [[1, 0, 1]]]
    pairs = [(send.rank, receive.rank) for send, receive in match_messages(trace(tmp_path / "m"))]
    assert pairs == [(0, 0), (1, 1)]


def test_failed_polls_are_counted_and_merged(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build("scenes.c"), "polls", status=None)
    assert under("polls", tmp_path / "m", "MPI:POLLS") == {("MPI_Test",): 50000, ("MPI_Iprobe",): 7}
    runs = [row for row in trace(tmp_path / "m") if row.kind == Message.POLLS]
    assert sum(row.polls for row in runs if row.name == "MPI_Test") == 50000
    assert sum(row.polls for row in runs if row.name == "MPI_Iprobe") == 7
    assert all(0 < row.polling_ns <= row.end - row.start for row in runs)
    assert len(table(tmp_path / "m", "calls")) < 100  # each preemption may end a run


def test_only_calls_between_start_and_stop_count(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build("scenes.c"), "pauses", options=["-t", "-ds"])
    assert under("main", tmp_path / "m") == {
        ("pauses", "MPI_Irecv"): 2,
        ("pauses", "MPI_Send"): 4,
        ("pauses", "MPI_Wait"): 4,
    }
    rows, messages, collectives = check_trace(tmp_path / "m")
    assert (messages, collectives) == (4, 0)
    assert [is_set(row.opening) for row in rows if row.kind == Message.RECEIVE] == [False, True, False, True]


@each_mpi("mpich")
def test_a_killed_rank_leaves_every_ranks_data(mpi, tmp_path):
    assert mpi.measure(tmp_path, mpi.build("scenes.c"), "killed", ranks=2, status=None).returncode != 0
    for rank in range(2):
        assert under("killed", tmp_path / "m", "MPI:SENT", rank) == {("talk", "MPI_Sendrecv"): 240}
    assert len(match_messages(trace(tmp_path / "m"))) == 40
    assert not pyprof_json("summary", tmp_path / "m")["complete"]


@pytest.mark.parametrize("events", [[], pytest.param(["-e", "REALTIME"], marks=pytest.mark.full)])
def test_time_is_that_between_entry_and_exit(mpi, tmp_path, events):
    mpi.measure(tmp_path, mpi.build("scenes.c"), "late", ranks=2, options=["-t", *events])
    early, late = (row for row in sorted(trace(tmp_path / "m"), key=lambda row: row.rank) if row.name == "MPI_Barrier")
    assert early.start < late.start < early.end
    assert under("late", tmp_path / "m", "MPI:TIME") == {
        ("MPI_Barrier",): pytest.approx((early.end - early.start) / 1e3, abs=1)
    }
    started = next(row for row in trace(tmp_path / "m") if row.rank == 1)
    assert late.start - started.end >= 0.3e9
