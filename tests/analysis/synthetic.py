"""Databases built from invented processes, for arithmetic that real samples cannot pin down."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.build import build_database
from hpcscope.analysis.database.manifest import Origin
from hpcscope.analysis.database.merge import merge_share
from hpcscope.analysis.database.reader import Database
from hpcscope.runtime import model
from hpcscope.runtime.gpu import model as gpu
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.mpi.model import MPI_CALL, Bin, Bins, Messages, MpiWork
from hpcscope.runtime.mpi.reader import METRICS as MPI_METRICS
from hpcscope.runtime.mpi.reader import bin_values
from hpcscope.structure.model import Located, ScopeKind, Scopes, Structure

START_NS = 4_000_000_000 * 10**9  # so late that no source has changed since
MODULE = model.Module("/opt/example/app", "ab" * 20)
CPUTIME = model.Metric("CPUTIME", "nanoseconds", "CPU time", sampled=True)
REALTIME = model.Metric(model.REALTIME, "nanoseconds", "wall-clock time", sampled=True)
ON_CPU = model.Metric(model.REALTIME_ON_CPU, "nanoseconds", "running", sampled=False)
OFF_CPU = model.Metric(model.REALTIME_OFF_CPU, "nanoseconds", "waiting", sampled=False)
OMP_TIME = model.Metric("OMP:TIME", "nanoseconds", "inside parallel regions", sampled=False)
OMP_IDLE = model.Metric("OMP:IDLE", "nanoseconds", "waiting inside parallel regions", sampled=False)
MILLISECOND = 10**6
SECOND = 10**9


class Frame(NamedTuple):
    function: str
    line: int = 1


class Sample(NamedTuple):
    """Each entry of a stack is a label's name, or an address: a function and the frames inlined into it."""

    stack: tuple[str | tuple[Frame, ...], ...]
    amount: int = MILLISECOND
    thread: int = 0
    metric: model.Metric = CPUTIME
    count: int = 1


class Sighting(NamedTuple):
    stack: tuple[str | tuple[Frame, ...], ...]
    age_ns: int = MILLISECOND
    in_call: bool = False


class Sum(NamedTuple):
    """Of kernels, MPI calls or messages. Those to a partner have no stack."""

    stack: tuple[str | tuple[Frame, ...], ...]
    total: int
    kind: Bin = Bin.CALLS
    key: int = 0
    calls: int = 1
    thread: int = 0


@dataclass
class Process:
    samples: list[Sample]
    rank: int | None = None
    ending: model.Ending = model.Ending.EXITED
    warnings: list[str] = field(default_factory=list)
    dropped: int = 0
    overhead_ns: int = 1000
    host: str = "node"
    last_seen: dict[int, Sighting] = field(default_factory=dict)  # by thread
    mpi: list[Sum] = field(default_factory=list)
    kernels: list[Sum] = field(default_factory=list)
    elapsed_ns: int = 60 * SECOND


def calls(*names):
    """A stack without inlining."""
    return tuple(name if name.startswith(("<", "MPI_")) else (Frame(name),) for name in names)


def wall_time(stack, on_cpu=0, off_cpu=0, count=1, thread=0):
    return [
        Sample(stack, on_cpu + off_cpu, thread, REALTIME, count),
        Sample(stack, on_cpu, thread, ON_CPU, 0),
        Sample(stack, off_cpu, thread, OFF_CPU, 0),
    ]


def make_database(
    directory, processes, *, keep_recursion=False, file="/opt/example/app.c", command=("./app",), events=None, **part
):
    """`events` gives each one's period, and `part` is the manifest's account of a partial run."""
    stacks = [
        each.stack
        for process in processes
        for each in (*process.samples, *process.mpi, *process.kernels, *process.last_seen.values())
    ]
    sites = sorted({site for stack in stacks for site in stack}, key=repr)
    code = [site for site in sites if not isinstance(site, str)]
    labels = [site for site in sites if isinstance(site, str)]
    asked = [{"name": name, "period": period} for name, period in (events or {}).items()]
    host = {"name": "node"}
    run = Manifest("0", list(command), "/opt/example", asked, True, keep_recursion, host, "2096-10-02", {}, **part)
    directory = Path(directory)
    directory.mkdir()
    build_database(
        directory,
        run,
        lambda folder: [merge_share((_process(*one, code, labels) for one in enumerate(processes)), folder)],
        lambda wanted: {MODULE.identity: _structure(code, file)},
        lambda built: Origin("run", "", "", [], []),
    )
    return Database(directory)


def _structure(code, file):
    names = sorted({frame.function for site in code for frame in site})
    name_ids = {name: number for number, name in enumerate(names)}
    scopes, spans = [], []
    for site in code:
        for depth, frame in enumerate(site):
            parent, kind = (len(scopes) - 1, ScopeKind.INLINED) if depth else (-1, ScopeKind.FUNCTION)
            call = (0, site[depth - 1].line) if depth else (-1, 0)
            scopes.append((parent, kind, name_ids[frame.function], 0, 1, *call))
        spans.append((len(scopes) - 1, 0, site[-1].line))
    return Structure(
        names=names,
        files=[str(file)],
        scopes=Scopes(*np.array(scopes, np.int32).reshape(-1, 7).T, np.zeros(len(scopes), np.int32)),
        starts=np.arange(len(code), dtype=np.uint64),
        spans=Located(*np.array(spans, np.int32).reshape(-1, 3).T),
        has_lines=True,
    )


def _no_rows(table):
    return table._make(np.empty((len(table._fields), 0), np.int64))


def _gpu_work(rows):
    """The columns that the rows lack are 0."""
    tallies = gpu.Tallies._make(np.pad(rows, ((0, 0), (0, len(gpu.Tallies._fields) - len(rows[0])))).T)
    trace = gpu.GpuTrace(_no_rows(gpu.Links), _no_rows(gpu.Operations))
    return gpu.GpuWork([gpu.Device("nvidia", 0)], tallies, lambda: trace)


def _process(number, process, code, labels):
    """Every sample gets a path of its own, so that all sharing is left to the merge."""
    places = {site: (0, address) for address, site in enumerate(code)}
    places |= {label: (origin, 0) for origin, label in enumerate(labels, 1)}
    metrics = list(dict.fromkeys(sample.metric for sample in process.samples))
    contexts, values = [], []

    def add_path(stack):
        for depth, site in enumerate(stack):
            contexts.append((len(contexts) - 1 if depth else model.NO_PARENT, *places[site]))
        return len(contexts) - 1 if stack else -1

    for sample in process.samples:
        leaf = add_path(sample.stack)
        values.append((sample.thread, leaf, metrics.index(sample.metric), sample.amount, sample.count))
    seen_at = {index: add_path(sighting.stack) for index, sighting in process.last_seen.items()}
    rows = [(one.thread, add_path(one.stack), one.kind, one.key, one.calls, one.total) for one in process.mpi]
    bins = Bins._make(np.array(rows, np.int64).reshape(-1, 6).T)
    launches = [
        (one.thread, add_path(one.stack), gpu.Kind.KERNEL, 0, 1, 1, *[one.total] * 3) for one in process.kernels
    ]
    parent, origin, address = np.array(contexts, np.int64).reshape(-1, 3).T
    thread, context, metric, total, count = np.array(values, np.int64).reshape(-1, 5).T
    indices = sorted({0, *thread.tolist(), *bins.thread.tolist(), *seen_at})
    sampled = model.Values(thread, context, metric, total.astype(np.uint64), count.astype(np.uint64))
    end_ns = START_NS + process.elapsed_ns

    def thread_of(index):
        ended, losses = process.ending.by_itself, (process.overhead_ns, process.dropped, 0)
        unseen = model.Thread(index, index, "app", START_NS, end_ns, ended, None, START_NS, *losses)
        if not (sighting := process.last_seen.get(index)):
            return unseen
        if sighting.in_call:
            return replace(unseen, call_context=seen_at[index], call_start_ns=end_ns - sighting.age_ns)
        return replace(unseen, last_context=seen_at[index], last_ns=end_ns - sighting.age_ns)

    def trace():
        for index in indices:
            rows = np.flatnonzero(thread == index)
            yield model.TracePiece(index, START_NS + rows, context[rows])

    return model.Process(
        path=Path(f"process-{number}"),
        host=process.host,
        pid=100 + number,
        parent_pid=1,
        rank=process.rank,
        commands=[["./app"]],
        start_ns=START_NS,
        end_ns=end_ns,
        ending=process.ending,
        exit_status=0,
        threads=[thread_of(index) for index in indices],
        origins=[MODULE, *(model.Label(name, MPI_CALL) if name[0] != "<" else model.Label(name) for name in labels)],
        metrics=metrics + MPI_METRICS * bool(rows),
        contexts=model.Contexts(parent, origin, address.astype(np.uint64)),
        values=model.Values.joined([sampled, bin_values(bins, len(metrics))]),
        warnings=process.warnings,
        trace=trace,
        gpu=_gpu_work(launches) if launches else None,
        mpi=MpiWork(bins, [], lambda: _no_rows(Messages)) if rows else None,
    )
