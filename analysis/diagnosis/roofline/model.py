"""Places loops under a machine's roofs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.diagnosis.roofline.hosts import find_peaks
from hpcscope.analysis.diagnosis.roofline.loops import Loops, Run, tally
from hpcscope.analysis.diagnosis.roofline.peaks import MEMORY, Peaks, Roofs
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity

ARITHMETIC = "arithmetic"
# Neither the simulation nor the counters say which of the outer caches served L1, so the fastest is the roof.
TRAFFIC = {"L1": Quantity.MOVED, "L2": Quantity.FETCHED_INTO_L1, MEMORY: Quantity.FETCHED}


class Point(NamedTuple):
    """One loop. What is not known is None."""

    run: Run
    context: int
    amounts: dict[Quantity, float]  # empty but for the time, if the counted run never got here
    share: float | None  # of the time
    samples: int
    threads: int
    roofs: Roofs | None

    @property
    def seconds(self) -> float | None:
        return ratio(self.amounts.get(Quantity.TIME), 1e9)

    @property
    def operations(self) -> float | None:
        return self.amounts.get(Quantity.OPERATIONS)

    @property
    def single_share(self) -> float:
        return ratio(self.amounts.get(Quantity.SINGLE_OPERATIONS), self.operations) or 0

    def per_second(self, quantity: Quantity) -> float | None:
        return ratio(self.amounts.get(quantity), self.seconds)

    def operations_per(self, quantity: Quantity) -> float | None:
        return ratio(self.operations, self.amounts.get(quantity))

    @property
    def least_seconds(self) -> dict[str, float]:
        """How long its work takes at each peak that bears on it."""
        if self.roofs is None or self.operations is None:
            return {}
        # A vector holds twice as many singles.
        needs = {ARITHMETIC: self.operations * (1 - self.single_share / 2) / self.roofs.vector}
        for level, quantity in TRAFFIC.items():
            if level in self.roofs.bandwidths:
                needs[level] = self.amounts.get(quantity, 0) / self.roofs.bandwidths[level]
        return {limit: seconds for limit, seconds in needs.items() if seconds > 0}

    @property
    def bound(self) -> str | None:
        """Its lowest roof."""
        needs = self.least_seconds
        return max(needs, key=needs.__getitem__, default=None)

    @property
    def roof(self) -> float | None:
        """Operations in a second."""
        return ratio(self.operations or None, max(self.least_seconds.values(), default=None))

    @property
    def share_of_roof(self) -> float | None:
        return ratio(max(self.least_seconds.values(), default=None), self.seconds)


class Roofline(NamedTuple):
    runs: Sequence[Run]
    origins: dict[Quantity, Run]
    machine_run: Run  # the one whose machine the roofs are for
    peaks: Peaks | None  # with only the roofs that are used
    team: int  # the most threads that roofs were wanted for
    points: list[Point]  # the hottest first


def ratio(amount: float | None, divisor: float | None) -> float | None:
    return amount / divisor if amount is not None and divisor else None


def roofline(runs: Sequence[Run], peaks_choice: str | None = None, *, afresh: bool = False) -> Roofline:
    loops = tally(runs)
    machine_run = loops.origins.get(Quantity.TIME, runs[-1])
    teams = _teams(loops)
    wanted = set(teams) or {1}
    if peaks := find_peaks(machine_run.database, wanted, peaks_choice, afresh=afresh):
        used = {roofs.threads: roofs for roofs in map(peaks.nearest, sorted(wanted))}
        peaks = peaks._replace(roofs=list(used.values()))

    is_timed = Quantity.TIME in loops.amounts
    points = []
    for row, (run, context) in enumerate(loops.places):
        amounts = {quantity: float(column[row]) for quantity, column in loops.amounts.items()}
        simulated = {quantity for quantity in amounts if loops.origins[quantity].is_simulated}
        if not any(amounts[quantity] for quantity in simulated):
            amounts = {quantity: amounts[quantity] for quantity in amounts.keys() - simulated}
        if amounts.get(Quantity.TIME) if is_timed else any(amounts.values()):
            share = ratio(amounts.get(Quantity.TIME), loops.total_ns)
            roofs = peaks.nearest(teams[row]) if peaks else None
            points.append(Point(run, context, amounts, share, int(loops.samples[row]), int(loops.threads[row]), roofs))
    return Roofline(runs, loops.origins, machine_run, peaks, max(wanted), sorted(points, key=_weight, reverse=True))


def _weight(point: Point) -> tuple[float, ...]:
    least = max(point.least_seconds.values(), default=0)
    return point.seconds or 0, least, point.operations or 0, point.amounts.get(Quantity.MOVED, 0)


def _teams(loops: Loops) -> list[int]:
    """For each loop, the threads of its roofs: one, or as many as ran most of the parallel loops' time.

    Each further number would be another measurement.
    """
    time = loops.amounts.get(Quantity.TIME, np.zeros(len(loops.threads)))
    team = max(1, int(np.bincount(loops.threads, time * (loops.threads > 1), 1).argmax()))
    return [team if threads**2 > team else 1 for threads in loops.threads.tolist()]
