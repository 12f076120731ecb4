"""What ran on the GPUs, how busy they were, and what kept them idle. Times are nanoseconds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import spread, trees, views
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.schema import ContextKind, Operations, Tallies, Values, WarningRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.spread import Spread
from hpcscope.analysis.database.trees import NONE, Ids, Mask, group_rows, members, sum_by
from hpcscope.runtime.gpu.metrics import FAMILIES
from hpcscope.runtime.gpu.model import (
    COPY_KINDS,
    GPU_CALL,
    GPU_IDLE,
    HOST_KINDS,
    INSTRUCTION_SAMPLES,
    KERNEL_KINDS,
    MIGRATION_KINDS,
    Kind,
)
from hpcscope.runtime.model import Ending
from hpcscope.runtime.traces import take

STALL_PREFIX = f"{INSTRUCTION_SAMPLES}:STL_"
TRANSFER_KINDS = (*COPY_KINDS, *MIGRATION_KINDS)

_UNSEEN = {
    "nvidia": "the program did not start CUDA, or found no device",
    "amd": "the program made no HIP call, or loads HIP by dlsym",
    "opencl": "the program made no OpenCL call, or loads OpenCL by dlsym",
}


class Timing(NamedTuple):
    name: str
    calls: int
    total: float
    mean: float | None
    min: float | None
    max: float | None


class Kernel(NamedTuple):
    """The shape is the mean over the launches for which it is known."""

    timing: Timing
    latency: float | None
    blocks: float | None
    threads: float | None
    registers: float | None
    shared_bytes: float | None
    occupancy: float | None


class Transfer(NamedTuple):
    timing: Timing
    latency: float | None
    bytes: int
    bandwidth: float | None  # bytes a second


class Use(NamedTuple):
    """Of one GPU, by all the selected processes. Without a trace, only the sums are known."""

    node: str
    device: str
    name: str
    processes: int
    kernel_time: float
    copy_time: float
    streams: int | None = None
    span: float | None = None
    busy: float | None = None
    utilisation: float | None = None
    copy_overlap: float | None = None  # the time in which a copy and a kernel both ran
    kernel_overlap: float | None = None  # the time in which several kernels ran


class Stalls(NamedTuple):
    context: int  # a line
    samples: float
    by_reason: dict[str, float]


class Idleness(NamedTuple):
    path: list[str]
    idle: float


def is_gpu_metric(name: str) -> bool:
    return name.partition(":")[0] in (GPU_IDLE, INSTRUCTION_SAMPLES, *FAMILIES)


def requested(selection: Selection) -> list[dict[str, str]]:
    return [event for event in selection.database.manifest.run.events if event["name"].startswith("gpu=")]


def warnings(selection: Selection) -> list[WarningRow]:
    """Why there is no GPU data, where the shim has not said so itself."""
    database = selection.database
    if (
        database.devices
        or database.manifest.imported_from == "hpctoolkit"
        or any("no GPU work" in warning.text for warning in database.warnings)
    ):
        return []
    has_calls = any(is_gpu_metric(metric.name) for metric in database.metrics)
    has_ended = all(Ending(process.ending).by_itself for process in database.processes)
    with_calls = "the program launched nothing" if has_ended else "no record of any had arrived when it was last seen"
    found = []
    for event in requested(selection):
        vendor = event["name"].removeprefix("gpu=").partition(",")[0]
        guess = with_calls if has_calls else _UNSEEN.get(vendor, "none was seen")
        found.append(WarningRow(vendor, f"{event['name']} measured no GPU work: {event.get('objection') or guess}"))
    return found


def _ratio(amount: float, base: float) -> float | None:
    return amount / base if base else None


class GpuWork:
    """The selected threads' share."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._database = selection.database
        self._tallies = selection.rows_of(Tallies)

    def _by_name(self, kinds: Sequence[Kind]) -> Iterator[tuple[Timing, Tallies]]:
        """The largest total first."""
        contexts = self._database.contexts
        rows = np.flatnonzero(np.isin(self._tallies.kind, kinds))
        frame = trees.nearest(contexts.parent, contexts.kind == ContextKind.FUNCTION)[self._tallies.context[rows]]
        used, number = np.unique(contexts.function[frame], return_inverse=True)
        # As objects, since numpy would pad every name to the longest, and a template's can have thousands of letters.
        texts = np.array([self._database.functions[index].name for index in used.tolist()], object)
        names, name_of_used = np.unique(texts, return_inverse=True)
        name = name_of_used[number]
        groups = [(str(names[name[group[0]]]), take(self._tallies, rows[group])) for group in members(group_rows(name))]
        for text, tallies in sorted(groups, key=lambda group: -_sum(group[1].total_ns)):
            # An imported profile may have totals without extremes.
            total, timed = _sum(tallies.total_ns), (tallies.timed > 0) & tallies.longest_ns.any()
            extremes = (
                (float(tallies.shortest_ns[timed].min()), float(tallies.longest_ns.max()))
                if timed.any()
                else (None, None)
            )
            yield Timing(text, int(_sum(tallies.calls)), total, _ratio(total, _sum(tallies.timed)), *extremes), tallies

    def _latency(self, tallies: Tallies) -> float | None:
        launched = tallies.latency_ns > 0
        return _ratio(_sum(tallies.latency_ns), _sum(tallies.timed[launched]))

    def kernels(self) -> list[Kernel]:
        found = []
        for timing, tallies in self._by_name(KERNEL_KINDS):
            shared = tallies.static_shared_bytes + tallies.dynamic_shared_bytes
            shape = (
                _ratio(_sum(tallies.blocks), _sum(tallies.calls[tallies.blocks > 0])),
                _mean(tallies, tallies.block_threads, tallies.block_threads > 0),
                _mean(tallies, tallies.registers, tallies.registers > 0),
                _mean(tallies, shared, (tallies.block_threads > 0) | (shared > 0)),
                _mean(tallies, tallies.resident_warps / np.maximum(tallies.most_warps, 1), tallies.most_warps > 0),
            )
            found.append(Kernel(timing, self._latency(tallies), *shape))
        return found

    def kernel_spreads(self) -> list[tuple[str, Spread]]:
        """How each kernel's total time varies across ranks."""
        if not self._selection.has_several_ranks:
            return []
        return [
            (timing.name, spread.of_amounts(self._selection, 1, 0 * own.profile, own.profile, own.total_ns)[0])
            for timing, own in self._by_name(KERNEL_KINDS)
        ]

    def transfers(self) -> list[Transfer]:
        """Memsets too."""
        found = []
        for timing, tallies in self._by_name((*TRANSFER_KINDS, Kind.MEMSET)):
            timed_bytes = _sum(tallies.bytes * (tallies.timed / np.maximum(tallies.calls, 1)))
            bandwidth = _ratio(timed_bytes * 1e9, timing.total)
            found.append(Transfer(timing, self._latency(tallies), int(_sum(tallies.bytes)), bandwidth))
        return found

    def calls(self) -> list[Timing]:
        return [timing for timing, _ in self._by_name(HOST_KINDS)]

    @cached_property
    def uses(self) -> list[Use]:
        database, tallies = self._database, self._tallies
        same_gpu = defaultdict(list)
        for index in np.unique(tallies.device[tallies.device != NONE]).tolist():
            device = database.devices[index]
            same_gpu[database.processes[device.process].node, device.vendor, device.identity or device.number].append(
                index
            )
        if not same_gpu:
            return []
        operations = self._selection.rows_of(Operations)
        device_of = np.array([stream.device for stream in database.streams], np.int64)[operations.stream]
        operations_on, tallies_on = _finder(device_of), _finder(tallies.device)

        found = []
        for (node, vendor, _), indices in same_gpu.items():
            devices = [database.devices[index] for index in indices]
            rows = tallies_on(indices)
            kernel_ns = _sum(tallies.total_ns[rows[np.isin(tallies.kind[rows], KERNEL_KINDS)]])
            copy_ns = _sum(tallies.total_ns[rows[np.isin(tallies.kind[rows], TRANSFER_KINDS)]])
            processes = len({device.process for device in devices})
            use = Use(node, f"{vendor}:{devices[0].number}", devices[0].name, processes, kernel_ns, copy_ns)
            if all(device.end_ns > device.start_ns for device in devices):
                own = take(operations, operations_on(indices))
                # What a region launches may run after it.
                spans = [*map(database.watched, devices), (own.time_ns, own.time_ns + own.duration_ns)]
                use = _with_trace(use, own, Intervals.covered(*map(np.concatenate, zip(*spans, strict=True))).length)
            found.append(use)
        return found

    def stalls(self) -> list[Stalls]:
        """By line, with the most samples first."""
        names = [metric.name for metric in self._database.metrics]
        wanted = [index for index, name in enumerate(names) if name.startswith(INSTRUCTION_SAMPLES)]
        if not wanted:
            return []
        values, contexts = self._selection.rows_of(Values), self._database.contexts
        rows = np.flatnonzero(np.isin(values.metric, wanted))
        context = values.context[rows]
        line, first = group_rows(contexts.function[context], contexts.file[context], contexts.line[context])
        sums = sum_by(line * len(names) + values.metric[rows], values.value[rows], len(first) * len(names))
        reasons = [index for index in wanted if names[index].startswith(STALL_PREFIX) and names[index][-4:] != "_ANY"]
        # HPCToolkit counts the instructions that were issued only in the total.
        totals = [index for index in wanted if names[index] == INSTRUCTION_SAMPLES]
        found = [
            Stalls(
                place,
                max(sum(row[index] for index in metrics) for metrics in (reasons, totals)),
                {names[i].removeprefix(STALL_PREFIX): row[i] for i in reasons if row[i]},
            )
            for place, row in zip(context[first].tolist(), sums.reshape(-1, len(names)).tolist(), strict=True)
        ]
        return sorted(found, key=lambda stalls: -stalls.samples)

    def idleness(self) -> list[Idleness]:
        """By call path, with the largest first. A path ends at a call of the GPU's API."""
        if not self._selection.total_of(GPU_IDLE):
            return []
        tree, functions = views.top_down(self._selection.with_metric(GPU_IDLE)), self._database.functions
        calls = {row.name for row in functions if row.kind == GPU_CALL}
        nodes = tree.parent, self._database.contexts.function[tree.costs.context], tree.costs.exclusive
        paths: list[tuple[str, ...]] = []
        idle: dict[tuple[str, ...], float] = defaultdict(float)
        for parent, function, own in zip(*(column.tolist() for column in nodes), strict=True):
            above = paths[parent] if parent != NONE else ()
            paths.append(above if above and above[-1] in calls else (*above, functions[function].name))
            if own:
                idle[paths[-1]] += own
        return [Idleness(list(path), idle[path]) for path in sorted(idle, key=lambda path: -idle[path])]


def _finder(column: Ids) -> Callable[[list[int]], Ids]:
    """Finds the rows that have some values, without a pass over all rows each time."""
    order = np.argsort(column, kind="stable")
    ordered = column[order]
    return lambda values: np.concatenate([order[slice(*ordered.searchsorted([one, one + 1]))] for one in values])


def _sum(column: Ids | trees.Amounts) -> float:
    return float(column.sum(dtype=np.float64))


def _mean(tallies: Tallies, amounts: Ids | trees.Amounts, known: Mask) -> float | None:
    return _ratio(_sum(amounts[known] * tallies.calls[known].astype(np.float64)), _sum(tallies.calls[known]))


def _with_trace(use: Use, operations: Operations, span_ns: int) -> Use:
    start, end = operations.time_ns, operations.time_ns + operations.duration_ns
    is_kernel, is_copy = np.isin(operations.kind, KERNEL_KINDS), np.isin(operations.kind, TRANSFER_KINDS)

    def covered(rows: Mask, times: int = 1) -> int:
        return Intervals.covered(start[rows], end[rows], times=times).length

    busy = Intervals.covered(start, end).length
    return use._replace(
        streams=len(np.unique(operations.stream)),
        span=span_ns,
        busy=busy,
        utilisation=_ratio(busy, span_ns),
        copy_overlap=covered(is_kernel) + covered(is_copy) - covered(is_kernel | is_copy),
        kernel_overlap=covered(is_kernel, times=2),
    )
