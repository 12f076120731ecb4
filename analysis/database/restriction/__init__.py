"""A view of a database that holds only a named region, an interval, or both. docs/reports.md says what it shows."""

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.restriction import phases
from hpcscope.analysis.database.restriction.view import Restricted
from hpcscope.analysis.database.scope import FOREVER_NS, Interval, Scope
from hpcscope.analysis.database.tracing import refuse_sums, tracer
from hpcscope.errors import HpcscopeError


def restricted(database: Database, region: str | None, start_ns: int | None, end_ns: int | None) -> Database:
    """The times count from the start of the run. With nothing to restrict to, this gives the database itself."""
    if region is None and start_ns is None and end_ns is None:
        return database
    interval = Interval() if start_ns is None and end_ns is None else _interval(database, start_ns, end_ns)
    is_inside, visits = np.ones(len(database.contexts.parent) + 1, bool), None
    if region is not None:
        is_region = phases.contexts_named(database, region)
        is_inside = phases.under(database, is_region)
        if database.manifest.run.trace and not any(profile.dropped_trace_records for profile in database.profiles):
            visits = phases.visits(database, is_region, is_inside, interval)
        if visits == {} and interval != Interval():
            raise HpcscopeError(f"no thread was in {region} during that interval; widen --from and --to")
    return Restricted(database, Scope(region, start_ns, end_ns, interval, is_inside, visits))


def _interval(database: Database, start_ns: int | None, end_ns: int | None) -> Interval:
    """One that reaches an end of the run is open there, so that nothing falls off."""
    refuse_sums(database, "--from and --to cannot divide it")
    if not database.manifest.run.trace:
        raise HpcscopeError(f"--from and --to need a trace; measure again with `{tracer(database)}`")
    if dropped := sum(profile.dropped_trace_records for profile in database.profiles):
        raise HpcscopeError(
            f"the trace lacks {dropped:,} of its records, so costs cannot be placed in time; "
            "leave out --from and --to, or measure again with more room"
        )
    origin = database.origin_ns
    ends = [one.end_ns for one in database.profiles] + [one.end_ns for one in database.devices]
    length = max(ends, default=0) - origin
    if start_ns and start_ns >= length:
        raise HpcscopeError(f"the run lasted only {length / 1e9:,.3f} s; give --from an earlier time")
    if end_ns is not None and end_ns <= (start_ns or 0):
        raise HpcscopeError("--to must be later than --from")
    return Interval(origin + start_ns if start_ns else 0, origin + end_ns if end_ns and end_ns < length else FOREVER_NS)
