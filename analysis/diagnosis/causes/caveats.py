"""Says what the analysis left out, repaired or could not see."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.diagnosis.causes.analysis import Causes
from hpcscope.analysis.diagnosis.causes.collectives import INCOMPLETE, MISMATCHED
from hpcscope.analysis.diagnosis.causes.messages import UNMATCHED_RECEIVES, UNMATCHED_SENDS
from hpcscope.analysis.diagnosis.causes.mpi import MIXED_LAUNCHES
from hpcscope.analysis.diagnosis.causes.places import NOT_MEASURED
from hpcscope.analysis.diagnosis.causes.records import unfinished_calls
from hpcscope.runtime.model import OFF_CPU, REALTIME

NOTABLE_SHARE = 0.1

_LEFT_OUT = {
    MIXED_LAUNCHES: "processes that have the same rank as another at the same time: {:,}; "
    "their messages cannot be told apart, so measure each launch into a directory of its own",
    UNMATCHED_SENDS: "sends whose receive is not in the trace: {:,}; any waiting in them counts as work",
    UNMATCHED_RECEIVES: "receives whose send is not in the trace: {:,}; any waiting in them counts as work",
    INCOMPLETE: "collectives that lack a member in the trace: {:,}; only the waiting for the others is counted",
    MISMATCHED: "collectives whose members' calls do not agree: {:,}; any waiting in them counts as work",
}


def caveats(database: Database, causes: Causes) -> Iterator[str]:
    yield from (text.format(causes.left_out[key]) for key, text in _LEFT_OUT.items() if causes.left_out[key])
    if len(skews := causes.graph.skews_ns):
        yield (
            f"waits that ended before their cause: {len(skews):,}, as when clocks put a receive before its send; "
            f"each cause was moved back to the end of its wait, by up to {skews.max() / 1e6:,.3f} ms"
        )
    if dropped := sum(profile.dropped_trace_records for profile in database.profiles):
        yield f"the trace lacks {dropped:,} records; what threads did after their last one counts as work"
    if (stuck_ns := _on_path_in_unfinished_calls(database, causes)) > NOTABLE_SHARE * causes.span_ns:
        yield f"{stuck_ns / causes.span_ns:.0%} of the critical path is in a call that never returned"
    if database.manifest.imported_from and not database.manifest.has_exact_trace:
        yield "this trace has no messages or waits, so all waiting counts as work; measure with `pyrun -t` to see it"
    if database.manifest.run.measures_part:
        yield f"only part of the run was measured; the rest is in the span as {NOT_MEASURED}, and its waits are unknown"

    places, path = causes.places, causes.on_path
    is_asleep = np.array([row.name == OFF_CPU for row in places.functions], bool)[places.function[path.place]]
    share = path.ns[is_asleep].sum() / (causes.span_ns or 1)
    has_seen_sleep = any(row.name == REALTIME for row in database.metrics)
    if share > NOTABLE_SHARE and not has_seen_sleep:
        yield f"{share:.0%} of the critical path was off the CPU, and so has no samples; pyrun -e REALTIME shows where"


def _on_path_in_unfinished_calls(database: Database, causes: Causes) -> int:
    begin, end, _ = unfinished_calls(database, causes.lanes)
    return int((causes.path.length_before(end) - causes.path.length_before(begin)).sum())
