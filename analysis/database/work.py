"""Turns a simulated run's counts of instructions into operations and bytes.

This needs the binaries, so it happens while the database is built.
"""

from dataclasses import replace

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


class InstructionWork:
    """Remembers the instructions that it has read, since the processes of a run share most of them."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[NDArray[np.uint64], Amounts]] = {}  # by module: sorted addresses, and their work

    def added_to(self, process: Process) -> Process:
        executed = executed_instructions(process)
        if not len(executed.executions):
            return process
        work = np.zeros((len(executed.executions), len(METRICS)))
        for origin in np.unique(executed.origin).tolist():
            module, rows = process.origins[origin], executed.origin == origin
            assert isinstance(module, Module)
            work[rows] = self._work_at(module, executed.address[rows]) * executed.executions[rows, None]
        row, metric = np.nonzero(work)
        no_samples = np.zeros(len(row))
        added = Values(
            executed.thread[row], executed.context[row], len(process.metrics) + metric, work[row, metric], no_samples
        )
        return replace(process, metrics=[*process.metrics, *METRICS], values=Values.joined([process.values, added]))

    def _work_at(self, module: Module, addresses: NDArray[np.uint64]) -> Amounts:
        known, work = self._known.get(module.identity) or (addresses[:0], np.empty((0, len(METRICS))))
        if len(new := np.setdiff1d(addresses, known)):
            try:
                found = work_at(open_module(module), new)
            except UnusableBinaryError:
                found = np.zeros((len(new), len(METRICS)))  # the naming of its code says why
            known = np.append(known, new)
            order = known.argsort()
            known, work = self._known[module.identity] = known[order], np.concatenate([work, found])[order]
        return work[known.searchsorted(addresses)]
