"""Charges each wait to what the latecomer did, and the waiter did not, since the two last met.

Waits at one place for one lane are judged together, so that there are enough samples to compare. The two lanes are
compared at evenly spread points, which keeps the cost in proportion to the trace however much the windows overlap.
"""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, latest, sum_by
from hpcscope.analysis.diagnosis.causes.graph import WAIT_STATES, Gates, Wait
from hpcscope.analysis.diagnosis.causes.keys import Column, pack, places_in_runs, run_starts, totals
from hpcscope.analysis.diagnosis.causes.lanes import Lanes
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.analysis.diagnosis.causes.timeline import Timeline
from hpcscope.runtime.traces import take

POINTS_FOR_A_WAIT = 50
POINTS = range(50_000, 2_000_000)
LEAST_POINTS_IN_A_GROUP = 8
MOST_STEPS_BACK = 10**9  # links between groups, times the length of the chains
NEGLIGIBLE_SHARE = 1e-7
MOST_MEETINGS_BACK = 8

# After these, a lane is in step with the others that took part.
MEETINGS_OF_RANKS = (Wait.BARRIER, Wait.ALL_TO_ALL, Wait.INIT_AND_FINALIZE, Wait.START)
MEETINGS = (*MEETINGS_OF_RANKS, Wait.OPENMP_BARRIER, Wait.IDLE_WORKER)


class Blame(NamedTuple):
    lane: Ids
    place: Ids
    kind: Ids  # of the wait that it caused itself, which may have caused others
    ns: Amounts


class _Windows(NamedTuple):
    start: Ids
    end: Ids
    group: Ids


class _Points(NamedTuple):
    group: Ids
    position: Ids
    ns: Amounts  # that each stands for


def assign_blame(
    timeline: Timeline, places: Places, gates: Gates, waits: Gates, wait_place: Column, waited_ns: Ids
) -> Blame:
    """`waits` are those of the gates at which a lane did wait, and `waited_ns` is how much of each is to be blamed."""
    lanes = timeline.lanes
    cause_lane = lanes.of(waits.cause)
    group, first = group_rows(pack(cause_lane, wait_place, waits.kind, waited_ns > 0))
    counted_ns = sum_by(group, waited_ns * np.isin(waits.kind, WAIT_STATES), len(first))
    budget = min(max(POINTS_FOR_A_WAIT * len(group), POINTS.start), POINTS.stop)
    counts = LEAST_POINTS_IN_A_GROUP + (budget * counted_ns / max(counted_ns.sum(), 1)).astype(np.int64)

    window_ns = waits.release - _last_in_step(lanes, gates, waits, cause_lane)
    late = _spread(_windows_of_latecomers(lanes, gates, waits, window_ns, group), counts)
    early = _spread(_Windows(waits.release - window_ns, waits.begin, group), counts)

    def look(position: Ids) -> tuple[Ids, Ids]:
        """The wait that each position is in, or NONE; and its place."""
        is_waiting = Intervals(waits.begin, waits.release).holds(position)
        wait = np.where(is_waiting, np.searchsorted(waits.begin, position, "right") - 1, NONE)
        return wait, timeline.place[timeline.piece_at(position)]

    (late_wait, late_place), (early_wait, early_place) = look(late.position), look(early.position)
    doing = np.append(late_wait, early_wait), np.append(late_place, early_place)
    share = _shares_of_excess(late, early, np.where(doing[0] == NONE, places.call_path[doing[1]], NONE), len(first))

    passes = late_wait != NONE
    (giver, taker), passed = totals(share[passes], late.group[passes], group[late_wait[passes]])
    owed_ns = _with_later_waits(counted_ns, giver, taker, passed)
    # Waits that seem to have caused nothing but each other have only themselves to blame.
    keeps = ~passes if (share * owed_ns[late.group])[~passes].any() else passes
    own = late.group[keeps]
    ns = share[keeps] * owed_ns[own]
    # What endless chains have kept goes to all alike.
    ns *= counted_ns.sum() / (ns.sum() or 1)
    (lane, place, kind), ns = totals(ns, lanes.of(late.position[keeps]), late_place[keeps], waits.kind[first][own])
    return Blame(lane[ns > 0], place[ns > 0], kind[ns > 0], ns[ns > 0])


def _last_in_step(lanes: Lanes, gates: Gates, waits: Gates, cause_lane: Ids) -> Ids:
    """For each wait, where its lane and the latecomer last stood at the same point of the program."""
    lane = lanes.of(waits.begin)
    met = gates.release[np.isin(gates.kind, MEETINGS)]
    since = met[np.maximum(np.searchsorted(met, waits.begin, "right") - 1, 0)]
    apart = np.flatnonzero((lanes.process[lane] != lanes.process[cause_lane]) & (lane > 0))
    since[apart] = _last_meeting_of_both(lanes, gates, waits.begin[apart], cause_lane[apart])
    since = np.minimum(since, waits.begin)

    pair = pack(np.minimum(lane, cause_lane), np.maximum(lane, cause_lane))
    release_ns = lanes.time(waits.release)
    earlier = latest(pair, release_ns, pair, release_ns - (waits.release - waits.begin))
    since = np.maximum(since, np.where(earlier == NONE, 0, waits.release - (release_ns - release_ns[earlier])))
    # A stream and its host do different things throughout, so only what ran during the wait is to blame.
    return np.where(np.maximum(lane, cause_lane) >= lanes.first_stream, waits.begin, since)


def _last_meeting_of_both(lanes: Lanes, gates: Gates, position: Ids, other: Ids) -> Ids:
    """Where each lane was last released together with another process's. A meeting is known by its last arrival."""
    met = take(gates, np.isin(gates.kind, MEETINGS_OF_RANKS))
    found = np.maximum(np.searchsorted(met.release, position, "right") - 1, 0)
    rows = np.arange(len(found))
    for _ in range(MOST_MEETINGS_BACK):
        rows = rows[met.kind[found[rows]] != Wait.START]
        arrival = met.cause[found[rows]]
        rows = rows[met.cause[met.up_to(lanes.position(other[rows], lanes.time(arrival)))] != arrival]
        found[rows] -= 1
    return met.release[found]


def _windows_of_latecomers(lanes: Lanes, gates: Gates, waits: Gates, window_ns: Ids, group: Ids) -> _Windows:
    """Before a latecomer was started, its creator stands in for it."""
    born = lanes.start[lanes.of(waits.cause)] - 1
    start = waits.cause - window_ns
    young = np.flatnonzero((start < born) & (born > 0))
    creation = gates.cause[gates.up_to(born[young])]
    creator = lanes.of(creation)
    earlier = np.maximum(creation - (born - start)[young], lanes.start[creator])
    is_other = creator != lanes.of(waits.begin[young])
    columns = (np.maximum(start, born), earlier), (waits.cause, creation), (group, group[young])
    return _Windows._make(np.append(own, more[is_other]) for own, more in columns)


def _spread(windows: _Windows, counts: Ids) -> _Points:
    """Points over each group's windows, laid end to end. Each is random within its stretch, to avoid any rhythm."""
    start, end, group = windows
    order = np.argsort(group, kind="stable")
    laid = np.append(0, np.cumsum((end - start)[order], dtype=np.float64))
    bounds = laid[np.append(np.flatnonzero(run_starts(group[order])), len(order))]
    step = np.diff(bounds) / counts
    of_point = np.repeat(np.arange(len(counts)), counts * (step > 0))
    jitter = np.random.default_rng(0).random(len(of_point))
    at = bounds[of_point] + (places_in_runs(run_starts(of_point)) + jitter) * step[of_point]
    row = np.minimum(np.searchsorted(laid, at, "right") - 1, len(order) - 1)
    position = np.minimum(start[order[row]] + (at - laid[row]).astype(np.int64), end[order[row]] - 1)
    return _Points(of_point, position, step[of_point])


def _shares_of_excess(late: _Points, early: _Points, activity: Ids, groups: int) -> Amounts:
    """For each of the latecomers' points, its share of its group's waiting. `activity` is for both sets of points."""
    number, first = group_rows(pack(np.append(late.group, early.group), activity))
    of_late, of_early = number[: len(late.group)], number[len(late.group) :]
    late_ns, early_ns = sum_by(of_late, late.ns, len(first)), sum_by(of_early, early.ns, len(first))
    weight = late.ns * np.maximum(late_ns - early_ns, 0)[of_late] / late_ns[of_late]
    weight = np.where(sum_by(late.group, weight, groups)[late.group] > 0, weight, late.ns)
    return np.asarray(weight / sum_by(late.group, weight, groups)[late.group])


def _with_later_waits(own_ns: Amounts, giver: Ids, taker: Ids, share: Amounts) -> Amounts:
    """Each group's waiting, with what is passed back to it by the groups that it held up."""
    total, passing = own_ns.copy(), own_ns
    for _ in range(MOST_STEPS_BACK // (len(giver) + len(own_ns) + 10_000)):
        passing = sum_by(taker, passing[giver] * share, len(own_ns))
        total += passing
        if passing.sum() <= NEGLIGIBLE_SHARE * own_ns.sum():
            break
    return total
