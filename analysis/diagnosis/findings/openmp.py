"""Rules about OpenMP's teams."""

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.trees import NONE, Ids, follow, sum_by
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import FUNCTION, Finding
from hpcscope.runtime.openmp import OMP_IDLE, OMP_TIME

LEAST_IDLE_SHARE = 0.1  # of a region's time


def _regions(evidence: Evidence) -> Ids:
    """For each context, the frame of the innermost region that it is in; or NONE."""
    contexts = evidence.database.contexts
    is_region = np.isin(contexts.function, contexts.function[evidence.by_context(OMP_TIME) > 0]) & contexts.is_frame()
    frames = np.flatnonzero(is_region)
    opened = np.full(len(is_region) + 1, NONE)
    opened[contexts.parent[frames]] = frames
    # A body that ends in a call may leave no frame. The call is then under the opening line, where workers run it too.
    workers = np.array([profile.thread > 0 for profile in evidence.database.profiles])
    has_workers = trees.sum_ranges(contexts.end, evidence.by_context(evidence.clock_name, workers)) > 0
    region = np.where(has_workers & (contexts.parent != NONE), opened[contexts.parent], NONE)
    region[frames] = frames
    return follow(region, trees.nearest(contexts.parent, region != NONE))


def serial_section(evidence: Evidence) -> Finding | None:
    if not evidence.selection.total_of(OMP_TIME):
        return None
    in_regions = evidence.by_thread(OMP_TIME)
    members = np.flatnonzero(in_regions)
    size = evidence.by_process(members, np.ones(len(members)))
    processes, first = np.unique(evidence.process_of[members], return_index=True)
    lead = np.zeros(len(size), np.int64)
    lead[processes] = members[first]
    is_serial = evidence.code.is_work & (_regions(evidence) == NONE)
    serial = evidence.by_thread(evidence.clock_name, is_serial)[lead]
    serial = np.minimum(serial, evidence.lifetimes - in_regions[lead]).clip(0)
    gains = serial * (1 - 1 / np.maximum(size, 1))
    worst = int(gains.argmax())
    spent = evidence.by_context(evidence.clock_name, np.arange(len(in_regions)) == lead[worst])
    culprit = evidence.code.culprit(spent * is_serial, spent)
    if culprit is None or not evidence.is_beyond_noise(serial[worst]):
        return None
    return Finding(
        "serial_section",
        "Serial section: one thread of {threads} runs {here:place}",
        "{serial:time} of work is outside parallel regions, {own:share} of it there",
        "The other threads have nothing to do meanwhile. Make this code parallel, or run less of it.",
        {"threads": int(size[worst]), "serial": serial[worst], "own": min(1, culprit.amount / serial[worst])},
        evidence.saving(gains),
        culprit.context,
        evidence.database.processes[worst].rank,
        ("callers", FUNCTION),
    )


def imbalance(evidence: Evidence) -> Finding | None:
    if (evidence.selection.total_of(OMP_IDLE) or 0) < evidence.least_gain:
        return None
    contexts = evidence.database.contexts
    region_of = follow(contexts.function, _regions(evidence))
    idle_at = evidence.by_context(OMP_IDLE) * (region_of != NONE)
    region = int(sum_by(region_of.clip(0), idle_at, len(evidence.database.functions)).argmax())
    inside = region_of == region
    time, idle = (evidence.by_thread(metric, inside) for metric in (OMP_TIME, OMP_IDLE))
    # With even work, the region would be shorter by the share of it that is idle.
    total, total_idle = (evidence.by_process(np.arange(len(time)), one) for one in (time, idle))
    gains = evidence.longest_thread(time) * total_idle / np.maximum(total, 1)
    worst = int(gains.argmax())
    team = (evidence.process_of == worst) & (time > 0)
    if team.sum() < 2 or idle[team].sum() < LEAST_IDLE_SHARE * time[team].sum():
        return None

    busiest = int(np.where(team, time - idle, -np.inf).argmax())
    own, whole = (
        evidence.by_context(evidence.clock_name, threads) * inside
        for threads in (np.arange(len(team)) == busiest, team)
    )
    extra = evidence.excess(own, whole, int(team.sum()))
    frame = int(np.argmax(inside & (contexts.function == region)))
    return Finding(
        "openmp_imbalance",
        "OpenMP imbalance in {here:place}",
        "Its {threads} threads wait {idle:share} of the time; thread {thread} works {ratio:.2f}x the mean",
        ("The extra work is in {extra:place}. " if extra else "")
        + "Try schedule(dynamic), move work out of single and master blocks, or use fewer barriers.",
        {
            "threads": int(team.sum()),
            "idle": idle[team].sum() / time[team].sum(),
            "thread": evidence.database.profiles[busiest].thread,
            "ratio": (time - idle)[busiest] / max((time - idle)[team].mean(), 1),
            "extra": extra.context if extra else NONE,
        },
        evidence.saving(gains),
        frame,
        evidence.database.processes[worst].rank,
        ("tree", "--metric", OMP_IDLE),
    )
