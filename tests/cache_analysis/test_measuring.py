"""What pyrun -e CACHE counts, against counts by hand."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from hpcscope.analysis.database.selection import select
from hpcscope.analysis.database.store import open_source
from hpcscope.runtime.cache.reader import executed_instructions
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.reader import read_process
from support.commands import folded, pyprof_json, run
from support.damage import damage
from support.tools import PROGRAMS, ROOT

ARRAY_BYTES = 512 * 1024
LINES = ARRAY_BYTES // 64
SAMPLE = ROOT / "tests/cache_analysis/measurement-v1"


def about(value):
    return pytest.approx(value, rel=0.005)


@pytest.fixture(scope="module")
def costs(sweeps):
    """Each metric's exclusive values, by function."""
    with open_source(sweeps.measurement, tell=print) as database:
        names = np.array([row.name for row in database.functions])[database.contexts.function]
        return {
            metric.name.removeprefix("CACHE:"): {
                name: select(database, metric.name).value[names == name].sum() for name in ("dense", "strided")
            }
            for metric in database.metrics
        }


def test_the_program_prints_and_exits_as_alone(sweeps):
    alone = subprocess.run(["./sweeps"], cwd=sweeps.program.parent, capture_output=True, text=True, check=True)
    assert (sweeps.result.stdout, sweeps.result.stderr) == (alone.stdout, alone.stderr)


def test_accesses_and_misses_are_the_hand_counts(costs):
    assert costs["ACCESSES"]["dense"] == about(2.25 * ARRAY_BYTES / 8)
    assert costs["MISSES"]["dense"] == about(2.25 * LINES)
    assert costs["ACCESSES"]["strided"] == about(LINES)
    assert costs["MISSES"]["strided"] == about(LINES)
    assert costs["LL:MISSES"]["strided"] == about(LINES)


@pytest.mark.parametrize("level", ["", "LL:"])
def test_a_dense_sweep_uses_all_it_fetches_and_a_strided_one_an_eighth(costs, level):
    used, fetched = costs[f"{level}USED"], costs[f"{level}FETCHED"]
    assert used["dense"] / fetched["dense"] == about(1)
    assert used["strided"] / fetched["strided"] == about(0.125)
    assert fetched["strided"] == about(ARRAY_BYTES)


@pytest.mark.full
def test_paths_tell_callers_and_inlined_call_sites_apart(sweeps):
    paths = folded(sweeps.measurement)
    assert {path[path.index("main") :]: misses for path, misses in paths.items() if path[-1] == "dense"} == {
        ("main", "dense"): about(LINES),
        ("main", "twice", "whole", "dense"): about(LINES),
        ("main", "twice", "quarter", "dense"): about(LINES / 4),
    }
    assert {path[0] for path in paths if "main" in path} == {"_start"}
    assert not any("<partial>" in path for path in paths)


@pytest.mark.full
def test_a_loop_has_its_line_and_the_report_says_simulated(sweeps):
    result = run("pyprof", "top", "--by", "loop", sweeps.measurement, "--json")
    source = (PROGRAMS / "cache/sweeps.c").read_text().splitlines()
    first, second = json.loads(result.stdout)[:2]
    assert "dense loop" in source[first["line"] - 1]
    assert "strided loop" in source[second["line"] - 1]
    assert "simulated" in result.stderr


@pytest.mark.full
def test_the_summary_is_of_misses_and_says_simulated(sweeps):
    text = run("pyprof", sweeps.measurement).stdout
    assert re.search(r"^[\d,]+ CACHE:MISSES in ", text, re.MULTILINE)
    assert re.search(r"^Simulated caches of \d+K and .* no prefetcher", text, re.MULTILINE)
    assert "CPUTIME" not in text
    assert "Warning" not in text


def test_each_instruction_has_its_count(sweeps):
    process = read_process(open_measurement(sweeps.measurement).process_files()[0])
    executed = executed_instructions(process)
    hottest = executed.executions.argmax()
    assert executed.executions[hottest] == pytest.approx(ARRAY_BYTES / 8)
    assert process.origins[executed.origin[hottest]].name == "sweeps"
    lookup = ["addr2line", "-f", "-e", sweeps.program, hex(executed.address[hottest])]
    assert subprocess.check_output(lookup, text=True).split()[0] == "dense"


def totals(process):
    return {one.name: process.values.total[process.values.metric == at].sum() for at, one in enumerate(process.metrics)}


def test_the_stored_sample_still_opens():
    """It is of `pyrun -e CACHE -ds lives asks`, which reads one double from each of 4,096 lines."""
    found = totals(read_process(open_measurement(SAMPLE).process_files()[0]))
    assert (found["CACHE:MISSES"], found["CACHE:LL:MISSES"]) == (about(4096), about(4096))
    assert found["CACHE:USED"] == pytest.approx(4096 * 8, rel=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_damaged_counts_raise_nothing(tmp_path, seed):
    copy = shutil.copytree(SAMPLE, tmp_path / "m")
    (counts,) = copy.glob("cache/*/*.callgrind")
    counts.write_bytes(damage(counts.read_bytes(), seed))
    process = read_process(open_measurement(copy).process_files()[0])
    assert (process.contexts.parent < range(len(process.contexts.parent))).all()
    assert (process.values.total >= 0).all()


def test_a_file_that_is_cut_short_is_named(tmp_path):
    copy = shutil.copytree(SAMPLE, tmp_path / "m")
    (counts,) = copy.glob("cache/*/*.callgrind")
    counts.write_bytes(counts.read_bytes()[:-200])
    (warning,) = read_process(open_measurement(copy).process_files()[0]).warnings
    assert warning.startswith(f"{counts} is cut short")


@pytest.mark.full
def test_totals_agree_with_cachegrind(sweeps, tmp_path):
    event = open_measurement(sweeps.measurement).manifest.events[0]
    shape = f"--D1={event['first_bytes']},{event['first_ways']},{event['line_bytes']}"
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", shape, sweeps.program]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    misses = int(re.search(r"D1 +misses: +([\d,]+)", report)[1].replace(",", ""))
    # Loading the shim costs the loader some more.
    assert pyprof_json(sweeps.measurement)["metrics"]["CACHE:MISSES"] == pytest.approx(misses, rel=0.1)
