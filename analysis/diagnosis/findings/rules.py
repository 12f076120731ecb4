"""Applies the rules, and keeps what is worth a user's time."""

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.cache.counts import Counts, is_simulated
from hpcscope.analysis.diagnosis.cache.problems import find_problems
from hpcscope.analysis.diagnosis.findings import cache, gpu, io, loops, messages, openmp, ranks, stalls
from hpcscope.analysis.diagnosis.findings.devices import Devices
from hpcscope.analysis.diagnosis.findings.evidence import LEAST_SHARE, Evidence
from hpcscope.analysis.diagnosis.findings.finding import Finding

RULES = (ranks.imbalance, messages.late_senders, messages.small_messages, openmp.imbalance, io.tiny_calls)
GPU_RULES = (
    gpu.idle,
    gpu.redundant_synchronisation,
    gpu.allocation_in_loop,
    gpu.small_copies,
    gpu.unoverlapped_copies,
    gpu.launch_bound,
    stalls.dominant_stall,
)
# These only ask that some code be made faster. They give way to an earlier finding about that code, unless they
# promise so many times as much.
TUNING_RULES = (openmp.serial_section, loops.scalar_loop)
TUNING_FIRST = 3


def find(selection: Selection, *, reads_trace: bool) -> list[Finding]:
    """The largest gain first."""
    if is_simulated(selection):
        return list(map(cache.as_finding, find_problems(Counts(selection), LEAST_SHARE)))
    if not selection.totals or selection.elapsed_ns <= 0:
        return []
    evidence = Evidence(selection, reads_trace=reads_trace)
    results = [rule(evidence) for rule in RULES]
    if selection.database.devices:
        devices = Devices(evidence)
        results += [rule(evidence, devices) for rule in GPU_RULES]
    found = [one for one in results if one and one.gain >= evidence.least_gain]
    for rule in TUNING_RULES:
        one = rule(evidence)
        if one and one.gain >= evidence.least_gain and not any(_gives_way(evidence, one, other) for other in found):
            found.append(one)
    found = [one._replace(gain=float(min(one.gain, selection.elapsed_ns))) for one in found]
    return sorted(found, key=lambda one: -one.gain)


def _gives_way(evidence: Evidence, one: Finding, other: Finding) -> bool:
    if other.context == NONE or one.gain >= TUNING_FIRST * other.gain:
        return False
    function = evidence.database.contexts.function
    return bool(evidence.code.under(function == function[other.context])[one.context])
