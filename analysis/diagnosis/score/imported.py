"""The ledger of a database that came from Score-P, which has kept only the names of regions."""

from functools import partial

import numpy as np

from hpcscope.analysis.database.schema import Tallies
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis.score import scorep
from hpcscope.analysis.diagnosis.score.batch import Batch
from hpcscope.analysis.diagnosis.score.ledger import Entries, Ledger, Region, with_communicators
from hpcscope.analysis.diagnosis.score.measured import batches, file_of, owners_of
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.events import CALLS
from hpcscope.runtime.gpu.model import GPU_KERNEL, Kind
from hpcscope.runtime.model import REALTIME
from hpcscope.runtime.traces import take

NOTE = (
    "this source has lost parameter lists and mangled names, so a filter's patterns for C++ may miss; "
    "the run's .cubex file has them"
)


def imported_ledger(selection: Selection) -> Ledger:
    database = selection.database
    if all(row.name != CALLS for row in database.metrics):
        raise HpcscopeError(
            f"this {database.manifest.imported_from} profile counts no visits, and neither a trace's size nor a filter "
            "can be worked out from times alone; score a run of pyrun or Score-P, or see `pyprof top`"
        )
    paradigms = ["cuda" if row.kind == GPU_KERNEL else scorep.paradigm_of(row.name) for row in database.functions]
    regions = [
        Region(row.name, scorep.class_of(paradigm), file_of(database, row.file))
        for row, paradigm in zip(database.functions, paradigms, strict=True)
    ]
    sizes = scorep.EventSizes({"Region": len(regions)})
    visit_bytes = np.array([sizes.of_visit(row.name, one) for row, one in zip(regions, paradigms, strict=True)])
    is_removable = np.array(list(map(scorep.can_be_filtered, paradigms)), bool)
    owners, owner = owners_of(selection)

    def entries(batch: Batch) -> Entries:
        calls, times = batch.metric(CALLS), batch.metric(REALTIME)
        tallies = batch.selection.rows_of(Tallies)
        kernels = take(tallies, tallies.kind == Kind.KERNEL)
        profile = np.concatenate([calls.profile, times.profile, kernels.profile])
        region = database.contexts.function[np.concatenate([calls.context, times.context, kernels.context])]
        visits = np.concatenate([calls.value, 0 * times.value, kernels.calls], dtype=np.float64)
        time_ns = np.concatenate([0 * calls.value, times.value, kernels.total_ns], dtype=np.float64)
        amounts = visits, np.zeros(len(visits)), time_ns, visits * visit_bytes[region]
        return Entries.summed([Entries(region, owner[profile], is_removable[region], *amounts)])

    threads = np.bincount([row.process for row in selection.profiles], minlength=1).max()
    return Ledger(
        with_communicators(regions, database.contexts.parent, database.contexts.function),
        owners,
        Entries.summed(map(entries, batches(selection))),
        partial(scorep.judge, regions),
        int(threads),
        filter_notes=[NOTE],
    )
