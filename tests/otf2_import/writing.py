"""Writes small traces as Score-P does, and reads the databases that they become. Times are microseconds."""

import contextlib
from types import SimpleNamespace

import otf2
import pyarrow.parquet as pq
from otf2 import GroupType, LocationType, Paradigm, RegionRole

from support.commands import pyprof_json

ROLES = {
    "!$omp parallel": RegionRole.PARALLEL,
    "!$omp barrier": RegionRole.BARRIER,
    "!$omp implicit barrier": RegionRole.IMPLICIT_BARRIER,
    "!$omp taskwait": RegionRole.TASK_WAIT,
    "!$omp task": RegionRole.TASK,
    "COMPUTE IDLE": RegionRole.ARTIFICIAL,
}
PARADIGMS = {"MPI_": Paradigm.MPI, "!$omp": Paradigm.OPENMP, "cu": Paradigm.CUDA, "cl": Paradigm.OPENCL}


class Line:
    """One location. Any other method is that of the package's writer."""

    def __init__(self, trace, location):
        self.trace, self.location = trace, location
        self.writer = trace.archive.event_writer_from_location(location)

    def __getattr__(self, name):
        return getattr(self.writer, name)

    @contextlib.contextmanager
    def inside(self, name, start, end, entering=None, leaving=None):
        region = self.trace.region(name)
        self.writer.enter(start, region, attributes=entering)
        yield
        self.writer.leave(end, region, attributes=leaving)

    def visit(self, name, start, end, *events, **attributes):
        """Each event is the name of a method and its arguments, and happens at the start."""
        with self.inside(name, start, end, **attributes):
            for method, *arguments in events:
                getattr(self.writer, method)(start, *arguments)


class Trace:
    def __init__(self, archive, ranks):
        self.archive, self.define = archive, archive.definitions
        self.node = self.define.system_tree_node("node1")
        self.processes = [
            self.define.location_group(f"process {number}", system_tree_parent=self.node)
            for number in range(ranks or 1)
        ]
        # The locations' numbers do not follow the ranks.
        self.mains = [self.line("Master thread", rank) for rank in reversed(range(ranks or 1))][::-1]
        self.main = self.mains[0]
        self.regions = {}
        if ranks:
            self.everyone(Paradigm.MPI, self.mains)
            self.world = self.communicator("MPI_COMM_WORLD", self.mains)

    def line(self, name, rank=0, kind=LocationType.CPU_THREAD, group=None):
        return Line(self, self.define.location(name, type=kind, group=group or self.processes[rank]))

    def stream(self, name, **options):
        return self.line(name, kind=LocationType.GPU, **options)

    def region(self, name, **facts):
        if name not in self.regions:
            facts.setdefault(
                "paradigm", next((v for k, v in PARADIGMS.items() if name.startswith(k)), Paradigm.COMPILER)
            )
            role = ROLES.get(name.partition(" @")[0], RegionRole.FUNCTION)
            self.regions[name] = self.define.region(name, region_role=role, **facts)
        return self.regions[name]

    def group(self, name, lines, paradigm=Paradigm.MPI, kind=GroupType.COMM_GROUP):
        return self.define.group(name, group_type=kind, paradigm=paradigm, members=[line.location for line in lines])

    def everyone(self, paradigm, lines):
        self.group(f"all of {paradigm}", lines, paradigm, GroupType.COMM_LOCATIONS)

    def communicator(self, name, lines, *details):
        return self.define.comm(name, group=self.group(name, lines, *details))


@contextlib.contextmanager
def writing(folder, ranks=0, **options):
    with otf2.writer.open(str(folder), timer_resolution=10**6, **options) as archive:
        yield Trace(archive, ranks)


class Imported:
    def __init__(self, source, database):
        self.path = database
        self.summary = pyprof_json(source, "-o", database)
        self.contexts, self.functions = self.rows("contexts"), self.rows("functions")
        self.start_ns = min(process.start_ns for process in self.rows("processes"))

    def rows(self, table):
        return [SimpleNamespace(**row) for row in pq.read_table(self.path / f"{table}.parquet").to_pylist()]

    def time(self, row):
        """Since the first event."""
        return (row.time_ns - self.start_ns) / 1000

    def name(self, context):
        return self.functions[self.contexts[context].function].name if context >= 0 else None

    def names(self, context):
        path = []
        while context >= 0:
            path += [self.name(context)] * (self.contexts[context].kind == 0)
            context = self.contexts[context].parent
        return ";".join(reversed(path))

    def values(self, metric, profile=None):
        """By call path."""
        (known,) = (row for row in self.rows("metrics") if row.name == metric)
        found = {}
        for row in self.rows("values"):
            if row.metric == known.id and row.value and profile in (None, row.profile):
                path = self.names(row.context)
                found[path] = found.get(path, 0) + row.value / (1000 if known.unit == "nanoseconds" else 1)
        return found
