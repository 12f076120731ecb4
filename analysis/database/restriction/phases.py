"""Finds a named region: the contexts under it, and when each thread was in it."""

from collections.abc import Iterable

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.gpu.intervals import Intervals
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import Regions, Trace
from hpcscope.analysis.database.scope import Interval
from hpcscope.analysis.database.trees import NONE, Mask
from hpcscope.analysis.spelling import suggestion
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.model import REGION

NAMED_REGIONS = 5


def contexts_named(database: Database, name: str) -> Mask:
    """Another tool's trace has its regions as functions."""
    is_imported = database.manifest.imported_from is not None
    names = [row.name if is_imported or row.kind == REGION else None for row in database.functions]
    if name in names:
        return np.array([one == name for one in names], bool)[database.contexts.function]
    known = sorted({one for one in names if one is not None})
    if not known:
        raise HpcscopeError(
            "this run has no named regions; mark some with NVTX, ROCTX or hpcscope's own calls, or use --from and --to"
        )
    listed = ", ".join(known[:NAMED_REGIONS])
    if known[NAMED_REGIONS:]:
        listed += (
            f" and {len(known) - NAMED_REGIONS:,} more, which `pyprof {'top' if is_imported else 'regions'}` lists"
        )
    raise HpcscopeError(f"this run has no region {name}; {suggestion(name, known, f'it has {listed}')}")


def under(database: Database, marked: Mask) -> Mask:
    """With a last entry for NONE."""
    return np.append(trees.nearest(database.contexts.parent, marked) != NONE, False)


def visits(database: Database, is_region: Mask, is_inside: Mask, interval: Interval) -> dict[int, Intervals]:
    """For the profiles that have any."""
    is_imported = database.manifest.imported_from is not None
    steps, entries = database.lookup(Trace, Trace), database.lookup(Regions, Regions)
    found = {}
    for profile in (steps if is_imported else entries).keys().tolist():
        if is_imported:
            _, start, context = steps.rows(profile)
            end, wanted = np.append(start[1:], database.profiles[profile].end_ns), is_inside[context]
        else:
            _, start, duration, context = entries.rows(profile)
            end, wanted = start + duration, is_region[context]
        if len((own := Intervals.covered(interval.clip(start[wanted]), interval.clip(end[wanted]))).start):
            found[profile] = own
    return found


def union(sets: Iterable[Intervals]) -> Intervals:
    return Intervals.covered(*map(np.concatenate, zip(np.empty((2, 0), np.int64), *sets, strict=True)))
