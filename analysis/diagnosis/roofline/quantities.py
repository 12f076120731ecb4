"""Which metrics of a run give a roofline's quantities: the hardware's counters, or the simulation's counts."""

import enum
import re
from collections.abc import Iterable

from hpcscope.analysis.database import work
from hpcscope.analysis.database.selection import CPUTIME, Selection
from hpcscope.runtime.cache.metrics import CACHE_ACCESSES, CACHE_FETCHED, CACHE_LL_FETCHED
from hpcscope.runtime.model import REALTIME, REALTIME_ON_CPU

LINE_BYTES = 64  # taken for counters of misses

Weights = dict[str, float]  # a quantity is this sum of metrics


class Quantity(enum.Enum):
    TIME = enum.auto()
    OPERATIONS = enum.auto()
    SINGLE_OPERATIONS = enum.auto()
    ARITHMETIC_INSTRUCTIONS = enum.auto()
    MOVED = enum.auto()  # bytes that instructions load and store
    FETCHED_INTO_L1 = enum.auto()
    FETCHED = enum.auto()  # from memory


# Each is a choice of counters that add up; the first choice of which any was measured is taken.
_OPERATIONS = (("PAPI_DP_OPS", "PAPI_SP_OPS"), ("PAPI_FP_OPS",), ("RETIRED_SSE_AVX_FLOPS",))
_LAST_MISSES = (
    ("PAPI_L3_TCM",),
    ("CACHE-MISSES",),
    ("LLC-LOAD-MISSES", "LLC-STORE-MISSES"),
    ("PAPI_L3_LDM", "PAPI_L3_STM"),
)
_FIRST_MISSES = (("PAPI_L1_DCM",), ("L1-DCACHE-LOAD-MISSES", "L1-DCACHE-STORE-MISSES"), ("PAPI_L1_LDM", "PAPI_L1_STM"))
# Intel's count instructions, and a fused multiply-add twice.
_INTEL = re.compile(r"FP_ARITH(?:_INST_RETIRED)?:(.+)")
_INTEL_LANES = {
    "SCALAR": 1,
    "SCALAR_DOUBLE": 1,
    "SCALAR_SINGLE": 1,
    "4_FLOPS": 4,
    "8_FLOPS": 8,
    **{f"{bits}B_PACKED_DOUBLE": bits // 64 for bits in (128, 256, 512)},
    **{f"{bits}B_PACKED_SINGLE": bits // 32 for bits in (128, 256, 512)},
}
# What libpfm4 allows around an event's name: the unit before it, and modifiers or "all masks" after it.
_DECORATION = re.compile(r"^\w+::|(?::(?:[A-Z]+=\w+|[UK]|ANY|ALL))+$")


def is_simulated(names: Iterable[str]) -> bool:
    return CACHE_ACCESSES in names


def metric_names(selection: Selection) -> list[str]:
    return [row.name for row in selection.database.metrics]


def recipes(names: list[str]) -> dict[Quantity, Weights]:
    """For the quantities that a run with these metrics has. A simulated run's own time says nothing."""
    found = _simulated(names) if is_simulated(names) else _counted(names)
    return {quantity: weights for quantity, weights in found.items() if weights}


def _simulated(names: list[str]) -> dict[Quantity, Weights]:
    metrics = {
        Quantity.OPERATIONS: work.FLOPS,
        Quantity.SINGLE_OPERATIONS: work.SINGLE_FLOPS,
        Quantity.ARITHMETIC_INSTRUCTIONS: work.FLOP_INSTRUCTIONS,
        Quantity.MOVED: work.BYTES,
        Quantity.FETCHED_INTO_L1: CACHE_FETCHED,
        Quantity.FETCHED: CACHE_LL_FETCHED,
    }
    return {quantity: {name: 1} for quantity, name in metrics.items() if name in names}


def _counted(names: list[str]) -> dict[Quantity, Weights]:
    spelled = {_DECORATION.sub("", name.upper().replace(".", ":")): name for name in names}

    def first(choices: Iterable[Iterable[str]], weight: float = 1) -> Weights:
        measured = ({spelled[one]: weight for one in choice if one in spelled} for choice in choices)
        return next(filter(None, measured), {})

    masks = {found[1]: name for plain, name in spelled.items() if (found := _INTEL.fullmatch(plain))}
    intel: Weights = {name: _INTEL_LANES[mask] for mask, name in masks.items() if mask in _INTEL_LANES}
    operations = first(_OPERATIONS) or intel
    return {
        Quantity.TIME: first([[CPUTIME], [REALTIME_ON_CPU], [REALTIME]]),
        Quantity.OPERATIONS: operations,
        Quantity.SINGLE_OPERATIONS: {
            name: weight for name, weight in operations.items() if re.search("_SINGLE|PAPI_SP_", name.upper())
        },
        Quantity.FETCHED_INTO_L1: first(_FIRST_MISSES, LINE_BYTES),
        Quantity.FETCHED: first(_LAST_MISSES, LINE_BYTES),
    }
