"""The metrics of a simulated run, and what its manifest says of the simulation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hpcscope.runtime.events import CACHE
from hpcscope.runtime.model import Metric

if TYPE_CHECKING:
    from hpcscope.runtime.measurement import Manifest

CACHE_ACCESSES = "CACHE:ACCESSES"
CACHE_MISSES = "CACHE:MISSES"
CACHE_FETCHED = "CACHE:FETCHED"
CACHE_USED = "CACHE:USED"
CACHE_LL_MISSES = "CACHE:LL:MISSES"
CACHE_LL_FETCHED = "CACHE:LL:FETCHED"
CACHE_LL_USED = "CACHE:LL:USED"
CACHE_INSTRUCTIONS = "CACHE:INSTRUCTIONS"

METRICS = (
    Metric(CACHE_ACCESSES, "count", "reads and writes of memory (simulated)", sampled=False),
    Metric(CACHE_MISSES, "count", "misses of the first-level data cache (simulated)", sampled=False),
    Metric(CACHE_FETCHED, "bytes", "fetched into the first-level data cache (simulated)", sampled=False),
    Metric(CACHE_USED, "bytes", "of those fetched, the ones used before eviction (simulated)", sampled=False),
    Metric(CACHE_LL_MISSES, "count", "data misses of the last-level cache (simulated)", sampled=False),
    Metric(CACHE_LL_FETCHED, "bytes", "fetched into the last-level cache (simulated)", sampled=False),
    Metric(CACHE_LL_USED, "bytes", "of those fetched there, the ones used before eviction (simulated)", sampled=False),
    Metric(CACHE_INSTRUCTIONS, "count", "instructions executed (simulated)", sampled=False),
)


def curve_metric(size: int) -> Metric:
    return Metric(f"{CACHE_MISSES}@{size}", "count", f"misses of a cache of {size:,} bytes (simulated)", sampled=False)


def curve_size(metric_name: str) -> int | None:
    """The bytes of the cache, if this is a metric of --cache-sizes."""
    name, _, size = metric_name.partition("@")
    return int(size) if name == CACHE_MISSES and size.isdecimal() else None


@dataclass(frozen=True)
class Simulation:
    """Sizes are bytes."""

    line_bytes: int
    first_bytes: int
    first_ways: int
    last_bytes: int
    last_ways: int
    levels: tuple[int, ...]  # the machine's own data caches, the first level first; empty if it does not tell
    sizes: tuple[int, ...]  # that --cache-sizes asked for
    function: str | None  # of --cache-function

    @classmethod
    def from_json(cls, event: dict[str, Any]) -> "Simulation":
        """Raises KeyError, TypeError or ValueError if it is damaged."""
        numbers = [int(event[key]) for key in ("line_bytes", "first_bytes", "first_ways", "last_bytes", "last_ways")]
        levels, sizes = (tuple(map(int, event[key])) for key in ("levels", "sizes"))
        if not all(0 < number < 2**48 for number in (*numbers, *levels, *sizes)):
            raise ValueError("a cache's size is out of range")
        line, first, first_ways, last, last_ways = numbers
        function = str(event["function"]) if event["function"] else None
        return cls(line, first, first_ways, last, last_ways, levels, sizes, function)


def simulation_of(run: "Manifest") -> Simulation | None:
    """None unless the run had -e CACHE. A database's is `simulation_of(database.manifest.run)`."""
    return next((Simulation.from_json(event) for event in run.events if event["name"] == CACHE), None)
