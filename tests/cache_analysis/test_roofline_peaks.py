"""The loops that measure a machine's peaks, and the sizes that they go through."""

import subprocess

import pytest

from hpcscope.analysis.diagnosis.roofline.measuring import Cache, working_sets
from support.machines import read_flags
from support.tools import ROOT, build, need

KIB, MIB = 1 << 10, 1 << 20
PROCESSORS = {
    "x86_64": {"Nehalem": "SSE2 128", "SandyBridge": "AVX 256", "Haswell": "AVX with FMA 256"},
    "aarch64": {"cortex-a72": "NEON 128", "max,sve128=on": "NEON 128", "max,sve256=on": "SVE 256", "a64fx": "SVE 512"},
}


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("machine", PROCESSORS)
def test_one_build_chooses_each_processors_widest_loops(tmp_path, machine, compiler):
    sources = sorted((ROOT / "analysis/native/peaks").glob("*.c"))
    target = f"{machine}-linux-gnu"
    compiler, *flags = (f"{target}-gcc",) if compiler == "gcc" else ("clang", f"--target={target}")
    flags += [*read_flags("compile.flags"), "-Werror", "-static"]
    program = build(tmp_path / "rates", "roofline/rates.c", *sources, compiler=compiler, flags=flags)
    for processor, expected in PROCESSORS[machine].items():
        command = [need(f"qemu-{machine}"), "-cpu", processor, program]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == expected


def test_each_working_set_is_beyond_one_cache_and_within_the_threads_share_of_the_next():
    caches = [Cache(1, 32 * KIB, 64), Cache(2, 512 * KIB, 64), Cache(3, 32 * MIB, 8)]
    for threads, share in ((1, 32 * MIB), (8, 32 * MIB), (64, 4 * MIB)):
        sets = working_sets(caches, threads)
        assert sets["L1"] < 32 * KIB < sets["L2"] < 512 * KIB < sets["L3"] < share < sets["memory"] / 4


def test_a_share_of_l3_that_is_no_larger_than_l2_gets_no_roof():
    caches = [Cache(1, 32 * KIB, 24), Cache(2, MIB, 24), Cache(3, 33 * MIB, 1)]
    assert list(working_sets(caches, 24)) == ["L1", "L2", "memory"]


def test_a_machine_that_does_not_tell_its_caches_still_has_two_roofs():
    assert working_sets([], 1) == {"L1": 8 * KIB, "memory": 256 * MIB}
