"""The rule about loops that use no vector instructions."""

import numpy as np

from hpcscope.analysis.database import trees, views
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, follow
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import Finding
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.mpi.model import MPI_CALL

NARROWEST_VECTOR_BITS = 128  # which every x86-64 and AArch64 processor has
DOUBLE_BITS = 64
LEAST_OWN_SHARE = 0.9  # a loop whose time is in calls or inner loops gains little from vectors


def scalar_loop(evidence: Evidence) -> Finding | None:
    database, contexts = evidence.database, evidence.database.contexts
    if not database.loops or evidence.clock_name is None:
        return None
    costs = views.by_loop(evidence.clock)
    bits = np.array([row.vector_bits for row in database.loops])
    is_suspect = (bits[contexts.loop[costs.context]] == 0) & (costs.exclusive >= LEAST_OWN_SHARE * costs.inclusive)
    calls_out = trees.sum_ranges(contexts.end, evidence.code.of_kind(MPI_CALL, GPU_CALL).astype(np.float64)) > 0
    suspects = np.flatnonzero(is_suspect & (evidence.code.is_own & ~calls_out)[costs.context])
    if not len(suspects) or not evidence.is_beyond_noise(cost := float(costs.exclusive[suspects[0]])):
        return None
    context = int(costs.context[suspects[0]])

    # The binary's other loops show what its compiler was allowed to use.
    module = np.array([database.functions[row.function].module for row in database.loops])
    width = int(bits[module == module[contexts.loop[context]]].max(initial=NARROWEST_VECTOR_BITS))
    owner = trees.nearest(contexts.parent, np.isin(contexts.kind, (ContextKind.LOOP, ContextKind.FUNCTION)))
    times = evidence.by_thread(
        evidence.clock_name, (owner != NONE) & (follow(contexts.loop, owner) == contexts.loop[context])
    )
    longest = evidence.longest_thread(times)
    return Finding(
        "scalar_loop",
        "Scalar loop in {here:place}",
        "It takes {share:share} of the time, and uses no vector instructions",
        "The gain is that of {bits}-bit vectors of doubles. Ask the compiler why it left the loop scalar "
        "(-fopt-info-vec-missed, -Rpass-analysis=loop-vectorize), and try -O3, -march=native, restrict or "
        "`omp simd`. A loop whose iterations depend on each other, or that waits for memory, will gain less.",
        {"share": evidence.clock.share(cost), "bits": width},
        evidence.saving(longest * (1 - DOUBLE_BITS / width)),
        context,
        database.processes[int(longest.argmax())].rank,
        ("top", "--by", "loop"),
    )
