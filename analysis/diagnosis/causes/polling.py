"""Tells a loop that polls until something is done from code that polls now and then as it works."""

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, group_rows, sum_by
from hpcscope.analysis.diagnosis.causes.keys import run_starts
from hpcscope.analysis.diagnosis.causes.places import Places
from hpcscope.analysis.diagnosis.causes.records import Records
from hpcscope.analysis.diagnosis.causes.timeline import Timeline

MOST_WORK_IN_A_WAIT = 0.5


def waiting_since(records: Records, places: Places, timeline: Timeline, failed: Mask, answers: Mask) -> Ids:
    """For each call, where its thread began to wait: at its entry, or at the first of the failed polls before it.

    `answers` marks the calls that may end such a wait.
    """
    calls, lanes = records.calls, records.lanes
    polls = np.flatnonzero(failed & ~records.is_nested)
    if not len(polls):
        return calls.begin
    starts = run_starts(polls - np.arange(len(polls)), lanes.of(calls.begin[polls]))
    first, answer = polls[starts], polls[np.roll(starts, -1)] + 1
    is_answered = np.append(answers, False)[answer]
    first, answer = first[is_answered], answer[is_answered]
    same_lane = lanes.of(calls.begin[first]) == lanes.of(calls.begin[answer])
    first, answer = first[same_lane], answer[same_lane]

    # Each chain is judged with all others from its line, since one alone may have no sample.
    chains = Intervals(calls.begin[first], calls.begin[answer])
    site, site_row = group_rows(calls.context[first])
    work_ns = _work(records, places, timeline, chains, site, calls.context[first[site_row]])
    is_wait = (work_ns < MOST_WORK_IN_A_WAIT * sum_by(site, chains.end - chains.start, len(site_row)))[site]
    since = calls.begin.copy()
    since[answer[is_wait]] = chains.start[is_wait]
    return since


def _work(
    records: Records, places: Places, timeline: Timeline, chains: Intervals, site: Ids, poll: Ids
) -> trees.Amounts:
    """For each site, the time in its chains outside the loops and functions that hold the poll itself."""
    end = records.database.contexts.end
    # A placeholder stands for sleep, which is no work.
    is_code = places.of_kind("native")[places.shown] & ~places.in_mpi
    is_scope = np.isin(places.kind, (ContextKind.LOOP, ContextKind.FUNCTION))
    scope = np.where(is_code, trees.nearest(places.parent, is_scope)[places.shown], NONE)
    work_ns = np.zeros(len(poll))
    for pieces, ns in timeline.overlaps(chains):
        of_site = site[np.searchsorted(chains.start, timeline.edge[pieces + 1]) - 1]
        within = scope[timeline.place[pieces]]
        holds_poll = (within <= poll[of_site]) & (poll[of_site] < follow(end, within))
        work_ns += sum_by(of_site, ns * ((within != NONE) & ~holds_poll), len(poll))
    return work_ns
