"""Simulated jobs, whose right answers are known to the nanosecond."""

from dataclasses import replace

import numpy as np
import pytest

from causes.reports import path_of, shares
from causes.simulator import MS, Job, Rank
from causes.test_gpu import random_job
from hpcscope.runtime import model


class RankInRegions(Rank):
    region = ()

    def context(self, *names):
        return super().context(*self.region, *names)


class PhasedJob(Job):
    def __init__(self):
        super().__init__(2, call_ns=0)
        self.ranks = [RankInRegions(), RankInRegions()]
        self.visits = [[], []]

    def phase(self, name, steps):
        starts = [rank.now for rank in self.ranks]
        for rank in self.ranks:
            rank.region = (f"[{name}]",)
        steps()
        for rank, start, visits in zip(self.ranks, starts, self.visits, strict=True):
            visits.append((start, rank.now - start, rank.context()))
            rank.region = ()

    def _process(self, number, start_ns):
        process = super()._process(number, start_ns)
        visits = np.array([(0, start_ns + start, *rest) for start, *rest in self.visits[number]]).T
        origins = [model.Label(one.name[1:-1], model.REGION) if "[" in one.name else one for one in process.origins]
        return replace(process, origins=origins, others=[model.Recorded(tables=lambda: [model.Regions(*visits)])])


@pytest.fixture(scope="module")
def phased(tmp_path_factory):
    """Rank 0 is late for 300 ms, and then rank 1 for 200 ms, at the same barrier. A message is in flight throughout."""
    job = PhasedJob()
    job.call_ns = 1

    def steps(late, function, count):
        for _ in range(count):
            job.work(late, function, 100 * MS)
            job.work(1 - late, "common", 20 * MS)
            job.collective("Barrier")

    job.phase("first", lambda: steps(0, "early", 3))
    job.phase("second", lambda: steps(1, "late", 2))
    return job.save(tmp_path_factory.mktemp("phased") / "db")


def approximately(expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "span", "waited", "culprit"),
    [
        (("--region", "first"), 0.3, 0.24, "early"),
        (("--region", "second"), 0.2, 0.16, "late"),
        (("--to", "0.3"), 0.3, 0.24, "early"),
        (("--from", "350ms"), 0.15, 0.13, "late"),
        (("--region", "second", "--from", "0.1", "--to", "0.45"), 0.15, 0.11, "late"),
    ],
)
def test_the_path_the_waits_and_the_blame_are_those_of_the_part(phased, options, span, waited, culprit):
    found = path_of(phased, *options, "--what-if", f"{culprit}=0.5")
    assert (found["span"], found["waits"]["collective"]) == approximately((span, waited))
    assert shares(found, "blame")[culprit] == pytest.approx(1, abs=1e-3)
    assert shares(found, "critical_path")[culprit] == pytest.approx(1, abs=1e-3)
    assert found["predicted_span"] == approximately(span / 2)
    assert found["warnings"] == []


def test_a_change_outside_the_part_gains_nothing(phased):
    assert path_of(phased, "--region", "second", "--what-if", "early=0")["predicted_span"] == approximately(0.2)
    assert path_of(phased, "--region", "second", "--what-if-balanced")["predicted_span"] == approximately(0.12)
    assert path_of(phased, "--to", "0.3", "--what-if-balanced")["predicted_span"] == approximately(0.18)


def test_messages_are_matched_though_earlier_ones_cross_the_edge(tmp_path):
    job = Job(2, call_ns=1)
    job.call(0, "Send", (0, 1, 0, 8, 0))
    job.work(0, "slow", 300 * MS)
    job.work(1, "common", 100 * MS)
    job.call(1, "Recv", (2, 0, 0, 8, 0))
    job.work(1, "common", 100 * MS)
    job.eager(0, 1)
    found = path_of(job.save(tmp_path / "db"), "--from", "0.05")
    assert (found["waits"]["late_sender"], found["warnings"]) == (approximately(0.1), [])


def test_the_waits_for_a_gpu_add_up(tmp_path):
    job = random_job(3)
    source, middle = job.save(tmp_path / "db"), job.span / 2e9
    halves = [path_of(source, flag, f"{middle:.9f}") for flag in ("--to", "--from")]
    assert [half["span"] for half in halves] == approximately([middle, middle])
    for kind in ("gpu_blocking", "gpu_needless"):
        assert sum(half["waits"][kind] for half in halves) == approximately(job.waits[kind] / 1e9)
