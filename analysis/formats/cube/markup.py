"""Writes anchor.xml. Cube's parser is not a general one: it wants the tags in this order, and none self-closed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from xml.sax.saxutils import escape

import numpy as np

from hpcscope import __version__
from hpcscope.analysis.database.schema import NANOSECONDS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, depths
from hpcscope.analysis.formats.calltree import CallTree, distinct, first_spare_rank, program_name
from hpcscope.errors import printable
from hpcscope.runtime.model import REGION
from hpcscope.runtime.mpi.model import MPI_CALL

# Attributes by which an import knows one of our exports.
CLOCK = "hpcscope::time"  # the metric that `time` is
ELAPSED = "hpcscope::elapsed_ns"  # of a process

TIME, VISITS, HITS = "time", "visits", "hits"
ARTIFICIAL = "artificial"
UNITS = {NANOSECONDS: "sec", "bytes": "bytes", "count": "occ"}
PARADIGMS = {MPI_CALL: "mpi", REGION: "user"}

System = dict[str, dict[int, list[int]]]


def system_tree(selection: Selection) -> System:
    """The chosen profiles, by host and process."""
    system: System = defaultdict(lambda: defaultdict(list))
    for profile, row in zip(np.flatnonzero(selection.is_chosen).tolist(), selection.profiles, strict=True):
        system[row.node][row.process].append(profile)
    return system


def anchor_lines(selection: Selection, tree: CallTree, metrics: list[int], system: System) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4">\n'
    yield _attribute("Creator", f"hpcscope {__version__}")
    yield _attribute("CUBE_CT_AGGR", "SUM")
    yield _attribute(CLOCK, tree.metrics[0].name)
    yield "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>\n"
    yield from _metrics(tree, metrics)
    yield "</metrics>\n<program>\n"
    yield from _program(selection, tree)
    yield "</program>\n<system>\n"
    yield from _system(selection, system)
    yield "<topologies>\n</topologies>\n</system>\n</cube>\n"


def _text(text: object) -> str:
    return escape(printable(str(text)), {'"': "&quot;"})


def _attribute(key: str, value: object) -> str:
    return f'<attr key="{key}" value="{_text(value)}"/>\n'


def _fields(**fields: object) -> str:
    return "".join(f"<{tag.rstrip('_')}>{_text(text)}</{tag.rstrip('_')}>\n" for tag, text in fields.items())


def _metrics(tree: CallTree, metrics: list[int]) -> Iterator[str]:
    clock = tree.metrics[0]
    told = {number: (row.name, row.name, UNITS[row.unit], row.description) for number, row in enumerate(tree.metrics)}
    told[0] = TIME, f"Time ({clock.name})", UNITS[NANOSECONDS], clock.description
    told[tree.visits] = VISITS, "Visits", "occ", "calls, where they were counted"
    told[tree.samples] = HITS, "Hits", "occ", f"samples of {clock.name}"
    names = distinct([told[metric][0] for metric in metrics])
    for number, (metric, name) in enumerate(zip(metrics, names, strict=True)):
        _, title, unit, description = told[metric]
        kind = "UINT64" if metric >= tree.visits else "DOUBLE"
        fields = _fields(disp_name=title, uniq_name=name, dtype=kind, uom=unit, url="", descr=description)
        yield f'<metric id="{number}" type="EXCLUSIVE">\n{fields}</metric>\n'


def _program(selection: Selection, tree: CallTree) -> Iterator[str]:
    database = selection.database
    functions, region_of_node = np.unique(tree.function, return_inverse=True)
    for number, function in enumerate(functions.tolist()):
        name, file, line, paradigm, role = program_name(selection), "", 0, "measurement", ARTIFICIAL
        if function != NONE:
            row = database.functions[function]
            name, line, paradigm, role = row.name, row.line, PARADIGMS.get(row.kind, "sampling"), "function"
            file = "" if row.file == NONE else database.files[row.file].path
        fields = _fields(name=name, mangled_name=name, paradigm=paradigm, role=role, url="", descr="")
        yield f'<region id="{number}" mod="{_text(file)}" begin="{line or -1}" end="-1">\n{fields}</region>\n'
    depth = depths(tree.parent)
    closed = depth + 1 - np.append(depth[1:], 0)
    for node, (region, ends) in enumerate(zip(region_of_node.tolist(), closed.tolist(), strict=True)):
        yield f'<cnode id="{node}" calleeId="{region}">\n' + "</cnode>\n" * ends


def _system(selection: Selection, system: System) -> Iterator[str]:
    database = selection.database
    spare = count(first_spare_rank(database))
    yield f'<systemtreenode Id="0">\n{_fields(name="machine", class_="machine")}'
    groups = locations = 0
    for number, (host, processes) in enumerate(system.items(), 1):
        yield f'<systemtreenode Id="{number}">\n{_fields(name=f"node {host}", class_="node")}'
        for process, profiles in processes.items():
            row = database.processes[process]
            name, rank = f"MPI Rank {row.rank}", row.rank
            if row.rank is None:
                name, rank = f"Process {row.pid}", next(spare)
            yield f'<locationgroup Id="{groups}">\n{_fields(name=name, rank=rank, type="process")}'
            yield _attribute(ELAPSED, int(database.process_ns[process]))
            for thread in (database.profiles[profile] for profile in profiles):
                fields = _fields(name=thread.name or f"Thread {thread.thread}", rank=thread.thread, type="thread")
                yield f'<location Id="{locations}">\n{fields}</location>\n'
                locations += 1
            yield "</locationgroup>\n"
            groups += 1
        yield "</systemtreenode>\n"
    yield "</systemtreenode>\n"
