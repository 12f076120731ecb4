"""Measures this machine's peaks with the library of analysis/native/peaks."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from hpcscope._native import library_path
from hpcscope._native.peaks_ffi import ffi
from hpcscope.analysis.diagnosis.roofline.peaks import MEMORY, Peaks, Roofs
from hpcscope.errors import HpcscopeError

ROUNDS = 5
SECONDS_OF_A_LOOP = 0.008
SMALLEST_SET_BYTES = 8 << 10
UNKNOWN_LAST_CACHE_BYTES = 64 << 20
BEYOND = 4  # how many times a cache's size it takes to get little from that cache
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


class Cache(NamedTuple):
    level: int
    bytes: int
    copies: int  # among the CPUs that this process may use


@cache
def _library() -> Any:
    return ffi.dlopen(library_path("libhpcscope_peaks"))


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0))


def unmeasured() -> Peaks:
    """This machine, without any roofs."""
    host, found = os.uname(), _library().hs_peak_processor()
    instructions = ffi.string(found.name).decode()
    return Peaks(host.nodename, host.machine, _processor(), instructions, found.vector_bits, bool(found.fuses), [])


def _processor() -> str:
    try:
        with open("/proc/cpuinfo", errors="replace") as file:
            names = (line.partition(":")[2].strip() for line in file if line.startswith(("model name", "CPU part")))
            return next(names, "")
    except OSError:
        return ""


def _caches() -> list[Cache]:
    sizes: dict[int, int] = {}
    sharers: dict[int, set[str]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        for folder in Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*"):
            try:
                kind, level, size, cpus = (
                    (folder / name).read_text().strip() for name in ("type", "level", "size", "shared_cpu_list")
                )
                if kind != "Instruction":
                    sizes.setdefault(int(level), int(size[:-1]) * _UNITS[size[-1:]])
                    sharers.setdefault(int(level), set()).add(cpus)
            except (OSError, ValueError, KeyError):
                continue
    return [Cache(level, sizes[level], len(sharers[level])) for level in sorted(sizes)]


def working_sets(caches: list[Cache], threads: int) -> dict[str, int]:
    """For each level, how many bytes a thread must go through for that level to be the one that serves it."""
    sets, inner = {"L1": SMALLEST_SET_BYTES}, 0
    for level, size, copies in caches:
        share = size // math.ceil(threads / copies)
        # A share that is hardly larger than the cache before it cannot be measured apart.
        if share >= 2 * inner:
            wanted = min((share + inner) // 2, BEYOND * inner) if inner else share // 2
            sets[f"L{level}"] = max(wanted, SMALLEST_SET_BYTES)
        # The outer caches may hold only what the inner ones have evicted.
        inner += share
    return sets | {MEMORY: BEYOND * (inner if caches[1:] else max(inner, UNKNOWN_LAST_CACHE_BYTES // threads))}


def measure(threads: int) -> Roofs:
    """Rates are by CPU time and the best of several rounds, so other work on the machine matters little."""
    library = _library()
    sets = working_sets(_caches(), threads)
    sets[MEMORY] = max(min(sets[MEMORY], psutil.virtual_memory().available // 2 // threads), SMALLEST_SET_BYTES)
    loops = [(library.HS_PEAK_VECTOR, 0), (library.HS_PEAK_SCALAR, 0)]
    loops += [(loop, size) for size in sets.values() for loop in (library.HS_PEAK_READ, library.HS_PEAK_TRIAD)]
    together = threading.Barrier(threads)

    def run() -> list[float]:
        try:
            # Each thread writes its own memory first, which puts that on its own NUMA node.
            memory = ffi.from_buffer(np.ones(max(sets.values()), np.uint8))
            rates = []
            for loop, size in loops * ROUNDS:
                together.wait()
                rates.append(library.hs_peak_rate(loop, memory, size, SECONDS_OF_A_LOOP))
        except BaseException:
            together.abort()
            raise
        return rates

    with ThreadPoolExecutor(threads) as pool:
        try:
            runs = [pool.submit(run) for _ in range(threads)]
            rates = np.array([one.result() for one in runs])
        except (MemoryError, RuntimeError):
            raise HpcscopeError(
                "too little memory or too few threads are allowed to measure this machine's peaks; "
                "raise the limits, or name a file with --peaks"
            ) from None
        finally:
            together.abort()
    (vector, scalar), *levels = rates.mean(axis=0).reshape(ROUNDS, -1, 2).max(axis=0).tolist()
    return Roofs(threads, vector, scalar, dict(zip(sets, map(max, levels), strict=True)))
