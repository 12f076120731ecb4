"""Simulated jobs, whose right answers are known to the nanosecond."""

import random

import pytest

from causes.reports import all_waits, path_of, shares
from causes.simulator import MS, Job

FUNCTIONS = ("alpha", "beta", "gamma")


def random_job(seed, factors=None):
    draw = random.Random(seed)
    job = Job(size := draw.randint(2, 6), factors)
    for step in range(draw.randint(5, 40)):
        job.site = f"step{step}"
        is_collective = draw.random() < 0.3
        members = range(size) if is_collective else draw.sample(range(size), 2)
        for rank in members:
            job.work(rank, draw.choice(FUNCTIONS), draw.randint(10_000, 12 * MS))
        if is_collective:
            name = draw.choice(["Barrier", "Allreduce", "Bcast", "Reduce"])
            job.collective(name, draw.randrange(size) if name in ("Bcast", "Reduce") else -1)
        else:
            draw.choice([job.eager, job.rendezvous, job.reversed_waits])(*members, draw.randrange(2))
    for rank in range(size):
        job.work(rank, "alpha", MS)
    return job


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(12, 200))])
def test_waits_and_predictions_equal_the_simulation(tmp_path, seed):
    job = random_job(seed)
    source = job.save(tmp_path / "db")
    report = path_of(source, "--what-if", "alpha=0.25", "--what-if", "beta=3")
    assert report["span"] == job.span / 1e9
    assert report["warnings"] == []
    for kind in ("late_sender", "late_receiver", "barrier", "all_to_all", "late_broadcast", "early_reduce"):
        assert all_waits(report)[kind] == pytest.approx(job.waits[kind] / 1e9, abs=1e-6), kind
    assert report["predicted_span"] == pytest.approx(random_job(seed, {"alpha": 0.25, "beta": 3}).span / 1e9, abs=1e-6)
    assert path_of(source, "--what-if", "gamma=1")["predicted_span"] == pytest.approx(report["span"], abs=1e-9)

    # A small change in a function moves the end by its time on the path.
    slope = (random_job(seed, {"gamma": 1.0001}).span - job.span) / 0.0001
    assert shares(report, "critical_path_time").get("gamma", 0) == pytest.approx(slope / 1e9, rel=0.01, abs=1e-5)


def test_blame_goes_back_through_a_chain_to_the_work_that_differs(tmp_path):
    job = Job(50)
    for _ in range(3):
        job.work(0, "planted", 30 * MS)
        for rank in range(50):
            job.work(rank, "common", 100 * MS)
        for rank in range(49):
            job.eager(rank, rank + 1)
        job.collective("Barrier")
    report = path_of(job.save(tmp_path / "db"))
    assert report["waits"]["late_sender"] == pytest.approx(3 * 49 * 0.03, rel=0.01)
    assert shares(report, "blame")["planted"] > 0.9
    assert max(report["lanes"], key=lambda row: row["blame"])["name"] == "rank 0"


def test_work_far_shorter_than_the_sampling_period_is_told_apart(tmp_path):
    job, draw = Job(2), random.Random(1)
    for _ in range(2000):
        job.site = "first"
        job.work(0, "needed", draw.randint(200_000, 400_000), sampled_by_clock=True)
        job.eager(0, 1)
        job.site = "second"
        job.work(0, "hidden", draw.randint(200_000, 400_000), sampled_by_clock=True)
        job.work(1, "slow", 500_000, sampled_by_clock=True)
        job.collective("Barrier")
    on_path = shares(path_of(job.save(tmp_path / "db")), "critical_path")
    assert "hidden" not in on_path
    assert on_path["needed"] == pytest.approx(3 / 8, abs=0.01)


def test_balancing_evens_out_each_phase(tmp_path):
    job = Job(4)
    for phase in range(8):
        for rank in range(4):
            job.work(rank, "solve", (50 if rank == phase % 4 else 10) * MS)
        job.collective("Allreduce")
    source = job.save(tmp_path / "db")
    assert path_of(source, "--what-if-balanced")["predicted_span"] == pytest.approx(8 * 0.02, rel=0.001)
    both = path_of(source, "--what-if-balanced", "--what-if", "solve=0.5")
    assert both["predicted_span"] == pytest.approx(8 * 0.01, rel=0.001)


def delayed_job(rounds=3, size=3):
    job = Job(size)
    for _ in range(rounds):
        job.work(0, "planted", 20 * MS)
        job.eager(0, 1)
        job.work(1, "reply", MS)
        job.eager(1, 2)
        job.collective("Barrier")
    return job


def test_selecting_a_rank_keeps_its_part(tmp_path):
    source = delayed_job().save(tmp_path / "db")
    whole, parts = path_of(source), [path_of(source, "--rank", rank) for rank in range(3)]
    assert sum(part["waits"]["late_sender"] for part in parts) == pytest.approx(whole["waits"]["late_sender"])
    assert shares(parts[0], "blame")["planted"] == shares(whole, "blame")["planted"]
    assert "planted" not in shares(parts[1], "blame")


def test_a_missing_rank_is_left_out(tmp_path):
    report = path_of(delayed_job().save(tmp_path / "db", measured=[0, 1]))
    assert report["waits"]["late_sender"] == pytest.approx(0.06)
    assert [text.partition(";")[0] for text in report["warnings"]] == [
        "sends whose receive is not in the trace: 3",
        "collectives that lack a member in the trace: 3",
    ]


def test_a_truncated_trace_keeps_its_beginning(tmp_path):
    job = delayed_job()
    del job.ranks[0].calls[2:], job.ranks[0].messages[2:]
    report = path_of(job.save(tmp_path / "db"))
    assert report["waits"]["late_sender"] == pytest.approx(0.02 + 3 * 0.021, rel=0.001)
    assert report["warnings"][0].startswith("receives whose send is not in the trace: 2;")


def test_collectives_that_do_not_agree_are_left_out(tmp_path):
    job = delayed_job()
    own = job.ranks[2]
    own.calls[-1] = (*own.calls[-1][:2], own.context("site", "MPI_Bcast"))
    (warning,) = path_of(job.save(tmp_path / "db"))["warnings"]
    assert warning.startswith("collectives whose members' calls do not agree: 1;")


@pytest.mark.parametrize("error_ns", [5 * MS, -5 * MS, 3600_000 * MS])
def test_a_receive_before_its_send_is_repaired(tmp_path, error_ns):
    report = path_of(delayed_job().save(tmp_path / "db", clock_errors={0: error_ns}), "--what-if", "reply=1")
    (warning,) = report["warnings"]
    assert warning.startswith("waits that ended before their cause")
    assert report["predicted_span"] == pytest.approx(report["span"])
    if abs(error_ns) < 20 * MS:
        assert report["regions"][0]["name"] == "planted"


def test_ranks_that_began_to_measure_at_different_times_are_matched(tmp_path):
    job = delayed_job(rounds=4)
    del job.ranks[0].calls[:2], job.ranks[0].messages[:2]
    report = path_of(job.save(tmp_path / "db", delay=0.021))
    assert report["waits"]["late_sender"] == pytest.approx(3 * 0.02 + 4 * 0.021, rel=0.001)
    assert not any("before their cause" in warning for warning in report["warnings"])
