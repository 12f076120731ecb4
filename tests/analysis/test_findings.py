"""How findings are ranked and shown, from invented runs whose answers are known. Each process lives for 60 s."""

import csv
import io

import pytest

from findings.checks import FULL, findings, shown_by
from hpcscope.runtime.mpi.model import Bin
from support.commands import pyprof_json, run

from .synthetic import OMP_IDLE, OMP_TIME, SECOND, Frame, Process, Sample, Sum, calls, make_database
from .terminal import on_terminal

LONG = "physics::kernels::Solver<std::vector<std::pair<int, double>>, {0}>::relax_the_whole_grid"
REGION = calls("main", "sweep [OpenMP region at app.c:1]")


def work(stack, seconds, thread=0):
    return Sample(stack, seconds * SECOND, thread, count=200 * seconds)


def flawed_rank(rank):
    """Rank 0 computes for 44 s and rank 1 for 34. Both then have 6 s of small messages, and 10 s of late ones."""
    samples = [work(calls("main", LONG), 11 - 10 * rank), work(calls("main", "assemble"), 17)]
    samples += [work(REGION, 16), work(REGION, 2, thread=1), Sample((*REGION, "<omp idle>"), 14 * SECOND, 1, OMP_IDLE)]
    samples += [Sample(REGION, 16 * SECOND, thread, OMP_TIME) for thread in range(2)]
    send, receive = ((Frame("main"),), (Frame("scatter", 7),), "MPI_Send"), calls("main", "gather", "MPI_Recv")
    sums = [Sum(send, 6 * SECOND, calls=10**6), Sum(send, 8 * 10**6, Bin.SENT, key=4, calls=10**6)]
    sums += [Sum(receive, 10 * SECOND, calls=5), Sum(receive, 40, Bin.RECEIVED, key=4, calls=5)]
    return Process(samples, rank, mpi=[*sums, Sum(calls("main", "MPI_Barrier"), 10 * rank * SECOND)])


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    return make_database(tmp_path_factory.mktemp("flawed") / "db", [flawed_rank(0), flawed_rank(1)]).path


def test_gains_are_elapsed_time_and_the_largest_comes_first(flawed):
    rows = pyprof_json(flawed, "--metric", "MPI:TIME")["findings"]
    assert [(row["kind"], row["function"], row["gain"]) for row in rows] == [
        ("serial_section", "assemble", 14),
        ("late_sender", "gather", 10),
        ("openmp_imbalance", REGION[1][0].function, 7),
        ("small_messages", "scatter", 6),
        ("load_imbalance", LONG, 5),
    ]
    assert all(row["gain_share"] == row["gain"] / 60 and "MPI:TIME" not in row["command"] for row in rows)


@pytest.mark.parametrize("columns", [80, pytest.param(60, marks=FULL)])
def test_a_full_summary_fits_one_screen_and_tells_of_the_rest(flawed, columns):
    lines = on_terminal("db", cwd=flawed.parent, columns=columns).lines
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert next(line for line in lines[2:] if line).startswith("1. ")
    listed = sum(line[1:3] == ". " for line in lines)
    assert any(line.startswith(f"{5 - listed} more finding") and line.endswith("pyprof findings db") for line in lines)


@FULL
def test_each_form_has_all_findings_and_each_command_works(flawed):
    found = findings(flawed)
    assert all(shown_by(finding) for finding in found.values())
    rows = list(csv.DictReader(io.StringIO(run("pyprof", "findings", flawed, "--csv").stdout)))
    assert [row["text"] for row in rows] == [finding["text"] for finding in found.values()]
    words = " ".join(run("pyprof", "findings", flawed).stdout.split())
    assert all(finding["title"] in words and finding["command"] in words for finding in found.values())
    assert "findings.5.kind,load_imbalance" in run("pyprof", flawed, "--csv").stdout


@FULL
def test_a_selection_has_its_own_findings(flawed):
    found = findings(flawed, "--rank", 1)
    assert found.keys() == {"serial_section", "small_messages", "openmp_imbalance"}
    assert all(finding["rank"] == 1 and "--rank 1" in finding["command"] for finding in found.values())


@pytest.mark.parametrize(("samples", "kinds"), [pytest.param(2000, ["load_imbalance"], marks=FULL), (20, [])])
def test_a_modest_imbalance_must_be_beyond_sampling_noise(tmp_path, samples, kinds):
    processes = [
        Process(
            [Sample(calls("main", "solve"), seconds * SECOND, count=samples)],
            rank,
            mpi=[Sum(calls("main", "MPI_Barrier"), (60 - seconds) * SECOND)],
        )
        for rank, seconds in enumerate((59, 42))
    ]
    assert list(findings(make_database(tmp_path / "db", processes).path)) == kinds
