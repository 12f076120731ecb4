"""Times pystruct, loops included, on a LAMMPS measurement and on generated binaries of two sizes."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.commands import run
from support.lammps import LOCAL_MPI, lammps_command
from support.tools import build

REPEATS = 5
LAMMPS_STEPS = 400
COLD_SECONDS, CACHED_SECONDS = 2.0, 0.4
GROWTH, ALLOWED_GROWTH = 10, 12

NEST = """
    for (int i = 0; i < n; i++) {{
        for (int j = 0; j < i; j++) {{
            if (sink == {number}) break;
            sink += j;
        }}
    }}
"""


def seconds(*arguments, prepare=lambda: None) -> tuple[float, float]:
    """The least wall-clock and CPU time of a pystruct command."""

    def once() -> tuple[float, float]:
        prepare()
        started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        run("pystruct", *arguments)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    wall, cpu = zip(*(once() for _ in range(REPEATS)), strict=True)
    return min(wall), min(cpu)


def verdict(value: float, limit: float) -> str:
    return f"{'within' if value <= limit else 'OVER'} the target of {limit}"


def time_lammps(folder: Path) -> None:
    first, second = folder / "first", folder / "second"
    for measurement in first, second:
        command = lammps_command(LAMMPS_STEPS)
        run("pyrun", "-o", measurement, *command, env=os.environ | LOCAL_MPI, stdin=subprocess.DEVNULL)

    def cache_only(*arguments) -> None:
        """Leave no stored results, and a cache that this pystruct command has filled."""
        shutil.rmtree(os.environ["HPCSCOPE_CACHE"], ignore_errors=True)
        run("pystruct", *arguments)
        for measurement in first, second:
            shutil.rmtree(measurement / "structure", ignore_errors=True)

    def report(name: str, limit: float, *options, prepare=lambda: None) -> None:
        wall, cpu = seconds(second, *options, prepare=prepare)
        print(f"LAMMPS, {name}: {wall:.2f} s ({cpu:.2f} s of CPU), {verdict(wall, limit)} s")

    report("cold", COLD_SECONDS, "--nocache")
    report("results stored", CACHED_SECONDS)
    shutil.rmtree(second / "structure")
    report("from the cache", CACHED_SECONDS, prepare=lambda: cache_only(second))
    report("another run in the cache", COLD_SECONDS, prepare=lambda: cache_only(first))


def generated(folder: Path, functions: int, nests: int) -> Path:
    source = folder / f"generated-{functions}-{nests}.c"
    body = "".join(NEST.format(number=number) for number in range(nests))
    definitions = (f"void function{number}(int n) {{{body}}}\n" for number in range(functions))
    source.write_text("volatile int sink;\n" + "".join(definitions))
    return build(source.with_suffix(".so"), source, flags=["-O0", "-g", "-shared", "-fPIC"])


def time_growth(folder: Path) -> None:
    shapes = {"more functions": [(100, 10), (100 * GROWTH, 10)], "one longer function": [(1, 1000), (1, 1000 * GROWTH)]}
    for name, sizes in shapes.items():
        binaries = (generated(folder, *size) for size in sizes)
        small, large = (seconds(binary, "--nocache", "-o", folder / "out.pystruct")[1] for binary in binaries)
        growth = f"{large / small:.1f} times, {verdict(large / small, ALLOWED_GROWTH)}"
        print(f"2,000 and 20,000 loops, as {name}: {small:.2f} and {large:.2f} s of CPU, {growth}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HPCSCOPE_CACHE"] = os.path.join(scratch, "cache")
        time_lammps(Path(scratch))
        time_growth(Path(scratch))
