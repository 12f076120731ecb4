"""Reports on several ranks, from invented runs whose answers are known. Each process lives for 60 s."""

import csv
import io

import pytest

from hpcscope.runtime.model import Ending
from hpcscope.runtime.mpi.model import Bin
from support.commands import error_line, pyprof_json, run

from .synthetic import (
    OMP_IDLE,
    OMP_TIME,
    SECOND,
    Frame,
    Process,
    Sample,
    Sighting,
    Sum,
    calls,
    make_database,
    wall_time,
)
from .terminal import on_terminal

pytestmark = pytest.mark.full

SEND = ((Frame("main"),), (Frame("exchange", 7),), "MPI_Send")
OTHER_SEND = ((Frame("main"),), (Frame("exchange", 9),), "MPI_Send")
SPREAD = ("mean", "min", "max", "imbalance", "outlier")


def spread(row, cost):
    return [row[f"{cost}_{key}"] for key in SPREAD]


def text(*arguments):
    return " ".join(run("pyprof", *arguments).stdout.split())


def ring_rank(rank, ranks, compute):
    """After 10 s of start and end, it computes for so many seconds and waits for the rest."""
    waited = (50 - compute) * SECOND
    samples = [
        Sample(calls("main", "solve"), compute * SECOND, count=compute),
        Sample((*SEND[:-1], (Frame("MPI_Send"),), *calls("progress", "spin")), waited, count=50 - compute),
        *[Sample(calls("main", "checkpoint"), SECOND)] * (rank != 1),
    ]
    sums = [
        Sum(calls("main", "MPI_Init"), 6 * SECOND),
        Sum(calls("main", "MPI_Finalize"), 4 * SECOND),
        Sum(SEND, waited - 2 * SECOND, calls=10),
        Sum(SEND, 10_000, Bin.SENT, key=10, calls=10),
        Sum(OTHER_SEND, SECOND),
        Sum(OTHER_SEND, 0, Bin.SENT),
        Sum(calls("main", "MPI_Test"), SECOND, Bin.FAILED_POLLS, calls=500),
        Sum((), 10_000, Bin.SENT_TO, key=(rank + 1) % ranks, calls=11),
    ]
    return Process(samples, rank, mpi=sums)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    processes = [ring_rank(rank, 4, compute) for rank, compute in enumerate((12, 10, 40, 18))]
    launcher = Process([Sample(calls("main", "solve"), 100 * SECOND)])
    return make_database(tmp_path_factory.mktemp("ring") / "db", [*processes, launcher]).path


def test_rows_compare_the_ranks_and_leave_other_processes_out(ring):
    rows = {row["name"]: row for row in pyprof_json("top", ring)}
    assert rows["solve"]["exclusive"] == 180
    assert spread(rows["solve"], "exclusive") == [20, 10, 40, 2, 2]
    assert spread(rows["checkpoint"], "exclusive") == [0.75, 0, 1, pytest.approx(4 / 3), 1]
    assert spread(rows["exchange"], "exclusive") == [0, 0, 0, None, None]
    assert spread(rows["exchange"], "inclusive") == [30, 10, 40, pytest.approx(4 / 3), 2]
    assert "exclusive_mean" not in pyprof_json("top", ring, "--rank", 2)[0]


@pytest.mark.parametrize("verb", ["top", "tree", "callers"])
def test_a_view_names_the_outlier_within_80_columns(ring, verb):
    lines = on_terminal(verb, ring, "--rank", "0-3").lines
    assert max(map(len, lines)) <= 80
    assert any("20.0s 10.0s 40.0s 2.00x    2 hi" in line and "solve" in line for line in lines)


def test_source_lines_compare_their_inclusive_cost(ring):
    assert "mean 30.0s, min 10.0s, max 40.0s (1.33x); rank 2 lo" in text("source", ring, "exchange")
    (row,) = csv.DictReader(io.StringIO(run("pyprof", "source", ring, "exchange", "--csv").stdout))
    assert (row["line"], row["inclusive_mean"], row["inclusive_outlier"]) == ("7", "30.0", "2")


def test_the_summary_rates_the_balance_and_stops_at_mpi_calls(ring):
    summary = pyprof_json(ring)
    assert summary["time"] == {"compute": 80, "mpi": 120, "openmp_idle": 0}
    assert summary["efficiency"] == {"load_balance": 0.5, "communication": 0.8, "parallel": 0.4}
    words = text(ring, "--rank", "0-3")
    assert "40.0% compute, 60.0% MPI" in words
    assert "1. Load imbalance: rank 2 has extra work in solve (app.c:1) It computes 2.00x the mean" in words
    assert "rank 1 waits 40.0 s, most in MPI_Send Gain: up to 20.0 s (33%)" in words
    assert "main > exchange > MPI_Send (" in words
    assert "spin" not in words
    assert "pyprof mpi" in words


def test_a_crowded_summary_fits_one_screen(tmp_path):
    processes = [ring_rank(rank, 8, 10 + rank * 4) for rank in range(8)]
    for process in processes:
        process.samples += [*wall_time(calls("main", "read"), SECOND, SECOND), Sample(calls("main"), 1, 1, OMP_TIME)]
        process.warnings, process.dropped, process.ending = [f"process-{process.rank} is damaged"], 3, Ending.UNFINISHED
    lines = on_terminal(make_database(tmp_path / "db", processes).path.name, cwd=tmp_path).lines
    assert len(lines) <= 23
    assert max(map(len, lines)) <= 80
    assert any("load balance" in line for line in lines)


def test_openmp_workers_count_while_they_are_in_regions(tmp_path):
    region = calls("main", "region")
    samples = [Sample(region, 20 * SECOND, thread, OMP_TIME) for thread in range(3)]
    samples += [Sample(region), Sample(region, 15 * SECOND, 2, OMP_IDLE), Sample(calls("helper"), SECOND, 3)]
    alone = make_database(tmp_path / "alone", [Process(samples)]).path
    summary = pyprof_json(alone)
    assert (summary["time"], "efficiency" in summary) == ({"compute": 85, "mpi": 0, "openmp_idle": 15}, False)
    assert "85.0% compute, 15.0% OpenMP idle" in text(alone)

    processes = [Process(samples, rank, mpi=[Sum(SEND, (10 + 20 * rank) * SECOND)]) for rank in range(2)]
    summary = pyprof_json(make_database(tmp_path / "hybrid", processes).path)
    assert summary["time"] == {"compute": 130, "mpi": 40, "openmp_idle": 30}
    assert summary["efficiency"]["load_balance"] == 0.8


def test_a_rank_that_is_stuck_in_a_call_is_not_computing(tmp_path):
    seen = [Sighting(calls("main", "read"), 45 * SECOND), Sighting(calls("main", "MPI_Recv"), 45 * SECOND, True)]
    processes = [
        Process([Sample(calls("main"))], rank, Ending.RUNNING, last_seen={0: sighting}, mpi=[Sum(SEND, SECOND)])
        for rank, sighting in enumerate(seen)
    ]
    path = make_database(tmp_path / "db", processes, events={"CPUTIME": 5000}).path
    assert [row["mpi"] for row in pyprof_json("mpi", path, "--table", "ranks")] == [1, 46]
    assert "rank 1, 46.0 s in MPI; `pyprof where`" in text(path)
    assert "Blocked outside MPI calls" in text("where", path)


def test_a_run_measured_in_part_has_no_split(tmp_path):
    path = make_database(tmp_path / "db", [ring_rank(rank, 2, 10) for rank in range(2)], duration=2.0).path
    assert not {"time", "efficiency"} & pyprof_json(path).keys()
    result = run("pyprof", "mpi", path)
    assert "MPI_Send" in result.stdout
    assert "only if the whole run" in result.stderr


def test_the_tables_of_mpi(ring):
    tables = pyprof_json("mpi", ring)
    sends = [row for row in tables["sites"] if row["name"] == "MPI_Send"]
    assert [(row["caller"], row["line"], row["calls"], row["time"], row["sent"]) for row in sends] == [
        ("exchange", 7, 40, 112, 40_000),
        ("exchange", 9, 4, 4, 0),
    ]
    assert spread(sends[0], "time") == [28, 8, 38, pytest.approx(38 / 28), 2]
    functions = {row["name"]: (row["calls"], row["failed_polls"], row["time"]) for row in tables["functions"]}
    assert (functions["MPI_Send"], functions["MPI_Test"]) == ((44, 0, 116), (2000, 2000, 4))
    assert [(row["rank"], row["compute"]) for row in tables["ranks"]] == [(2, 40), (3, 18), (0, 12), (1, 10)]
    assert [tuple(row.values()) for row in tables["sizes"]] == [("sent", 0, 0, 4, 0), ("sent", 512, 1023, 40, 40_000)]
    assert [tuple(row.values()) for row in tables["matrix"]] == [(r, (r + 1) % 4, 11, 10_000) for r in range(4)]

    rows = list(csv.DictReader(io.StringIO(run("pyprof", "mpi", ring, "--csv", "-n", 1).stdout)))
    assert [list(row) for row in rows] == [list(row) for row in tables["sites"]]
    assert pyprof_json("mpi", ring, "--table", "matrix", "--rank", 3) == tables["matrix"][3:]


@pytest.mark.parametrize("columns", [pytest.param(40, marks=pytest.mark.full), 80])
def test_the_mpi_report_fits_the_terminal(ring, columns):
    lines = on_terminal("mpi", ring, columns=columns).lines
    assert max(map(len, lines)) <= columns
    assert ["3", "9.8Ki", ".", ".", "."] in [line.split() for line in lines]
    assert columns < 80 or any(line.endswith("MPI_Send ← exchange (app.c:7)") for line in lines)


def test_the_matrix_of_many_ranks_is_a_map(tmp_path):
    processes = [ring_rank(rank, 96, 10) for rank in range(96)]
    processes[50].mpi.append(Sum((), 60_000, Bin.SENT_TO, key=7))
    lines = on_terminal("mpi", "--table", "matrix", make_database(tmp_path / "db", processes).path).lines
    assert max(map(len, lines)) <= 80
    cells = {int(line.split()[0]): "".join(line.split()[1:]) for line in lines[2:34]}
    assert (cells[0], cells[48]) == ("32".ljust(32, "."), "..9.............32".ljust(32, "."))
    assert "a cell is 3 by 3 ranks" in lines[34]
    assert lines[37].endswith("50 → 7")


def test_kernels_are_compared_across_ranks(tmp_path):
    processes = [
        Process([Sample(calls("main"))], rank, kernels=[Sum(calls("main", "<kernel>"), SECOND)] * launches)
        for rank, launches in enumerate((1, 0, 5))
    ]
    path = make_database(tmp_path / "db", processes, events={"gpu=nvidia": 0}).path
    (row,) = pyprof_json("gpu", path)["ranks"]
    assert spread(row, "total") == [2, 0, 5, 2.5, 2]


def test_mpi_needs_a_run_with_mpi(shared_run):
    assert "no MPI calls" in error_line("pyprof", "mpi", shared_run.directory)
