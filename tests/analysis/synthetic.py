"""Databases built from invented processes, for arithmetic that real samples cannot pin down."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.build import build_database
from hpcscope.analysis.database.manifest import Origin
from hpcscope.analysis.database.reader import Database
from hpcscope.runtime import model
from hpcscope.runtime.measurement import Manifest
from hpcscope.structure.model import Located, ScopeKind, Scopes, Structure

START_NS = 4_000_000_000 * 10**9  # so late that no source has changed since
MODULE = model.Module("/opt/example/app", "ab" * 20)
CPUTIME = model.Metric("CPUTIME", "nanoseconds", "CPU time", sampled=True)
MILLISECOND = 10**6


class Frame(NamedTuple):
    function: str
    line: int = 1


class Sample(NamedTuple):
    """Each entry of a stack is a placeholder's name, or an address: a function and the frames inlined into it."""

    stack: tuple[str | tuple[Frame, ...], ...]
    amount: int = MILLISECOND
    thread: int = 0
    metric: model.Metric = CPUTIME
    count: int = 1


@dataclass
class Process:
    samples: list[Sample]
    rank: int | None = None
    ending: model.Ending = model.Ending.EXITED
    warnings: list[str] = field(default_factory=list)
    dropped: int = 0


def calls(*names):
    """A stack without inlining."""
    return tuple(name if name.startswith("<") else (Frame(name),) for name in names)


def make_database(directory, processes, *, keep_recursion=False, file="/opt/example/app.c", command=("./app",)):
    sites = sorted({site for process in processes for sample in process.samples for site in sample.stack}, key=repr)
    code = [site for site in sites if not isinstance(site, str)]
    labels = [site for site in sites if isinstance(site, str)]
    run = Manifest("0", list(command), "/opt/example", [], True, keep_recursion, {"name": "node"}, "2096-10-02", {})
    directory = Path(directory)
    directory.mkdir()
    build_database(
        directory,
        run,
        (_process(number, process, code, labels) for number, process in enumerate(processes)),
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
        scopes=Scopes(*np.array(scopes, np.int32).reshape(-1, 7).T),
        starts=np.arange(len(code), dtype=np.uint64),
        spans=Located(*np.array(spans, np.int32).reshape(-1, 3).T),
        has_lines=True,
    )


def _process(number, process, code, labels):
    """Every sample gets a path of its own, so that all sharing is left to the merge."""
    places = {site: (0, address) for address, site in enumerate(code)}
    places |= {label: (origin, 0) for origin, label in enumerate(labels, 1)}
    metrics = list(dict.fromkeys(sample.metric for sample in process.samples))
    contexts, values = [], []
    for sample in process.samples:
        for depth, site in enumerate(sample.stack):
            contexts.append((len(contexts) - 1 if depth else model.NO_PARENT, *places[site]))
        values.append((sample.thread, len(contexts) - 1, metrics.index(sample.metric), sample.amount, sample.count))
    parent, origin, address = np.array(contexts, np.int64).reshape(-1, 3).T
    thread, context, metric, total, count = np.array(values, np.int64).reshape(-1, 5).T
    indices = sorted({0, *thread.tolist()})
    end_ns = START_NS + 10**9

    def trace():
        for index in indices:
            rows = np.flatnonzero(thread == index)
            yield model.TracePiece(index, START_NS + rows, context[rows])

    return model.Process(
        path=Path(f"process-{number}"),
        host="node",
        pid=100 + number,
        parent_pid=1,
        rank=process.rank,
        commands=[["./app"]],
        start_ns=START_NS,
        end_ns=end_ns,
        ending=process.ending,
        exit_status=0,
        threads=[
            model.Thread(index, index, "app", START_NS, end_ns, True, None, end_ns, 1000, process.dropped, 0)
            for index in indices
        ],
        origins=[MODULE, *map(model.Label, labels)],
        metrics=metrics,
        contexts=model.Contexts(parent, origin, address.astype(np.uint64)),
        values=model.Values(thread, context, metric, total.astype(np.uint64), count.astype(np.uint64)),
        warnings=process.warnings,
        trace=trace,
    )
