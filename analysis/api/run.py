"""A run, as Python programs see it. Every name here without an underscore is a promise."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, SupportsIndex

from hpcscope.analysis.api import choice, costs, records
from hpcscope.analysis.api.choice import Choice
from hpcscope.analysis.api.failures import one_kind_of_error
from hpcscope.analysis.api.graphframe import graph_frame
from hpcscope.analysis.api.labels import Labels
from hpcscope.analysis.api.source import find_source, open_database
from hpcscope.analysis.api.table import Table
from hpcscope.analysis.diagnosis import trust
from hpcscope.errors import HpcscopeError, printable

if TYPE_CHECKING:
    import hatchet

_METRICS_IN_REPR = 6


class _Opened(NamedTuple):
    """What the selections of a run share."""

    source: Path
    labels: Labels
    notes: list[str]


def open(source: str | os.PathLike[str] | int | None = None, *, jobs: int | None = None) -> Run:
    """Read a run: a measurement directory, a database, or another tool's file that `pyprof` takes.

    A trial's number works too, and no source means the latest; one line on stderr then says which was taken.
    A database that is missing or stale is built first, by at most `jobs` processes. Nothing else is printed, and
    nothing needs closing. Raises `HpcscopeError` if the source cannot be read.
    """
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise HpcscopeError(f"jobs={jobs!r} is not a number of processes; give 1 or more")
    with one_kind_of_error():
        path = find_source(source)
        database, notes = open_database(path, jobs)
    return Run(_Opened(path, Labels(database), notes), Choice())


# After `from hpcscope import *`, a call that was meant for the builtin fails with a message that names this one.
open.__qualname__ = "hpcscope.open"


class Run:
    """A measured run, or a selection from one. `hpcscope.open` makes it, and it never changes.

    Times are seconds, instants count from the start of the run, and sizes are bytes. Each metric has a column `NAME`
    for exclusive cost and one `NAME (inc)` for inclusive cost. `time` repeats the first metric that is a time: as a
    rule CPUTIME, else REALTIME.
    """

    def __init__(self, opened: _Opened, chosen: Choice) -> None:
        self._opened, self._labels, self._choice = opened, opened.labels, chosen
        with one_kind_of_error():
            self._selection, metrics = choice.apply(chosen, opened.labels.database)
        self._measures = costs.Measures(self._selection, metrics)

    @property
    def command(self) -> list[str]:
        """The command that was measured, with its arguments."""
        return list(self._selection.database.manifest.run.command)

    @property
    def warnings(self) -> list[str]:
        """What `pyprof` would say on stderr: processes that did not finish, damage, losses and estimates."""
        found = [warning.text for warning in trust.warnings(self._selection)]
        return [*found, *self._selection.database.caveats(), *self._opened.notes]

    def select(
        self,
        *,
        rank: SupportsIndex | Iterable[SupportsIndex] | str | None = None,
        thread: SupportsIndex | Iterable[SupportsIndex] | str | None = None,
        region: str | None = None,
        start: float | str | None = None,
        end: float | str | None = None,
        metric: str | Iterable[str] | None = None,
    ) -> Run:
        """A part of the run, as with `--rank`, `--thread`, `--region`, `--from`, `--to` and `--metric`.

        `rank` and `thread` are a number, several, or a text such as "0,4-7". `start` and `end` are seconds, or a text
        such as "500ms". Rows are sorted by the first `metric`. An argument replaces the same one of an earlier
        `select`, and the others stay in force.
        """
        if not isinstance(region, str | None):
            raise HpcscopeError(f"region={region!r} names no region; give one name")
        who = choice.ranges("rank", rank), choice.ranges("thread", thread)
        when = choice.nanoseconds("start", start), choice.nanoseconds("end", end)
        return Run(self._opened, self._choice.updated(Choice(*who, region, *when, choice.names(metric))))

    def metrics(self) -> Table:
        """A row for each metric: `name`, `unit`, `total`, `description`."""
        return Table("metrics", costs.metrics(self._measures))

    def profiles(self) -> Table:
        """A row for each thread: `profile`, `rank`, `thread`, `host`, `pid`, `name`, `start`, `end`, and its totals."""
        return Table("profiles", costs.profiles(self._measures, self._labels))

    def flat(self, by: Literal["function", "loop", "line"] = "function") -> Table:
        """The flat profile of `pyprof top`: `name`, `file`, `line`, `module` and the costs, largest exclusive first.

        A call path that passes a function several times counts once in its inclusive cost. Loops have their `function`.
        """
        return Table("flat", costs.flat(self._measures, self._labels, _level(by)))

    def tree(self, by: Literal["function", "loop", "line"] = "function") -> Table:
        """The call tree, depth first: `node`, `parent`, `depth`, `kind`, `name`, `file`, `line`, `module`, the costs.

        By "loop" it has loops too, and by "line" also lines. Exclusive costs add up to the total at every level.
        """
        return Table("tree", costs.tree(self._measures, self._labels, _level(by)))

    def values(self) -> Table:
        """Exclusive cost by thread and place.

        Columns: `profile`, `rank`, `thread`, `node`, `name`, `file`, `line`, `metric`, `value`.
        """
        return records.values(self._measures, self._labels)

    def trace(self) -> Table:
        """Each thread's samples in order: `profile`, `rank`, `thread`, `timestamp`, `node`, `name`, `file`, `line`."""
        return self._traces().samples()

    def calls(self) -> Table:
        """Traced calls of MPI and of GPUs' APIs: `profile`, `rank`, `thread`, `start`, `duration`, `node`, `name`."""
        return self._traces().calls()

    def regions(self) -> Table:
        """Traced visits to named regions, and to the functions that `-e CALLS` counts.

        Columns: those of `calls`, then `kind`, which is `region` or `function`.
        """
        return self._traces().regions()

    def messages(self) -> Table:
        """Each send, receive, collective and one-sided operation of MPI.

        Columns: those of its row in `calls`, then `kind`, `partner`, `tag`, `communicator`, `bytes`.
        """
        return self._traces().messages()

    def gpu_operations(self) -> Table:
        """Each kernel, copy, migration and memset, under the thread that launched it.

        Columns: those of `calls`, with times on the GPU, then `kind`, `device`, `stream`, `bytes`.
        """
        return self._traces().gpu_operations()

    def to_hatchet(self, *, by_rank: bool = True) -> hatchet.GraphFrame:
        """The tree of functions for Hatchet. Threads are summed; several ranks are an index level if `by_rank`."""
        return graph_frame(self._measures, self._labels, by_rank=by_rank)

    def __repr__(self) -> str:
        selection, names = self._selection, [metric.name for metric in self._measures.metrics]
        if names[_METRICS_IN_REPR:]:
            names[_METRICS_IN_REPR:] = [f"and {len(names) - _METRICS_IN_REPR} more"]
        counts = {"rank": len(selection.ranks), "thread": len(selection.profiles), "warning": len(self.warnings)}
        facts = [f"{number:,} {noun}{'s' * (number > 1)}" for noun, number in counts.items() if number]
        facts += [f"{selection.elapsed_ns / 1e9:,.3f} s", "traced" * selection.database.manifest.run.trace]
        parts = shlex.join(self.command[:1]), self._choice.describe(), ", ".join(filter(None, facts)), ", ".join(names)
        return printable(f"<hpcscope.Run {self._opened.source}: {'; '.join(filter(None, parts))}>")

    def _traces(self) -> records.Traces:
        return records.Traces(self._selection, self._labels)


def _level(by: str) -> str:
    if by not in tuple(costs.FLAT_VIEWS):
        raise HpcscopeError(f"by={by!r} is not known; choose among {', '.join(costs.FLAT_VIEWS)}")
    return by
