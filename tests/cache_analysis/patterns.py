"""Simulated runs of the programs in tests/programs/patterns."""

import json

from support.commands import run
from support.tools import build, need

KIB = 1024


def simulate(folder, source, *arguments, compiler="gcc", flags=("-O2",), options=()):
    need("valgrind")
    program = build(folder / "program", f"patterns/{source}", compiler=compiler, flags=("-gdwarf-4", *flags))
    run("pyrun", "-e", "CACHE", *options, "-o", folder / "m", program, *arguments)
    return folder / "m"


def first_level_kib(measurement):
    (manifest,) = measurement.glob("*.json")
    return (
        next(event for event in json.loads(manifest.read_text())["events"] if "levels" in event)["first_bytes"] // KIB
    )


def simulate_sweeps(folder):
    """Arrays of half, one and a half and six times the first level, whose size comes back too."""
    first = first_level_kib(simulate(folder, "sweeps.c", 4096, 4096, 4096))
    sizes = ",".join(f"{first * times // 4}K" for times in (1, 4, 8, 16, 32))
    arrays = (first // 2, first * 3 // 2, first * 6)
    run("pyrun", "-e", "CACHE", "--cache-sizes", sizes, "-o", folder / "curves", folder / "program", *arrays)
    return folder / "curves", first * KIB
