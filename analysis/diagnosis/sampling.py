"""How well the chosen metric was sampled: the margin of error, and the rate that was reached."""

import math
from dataclasses import dataclass

from hpcscope.analysis.database.schema import WarningRow
from hpcscope.analysis.database.selection import CPUTIME, Selection
from hpcscope.analysis.diagnosis import events
from hpcscope.runtime.events import CLOCKS, DEFAULT_PERIOD_US
from hpcscope.runtime.model import REALTIME, REALTIME_OFF_CPU

STANDARD_ERRORS_FOR_95_PERCENT = 1.96
WIDEST_USEFUL_MARGIN = 0.098  # that of 100 samples
SAMPLES_FOR_A_RATE = 20
LEAST_SHARE_OF_RATE = 0.7
WORK_PER_OVERHEAD = 20  # the shim lets the program run this many times a sample's cost before the next one

TOPICS = ("empty", "rate")


@dataclass(frozen=True)
class Sampling:
    samples: int  # without those that stand for a wait
    covered: float  # the amount that they stand for
    margin: float | None  # the 95% confidence interval of the least certain share, each way
    rate: float | None  # samples for each second on a CPU; None unless the metric is a clock with enough of them

    @property
    def too_few(self) -> bool:
        return self.margin is not None and self.margin > WIDEST_USEFUL_MARGIN


def assess(selection: Selection) -> Sampling:
    # Waits are timed, not sampled, and have contexts of their own.
    drawn = (selection.samples > 0) & (selection.value > 0) & (selection.off_cpu == 0)
    samples, covered = int(selection.samples[drawn].sum()), float(selection.value[drawn].sum())
    if not samples:
        return Sampling(samples, covered, None, None)
    margin = STANDARD_ERRORS_FOR_95_PERCENT * 0.5 / math.sqrt(samples)
    if selection.shows_off_cpu:
        margin *= selection.share(covered)
    has_rate = selection.sampled_name in CLOCKS and samples >= SAMPLES_FOR_A_RATE
    return Sampling(samples, covered, margin, samples / covered * 1e9 if has_rate else None)


def warnings(selection: Selection) -> list[WarningRow]:
    texts = _no_samples(selection), _low_rate(selection)
    return [WarningRow(topic, text) for topic, text in zip(TOPICS, texts, strict=True) if text]


def _no_samples(selection: Selection) -> str | None:
    if not selection.metric.sampled or selection.samples.any() or selection.off_cpu.any():
        return None
    run = selection.database.manifest.run
    cpu_ns = selection.total_of(CPUTIME)
    lifetimes_ns = sum(profile.end_ns - profile.start_ns for profile in selection.profiles)
    if selection.database.scope:
        remedy = "this part of the run is too short, or it mostly waited"
    elif run.measures_part:
        remedy = events.describe_part(run)
    elif selection.metric.name not in CLOCKS and selection.total:
        remedy = f"measure a longer run, or give `pyrun -e {selection.metric.name}@PERIOD` a shorter period"
    elif selection.metric.name != CPUTIME or cpu_ns is None or 2 * cpu_ns >= lifetimes_ns:
        remedy = "measure a longer or busier run"
    elif selection.total_of(REALTIME_OFF_CPU):
        remedy = f"the program mostly waited, and --metric {REALTIME} shows where"
    else:
        remedy = f"the program mostly waited, and `pyrun -e {REALTIME}` would show where"
    return f"no samples of {selection.metric.name} were taken; {remedy}"


def _low_rate(selection: Selection) -> str | None:
    period_ns = events.clock_period_ns(selection.database.manifest.run)
    # The default rate is no one's wish, and a kernel that ticks at 100 Hz gives only half of it.
    if not 0 < period_ns < 1000 * DEFAULT_PERIOD_US:
        return None
    sampling = assess(selection)
    # Costly samples come less often by design, so the time that they bought is not missing.
    explained_ns = sampling.samples * period_ns + WORK_PER_OVERHEAD * selection.overhead_ns
    if sampling.rate is None or explained_ns >= LEAST_SHARE_OF_RATE * sampling.covered:
        return None
    return (
        f"{selection.sampled_name} was sampled at {sampling.rate:.0f} Hz, not the {1e9 / period_ns:.0f} Hz asked for: "
        "without perf events, or in system calls, the kernel's tick is the limit"
    )
