"""Scaling on invented runs, whose losses are known exactly."""

import csv
import itertools
import random

import pytest
from analysis.synthetic import MILLISECOND, REALTIME, SECOND, Process, Sample, Sum, calls, make_database
from analysis.terminal import on_terminal

from hpcscope.analysis.database.selection import select
from hpcscope.analysis.diagnosis.scaling.study import study
from hpcscope.runtime.model import Metric
from support.commands import error_line, pyprof_json, run

PERIOD = 5 * MILLISECOND


def process(threads, elapsed, rank=None, **more):
    """Each thread gives the seconds of its call paths."""
    samples = [
        Sample(calls(*path.split(";")), round(seconds * SECOND), thread, count=max(1, round(seconds * SECOND / PERIOD)))
        for thread, spent in enumerate(threads)
        for path, seconds in spent.items()
        if seconds > 0
    ]
    return Process(samples, rank, elapsed_ns=round(elapsed * SECOND), **more)


def job(ranks, work, wait="main;MPI_Barrier", threads=1):
    """`work(rank, thread)` gives the paths. Whoever has less waits for the rest, at `wait` or else unseen."""
    spent = [[work(rank, thread) for thread in range(threads)] for rank in range(ranks or 1)]
    elapsed = max(sum(paths.values()) for rank in spent for paths in rank)
    for paths in itertools.chain(*spent) if wait else ():
        paths[wait] = paths.get(wait, 0) + elapsed - sum(paths.values())
    return [process(own, elapsed, rank if ranks else None) for rank, own in enumerate(spent)]


@pytest.fixture
def store(tmp_path):
    numbers = itertools.count()
    return lambda processes, **more: make_database(tmp_path / f"run{next(numbers)}", processes, **more)


@pytest.fixture
def compare(store):
    """Gives the steps, and each loss as its name, cause and share."""

    def compare(*jobs, weak=False, sizes=None):
        found = study([select(store(one)) for one in jobs], sizes, is_weak=weak)
        assert sum(loss.share for loss in found.losses) == pytest.approx(1 - found.steps[-1].efficiency)
        names = [found.tree.path(loss.node)[-1].name if loss.node >= 0 else "<idle>" for loss in found.losses]
        pairs = zip(names, found.losses, strict=True)
        return found.steps, [(name, loss.cause, round(loss.share, 4)) for name, loss in pairs if abs(loss.share) > 1e-6]

    return compare


def amdahl(ranks, threads=1, *, on_all=False, wait="main;MPI_Barrier"):
    """4 s are serial and 32 s parallel."""
    size = (ranks or 1) * threads

    def work(rank, thread):
        return {"main;setup": 4 * (not thread and (on_all or not rank)), "main;solve": 32 / size}

    return job(ranks, work, wait, threads)


@pytest.mark.parametrize(
    ("ranks", "threads", "options", "cause"),
    [
        (8, 1, {}, "serial"),
        pytest.param(8, 1, {"wait": None}, "serial", marks=pytest.mark.full),
        (8, 1, {"on_all": True}, "replicated"),
        (0, 8, {"wait": "main;<omp idle>"}, "serial"),
        pytest.param(0, 8, {"wait": "main;pthread_spin_lock"}, "serial", marks=pytest.mark.full),
        (0, 8, {"wait": "main;busy_loop"}, "serial"),
        pytest.param(0, 8, {"wait": None}, "serial", marks=pytest.mark.full),
        pytest.param(2, 4, {"wait": "main;<omp idle>"}, "serial", marks=pytest.mark.full),
        pytest.param(2, 4, {"on_all": True, "wait": None}, "serial", marks=pytest.mark.full),
    ],
)
def test_a_serial_section_gets_all_of_amdahls_loss(compare, ranks, threads, options, cause):
    steps, losses = compare(amdahl(ranks, threads, **options), amdahl(min(ranks, 1), **options))
    assert [(step.size, step.speedup, step.efficiency) for step in steps] == [(1, 1, 1), (8, 4.5, 0.5625)]
    assert losses == [("setup", cause, 0.4375)]


@pytest.mark.parametrize(
    ("small", "large"), [((2,), (8,)), ((0, 2), (0, 8))], ids=["ranks in MPI", "threads in a loop of their own"]
)
@pytest.mark.full
def test_the_smallest_run_may_wait_already(compare, small, large):
    wait = "main;MPI_Barrier" if small[0] else "main;busy_loop"
    _, losses = compare(amdahl(*small, wait=wait), amdahl(*large, wait=wait))
    assert losses[0][0] == "setup"
    assert losses[0][2] == pytest.approx(0.375, abs=1e-4 if small[0] else 0.07)


def test_imbalance_and_communication_are_told_apart(compare):
    def work(rank, _):
        return {"main;solve": [7, 3, 3, 3][rank], "main;MPI_Allreduce": 1}

    _, losses = compare([process([{"main;solve": 16}], 16, 0)], job(4, work))
    assert losses == [("solve", "imbalance", 0.375), ("MPI_Allreduce", "communication", 0.125)]


@pytest.mark.full
def test_ranks_that_are_slow_in_turn(compare):
    ranks = [{"main;a": 3, "main;b": 1, "main;MPI_Barrier": 2}, {"main;a": 1, "main;b": 3, "main;MPI_Barrier": 2}]
    small = [process([{"main;a": 4, "main;b": 4}], 8, 0)]
    _, losses = compare(small, [process([paths], 6, rank) for rank, paths in enumerate(ranks)])
    assert sorted(losses) == [("a", "imbalance", 0.1667), ("b", "imbalance", 0.1667)]


@pytest.mark.full
def test_threads_that_wait_for_their_ranks_mpi_call_count_for_it(compare):
    timed = [Sum(calls("main", "MPI_Allreduce"), 2 * SECOND)]
    large = [process([{"main;solve": 2}] * 4, 4, rank, mpi=timed) for rank in range(2)]
    assert compare([process([{"main;solve": 16}], 16, 0)], large)[1] == [("MPI_Allreduce", "communication", 0.5)]


@pytest.mark.parametrize(("on_all", "cause"), [(True, "growth"), (False, "serial")])
@pytest.mark.full
def test_weak_scaling_finds_what_grows(compare, on_all, cause):
    def weak(ranks):
        return job(ranks, lambda rank, _: {"main;solve": 7, "main;gather": ranks * (on_all or not rank)})

    steps, losses = compare(weak(1), weak(9), weak(3), weak=True)
    assert [(step.size, step.efficiency, step.speedup) for step in steps[::2]] == [(1, 1, 1), (9, 0.5, 4.5)]
    assert losses == [("gather", cause, 0.5)]


@pytest.mark.full
def test_noise_among_many_ranks_is_not_taken_for_imbalance(compare):
    dice = random.Random(1)

    def work(*_):
        return {f"main;part{part}": dice.gauss(0.1, 0.02) for part in range(20)} | {"main;MPI_Allreduce": 1}

    small = [process([{f"main;part{part}": 6.4 for part in range(20)}], 128, 0)]
    _, losses = compare(small, job(64, work, "main;MPI_Allreduce"))
    assert losses[0][:2] == ("MPI_Allreduce", "communication")
    assert sum(share for name, _, share in losses if name.startswith("part")) < 0.03


@pytest.mark.full
def test_a_serial_part_is_named_as_a_whole_and_not_by_its_helpers(compare):
    def runs(serial):
        def work(size):
            return lambda rank, _: {"main;solve;spend": 32 / size} | ({} if rank else serial)

        return job(1, work(1)), job(8, work(8))

    assert compare(*runs({"main;setup;spend": 4}))[1] == [("setup", "serial", 0.4375)]
    assert compare(*runs({f"main;setup;step{step}": 0.02 for step in range(200)}))[1] == [("setup", "serial", 0.4375)]
    assert compare(*runs({"main;setup;parse": 4}))[1] == [("parse", "serial", 0.4375)]


@pytest.mark.parametrize("entry", ["worker", "start;worker"])
@pytest.mark.full
def test_work_is_the_same_on_the_main_thread_and_on_others(compare, entry):
    threads = [{"main;setup": 4, "main;worker": 8}] + [{entry: 8}] * 3
    steps, losses = compare([process([{"main;setup": 4, "main;worker": 32}], 36)], [process(threads, 12)])
    assert (steps[1].size, losses) == (4, [("setup", "serial", 0.25)])


def test_managers_helpers_and_launchers_do_not_count(compare):
    def managed(workers):
        main = {"main;setup": 4, "main;pthread_join": 32 / workers}
        helpers = [{"progress;MPI_Test": 1}, {"log": 0.01}]
        rank = process([main, *[{"worker": 32 / workers}] * workers, *helpers], 4 + 32 / workers, 0)
        return [rank, process([{"launch": 30}], 100)]

    steps, losses = compare(managed(1), managed(8))
    assert [(step.size, step.time) for step in steps] == [(1, 36 * SECOND), (8, 8 * SECOND)]
    assert losses == [("setup", "serial", 0.4375)]


@pytest.mark.full
def test_repeats_are_averaged_and_sizes_can_be_stated(compare):
    def alone(seconds):
        return [process([{"main;solve": seconds}], seconds)]

    steps, losses = compare(alone(3), alone(10), alone(1), alone(14), sizes=[4, 1, 4, 1])
    assert [(step.size, step.runs, step.efficiency) for step in steps] == [(1, [1, 3], 1), (4, [0, 2], 1.5)]
    assert losses == [("solve", "gain", -0.5)]


def test_the_three_forms(store):
    runs = [store(amdahl(ranks)).path for ranks in (8, 1, 2)]
    document = pyprof_json("scaling", *runs)
    assert [document[key] for key in ("scaling", "efficiency", "loss")] == ["strong", 0.5625, 0.4375]
    assert document["sizes"][1] == {
        "runs": [str(runs[2])],
        "size": 2,
        "ranks": 2,
        "threads": 1,
        "time": 20,
        "range": None,
        "speedup": 1.8,
        "efficiency": 0.9,
    }
    (row,) = csv.DictReader(run("pyprof", "scaling", *runs, "--csv").stdout.splitlines())
    assert [row[key] for key in ("path", "cause", "loss", "before", "after")] == [
        *("main;setup", "serial", "0.4375", "4.0", "4.0")
    ]
    lines = on_terminal("scaling", *runs, columns=60).lines
    assert max(map(len, lines)) <= 60
    assert "43.8% setup (app.c:1) in main Serial: it runs for 4.00 s on one rank" in " ".join(" ".join(lines).split())


@pytest.mark.full
def test_mistakes(store):
    one, two = (store(amdahl(ranks)).path for ranks in (1, 2))
    counted = store([Process([Sample(calls("main"), 5, metric=Metric("cycles", "count", "", True))])]).path
    for arguments, status, words in [
        ([one, one], 1, "all of these runs have size 1; measure at another size"),
        ([one, two, "--sizes", "1,2,3"], 1, "3 numbers for 2 runs"),
        ([one, two, "--sizes", "1,0"], 2, "'0' is not a whole number"),
        ([one, two, "--weak", "--strong"], 1, "exclude each other"),
        ([one, counted], 1, f"{counted}: scaling needs CPUTIME or REALTIME, not cycles"),
        ([one, store([Process([])]).path], 1, "recorded no time"),
        ([one, store(amdahl(2), delay=1.0).path], 1, "only a part of this run"),
    ]:
        assert words in error_line("pyprof", "scaling", *arguments, status=status)


@pytest.mark.full
def test_doubts(store):
    slow, asleep = ([process([{"main;solve": 16}], elapsed, rank) for rank in range(2)] for elapsed in (30, 60))
    by_wall = [Process([Sample(calls("main"), 60 * SECOND, metric=REALTIME)], 0)]
    errors = run("pyprof", "scaling", *(store(one).path for one in (by_wall, slow, asleep))).stderr
    for words in ("took from 30.0 s to 60.0 s", "64% of the time was off the CPU", "some runs have only CPUTIME"):
        assert words in errors
