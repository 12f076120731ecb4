"""The names of counters: perf's, the PAPI presets that match one of them, raw codes, and libpfm4's."""

import ctypes
import re
from typing import NamedTuple

from hpcscope.runtime.perf import Attributes

HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4  # from linux/perf_event.h, as the numbers below are
LONGEST_NAME = 200  # as in shim/counters/counters.c

# A fixed period suits events that come in bursts, which the kernel's own rate control follows badly.
# A prime one does not fall into step with arrays.
FAULT_PERIOD = 61

# Taking a sample causes hardware events too. With shorter periods than these, the program would hardly advance.
LEAST_HARDWARE_PERIOD = 1000
LEAST_CYCLE_PERIOD = 100_000


class Counter(NamedTuple):
    code: tuple[int, ...]  # type, config, config1, config2
    description: str
    period: int = 0  # the default; 0 leaves it to the kernel to keep a frequency
    least_period: int = LEAST_HARDWARE_PERIOD
    counts_time: bool = False
    objection: str | None = None


def _hardware(config: int, description: str, least_period: int = LEAST_HARDWARE_PERIOD) -> Counter:
    return Counter((HARDWARE, config, 0, 0), description, least_period=least_period)


def _software(config: int, description: str, period: int = 1) -> Counter:
    return Counter((SOFTWARE, config, 0, 0), description, period, least_period=1)


def _cache_counters() -> dict[str, Counter]:
    caches = {
        "L1-dcache": (0, "the first-level data cache", ("load", "store", "prefetch")),
        "L1-icache": (1, "the first-level instruction cache", ("load",)),
        "LLC": (2, "the last-level cache", ("load", "store", "prefetch")),
        "dTLB": (3, "the data TLB", ("load", "store")),
        "iTLB": (4, "the instruction TLB", ("load",)),
        "branch": (5, "the branch predictor", ("load",)),
        "node": (6, "this node's memory", ("load", "store")),
    }
    counters = {}
    for cache, (number, title, operations) in caches.items():
        for operation_number, operation in enumerate(operations):
            plural = operation + ("es" if operation == "prefetch" else "s")
            config = number | operation_number << 8
            counters[f"{cache}-{plural}"] = Counter((CACHE, config, 0, 0), f"{plural} at {title}")
            counters[f"{cache}-{operation}-misses"] = Counter(
                (CACHE, config | 1 << 16, 0, 0), f"{plural} that miss {title}"
            )
    return counters


_IN_KERNEL = "it happens only inside the kernel, where a sample would cut the program's calls short"
COUNTERS = {
    "page-faults": _software(2, "page faults", FAULT_PERIOD),
    "minor-faults": _software(5, "page faults that needed no I/O", FAULT_PERIOD),
    "major-faults": _software(6, "page faults that waited for I/O"),
    "alignment-faults": _software(7, "misaligned accesses that the kernel mended"),
    "emulation-faults": _software(8, "instructions that the kernel emulated"),
    "task-clock": _software(1, "time in user mode, by perf's clock")._replace(counts_time=True),
    "cpu-clock": _software(0, "time in user mode, by perf's other clock")._replace(counts_time=True),
    "cpu-migrations": _software(4, "moves to another CPU")._replace(objection=_IN_KERNEL),
    "cycles": _hardware(0, "processor cycles", LEAST_CYCLE_PERIOD),
    "instructions": _hardware(1, "instructions completed", LEAST_CYCLE_PERIOD),
    "cache-references": _hardware(2, "accesses to the last-level cache"),
    "cache-misses": _hardware(3, "misses in the last-level cache"),
    "branches": _hardware(4, "branch instructions", LEAST_CYCLE_PERIOD // 10),
    "branch-misses": _hardware(5, "mispredicted branches"),
    "bus-cycles": _hardware(6, "bus cycles"),
    "stalled-cycles-frontend": _hardware(7, "cycles without instructions to issue", LEAST_CYCLE_PERIOD),
    "stalled-cycles-backend": _hardware(8, "cycles waiting for a resource", LEAST_CYCLE_PERIOD),
    "ref-cycles": _hardware(9, "cycles at the nominal frequency", LEAST_CYCLE_PERIOD),
    **_cache_counters(),
}

_OTHER_NAMES = {
    "faults": "page-faults",
    "cpu-cycles": "cycles",
    "branch-instructions": "branches",
    "PAPI_TOT_CYC": "cycles",
    "PAPI_REF_CYC": "ref-cycles",
    "PAPI_TOT_INS": "instructions",
    "PAPI_BR_INS": "branches",
    "PAPI_BR_MSP": "branch-misses",
    "PAPI_STL_ICY": "stalled-cycles-frontend",
    "PAPI_RES_STL": "stalled-cycles-backend",
    "PAPI_L1_DCA": "L1-dcache-loads",
    "PAPI_L1_DCR": "L1-dcache-loads",
    "PAPI_L1_DCW": "L1-dcache-stores",
    "PAPI_L1_DCM": "L1-dcache-load-misses",
    "PAPI_L1_LDM": "L1-dcache-load-misses",
    "PAPI_L1_STM": "L1-dcache-store-misses",
    "PAPI_L1_ICM": "L1-icache-load-misses",
    "PAPI_L3_TCA": "cache-references",
    "PAPI_L3_TCM": "cache-misses",
    "PAPI_L3_LDM": "LLC-load-misses",
    "PAPI_L3_STM": "LLC-store-misses",
    "PAPI_TLB_DM": "dTLB-load-misses",
    "PAPI_TLB_IM": "iTLB-load-misses",
}
COUNTERS |= {name: COUNTERS[same]._replace(description=f"the same as {same}") for name, same in _OTHER_NAMES.items()}


class _Encoding(ctypes.Structure):
    """libpfm4's pfm_perf_encode_arg_t."""

    _fields_ = (
        ("attributes", ctypes.POINTER(Attributes)),
        ("full_name", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("results", ctypes.c_int * 4),
    )


def load_libpfm() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL("libpfm.so.4")
    except OSError:
        return None
    return library if library.pfm_initialize() == 0 else None


def _from_libpfm(name: str) -> Counter | None:
    user_mode, for_perf_events = 8, 1
    library = load_libpfm()
    attributes = Attributes()
    encoding = _Encoding(ctypes.pointer(attributes), None, ctypes.sizeof(_Encoding))
    if not library or library.pfm_get_os_event_encoding(
        name.encode(), user_mode, for_perf_events, ctypes.byref(encoding)
    ):
        return None
    code = (attributes.type, attributes.config, attributes.config1, attributes.config2)
    unlisted = Counter(code, name, objection=None if attributes.type != SOFTWARE else _IN_KERNEL)
    return next((counter for counter in COUNTERS.values() if counter.code == code), unlisted)


def find(name: str) -> Counter | None:
    if name in COUNTERS:
        return COUNTERS[name]
    if re.fullmatch(r"r[0-9a-fA-F]{1,16}", name):
        return Counter((RAW, int(name[1:], 16), 0, 0), name)
    return _from_libpfm(name) if re.fullmatch(rf"[\w:.=-]{{1,{LONGEST_NAME}}}", name, re.ASCII) else None
