"""Simulated jobs in which the trace does not name all that a call waited for, or names too much."""

import csv
import io
import random

import pytest

from causes.reports import all_waits, path_of, shares
from causes.simulator import MS, Job
from harm.corpus import pyprof
from hpcscope.runtime.mpi.model import Message


def test_blame_reaches_back_past_a_barrier_of_other_ranks(tmp_path):
    job = Job(4)
    job.collective("Barrier")
    job.work(0, "planted", 30 * MS)
    for rank in range(4):
        job.work(rank, "common", 100 * MS)
    for half in (range(1), range(1, 4)):
        job.collective("Barrier", members=half)
    job.collective("Barrier")
    assert shares(path_of(job.save(tmp_path / "db")), "blame")["planted"] > 0.95


def test_a_broadcast_waits_for_the_rank_that_passes_it_on(tmp_path):
    job = Job(3)
    job.work(1, "planted", 30 * MS)
    for rank in range(3):
        job.call(rank, "Bcast", (Message.COLLECTIVE, 0, -1, 8, 0), until=30 * MS * (rank == 2))
    job.work(2, "last", 10 * MS)
    report = path_of(job.save(tmp_path / "db"), "--what-if", "planted=0")
    assert all_waits(report)["other_collective"] == pytest.approx(0.03)
    assert report["regions"][0]["name"] == "planted"
    assert report["predicted_span"] == pytest.approx(0.01, rel=0.001)


def test_an_empty_sum_may_be_left_early(tmp_path):
    job = Job(2)
    job.work(1, "planted", 30 * MS)
    for rank in range(2):
        job.call(rank, "Allreduce", (Message.COLLECTIVE, -1, -1, 0, 0))
    report = path_of(job.save(tmp_path / "db"))
    assert (report["waits"]["collective"], report["warnings"]) == (0, [])


def test_a_small_message_does_not_wait_for_a_receiver_that_came_by_chance(tmp_path):
    job = Job(3)
    job.work(1, "other", 20 * MS)
    job.work(2, "planted", 30 * MS)
    job.call(0, "Sendrecv", (Message.SEND, 1, 0, 8, 0), (Message.RECEIVE, 2, 0, 8, 0), until=30 * MS)
    job.call(1, "Recv", (Message.RECEIVE, 0, 0, 8, 0))
    job.call(2, "Send", (Message.SEND, 0, 0, 8, 0))
    job.work(0, "last", 50 * MS)
    report = path_of(job.save(tmp_path / "db"), "--what-if", "planted=0")
    assert report["predicted_span"] == pytest.approx(0.05, rel=0.001)


@pytest.mark.parametrize("order", [range(6), range(5, -1, -1)])
def test_a_chain_within_one_tick_of_the_clock(tmp_path, order):
    job = Job(6, call_ns=0)
    job.work(order[0], "planted", 50 * MS)
    for step in range(5):
        job.eager(order[step], order[step + 1])
    job.work(order[-1], "last", 10 * MS)
    report = path_of(job.save(tmp_path / "db"), "--what-if", "planted=0.5")
    assert shares(report, "critical_path_time") == pytest.approx({"planted": 0.05, "last": 0.01})
    assert report["predicted_span"] == pytest.approx(0.035)


def test_waits_that_seem_to_end_each_other(tmp_path):
    job = Job(2, call_ns=0)
    for rank in range(2):
        job.work(rank, "common", MS)
        job.call(rank, "Recv", (Message.RECEIVE, 1 - rank, 0, 8, 0), until=20 * MS)
        job.call(rank, "Send", (Message.SEND, 1 - rank, 0, 8, 0))
    report = path_of(job.save(tmp_path / "db"), "--what-if", "common=1")
    assert report["predicted_span"] == pytest.approx(report["span"])


def launch(size):
    job = Job(size)
    job.work(size - 1, "planted", 30 * MS)
    job.eager(size - 1, 0)
    job.collective("Barrier")
    return job


def test_launches_one_after_another(tmp_path):
    source = launch(2).save(tmp_path / "db", later=[(launch(3), 35 * MS), (launch(2), 70 * MS)])
    report = path_of(source, "--what-if", "planted=0.5")
    assert report["warnings"] == []
    assert report["waits"]["late_sender"] == pytest.approx(0.09)
    assert shares(report, "critical_path_time")["planted"] == pytest.approx(0.09)
    assert report["predicted_span"] == pytest.approx(report["span"] - 0.045)
    assert len({row["name"] for row in report["lanes"]}) == len(report["lanes"]) == 7


def test_launches_at_the_same_time_get_a_warning(tmp_path):
    report = path_of(launch(2).save(tmp_path / "db", later=[(launch(2), MS)]))
    assert report["warnings"][0].startswith("processes that have the same rank as another at the same time: 2;")


def test_what_was_not_measured_is_not_sleep(tmp_path):
    job = Job(1)
    job.ranks[0].now += 200 * MS
    job.work(0, "common", 50 * MS)
    job.ranks[0].now += 100 * MS
    job.work(0, "common", 50 * MS)
    job.ranks[0].now += 200 * MS
    on_path = shares(path_of(job.save(tmp_path / "db", delay=0.2, duration=0.2)), "critical_path_time")
    assert on_path == pytest.approx({"<not measured>": 0.4, "<off-cpu>": 0.1, "common": 0.1}, abs=0.01)


@pytest.mark.parametrize("by", ["function", "path"])
def test_names_stay_text(tmp_path, by):
    job = Job(2)
    job.site = name = '=a\x1b[2J,"\n=1'
    job.work(0, name, 30 * MS)
    job.eager(0, 1)
    options = [job.save(tmp_path / "db"), "--by", by, "--what-if", f"{name}=0"]
    assert path_of(*options)["predicted_span"] == 0
    assert "\x1b" not in pyprof("path", *options)
    for table in ("regions", "wait_sites"):
        rows = csv.reader(io.StringIO(pyprof("path", *options, "--csv", "--table", table)))
        assert not any(cell.startswith("=") or "\x1b" in cell for row in rows for cell in row)


def test_a_thread_without_any_sample(tmp_path):
    job = Job(1)
    job.ranks[0].now = MS
    assert shares(path_of(job.save(tmp_path / "db"), "--what-if-balanced"), "critical_path") == {"<unsampled>": 1}


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(4, 80))])
def test_jobs_in_which_most_times_are_equal(tmp_path, seed):
    def simulate():
        draw, job = random.Random(seed), Job(4, call_ns=0)
        job.work(0, "planted", 4 * MS)
        for step in range(30):
            job.site, pair = f"step{step}", draw.sample(range(4), 2)
            job.work(pair[0], draw.choice(["planted", "common"]), draw.choice([0, 0, 4 * MS]))
            job.eager(*pair, step)
            job.work(pair[0], "common", 4 * MS)  # since two calls of a thread never begin at the same time
        return job

    job = simulate()
    report = path_of(job.save(tmp_path / "db"), "--what-if", "planted=1")
    assert report["predicted_span"] == pytest.approx(job.span / 1e9)
    assert report["waits"]["late_sender"] == pytest.approx(job.waits["late_sender"] / 1e9)
    assert "MPI_Recv" not in [name for name, time in shares(report, "critical_path_time").items() if time > 1e-6]
