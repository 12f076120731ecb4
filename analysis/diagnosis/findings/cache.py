"""Puts the problems that a simulation of the cache shows into words."""

from typing import NamedTuple

from hpcscope.analysis.database.patterns import Kind
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.cache.problems import Overflow, Problem
from hpcscope.analysis.diagnosis.findings.finding import Finding, Simulated


class _Words(NamedTuple):
    kind: str
    title: str
    advice: str


_POOR_USE = "poor_cache_use", "Poor use of cache lines in {here:place}"
_ORDER = "loop_order", "Wrong loop order in {here:place}, inferred"
_RANDOM = "random_access", "Random access in {here:place}, inferred"
_CROSSING = "The inner loop jumps from one cache line to another, while {along} goes along them. "
_WORDS = {
    Kind.ORDER: _Words(
        *_ORDER,
        _CROSSING + "Make that one the innermost, if the iterations may run in that order, or exchange the array's "
        "dimensions.",
    ),
    Kind.TRANSPOSE: _Words(
        *_ORDER,
        _CROSSING + "Another array wants the present order, so exchanging the loops would only move the misses. Work "
        "in tiles of about 32 by 32 elements, or give both arrays the same layout.",
    ),
    Kind.FIELD: _Words(
        *_POOR_USE,
        "The code suggests a constant stride (inferred), as when a loop takes a few fields of a structure, or one "
        "column of a matrix. Keep what this loop needs in an array of its own, or use the rest in the same pass.",
    ),
    Kind.STRIDE: _Words(
        *_POOR_USE,
        "The code suggests a stride that is set at run time (inferred), as when a loop goes across a matrix. Store "
        "these elements side by side, or copy them together once. If an outer loop or a caller goes on to their "
        "neighbours, handle those in the same pass.",
    ),
    Kind.INDIRECT: _Words(
        *_RANDOM,
        "The address comes from data that the loop loads, such as an index, a pointer or a key. Sort the indices, or "
        "renumber the data in the order of their use, and keep the fields that are used together side by side.",
    ),
    Kind.CHASE: _Words(
        *_RANDOM,
        "Each address is loaded from the element before, as in a list or a tree, so the misses cannot overlap. Keep "
        "the elements side by side in the order of their use, or put several in each node.",
    ),
    Kind.HASH: _Words(
        *_RANDOM,
        "The address comes from a hash, a search or a random number. Make the table or its entries smaller, or "
        "sort the look-ups into batches that each stay in one part of it.",
    ),
    Kind.OTHER: _Words(
        *_POOR_USE,
        "The code shows no pattern. Look for fields that are not used here, for padding, and for elements that are "
        "scattered or visited out of order.",
    ),
}
_WASTE = "It uses {utilisation:share} of the bytes that it fetches; {miss_ratio:share} of its accesses miss"
_OVERFLOW = _Words(
    "working_set",
    "Working set just beyond the {cache} cache in {here:place}",
    "What is touched between two uses of these data needs up to {fitting:bytes}, and this cache has {capacity:bytes}. "
    "Work on blocks that fit, join the passes over the data, or use smaller types.",
)
_FALL = "{before:share} of its accesses miss at {size:bytes}, and {after:share} at {fitting:bytes}"


def as_finding(problem: Problem) -> Finding:
    cause, counts = problem.cause, problem.figures
    figures: dict[str, float | str]
    if isinstance(cause, Overflow):
        (kind, title, advice), evidence = _OVERFLOW, _FALL
        figures = {"cache": cause.cache.name, "capacity": cause.cache.size, "size": cause.size}
        figures |= {"before": cause.misses / counts.accesses, "after": cause.fitting_misses / counts.accesses}
        figures["fitting"] = cause.fitting_size
    else:
        (kind, title, advice), evidence = _WORDS[cause.kind], _WASTE
        along = "an outer loop" if problem.outer == NONE else "the loop in {outer:place}"
        advice = advice.replace("{along}", along)
        figures = {"utilisation": counts.utilisation or 0, "miss_ratio": counts.miss_ratio or 0}
        figures["outer"] = problem.outer
    saving = Simulated(problem.saved_misses, problem.saved_share)
    return Finding(kind, title, evidence, advice, figures, 0, problem.context, None, ("cache",), saving)
