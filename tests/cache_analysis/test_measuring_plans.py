"""What pyrun -e CACHE decides before the run, and makes of Valgrind's log."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcscope.runtime.cache import geometry
from hpcscope.runtime.cache.geometry import Cache
from hpcscope.runtime.cache.logs import trouble_in
from hpcscope.runtime.cache.plan import parse_sizes
from hpcscope.runtime.options import parse_options
from support.commands import error_line

K, M = 1024, 1024**2


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-e CACHE -e CPUTIME", "-e CPUTIME cannot go with -e CACHE"),
        ("-e gpu=opencl -e CACHE", "-e gpu=opencl cannot go with -e CACHE"),
        ("-e CACHE -t", "-t has nothing to record"),
        ("-e CACHE@100", "CACHE takes no rate"),
        ("--cache-sizes 16K", "add -e CACHE"),
        ("-e CACHE --cache-sizes 1M-16K", "bad list in --cache-sizes"),
        ("-e CACHE --cache-sizes --delay 1", "another part of each run"),
    ],
)
def test_what_makes_no_sense_is_refused(tmp_path, options, words):
    assert words in error_line("pyrun", *options.split(), "true", status=125, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_valgrind_the_way_to_get_it_is_named(tmp_path):
    line = error_line("pyrun", "-e", "CACHE", "/bin/true", status=125, cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert "conda install -c conda-forge valgrind" in line


def test_sizes_are_listed_or_doubled_or_left_out():
    assert parse_sizes("1M, 16k-96K") == [16 * K, 32 * K, 64 * K, 96 * K, M]
    assert parse_options(["--cache-sizes", "./app", "1"]) == ({"cache-sizes": [""]}, ["./app", "1"])


@pytest.mark.parametrize(
    ("listed", "first", "last"),
    [
        (["Data 48K 12 64", "Instruction 32K 8 64", "Unified 107520K 15 64"], (48 * K, 12, 64), (104 * M, 13, 64)),
        (["Data 32K 8 64", "Unified 36608K 11 64"], (32 * K, 8, 64), (36 * M, 9, 64)),
        (["Data 64K 4 256", "Unified 8M 16 256"], (64 * K, 4, 256), (8 * M, 16, 256)),
        (["Data 64K 4 64", "Unified 32M 0 128"], (64 * K, 4, 64), (32 * M, 8, 64)),
        (["Data", "Unified"], (32 * K, 8, 64), (8 * M, 16, 64)),
    ],
)
def test_a_machines_caches_become_ones_that_valgrind_takes(tmp_path, listed, first, last):
    for index, facts in enumerate(listed):
        folder = tmp_path / f"cpu0/cache/index{index}"
        folder.mkdir(parents=True)
        for name, fact in zip(
            ("type", "size", "ways_of_associativity", "coherency_line_size"), facts.split(), strict=False
        ):
            (folder / name).write_text(f"{fact}\n")
    assert geometry.simulated_caches(geometry.machine_caches(0, tmp_path)) == (first, last)


@given(st.integers(4 * K, 2**30), st.integers(1, 64), st.sampled_from(geometry.LINES))
def test_any_cache_gets_a_power_of_two_of_sets_and_nearly_its_size(size, ways, line):
    cache = geometry.acceptable(Cache(size, ways, line))
    sets, rest = divmod(cache.size, cache.ways * line)
    assert (sets.bit_count(), rest) == (1, 0)
    assert cache.size == pytest.approx(size, rel=0.07)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (
            "disInstr(arm64): unhandled instruction 0x04E0E3E0\n"
            "==7== valgrind: Unrecognised instruction at address 0x4005b4.\n"
            "==7==    at 0x4005B4: _ZN4mesh5relaxEv (mesh.cpp:9)\n",
            "an SVE instruction in mesh::relax() (mesh.cpp:9); rebuild that with -march=armv8-a",
        ),
        ("\nvalgrind: the 'impossible' happened:\n", "Valgrind failed (valgrind: the 'impossible' happened); see "),
        ("--7-- warning: L3 cache found, using its data for the LL simulation.\n", None),
    ],
)
def test_a_log_becomes_one_line(tmp_path, log, words):
    (tmp_path / "log").write_text(log)
    trouble = trouble_in(tmp_path / "log")
    assert words in trouble if words else trouble is None
