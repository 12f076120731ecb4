"""Simulated CUDA programs, whose right answers are known to the nanosecond."""

import random

import pytest

from causes.gpu_simulator import GpuJob
from causes.reports import path_of, shares
from causes.simulator import MS


def random_job(seed, factors=None):
    draw, job = random.Random(seed), GpuJob(factors)
    job.launch("first_kernel", MS, 1)
    job.launch("second_kernel", MS, 2)
    for step in range(draw.randint(5, 40)):
        job.site, stream, event = f"step{step}", draw.randint(1, 3), draw.randint(1, 2)
        job.work(0, "host", draw.randint(10_000, 2 * MS))
        kernel = (job.launch, draw.choice(["first_kernel", "second_kernel"]), draw.randint(10_000, 9 * MS), stream)
        events = [(job.record, event, stream), (job.stream_wait, stream, event)]
        waits = [(job.sync_event, event), (job.sync_stream, stream), (job.sync_device,), (job.copy, MS // 2, stream)]
        action, *arguments = draw.choice([kernel] * 4 + events * 2 + waits)
        action(*arguments)
    job.sync_device()
    return job


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 60))])
def test_waits_and_predictions_equal_the_simulation(tmp_path, seed):
    job = random_job(seed)
    report = path_of(job.save(tmp_path / "db"), "--what-if", "first_kernel=0.25", "--what-if", "second_kernel=2")
    assert report["warnings"] == []
    for kind in ("gpu_blocking", "gpu_needless"):
        assert report["waits"][kind] == pytest.approx(job.waits[kind] / 1e9, abs=1e-7), kind
    changed = random_job(seed, {"first_kernel": 0.25, "second_kernel": 2})
    assert report["predicted_span"] == pytest.approx(changed.span / 1e9, abs=5e-5)


def through_another_stream(job):
    job.launch("slow_kernel", 20 * MS, 1)
    job.record(1, 1)
    job.stream_wait(2, 1)
    job.sync_stream(2)


def in_a_copy_that_returns_early(job):
    job.launch("slow_kernel", 20 * MS, 1)
    job.copy(MS, 1, returns_early=True)
    job.work(0, "host", 2 * MS)


def without_launches(job):
    for _ in range(10):
        job.launch("slow_kernel", 2 * MS, 1, is_seen=False)
    job.sync_device()


def by_polling(job):
    job.launch("slow_kernel", 20 * MS, 1)
    job.poll(1, 10_000)


@pytest.mark.parametrize("scene", [through_another_stream, in_a_copy_that_returns_early, without_launches, by_polling])
def test_the_host_waits_for_the_kernel(tmp_path, scene):
    job, quicker = GpuJob(), GpuJob({"slow_kernel": 0.5})
    scene(job), scene(quicker)
    report = path_of(job.save(tmp_path / "db"), "--what-if", "slow_kernel=0.5")
    assert report["waits"]["gpu_polling" if scene is by_polling else "gpu_blocking"] == pytest.approx(0.02, rel=0.01)
    assert report["waits"]["gpu_needless"] == 0
    assert shares(report, "blame")["slow_kernel"] > 0.99
    assert shares(report, "critical_path_time")["slow_kernel"] == pytest.approx(0.02)
    assert report["predicted_span"] == pytest.approx(quicker.span / 1e9, rel=0.01)
    assert report["warnings"] == []


def test_only_a_synchronisation_can_be_needless(tmp_path):
    job = GpuJob()
    job.poll(1, 10_000)
    job.sync_stream(1)
    assert [site["name"] for site in path_of(job.save(tmp_path / "db"))["wait_sites"]] == ["cudaStreamSynchronize"]


def test_another_process_on_the_same_gpu_is_to_blame(tmp_path):
    job, other = GpuJob(), GpuJob()
    other.launch("foreign_kernel", 20 * MS, 1)
    other.work(0, "host", 21 * MS)
    job.held[1] = other.free[1]
    job.launch("own_kernel", 5 * MS, 1)
    job.sync_device()
    report = path_of(job.save(tmp_path / "db", later=[(other, 0)]))
    assert shares(report, "blame") == pytest.approx(
        dict.fromkeys(shares(report, "blame"), 0) | {"foreign_kernel": 0.8, "own_kernel": 0.2}, abs=0.01
    )
