"""MPI's records."""

import pytest
from otf2 import CollectiveOp, GroupType, Paradigm, RmaSyncLevel

from hpcscope.runtime.mpi.model import Message
from otf2_import.writing import Imported, writing
from support.commands import pyprof_json

NO_ROOT = 2**32 - 1


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    with writing(folder / "t", ranks=3) as trace:
        zero, one, two = trace.mains
        world, pair = trace.world, trace.communicator("pair", [two, zero])
        alone = trace.communicator("MPI_COMM_SELF", [], Paradigm.MPI, GroupType.COMM_SELF)
        window = trace.define.rma_win("window", comm=pair)
        zero.visit("MPI_Init", 0, 5, ("mpi_collective_end", CollectiveOp.CREATE_HANDLE, world, NO_ROOT, 0, 0))
        one.visit("MPI_Init", 0, 5)
        two.visit("MPI_Init", 0, 5)

        zero.visit("MPI_Isend", 10, 11, ("mpi_isend", 0, pair, 7, 100, 0))
        zero.visit("MPI_Wait", 12, 13, ("mpi_isend_complete", 0))
        zero.visit("MPI_Send", 20, 20, ("mpi_send", 1, world, 1, 8))
        zero.visit("MPI_Send", 20, 21, ("mpi_send", 1, world, 2, 16))
        zero.visit("MPI_Put", 30, 31, ("rma_put", window, 0, 64, 1))

        one.visit("MPI_Recv", 10, 22, ("mpi_recv", 0, world, 1, 8))
        one.visit("MPI_Iprobe", 23, 24)
        one.visit("MPI_Iprobe", 25, 26, ("mpi_probe", 0, world, 2, 2**64 - 1))
        one.visit("MPI_Mprobe", 27, 28, ("mpi_probe", 0, world, 2, 5))
        one.visit("MPI_Imrecv", 29, 30, ("mpi_imrecv_request", 5, 9))
        one.visit("MPI_Wait", 31, 32, ("mpi_imrecv", 9, 16))

        two.visit("MPI_Irecv", 6, 7, ("mpi_irecv_request", 1))
        two.visit("MPI_Irecv", 8, 9, ("mpi_irecv_request", 2))
        for start in (10, 13, 16, 5000):
            two.visit("MPI_Test", start, start + 2, ("mpi_request_test", 1))
        two.visit("MPI_Test", 5010, 5011, ("mpi_irecv", 1, pair, 7, 100, 1))
        two.visit("MPI_Wait", 5012, 5013, ("mpi_request_cancelled", 2))

        for line, rank in ((two, 0), (zero, 1)):
            line.visit(
                "MPI_Bcast", 6000, 6001, ("mpi_collective_end", CollectiveOp.BCAST, pair, 0, 64 * (rank == 0), 32)
            )
            fence = "rma_collective_end", CollectiveOp.BARRIER, RmaSyncLevel.PROCESS, window, NO_ROOT, 0, 0
            line.visit("MPI_Win_fence", 6002, 6003, fence)
        for line in trace.mains:
            line.visit("MPI_Barrier", 7000, 7001, ("mpi_collective_end", CollectiveOp.BARRIER, alone, NO_ROOT, 0, 0))
            line.visit("MPI_Iallreduce", 7002, 7003, ("non_blocking_collective_request", 3))
            done = "non_blocking_collective_complete", CollectiveOp.ALLREDUCE, world, NO_ROOT, 24, 24, 3
            line.visit("MPI_Wait", 7004, 7005, done)
            line.visit("MPI_Finalize", 8000, 8001)
    return Imported(folder / "t", folder / "db")


def told(job, rank):
    """Call, kind, the communicator's members, partner, tag, bytes, and the time at which the request began."""
    calls, messages = job.rows("calls"), job.rows("messages")
    members = [
        [first + step * n for first, step, count in row.runs for n in range(count)] for row in job.rows("communicators")
    ]
    return [
        (
            *(job.name(calls[row.call].context), Message(row.kind).name, [*members, None][row.communicator]),
            *(
                row.partner,
                row.tag,
                row.bytes,
                job.time(calls[messages[row.opening].call]) if row.opening >= 0 else None,
            ),
        )
        for row in messages
        if row.profile == rank
    ]


def test_sends_name_their_partners_by_world_rank(job):
    assert told(job, 0) == [
        ("MPI_Init", "COLLECTIVE", [0, 1, 2], -1, -1, 0, None),
        ("MPI_Isend", "SEND", [2, 0], 2, 7, 100, 10),
        ("MPI_Wait", "COMPLETE", None, -1, -1, 0, 10),
        ("MPI_Send", "SEND", [0, 1, 2], 1, 1, 8, None),
        ("MPI_Send", "SEND", [0, 1, 2], 1, 2, 16, None),
        ("MPI_Put", "ONE_SIDED", [2, 0], 2, -1, 64, None),
        ("MPI_Bcast", "COLLECTIVE", [2, 0], 2, -1, 32, None),
        ("MPI_Win_fence", "COLLECTIVE", [2, 0], -1, -1, 0, None),
        ("MPI_Barrier", "COLLECTIVE", [0], -1, -1, 0, None),
        ("MPI_Iallreduce", "COLLECTIVE", [0, 1, 2], -1, -1, 8, 7002),
        ("MPI_Wait", "COMPLETE", None, -1, -1, 0, 7002),
        ("MPI_Finalize", "COLLECTIVE", [0, 1, 2], -1, -1, 0, None),
    ]
    assert len({row.call for row in job.rows("messages") if row.kind == Message.SEND}) == 3
    # The world, the pair, its window, and each rank's own.
    assert len(job.rows("communicators")) == 6


def test_probes(job):
    assert told(job, 1)[:6] == [
        ("MPI_Init", "COLLECTIVE", [0, 1, 2], -1, -1, 0, None),
        ("MPI_Recv", "RECEIVE", [0, 1, 2], 0, 1, 8, None),
        ("MPI_Iprobe", "POLLS", None, -1, -1, 0, None),
        ("MPI_Iprobe", "PROBE", [0, 1, 2], 0, 2, 0, None),
        ("MPI_Mprobe", "POST", [0, 1, 2], 0, 2, 0, 27),
        ("MPI_Wait", "RECEIVE", [0, 1, 2], 0, 2, 16, 27),
    ]


def test_failed_tests_become_runs_of_polls(job):
    assert told(job, 2)[1:7] == [
        ("MPI_Irecv", "POST", [2, 0], 0, 7, 0, 6),
        ("MPI_Irecv", "POST", None, -1, -1, 0, 8),
        *[("MPI_Test", "POLLS", None, -1, -1, 0, None)] * 2,
        ("MPI_Test", "RECEIVE", [2, 0], 0, 7, 100, 6),
        ("MPI_Wait", "CANCELLED", None, -1, -1, 0, 8),
    ]
    calls = job.rows("calls")
    runs = [row for row in job.rows("messages") if row.profile == 2 and row.polls]
    assert [(row.polls, row.polling_ns, calls[row.call].duration_ns) for row in runs] == [
        (3, 6000, 8000),
        (1, 2000, 2000),
    ]


def test_metrics_and_the_report(job):
    assert job.values("MPI:SENT") == {"MPI_Isend": 100, "MPI_Send": 24}
    assert job.values("MPI:RECEIVED") == {"MPI_Irecv": 100, "MPI_Recv": 8, "MPI_Mprobe": 16}
    assert job.values("MPI:COLLECTIVE") == {"MPI_Bcast": 64, "MPI_Iallreduce": 24}
    assert job.values("MPI:POLLS") == {"MPI_Test": 4, "MPI_Iprobe": 1}
    assert job.values("MPI:COUNT") == job.values("CALLS")
    assert job.values("MPI:TIME") == pytest.approx(job.values("REALTIME"), abs=0.002)
    assert {row.kind for row in job.functions} == {"mpi call"}
    pairs = pyprof_json("mpi", job.path, "--table", "matrix")
    assert [tuple(row.values()) for row in pairs] == [(0, 1, 2, 24), (0, 2, 1, 100)]
