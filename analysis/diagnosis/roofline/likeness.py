"""Whether the run that was timed and the one that was counted did the same work."""

import os
import shlex
from collections.abc import Iterator

from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.roofline.loops import Run
from hpcscope.analysis.diagnosis.roofline.model import ARITHMETIC, Point, Roofline
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity
from hpcscope.runtime.cache.metrics import simulation_of
from hpcscope.runtime.model import Ending

LEAST_SAMPLES = 10  # for a loop's time to mean much
LEAST_UNCOUNTED_SHARE = 0.1
IMPOSSIBLE = 2  # times the roof of the arithmetic or of L1, neither of which rests on the simulated caches


def differences(roofline: Roofline) -> Iterator[str]:
    """Each is a clause."""
    timed = roofline.origins.get(Quantity.TIME)
    other = next((run for run in roofline.origins.values() if run is not timed), None)
    if timed is None or other is None:
        return
    commands = [run.database.manifest.run.command for run in (timed, other)]
    if _bare(commands[0]) != _bare(commands[1]):
        yield f"{timed.name} ran `{shlex.join(commands[0])}` and {other.name} `{shlex.join(commands[1])}`"
    elif rebuilt := _rebuilt(timed, other):
        yield f"they ran different builds of {', '.join(rebuilt)}"
    if (ranks := len(timed.selection.ranks) or 1) != (others := len(other.selection.ranks) or 1):
        yield f"their ranks number {ranks:,} and {others:,}"
    for run in (timed, other):
        if is_partial(run):
            yield f"only a part of {run.name} was measured"
        elif any(row.ending in (Ending.RUNNING, Ending.UNFINISHED) for row in run.selection.processes):
            yield f"{run.name} has not run to its end"
    uncounted = [point for point in roofline.points if point.operations is None]
    if Quantity.OPERATIONS in roofline.origins and not is_partial(other):
        share = sum(point.share or 0 for point in uncounted)
        if share >= LEAST_UNCOUNTED_SHARE and sum(point.samples for point in uncounted) >= LEAST_SAMPLES:
            yield f"{share:.0%} of the time is in loops that {other.name} never ran"
    if any(map(_is_impossible, roofline.points)):
        yield f"a loop's work in {other.name} cannot be done in its time in {timed.name}"


def is_partial(run: Run) -> bool:
    simulation = simulation_of(run.database.manifest.run)
    return run.database.manifest.run.measures_part or bool(simulation and simulation.function)


def _bare(command: list[str]) -> list[str]:
    return [*map(os.path.basename, command[:1]), *command[1:]]


def _rebuilt(one: Run, other: Run) -> list[str]:
    """The modules with loops whose builds differ."""

    def builds(run: Run) -> set[tuple[str, str]]:
        database = run.database
        modules = (database.modules[module] for module in _modules_with_loops(run) - {NONE})
        return {(os.path.basename(row.path), row.build_id) for row in modules if row.build_id}

    first, second = builds(one), builds(other)
    return sorted({name for name, _ in first - second} & {name for name, _ in second - first})


def _modules_with_loops(run: Run) -> set[int]:
    return {run.database.functions[row.function].module for row in run.database.loops}


def _is_impossible(point: Point) -> bool:
    least = max(point.least_seconds.get(limit, 0) for limit in (ARITHMETIC, "L1"))
    return point.samples >= LEAST_SAMPLES and least > IMPOSSIBLE * (point.seconds or 0)
