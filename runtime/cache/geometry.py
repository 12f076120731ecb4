"""This machine's caches, in shapes that Valgrind accepts."""

from pathlib import Path
from typing import NamedTuple

from hpcscope.runtime.quantities import bytes_in

SYSTEM_CPUS = Path("/sys/devices/system/cpu")
LINES = (32, 64, 128, 256)  # an access of 32 bytes may touch two lines at most
MOST_WAYS = 31
LARGEST_BYTES = 2**30  # Valgrind's sizes are 32-bit, and its bookkeeping takes as much memory again
USUAL_WAYS = 8


class Cache(NamedTuple):
    size: int
    ways: int
    line: int

    @property
    def option(self) -> str:
        return f"{self.size},{self.ways},{self.line}"


# Many AArch64 machines and some virtual ones tell nothing.
TYPICAL = (Cache(32 * 1024, 8, 64), Cache(8 * 1024**2, 16, 64))


def acceptable(cache: Cache) -> Cache:
    """Valgrind wants a power of two of sets. The nearest size that has one, and then the nearest ways."""
    size, ways = min(cache.size, LARGEST_BYTES), min(cache.ways, MOST_WAYS)
    shapes = [
        Cache(2**power * count * cache.line, count, cache.line)
        for power in range(1, 25)
        for count in range(min(ways, USUAL_WAYS // 2), MOST_WAYS + 1)
    ]
    return min(shapes, key=lambda shape: (abs(shape.size - size), abs(shape.ways - ways), -shape.ways))


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def machine_caches(cpu: int, cpus: Path = SYSTEM_CPUS) -> list[Cache]:
    """A CPU's data caches, the smallest first."""
    found = []
    for folder in (cpus / f"cpu{cpu}/cache").glob("index*"):
        size, ways, line = (
            int(bytes_in(_read(folder / name)) or 0)
            for name in ("size", "ways_of_associativity", "coherency_line_size")
        )
        if size and _read(folder / "type") != "Instruction":
            found.append(Cache(size, ways or USUAL_WAYS, line if line in LINES else TYPICAL[0].line))
    return sorted(found)


def simulated_caches(machine: list[Cache]) -> tuple[Cache, Cache]:
    """The first and the last level. Their lines must be equal for callgrind to tell how much of each is used."""
    first = machine[0] if machine and machine[0].size <= 256 * 1024 else TYPICAL[0]
    last = machine[-1] if machine and machine[-1].size > first.size else TYPICAL[1]
    return acceptable(first), acceptable(last._replace(line=first.line))
