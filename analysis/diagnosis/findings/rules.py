"""Applies the rules, and keeps what is worth a user's time."""

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.findings import gpu, loops, messages, openmp, ranks, stalls
from hpcscope.analysis.diagnosis.findings.devices import Devices
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import Finding

RULES = (
    ranks.imbalance,
    messages.late_senders,
    messages.small_messages,
    openmp.serial_section,
    openmp.imbalance,
    loops.scalar_loop,
)
GPU_RULES = (
    gpu.idle,
    gpu.redundant_synchronisation,
    gpu.allocation_in_loop,
    gpu.small_copies,
    gpu.unoverlapped_copies,
    gpu.launch_bound,
    stalls.dominant_stall,
)

# Tuning a function comes after the fix that another finding asks of it, unless it promises this many times more.
TUNING_FIRST = 3


def find(selection: Selection, *, reads_trace: bool) -> list[Finding]:
    """The largest gain first."""
    evidence = Evidence(selection, reads_trace=reads_trace)
    if not selection.totals or not selection.profiles:
        return []
    results = [rule(evidence) for rule in RULES]
    if selection.database.devices:
        devices = Devices(evidence)
        results += [rule(evidence, devices) for rule in GPU_RULES]
    found = [one._replace(gain=float(min(one.gain, selection.elapsed_ns))) for one in results if one]
    found = [one for one in found if one.gain >= evidence.least_gain]
    found = [one for one in found if not any(_comes_after(evidence, one, other) for other in found)]
    return sorted(found, key=lambda one: -one.gain)


def _comes_after(evidence: Evidence, one: Finding, other: Finding) -> bool:
    if one.kind != loops.KIND or other.kind == loops.KIND or other.context == NONE:
        return False
    function = evidence.database.contexts.function
    is_inside = evidence.code.under(function == function[other.context])[one.context]
    return bool(is_inside) and one.gain < TUNING_FIRST * other.gain
