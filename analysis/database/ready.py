"""The derived metrics that have names already, and the counters that each needs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.counters import COUNTERS

SIMULATED = "CACHE"


class Ready(NamedTuple):
    name: str
    meaning: str
    ratios: tuple[tuple[str, str], ...]  # of two counters; the first that was measured is taken
    factor: str = ""
    is_share: bool = True
    is_shown: bool = True  # without being asked for


class Offer(NamedTuple):
    """A ready metric, in terms of one run's metrics."""

    ready: Ready
    above: str
    below: str

    @property
    def definition(self) -> str:
        return f"{self.ready.name} = {self.above} / {self.below}{self.ready.factor}"


def _share(name: str, meaning: str, *ratios: tuple[str, str]) -> Ready:
    return Ready(name, meaning, ratios)


def _rate(name: str, meaning: str, above: str, belows: Sequence[str], factor: str = "") -> Ready:
    return Ready(name, meaning, tuple((above, below) for below in belows), factor, is_share=False, is_shown=False)


_CLOCKS = ("CPUTIME", "REALTIME")
TABLE = (
    Ready("ipc", "instructions per cycle", (("instructions", "cycles"),), is_share=False),
    _share("miss_ratio", "simulated accesses that miss the cache", ("CACHE:MISSES", "CACHE:ACCESSES")),
    _share("utilisation", "fetched bytes that were used, in the simulation", ("CACHE:USED", "CACHE:FETCHED")),
    _share("l1_miss_ratio", "loads that miss the first-level cache", ("L1-dcache-load-misses", "L1-dcache-loads")),
    _share(
        "l2_miss_ratio",
        "accesses to the second-level cache that miss",
        ("PAPI_L2_TCM", "PAPI_L2_TCA"),
        ("PAPI_L2_DCM", "PAPI_L2_DCA"),
    ),
    _share(
        "llc_miss_ratio",
        "accesses to the last-level cache that miss",
        ("cache-misses", "cache-references"),
        ("LLC-load-misses", "LLC-loads"),
    ),
    _share(
        "tlb_miss_ratio",
        "loads that miss the data TLB",
        ("dTLB-load-misses", "dTLB-loads"),
        ("dTLB-load-misses", "L1-dcache-loads"),
    ),
    _share(
        "branch_miss_ratio",
        "branches that were mispredicted",
        ("branch-misses", "branches"),
        ("branch-load-misses", "branch-loads"),
        ("branch-misses", "PAPI_BR_CN"),
    ),
    _share("backend_stalls", "cycles spent waiting for memory or a unit", ("stalled-cycles-backend", "cycles")),
    _share("frontend_stalls", "cycles without instructions to issue", ("stalled-cycles-frontend", "cycles")),
    _rate("cpi", "cycles per instruction", "cycles", ["instructions"]),
    _rate("llc_mpki", "last-level misses per 1,000 instructions", "cache-misses", ["instructions"], " * 1000"),
    _rate("ghz", "billions of cycles a second, for each thread", "cycles", _CLOCKS, " / 1e9"),
    _rate(
        "gflops", "billions of floating-point operations a second, for each thread", "PAPI_FP_OPS", _CLOCKS, " / 1e9"
    ),
)

# libpfm4's names, which HPCToolkit uses too. Those of perf and PAPI are in COUNTERS.
_FROM_LIBPFM = {
    "cycles": ("PERF_COUNT_HW_CPU_CYCLES", "UNHALTED_CORE_CYCLES", "CPU_CLK_UNHALTED", "CPU_CYCLES"),
    "instructions": ("PERF_COUNT_HW_INSTRUCTIONS", "INSTRUCTION_RETIRED", "RETIRED_INSTRUCTIONS", "INST_RETIRED"),
    "cache-references": ("PERF_COUNT_HW_CACHE_REFERENCES", "LLC_REFERENCES"),
    "cache-misses": ("PERF_COUNT_HW_CACHE_MISSES", "LLC_MISSES"),
    "branches": ("PERF_COUNT_HW_BRANCH_INSTRUCTIONS", "BRANCH_INSTRUCTIONS_RETIRED"),
    "branch-misses": ("PERF_COUNT_HW_BRANCH_MISSES", "MISPREDICTED_BRANCH_RETIRED"),
    "stalled-cycles-frontend": ("PERF_COUNT_HW_STALLED_CYCLES_FRONTEND",),
    "stalled-cycles-backend": ("PERF_COUNT_HW_STALLED_CYCLES_BACKEND",),
}


def _measured_as(counter: str, metrics: Sequence[str]) -> str | None:
    same = [name for name, one in COUNTERS.items() if counter in COUNTERS and one.code == COUNTERS[counter].code]
    without_unit = {metric.rpartition("::")[2].upper(): metric for metric in metrics}
    names = (name.upper() for name in (counter, *same, *_FROM_LIBPFM.get(counter, ())))
    return next((without_unit[name] for name in names if name in without_unit), None)


def offers(metrics: Sequence[str]) -> list[Offer]:
    """Those whose counters are among a run's metrics. A measured metric keeps its name."""
    found = []
    for ready in _not_among(metrics):
        pairs = ((_measured_as(above, metrics), _measured_as(below, metrics)) for above, below in ready.ratios)
        found += [Offer(ready, above, below) for above, below in pairs if above and below][:1]
    return found


def named(name: str, metrics: Sequence[str]) -> Offer | None:
    """None unless it is a ready metric's name. It is an error if the counters are missing."""
    ready = next((one for one in _not_among(metrics) if one.name == name.strip().lower()), None)
    offer = next((offer for offer in offers(metrics) if offer.ready == ready), None)
    if ready and not offer:
        lacking = [counter for counter in ready.ratios[0] if not _measured_as(counter, metrics)]
        raise HpcscopeError(f"{ready.name} needs {' and '.join(lacking)}, which this run lacks; {_how_to_get(ready)}")
    return offer


def spelled_out(definitions: Sequence[str], metric: str | None, metrics: Sequence[str]) -> list[str]:
    """With a definition for each ready metric that is named, before its first use. The user's own take precedence."""
    taken = {text.partition("=")[0].strip().lower() for text in definitions if "=" in text}
    result = []
    for text in [*definitions, None]:
        used = metric or "" if text is None else text.rpartition("=")[2]
        words = re.findall(r"[\w:.]+", used) if text and "=" in text else [used]
        for word in words:
            if word.strip().lower() not in taken and (offer := named(word, metrics)):
                taken.add(offer.ready.name)
                result.append(offer.definition)
        if text is not None and ("=" in text or text.strip().lower() not in taken):
            result.append(text)
    return result


def refuse_as_cost(name: str, metrics: Sequence[str]) -> None:
    if offer := named(name, metrics):
        raise HpcscopeError(
            f"{name} is a ratio and does not add up, so only `pyprof top` takes it as --metric; "
            f"tree, callers and source take --derive {offer.ready.name}"
        )


def _not_among(metrics: Sequence[str]) -> list[Ready]:
    taken = {metric.lower() for metric in metrics}
    return [ready for ready in TABLE if ready.name not in taken]


def _how_to_get(ready: Ready) -> str:
    events = dict.fromkeys(counter.partition(":")[0] for counter in ready.ratios[0] if counter not in _CLOCKS)
    if all(event in COUNTERS or event == SIMULATED for event in events):
        return f"measure with `pyrun {' '.join(f'-e {event}' for event in events)}`"
    return "pyrun has no such event, so import a run of Score-P or HPCToolkit, or use --derive on events of `pyrun -L`"
