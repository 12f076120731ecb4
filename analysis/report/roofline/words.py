"""Says what bounds a loop, and what its roofs are."""

from hpcscope.analysis.diagnosis.roofline.likeness import LEAST_SAMPLES
from hpcscope.analysis.diagnosis.roofline.model import ARITHMETIC, TRAFFIC, Point
from hpcscope.analysis.diagnosis.roofline.peaks import MEMORY, Peaks, Roofs
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity
from hpcscope.analysis.report.units import count

NEAR = 0.6  # of a roof; compiled loops seldom come much closer
ABOVE = 1.25  # beyond what noise and better prefetching explain

_LIMITS = {ARITHMETIC: "arithmetic", "L1": "L1 bandwidth", "L2": "L2 bandwidth", MEMORY: "memory bandwidth"}
_TRAFFIC = {"L1": "loads and stores {} GB/s", "L2": "fetches {} GB/s into L1", MEMORY: "fetches {} GB/s"}
_REMEDIES = {
    ARITHMETIC: "Only fewer operations, or lower precision, can make it much faster.",
    "L1": "To gain, keep values in registers: fuse it with its neighbours, or unroll an outer loop into it.",
    "L2": "To gain, work on blocks that fit L1.",
    MEMORY: "Faster arithmetic will not help. Fetch less: use data again while it is cached, or make it smaller.",
}
_IN_CORE = "steps that wait for each other, divisions, branches or integer work"
_SUSPECTS = {
    ARITHMETIC: _IN_CORE,
    "L1": _IN_CORE,
    "L2": "steps that wait for each other, divisions, or irregular accesses",
    MEMORY: "accesses that the prefetcher cannot foresee, first touches of pages, or steps that wait for each other",
}


def figure(number: float) -> str:
    """Three digits."""
    if number >= 99.95 or not number:
        return f"{number:,.0f}"
    return "<0.001" if number < 0.001 else f"{number:#.3g}"


def giga(rate: float) -> str:
    return figure(rate / 1e9)


def whole_percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def describe_roofs(peaks: Peaks, roofs: Roofs) -> str:
    who = "One core alone" if roofs.threads == 1 else f"Each of {roofs.threads} threads at once"
    levels = ", ".join(f"{level} {giga(rate)}" for level, rate in roofs.bandwidths.items())
    return (
        f"{who}: {giga(roofs.vector)} GFLOP/s on doubles ({peaks.instructions}), "
        f"{giga(roofs.scalar)} if scalar; {levels} GB/s."
    )


def verdict(point: Point, peaks: Peaks | None) -> str:
    if point.operations is None:
        return "Its operations were not counted."
    sentences = [_work(point)]
    if peaks and point.roofs and point.bound:
        if point.share_of_roof is not None:
            sentences += _standing(point, peaks, point.roofs, point.bound, point.share_of_roof)
        else:
            at = f", at {giga(point.roof)} GFLOP/s" if point.roof else ""
            sentences.append(f"Its lowest roof is {_LIMITS[point.bound]}{at}.")
    if point.seconds and 0 < point.samples < LEAST_SAMPLES:
        sentences.append(f"Its time rests on only {count(point.samples, 'sample')}.")
    return " ".join(sentences)


def _work(point: Point) -> str:
    if not point.operations:
        return "It does no floating-point arithmetic."
    kinds = (Quantity.MOVED, "that it loads or stores"), (Quantity.FETCHED, "fetched from memory")
    # Data that is in the caches was still fetched once, which gives a huge number that means nothing.
    known = [(ratio, kind) for quantity, kind in kinds if (ratio := point.operations_per(quantity)) and ratio < 1000]
    if not known:
        return "It needs next to no data." if Quantity.FETCHED in point.amounts else "Its bytes were not counted."
    first, *second = known
    rest = "".join(f", and {figure(ratio)} for each {kind}" for ratio, kind in second)
    return f"It does {figure(first[0])} operations for each byte {first[1]}{rest}."


def _standing(point: Point, peaks: Peaks, roofs: Roofs, bound: str, share: float) -> list[str]:
    if bound == ARITHMETIC:
        rate = f"it does {giga(point.per_second(Quantity.OPERATIONS) or 0)} GFLOP/s"
    else:
        rate = "it " + _TRAFFIC[bound].format(giga(point.per_second(TRAFFIC[bound]) or 0))
    if share > ABOVE:
        why = "the real caches may keep more than was counted" if bound in ("L2", MEMORY) else "its counts may not fit"
        return [f"It is {share:.1f} times above the roof of {_LIMITS[bound]}: {rate}, so {why}."]
    if share >= NEAR:
        return [f"It is bound by {_LIMITS[bound]}: {rate}, {whole_percent(share)} of that roof.", _REMEDIES[bound]]
    below = f"{figure(1 / share)} times below its lowest roof, {_LIMITS[bound]}"
    return [f"It is {below}: {rate}, {whole_percent(share)} of that.", _obstacle(point, peaks, roofs, bound)]


def _obstacle(point: Point, peaks: Peaks, roofs: Roofs, bound: str) -> str:
    """Why a loop may be far below its roof."""
    from_outer = (point.per_second(Quantity.FETCHED_INTO_L1) or 0) / roofs.bandwidths.get("L3", float("inf"))
    if bound == "L2" and from_outer >= NEAR:
        return f"That is {whole_percent(from_outer)} of L3's bandwidth, which bounds it if its data does not fit L2."
    width = point.operations_per(Quantity.ARITHMETIC_INSTRUCTIONS)
    widest = peaks.operations_per_instruction * (1 + point.single_share)
    is_narrow = width is not None and width <= widest / 2
    narrowness = (
        f"does {width or 0:.1f} operations in an arithmetic instruction, where this processor can do {widest:.0f}"
    )
    most_instructions = roofs.vector / peaks.operations_per_instruction
    if is_narrow and (point.per_second(Quantity.ARITHMETIC_INSTRUCTIONS) or 0) >= NEAR * most_instructions:
        return f"It is bound by its narrow instructions: it {narrowness}. Try -O3 -march=native."
    return f"Look for {_SUSPECTS[bound]}." + f" It {narrowness}." * (is_narrow and bound != MEMORY)
