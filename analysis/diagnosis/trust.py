"""How far the numbers of a selection can be trusted."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import DAMAGE, ModuleRow, ProcessRow, WarningRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Mask
from hpcscope.analysis.diagnosis import calls, gpu, ranks, sampling, simulation
from hpcscope.analysis.spelling import spell_numbers
from hpcscope.runtime.model import CUT, PARTIAL, UNSAMPLED, Ending

HOT_MODULE_SHARE = 0.1
NAMED_PROCESSES = 3
NAMED_SPANS_OF_RANKS = 8
SYSTEM_FOLDERS = ("/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/")

_UNFINISHED = {
    Ending.RUNNING: ("is still running", "are still running", "this is the run so far"),
    Ending.UNFINISHED: ("did not finish", "did not finish", "killed, crashed or still running on another host"),
}


@dataclass(frozen=True)
class Trust:
    complete: bool
    samples: int
    partial_unwinds: int
    cut_stacks: int
    unsampled: float  # in the metric's unit
    dropped_samples: int


@dataclass(frozen=True)
class MissingLines:
    """A module in which much of the cost has no source line."""

    module: ModuleRow
    share: float

    @property
    def from_system(self) -> bool:
        return self.module.path.startswith(SYSTEM_FOLDERS)

    @property
    def advice(self) -> str:
        if self.module.path.endswith(".cubin"):
            return f"a GPU binary ({self.share:.0%}) has no line information; build it with `nvcc -lineinfo`"
        remedy = "install its debug package, or build it with -g" if self.from_system else "build it with -g"
        return f"{os.path.basename(self.module.path)} ({self.share:.0%}) has no line information; {remedy}"

    @property
    def warning(self) -> WarningRow:
        return WarningRow("lines", self.advice)


def assess(selection: Selection) -> Trust:
    database = selection.database
    ended = all(Ending(process.ending).by_itself for process in selection.processes)
    return Trust(
        complete=ended and not database.manifest.unreadable_processes,
        samples=int(selection.samples.sum()),
        partial_unwinds=int(selection.samples[_under(database, PARTIAL)].sum()),
        cut_stacks=int(selection.samples[_under(database, CUT)].sum()),
        unsampled=float(selection.value[_under(database, UNSAMPLED)].sum()),
        dropped_samples=sum(profile.dropped_samples for profile in selection.profiles),
    )


def warnings(selection: Selection) -> list[WarningRow]:
    """What every report must tell: the data is incomplete, or names are missing."""
    database = selection.database
    # An imported process is unfinished only through damage, which has its own warning.
    found = [] if database.manifest.imported_from else _unfinished(selection.processes)
    # Damage comes early, since it may be the cause of all that follows.
    found += [*damage(database), *database.warnings, *ranks.warnings(selection), *gpu.warnings(selection)]
    found += calls.warnings(database)
    found += [WarningRow("module", module.problem) for module in database.modules if module.problem]
    if dropped := sum(profile.dropped_samples for profile in selection.profiles):
        found.append(WarningRow("dropped", f"samples were dropped for want of room: {dropped:,} have no call path"))
    if dropped := sum(profile.dropped_trace_records for profile in selection.profiles):
        found.append(WarningRow("trace", f"the trace lacks {dropped:,} of its records, for want of room"))
    return list(dict.fromkeys([*found, *sampling.warnings(selection), *simulation.warnings(selection)]))


def damage(database: Database) -> list[WarningRow]:
    return [warning for warning in database.warnings if warning.topic.startswith(DAMAGE)]


def collapse(found: list[WarningRow]) -> list[str]:
    """One line for each topic."""
    by_topic = defaultdict(list)
    for warning in found:
        by_topic[warning.topic].append(warning.text)
    return [first + (f" (and {len(rest):,} more like it)" if rest else "") for first, *rest in by_topic.values()]


def _under(database: Database, placeholder: str) -> Mask:
    """The contexts whose paths pass a placeholder."""
    functions = [index for index, row in enumerate(database.functions) if (row.name, row.module) == (placeholder, NONE)]
    return np.asarray(trees.nearest(database.contexts.parent, np.isin(database.contexts.function, functions)) != NONE)


def missing_lines(selection: Selection) -> list[MissingLines]:
    """The hottest first. A module that no file holds, such as the vDSO, is left out: nothing would give it lines."""
    database = selection.database
    contexts = database.contexts
    module = np.array([row.module for row in database.functions], np.int64)[contexts.function]
    lineless = (contexts.line == 0) & (module != NONE)
    costs = trees.sum_by(module[lineless], selection.value[lineless], len(database.modules))
    shares = [(row, selection.share(cost)) for row, cost in zip(database.modules, costs.tolist(), strict=True)]
    gaps = [MissingLines(row, share) for row, share in shares if os.path.isabs(row.path) and not row.problem]
    return sorted((gap for gap in gaps if gap.share >= HOT_MODULE_SHARE), key=lambda gap: -gap.share)


def missing_lines_outside(selection: Selection, hidden: Mask) -> list[MissingLines]:
    """Only in modules that matter without the hidden contexts."""
    relevant = {gap.module for gap in missing_lines(replace(selection, value=selection.value * ~hidden))}
    return [gap for gap in missing_lines(selection) if gap.module in relevant]


def _unfinished(processes: list[ProcessRow]) -> list[WarningRow]:
    found = []
    for ending, (singular, plural, meaning) in _UNFINISHED.items():
        if affected := [process for process in processes if process.ending == ending]:
            verb = singular if len(affected) == 1 else plural
            found.append(WarningRow(ending.value, f"{name_processes(affected)} {verb}: {meaning}"))
    return found


def name_processes(processes: list[ProcessRow], *, brief: bool = False) -> str:
    """A brief list may leave out ranks too."""
    ranks = {process.rank for process in processes if process.rank is not None}
    others = [process for process in processes if process.rank is None]
    spans = spell_numbers(ranks).split(",")
    if brief and len(spans) > NAMED_SPANS_OF_RANKS:
        spans[NAMED_SPANS_OF_RANKS:] = [f"... ({len(ranks):,} in all)"]
    names = [f"rank{'s' * (len(ranks) > 1)} {','.join(spans)}"] if ranks else []
    if others:
        listed = ", ".join(f"{process.pid} ({_program(process)})" for process in others[:NAMED_PROCESSES])
        more = f" and {len(others) - NAMED_PROCESSES:,} more" if len(others) > NAMED_PROCESSES else ""
        names.append(f"process{'es' * (len(others) > 1)} {listed}{more}")
    return " and ".join(names)


def _program(process: ProcessRow) -> str:
    return process.commands[-1][0].rpartition("/")[2] if process.commands and process.commands[-1] else "unknown"
