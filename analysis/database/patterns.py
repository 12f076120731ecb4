"""Tells from the machine code why instructions use little of the cache lines that they fetch, and keeps it as metrics.

The binaries are needed for this, so it happens while the database is built.
"""

import enum
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import Amounts, group_rows, sum_by
from hpcscope.runtime.cache.metrics import CACHE_FETCHED, CACHE_INSTRUCTIONS, CACHE_MISSES, CACHE_USED
from hpcscope.runtime.model import Metric, Module, Process, Values
from hpcscope.structure.accesses.steps import STILL, Motion, Step
from hpcscope.structure.accesses.walks import Walk, Walks
from hpcscope.structure.elf import UnusableBinaryError
from hpcscope.structure.measured import open_module

UNUSED = "CACHE:UNUSED:"
POOR_USE = 0.6
LEAST_EXAMINED_SHARE = 0.0002  # of the bytes that a process fetched
KEPT_BINARIES = 16
LEAST_RUN_LINES = 4  # a loop that covers fewer lines is not what makes the misses


class Kind(enum.StrEnum):
    ORDER = "an outer loop goes along the lines, and the inner one across"
    TRANSPOSE = "an outer loop goes along the lines, and the inner one along those of another array"
    FIELD = "the address advances by a constant"
    STRIDE = "the address advances by an amount that is set at run time"
    INDIRECT = "the address comes from loaded data"
    CHASE = "each address is loaded from the one before"
    HASH = "the address comes from a hash or a generator"
    OTHER = "no pattern was recognised"


class Pattern(NamedTuple):
    kind: Kind
    outer: int = 0  # how many loops further out the one is that goes along the lines

    @property
    def metric(self) -> Metric:
        name = UNUSED + self.kind.name + f"@{self.outer}" * bool(self.outer)
        return Metric(name, "bytes", f"fetched and not used, where {self.kind} (simulated, inferred)", sampled=False)

    @classmethod
    def of_metric(cls, name: str) -> "Pattern | None":
        kind, _, outer = name.removeprefix(UNUSED).partition("@")
        is_known = name.startswith(UNUSED) and kind in Kind.__members__ and (outer.isdecimal() or not outer)
        return cls(Kind[kind], int(outer or 0)) if is_known else None


UNRECOGNISED = Pattern(Kind.OTHER)
_KINDS = {
    Motion.FIXED: Kind.FIELD,
    Motion.EVEN: Kind.STRIDE,
    Motion.COMPUTED: Kind.HASH,
    Motion.LOADED: Kind.INDIRECT,
    Motion.CHASED: Kind.CHASE,
}


def classify(walk: Walk, others: list[Walk], executions: Callable[[int], float], line: float) -> Pattern:
    """`others` are the accesses of its function, and `executions` counts those of the instruction at an address."""
    steps = [level.step for level in walk.levels]
    counts = [executions(level.header) for level in walk.levels]
    trips = [inner / max(outer, 1) for inner, outer in zip(counts, [*counts[1:], 0], strict=True)]

    def goes_far(depth: int) -> bool:
        step = steps[depth]
        return step.motion is not Motion.FIXED or abs(step.bytes) * trips[depth] >= LEAST_RUN_LINES * line

    depth = next(filter(goes_far, range(len(steps))), None)
    if depth is None:
        return UNRECOGNISED
    step = steps[depth]
    if step.motion in (Motion.FIXED, Motion.EVEN, Motion.LOADED):
        beside = [other for other in others if other.levels[0].header == walk.levels[0].header]
        for outer in range(depth + 1, len(steps) - 1):
            if _is_along(steps[outer], line) and trips[outer] > 1 and _is_across(walk, beside, step, steps[outer]):
                is_torn = any(_prefers_inner(other, depth, outer, line) for other in beside)
                return Pattern(Kind.TRANSPOSE if is_torn else Kind.ORDER, outer)
    return Pattern(_KINDS.get(step.motion, Kind.OTHER))


def _is_along(step: Step, line: float) -> bool:
    return step.motion is Motion.FIXED and 0 < abs(step.bytes) < line


def _is_across(walk: Walk, beside: list[Walk], inner: Step, outer: Step) -> bool:
    """Not so if the inner loop is merely unrolled, and makes the outer one's step several times over."""
    if inner.motion is not Motion.FIXED:
        return True
    offsets = {
        one.address.constant - walk.address.constant for one in beside if one.address.terms == walk.address.terms
    }
    return abs(outer.bytes) * sum(offset % outer.bytes == 0 for offset in offsets) < abs(inner.bytes)


def _prefers_inner(walk: Walk, inner: int, outer: int, line: float) -> bool:
    """Whether exchanging these two loops would make it go across the lines."""
    near, far = walk.levels[inner].step, walk.levels[outer].step
    is_far = far.motion is not Motion.FIXED or abs(far.bytes) > max(line, abs(near.bytes))
    return near != STILL and near.motion is Motion.FIXED and abs(near.bytes) <= 2 * line and is_far


def with_patterns(process: Process) -> Process:
    rows = {metric.name: row for row, metric in enumerate(process.metrics)}
    if not {CACHE_FETCHED, CACHE_USED, CACHE_MISSES} <= rows.keys():
        return process
    values, contexts = process.values, process.contexts
    place, first = group_rows(values.thread, values.context)
    thread, context = values.thread[first], values.context[first]

    def summed(name: str) -> Amounts:
        return sum_by(place, values.total * (values.metric == rows.get(name)), len(first))

    fetched, used = summed(CACHE_FETCHED), summed(CACHE_USED)
    unused = np.where(used < POOR_USE * fetched, fetched - used, 0)
    instruction, example = group_rows(contexts.origin[context], contexts.address[context])
    places = list(zip(*(one[context[example]].tolist() for one in contexts[1:]), strict=True))
    executions = dict(zip(places, sum_by(instruction, summed(CACHE_INSTRUCTIONS), len(places)).tolist(), strict=True))
    line = fetched.sum() / max(summed(CACHE_MISSES).sum(), 1)

    numbers = {UNRECOGNISED: 0}
    number = np.zeros(len(places), np.int64)
    for row in np.flatnonzero(sum_by(instruction, unused, len(places)) > LEAST_EXAMINED_SHARE * fetched.sum()):
        origin, address = places[row]
        pattern = _pattern_at(process, origin, address, executions, line)
        number[row] = numbers.setdefault(pattern, len(numbers))
    poor = np.flatnonzero(unused)
    metric = len(process.metrics) + number[instruction[poor]]
    added = Values(thread[poor], context[poor], metric, unused[poor], np.zeros(len(poor), np.uint64))
    metrics = [*process.metrics, *(pattern.metric for pattern in numbers)]
    return replace(process, metrics=metrics, values=Values.joined([values, added]))


def _pattern_at(
    process: Process, origin: int, address: int, executions: Mapping[tuple[int, int], float], line: float
) -> Pattern:
    module = process.origins[origin]
    try:
        walks = _code_of(module).around(address) if isinstance(module, Module) else {}
    except UnusableBinaryError:
        return UNRECOGNISED  # the naming of its code says why
    if address not in walks:
        return UNRECOGNISED
    return classify(walks[address], list(walks.values()), lambda at: executions.get((origin, at), 0), line)


@lru_cache(KEPT_BINARIES)
def _code_of(module: Module) -> Walks:
    """The processes of a run share most of their code."""
    return Walks(open_module(module))
