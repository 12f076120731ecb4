"""Turns a simulated run's counts of instructions into operations and bytes.

This needs the binaries, so it happens while the database is built.
"""

import contextlib
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.trees import Amounts
from hpcscope.runtime.cache.reader import executed_instructions
from hpcscope.runtime.model import Metric, Module, Process, Values
from hpcscope.structure.elf import UnusableBinaryError
from hpcscope.structure.measured import open_module
from hpcscope.structure.work import work_at

FLOPS = "CACHE:FLOPS"
SINGLE_FLOPS = "CACHE:FLOPS:SINGLE"
FLOP_INSTRUCTIONS = "CACHE:FLOPS:INSTRUCTIONS"
BYTES = "CACHE:BYTES"

# In the order of the fields of `Work`.
METRICS = (
    Metric(FLOPS, "count", "floating-point operations (simulated)", sampled=False),
    Metric(SINGLE_FLOPS, "count", "operations in less than double precision (simulated)", sampled=False),
    Metric(FLOP_INSTRUCTIONS, "count", "instructions with floating-point operations (simulated)", sampled=False),
    Metric(BYTES, "bytes", "loaded and stored by instructions (simulated)", sampled=False),
)


@dataclass
class _Known:
    addresses: NDArray[np.uint64]  # sorted
    work: Amounts


@lru_cache(maxsize=256)
def _known_of(_identity: str) -> _Known:
    """The instructions of a module that have been read. The processes of a run share most of them."""
    return _Known(np.empty(0, np.uint64), np.empty((0, len(METRICS))))


def _work_at(module: Module, addresses: NDArray[np.uint64]) -> Amounts:
    known = _known_of(module.identity)
    if len(new := np.setdiff1d(addresses, known.addresses)):
        work = np.concatenate([known.work, work_at(open_module(module), new)])
        known.addresses, order = np.unique(np.append(known.addresses, new), return_index=True)
        known.work = work[order]
    return known.work[known.addresses.searchsorted(addresses)]


def with_work(process: Process) -> Process:
    thread, context, origin, address, executions = executed_instructions(process)
    work = np.zeros((len(executions), len(METRICS)))
    for index, module in enumerate(process.origins):
        if isinstance(module, Module) and (rows := origin == index).any():
            # The naming of its code says what is wrong with it.
            with contextlib.suppress(UnusableBinaryError):
                work[rows] = _work_at(module, address[rows]) * executions[rows, None]
    row, metric = np.nonzero(work)
    added = Values(thread[row], context[row], len(process.metrics) + metric, work[row, metric], np.zeros(len(row)))
    return replace(process, metrics=[*process.metrics, *METRICS], values=Values.joined([process.values, added]))
