"""Occupancy, intervals, idle time and the splitting of call graphs, against slow and plain references."""

import random
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from structure.gpu_binaries import from_wheel

from gpu.scripts import MS, call, play, record
from hpcscope.analysis.database.gpu import callgraph
from hpcscope.analysis.database.gpu.callgraph import NO_CALLER, Edge
from hpcscope.analysis.database.gpu.idle import with_idle_time
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.runtime.gpu.model import Device
from hpcscope.runtime.gpu.occupancy import resident_warps
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.model import TracePiece
from hpcscope.runtime.reader import read_process
from support.tools import build

# Compute capability, and a multiprocessor's warps, blocks and KiB of shared memory.
GPUS = [(7, 0, 64, 32, 96), (7, 5, 32, 16, 64), (8, 0, 64, 32, 164), (8, 6, 48, 16, 100), (8, 9, 48, 24, 100)]
GPUS += [(9, 0, 64, 32, 228), (10, 0, 64, 32, 228)]


def test_occupancy_is_what_nvidias_calculator_says(tmp_path):
    headers = from_wheel("nvidia-cuda-runtime", "cu13/include/cuda_occupancy.h").parent
    calculator = build(tmp_path / "occupancy", "gpu/occupancy.cpp", compiler="g++", flags=["-isystem", headers])
    chance = random.Random(1)
    for major, minor, warps, blocks, kib in GPUS:
        shapes = [
            (chance.randint(1, 1024), chance.randint(8, 255), chance.choice([0, chance.randrange(kib * 500)]))
            for _ in range(500)
        ]
        lines = "".join(f"{major} {minor} {warps * 32} {kib * 1024} {' '.join(map(str, one))}\n" for one in shapes)
        expected = subprocess.run([calculator], input=lines, capture_output=True, text=True, check=True).stdout
        device = Device("nvidia", 0, "", "", 100, 32, major, minor, warps, blocks, 65536, kib * 1024)
        found = resident_warps(device, *np.array(shapes).T, np.zeros(len(shapes), np.int64))
        assert found.tolist() == list(map(int, expected.split()))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12))), st.integers(1, 3))
def test_intervals_match_a_count_of_instants(pieces, times):
    depth = Counter(instant for start, length in pieces for instant in range(start, start + length))
    start, length = np.array(pieces, np.int64).reshape(-1, 2).T
    covered, instants = Intervals.covered(start, start + length, times=times), np.arange(60)
    expected = [depth[instant] >= times for instant in range(60)]
    assert covered.holds(instants).tolist() == expected
    assert covered.length_before(instants).tolist() == [sum(expected[:instant]) for instant in range(60)]
    assert covered.gaps(5, 30).holds(instants).tolist() == [5 <= at < 30 and not expected[at] for at in range(60)]


def test_gaps_far_shorter_than_the_period_go_to_the_right_code(driver, tmp_path):
    """Each millisecond, the GPU idles for 150 µs under one call path and for 50 under another."""
    (file,) = open_measurement(play(driver, tmp_path / "m", call("launch", 1), record(1, 0, 5, "k"))).process_files()
    process = read_process(file)
    start = np.arange(60_000) * MS + MS // 5
    stored = process.gpu.trace()
    operations = stored.operations._make(np.repeat(column, len(start)) for column in stored.operations)
    trace = stored._replace(operations=operations._replace(start_ns=start, duration_ns=np.full(len(start), 800_000)))
    times = np.cumsum(np.random.default_rng(3).integers(2_500_000, 7_500_000, 11_900))
    samples = TracePiece(0, times, np.searchsorted([150_000, 200_000], times % MS, side="right"))

    charged = with_idle_time(replace(process, trace=lambda: iter([samples])), trace, (0, 60_000 * MS))
    rows = charged.values.metric == len(process.metrics)
    seconds = Counter(dict(zip(charged.values.context[rows].tolist(), charged.values.total[rows] / 1e9, strict=True)))
    assert seconds.total() == pytest.approx(12)
    assert (seconds[0], seconds[1], seconds[2]) == (pytest.approx(9, abs=0.4), pytest.approx(3, abs=0.4), 0)


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(1, 7), st.sampled_from([0, 0, 1, 5])), max_size=20))
def test_every_functions_shares_add_up_to_one(calls):
    edges = [Edge(caller, site, callee, samples) for site, (caller, callee, samples) in enumerate(calls)]
    placements = callgraph.place(callgraph.by_caller(edges), [0])
    reached = {0}
    for _ in range(8):
        reached |= {edge.callee for edge in edges if edge.caller in reached}
    shares = Counter()
    for number, (function, caller, site, share) in enumerate(placements):
        shares[function] += share
        assert caller < number
        if caller != NO_CALLER:
            assert (edges[site].caller, edges[site].callee) == (placements[caller].function, function)
    assert shares == pytest.approx(dict.fromkeys(reached, 1))


def test_a_graph_with_countless_paths_stays_small():
    edges = [Edge(level, 2 * level + twin, level + 1, 0) for level in range(2000) for twin in range(2)]
    placements = callgraph.place(callgraph.by_caller(edges), [0])
    assert len(placements) <= 2001 * callgraph.MOST_PATHS_TO_A_FUNCTION
    assert sum(one.share for one in placements if one.function == 2000) == pytest.approx(1)
