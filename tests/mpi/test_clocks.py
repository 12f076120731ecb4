"""Clocks of different hosts are aligned from the trace."""

import os
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest

from hpcscope.analysis.database.clocks import NEVER, Meetings, corrections
from hpcscope.runtime import records
from hpcscope.runtime.mpi.model import Message
from mpi.oracles import check_trace, table
from support.commands import BIN, pyprof_json, run
from support.lammps import LOCAL_MPI
from support.tools import build, need

EPOCH_NS = 18 * 10**17


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("meetings") / "meetings", "mpi/meetings.c", compiler="mpicc.openmpi")


def measure(folder, *command):
    launcher = [need("mpirun.openmpi"), "--oversubscribe", "--bind-to", "none", "-n", "2"]
    measured = [*launcher, BIN / "pyrun", "-t", "-o", folder, *command]
    subprocess.run(measured, env=os.environ | LOCAL_MPI, check=True, timeout=120)


def move_rank_1(folder, offset_ns):
    for path in folder.glob("processes/*.hpcs"):
        header = np.memmap(path, records.FILE_HEADER, "r+", shape=1)
        if header["rank"] == 1:
            header["host"], header["start_epoch_ns"] = "elsewhere", int(header["start_epoch_ns"][0]) + offset_ns
            header.flush()


def earliest_arrivals(folder):
    """For each rank, the least time from the other's entry to its own exit."""
    assert pyprof_json(folder)["ranks"] == 2
    calls, messages, profiles = (
        pq.read_table(folder / f"database/{name}.parquet").to_pydict() for name in ("calls", "messages", "profiles")
    )
    call, kind = np.array(messages["call"]), np.array(messages["kind"])
    rank = np.array(profiles["rank"])[messages["profile"]]
    entry = np.array(calls["time_ns"])[call]
    exit_ = entry + np.array(calls["duration_ns"])[call]
    if (kind == Message.SEND).any():
        sent, received = kind == Message.SEND, kind == Message.RECEIVE
        return [(exit_[received & (rank == own)] - entry[sent & (rank != own)]).min() for own in range(2)]
    return [(exit_[rank == own] - entry[rank != own])[1:-1].min() for own in range(2)]


@pytest.mark.parametrize(("means", "offset_ns"), [("barrier", 3 * 10**9), ("messages", -40 * 10**6)])
def test_an_injected_offset_is_taken_out(program, tmp_path, means, offset_ns):
    measure(tmp_path / "m", program, means)
    slack_ns = int(sum(earliest_arrivals(tmp_path / "m")))  # no trace can show the offset more closely
    move_rank_1(tmp_path / "m", offset_ns)
    assert min(earliest_arrivals(tmp_path / "m")) >= 0
    first, second = pq.read_table(tmp_path / "m/database/processes.parquet")["clock_offset_ns"].to_pylist()
    assert (first, second) == (0, pytest.approx(-offset_ns, abs=2 * slack_ns + 10**6))


def test_a_rank_in_a_time_namespace_needs_no_correction(program, tmp_path):
    shifted = [need("unshare"), "--time", "--monotonic", "5000", "--fork"]
    if subprocess.run([*shifted, "true"], capture_output=True, check=False).returncode:
        pytest.skip("time namespaces are not allowed here")
    script = f'[ "$OMPI_COMM_WORLD_RANK" = 0 ] || exec {" ".join(shifted)} "$@"; exec "$@"'
    measure(tmp_path / "m", "sh", "-c", script, "sh", program, "messages")
    assert min(earliest_arrivals(tmp_path / "m")) > -20_000


def simulated(means, offsets_ns, drifts):
    """An hour of a chain of hosts, each of which meets only its neighbours. The first of each pair is late."""
    chance = np.random.default_rng(7)
    pieces = [[] for _ in offsets_ns]
    for host in range(len(offsets_ns) - 1):
        key, never = np.arange(600) + 10_000 * host, np.full(600, NEVER)
        time = EPOCH_NS + np.sort(chance.integers(0, 3600 * 10**9, 600))
        wait, way, back = chance.integers(10**6, 10**8, 600), *(2000 + chance.exponential(5000, (2, 600))).astype(int)
        if means == "barrier":
            sides = [(key, time, time + back)], [(key, time - wait, time + way)]
        else:
            sides = (
                [(key, time, never), (key + 1000, -never, time + way + back)],
                [(key, -never, time + way), (key + 1000, time + way, never)],
            )
        pieces[host] += sides[0]
        pieces[host + 1] += sides[1]
    for own, offset_ns, drift in zip(pieces, offsets_ns, drifts, strict=True):
        key, *times = map(np.concatenate, zip(*own, strict=True))
        yield Meetings(key, *(np.where(abs(true) == NEVER, true, skewed(true, offset_ns, drift)) for true in times))


def skewed(true_ns, offset_ns, drift):
    return true_ns + offset_ns + ((true_ns - EPOCH_NS) * drift).astype(np.int64)


@pytest.mark.parametrize("means", ["barrier", "messages"])
def test_offsets_and_drift_are_found_along_a_chain_of_hosts(means):
    offsets_ns, drifts = [0, 250 * 10**6, -(10**10), 0], [0, 40e-6, -100e-6, 0]
    found = corrections(list(simulated(means, offsets_ns, drifts)))
    true_ns = EPOCH_NS + np.array([0, 1800, 3600]) * 10**9
    for correction, offset_ns, drift in zip(found, offsets_ns, drifts, strict=True):
        assert abs(correction.applied(skewed(true_ns, offset_ns, drift)) - true_ns).max() < 10_000


def test_a_host_that_met_nobody_keeps_its_clock():
    alone = Meetings(*np.array([[-5], [EPOCH_NS], [EPOCH_NS + 9]]))
    first, second = simulated("barrier", [0, 10**9], [0, 0])
    assert [round(one.offset_ns / 1e6) for one in corrections([first, alone, second])] == [0, 0, -1000]


def test_launches_of_one_script_are_kept_apart(program, tmp_path):
    launch = [need("mpirun.openmpi"), "--oversubscribe", "--bind-to", "none", "-n", "2", program, "barrier"]
    run("pyrun", "-t", "-o", tmp_path, "sh", "-c", '"$@" && "$@"', "sh", *launch, env=os.environ | LOCAL_MPI)
    move_rank_1(tmp_path, 3 * 10**9)
    check_trace(tmp_path)  # nobody leaves a barrier before all have come
    assert [row.runs for row in table(tmp_path, "communicators")] == [[[0, 1, 2]]] * 2
