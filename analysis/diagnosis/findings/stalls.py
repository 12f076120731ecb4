"""The rule about why a kernel's instructions stall."""

import numpy as np

from hpcscope.analysis.database import trees
from hpcscope.analysis.database.trees import NONE, follow, sum_by
from hpcscope.analysis.diagnosis.findings.devices import Devices
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import Finding
from hpcscope.analysis.diagnosis.gpu import STALL_PREFIX
from hpcscope.runtime.gpu.model import GPU_CODE, GPU_KERNEL, INSTRUCTION_SAMPLES, KERNEL_KINDS

LEAST_SAMPLES = 100
DOMINANT_SHARE = 0.4

# What a warp waits for, and what helps. One that is ready but not selected (NSEL) is a sign of health.
REASONS = {
    "GMEM": ("global memory", "Coalesce the accesses, reuse data through shared memory, or raise the occupancy."),
    "MTHR": ("the memory queue", "Use fewer and wider loads and stores, and avoid spills to local memory."),
    "TMEM": ("the texture unit", "Use fewer and wider fetches, or plain loads."),
    "CMEM": ("constant memory", "Keep the constants few, and let a warp's threads read the same one."),
    "SYNC": ("barriers", "Even out the work of a block's warps, or use smaller blocks or fewer barriers."),
    "IDEP": ("earlier results", "Give each thread independent work, and avoid bank conflicts in shared memory."),
    "PIPE": ("a busy pipeline", "Use cheaper arithmetic, such as single precision, or fewer shared-memory accesses."),
    "IFET": ("instructions", "Unroll and inline less, and branch less."),
    "SLP": ("sleeps", "Sleep for less time, or avoid the wait."),
}


def dominant_stall(evidence: Evidence, devices: Devices) -> Finding | None:
    if not evidence.selection.total_of(INSTRUCTION_SAMPLES):
        return None
    database, contexts, tallies = evidence.database, evidence.database.contexts, devices.tallies
    on_gpu = evidence.code.of_kind(GPU_KERNEL, GPU_CODE)
    entry = trees.nearest(contexts.parent, on_gpu & ~np.append(on_gpu, False)[contexts.parent])
    # A kernel's launches and its instructions may be different functions of one name.
    names = {row.name: index for index, row in enumerate(database.functions)}
    named = np.array([names[row.name] for row in database.functions], np.int64)
    kernel = follow(named[contexts.function], entry) % (len(named) + 1)

    def by_kernel(amounts: trees.Amounts) -> trees.Amounts:
        return sum_by(kernel, amounts, len(named) + 1)

    samples = by_kernel(evidence.by_context(INSTRUCTION_SAMPLES))
    samples[NONE] = 0
    is_launch = devices.of_kinds(KERNEL_KINDS)
    time = sum_by(kernel[tallies.context], tallies.total_ns * is_launch, len(samples))
    found = []
    for reason, (what, advice) in REASONS.items():
        stalled = evidence.by_context(STALL_PREFIX + reason)
        share = by_kernel(stalled) / np.maximum(samples, 1)
        share *= (share >= DOMINANT_SHARE) & (samples >= LEAST_SAMPLES)
        if share[worst := int((share * time).argmax())]:
            lost = devices.time_in(is_launch & (kernel[tallies.context] == worst)) * share[worst]
            finding = Finding(
                "gpu_stall",
                "GPU code stalls on {what} in {here:place}",
                "That is {share:share} of the samples of {kernel:name}, which runs for {time:time}",
                advice,
                {"what": what, "share": share[worst], "kernel": int(np.argmax(kernel == worst)), "time": time[worst]},
                evidence.saving(np.minimum(lost, devices.busy(KERNEL_KINDS))),
                int((stalled * (kernel == worst)).argmax()),
                database.processes[int(lost.argmax())].rank,
                ("gpu", "--table", "stalls"),
            )
            found.append(finding)
    return max(found, key=lambda one: one.gain, default=None)
