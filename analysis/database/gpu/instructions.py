"""Continues call paths into the GPU: from a launch, through the kernel's calls, to each sampled instruction."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu import callgraph
from hpcscope.analysis.database.gpu.callgraph import NO_CALLER, Edge, Placement
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, members, sum_by
from hpcscope.runtime.gpu.model import GPU_CODE, GPU_KERNEL, INSTRUCTION_SAMPLES
from hpcscope.runtime.model import Contexts, Label, Process, Values
from hpcscope.runtime.traces import take
from hpcscope.structure.gpu.dumps import Dump

DumpFinder = Callable[[str], Dump | str]


class _Samples(NamedTuple):
    """The contexts that are samples of one binary's instructions, under one launch."""

    context: Ids
    address: Ids
    function: Ids  # an index into `Dump.functions`
    hits: Amounts


def with_gpu_contexts(process: Process, find_dump: DumpFinder) -> Process:
    """A sample whose binary is missing stays with its function, directly under the launch."""
    sampled = {
        index: origin
        for index, origin in enumerate(process.origins)
        if isinstance(origin, Label) and origin.kind == GPU_CODE
    }
    if not sampled:
        return process
    found = {file: find_dump(file) for file in sorted({label.file for label in sampled.values()})}
    dumps = {file: dump for file, dump in found.items() if isinstance(dump, Dump)}
    rebuilt = _Rebuilt(process)
    for file, dump in dumps.items():
        rebuilt.add_binary(dump, {index: label.name for index, label in sampled.items() if label.file == file})

    contexts, values = rebuilt.result()
    contexts.address[np.isin(contexts.origin, list(sampled))] = 0
    origins = [Label(one.name, GPU_KERNEL) if i in sampled else one for i, one in enumerate(process.origins)]
    return replace(
        process,
        origins=[*origins, *(dump.module for dump in dumps.values())],
        contexts=contexts,
        values=values,
        warnings=[*process.warnings, *(problem for problem in found.values() if isinstance(problem, str))],
    )


class _Rebuilt:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._old = Contexts._make(column.copy() for column in process.contexts)
        self._origin = len(process.origins) - 1
        self._contexts: list[Contexts] = []
        self._rows = len(self._old.parent)
        self._moves: list[tuple[Ids, Ids, Amounts]] = []  # from a context, to a context, a share
        values = process.values
        is_count = np.array([metric.name == INSTRUCTION_SAMPLES for metric in process.metrics], bool)[values.metric]
        self._count = sum_by(values.context[is_count], values.total[is_count], self._rows)

    def add_binary(self, dump: Dump, symbols: dict[int, str]) -> None:
        """`symbols` has those of its functions that were sampled, by origin."""
        self._origin += 1
        parent, origin, offset = self._process.contexts
        starts = np.array([function.start for function in dump.functions], np.int64)
        ends = np.array([function.end for function in dump.functions], np.int64)
        function = self._functions_of(dump, symbols)[origin]
        context = np.flatnonzero((function != NONE) & (parent != NONE) & (offset < 2**32))
        address = starts[function[context]] + offset[context].astype(np.int64)
        holder = np.searchsorted(starts, address, side="right") - 1
        inside = address < ends[holder]
        samples = _Samples(context[inside], address[inside], holder[inside], self._count[context[inside]])

        # A kernel's time and its samples are to meet in one frame.
        labels = enumerate(self._process.origins)
        kernels = {index: one.name for index, one in labels if isinstance(one, Label) and one.kind == GPU_KERNEL}
        kernel = self._functions_of(dump, kernels)[origin]
        launched = np.flatnonzero(kernel != NONE)
        self._old.origin[launched], self._old.address[launched] = self._origin, starts[kernel[launched]]
        kernels_of = defaultdict(list)
        for row in launched.tolist():
            kernels_of[int(parent[row])].append(int(kernel[row]))

        sites = _call_sites(dump, starts)
        for rows in members(group_rows(parent[samples.context])):
            launch, own = int(parent[samples.context[rows[0]]]), take(samples, rows)
            self._add_launch(launch, own, _place(dump, sites, own, kernels_of[launch]))

    def _functions_of(self, dump: Dump, symbols: dict[int, str]) -> Ids:
        """For each origin, the function of this binary that it names."""
        by_symbol = {function.symbol: index for index, function in enumerate(dump.functions)}
        functions = np.full(len(self._process.origins), NONE)
        functions[list(symbols)] = [by_symbol.get(symbol, NONE) for symbol in symbols.values()]
        return functions

    def _add(self, parent: int, addresses: Ids) -> Ids:
        rows = np.arange(self._rows, self._rows + len(addresses))
        self._rows += len(rows)
        self._contexts.append(
            Contexts(np.full(len(rows), parent), np.full(len(rows), self._origin), addresses.astype(np.uint64))
        )
        return rows

    def _add_launch(self, launch: int, samples: _Samples, placements: list[Placement]) -> None:
        rows_of = {int(samples.function[rows[0]]): rows for rows in members(group_rows(samples.function))}
        above: list[int] = []  # the context that each placement's instructions hang from
        for function, caller, site, share in placements:
            above.append(launch if caller == NO_CALLER else int(self._add(above[caller], np.array([site]))[0]))
            if (rows := rows_of.get(function)) is not None:
                added = self._add(above[-1], samples.address[rows])
                self._moves.append((samples.context[rows], added, np.full(len(rows), share)))

    def result(self) -> tuple[Contexts, Values]:
        contexts = Contexts._make(np.concatenate(column) for column in zip(self._old, *self._contexts, strict=True))
        if not self._moves:
            return contexts, self._process.values
        source, target, share = (np.concatenate(column) for column in zip(*self._moves, strict=True))
        order = np.argsort(source, kind="stable")
        values = self._process.values
        first, last = (np.searchsorted(source[order], values.context, side=side) for side in ("left", "right"))
        pieces = last - first
        row = np.repeat(np.arange(len(pieces)), pieces)
        move = order[np.arange(len(row)) + (first - np.cumsum(pieces) + pieces)[row]]
        # Rounding the running sum keeps the counts of samples whole, and their total as it was.
        samples = np.diff(np.cumsum(values.samples[row] * share[move]).round(), prepend=0).astype(np.uint64)
        moved = Values(values.thread[row], target[move], values.metric[row], values.total[row] * share[move], samples)
        return contexts, Values.joined([take(values, pieces == 0), moved])


class _CallSites(NamedTuple):
    """A binary's calls, without samples."""

    direct: callgraph.Graph
    indirect: callgraph.Graph  # through a register; the callee is NONE
    kernel_of: dict[int, int]  # for the kernels themselves, and for their own copies of functions, `$kernel$function`


def _call_sites(dump: Dump, starts: Ids) -> _CallSites:
    by_start: dict[int | None, int] = {start: index for index, start in enumerate(starts.tolist())}
    calls = [call for call in dump.structure.calls if call.callee is None or call.target in by_start]
    callers = np.searchsorted(starts, np.array([call.site for call in calls], np.int64), side="right") - 1
    edges = [
        Edge(caller, call.site, by_start.get(call.target, NONE), 0)
        for caller, call in zip(callers.tolist(), calls, strict=True)
    ]
    direct = callgraph.by_caller(edge for edge in edges if edge.callee != NONE)
    kernels = {function.symbol: index for index, function in enumerate(dump.functions) if function.is_kernel}
    owners = (function.symbol.removeprefix("$").partition("$")[0] for function in dump.functions)
    kernel_of = {index: kernels[owner] for index, owner in enumerate(owners) if owner in kernels}
    kernel_of |= {index: index for index in kernels.values()}
    return _CallSites(direct, callgraph.by_caller(edge for edge in edges if edge.callee == NONE), kernel_of)


def _place(dump: Dump, sites: _CallSites, samples: _Samples, launched: list[int]) -> list[Placement]:
    sampled = np.unique(samples.function).tolist()
    count_at: dict[int, float] = defaultdict(float)
    for address, count in zip(samples.address.tolist(), samples.hits.tolist(), strict=True):
        count_at[address] += count

    def calls_in(graph: callgraph.Graph, callers: list[int]) -> list[Edge]:
        return [edge._replace(samples=count_at[edge.site]) for caller in callers for edge in graph.get(caller, ())]

    roots = sorted({*launched, *(sites.kernel_of[function] for function in sampled if function in sites.kernel_of)})
    reached = callgraph.reachable(sites.direct, roots)
    strays = _outermost(sites.direct, sorted(set(sampled) - set(reached)))
    # What no direct call leads to was called through a register. Without a call graph, only the kernel is sure.
    ways_in = calls_in(sites.indirect, reached) or [Edge(root, dump.functions[root].start, NONE, 0) for root in roots]
    edges = calls_in(sites.direct, callgraph.reachable(sites.direct, [*roots, *strays]))
    edges += [way._replace(callee=stray) for stray in strays for way in ways_in]
    return callgraph.place(callgraph.by_caller(edges), roots or strays)


def _outermost(graph: callgraph.Graph, functions: list[int]) -> list[int]:
    """The fewest of these that lead to them all."""
    chosen, covered, wanted = [], set[int](), set(functions)
    for function in reversed(callgraph.reachable(graph, functions)):
        if function in wanted and function not in covered:
            chosen.append(function)
            covered.update(callgraph.reachable(graph, [function]))
    return chosen
