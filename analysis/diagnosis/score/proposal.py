"""Proposes a filter: the program's functions that are short and often called."""

from collections.abc import Iterator, Sequence

import numpy as np

from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis.score.ledger import USR, Ledger, Region
from hpcscope.runtime.filters import REGIONS, Filter, Rule, pattern_for

NEGLIGIBLE_SHARE = 0.01  # of the largest trace


def short_regions(ledger: Ledger, removed: Mask, longest_ns: float) -> list[Region]:
    """Largest first, until those that are left are negligible together. A filter has `removed` some entries already."""
    entries = ledger.entries
    if not len(ledger.removable_regions):
        return []
    sums = ledger.sums(entries.region, len(ledger.regions), entries.is_removable & ~removed)
    is_user = np.array([region.kind == USR for region in ledger.regions], bool)
    is_short = is_user & (sums.time_ns <= longest_ns * sums.visits)
    # A pattern cannot tell namesakes apart, and one of them may be worth keeping.
    wanted = {_symbol(ledger.regions[one]) for one in np.flatnonzero((sums.visits > 0) & ~is_short).tolist()}
    candidates = np.flatnonzero(is_short & (sums.bytes > 0)).tolist()
    short = [one for one in candidates if _symbol(ledger.regions[one]) not in wanted]
    short.sort(key=lambda one: -sums.max_bytes[one])
    left = np.cumsum(sums.max_bytes[short][::-1])[::-1]
    count = np.count_nonzero(left >= NEGLIGIBLE_SHARE * ledger.total(~removed).max_bytes[0])
    return [ledger.regions[one] for one in short[:count]]


def _symbol(region: Region) -> str:
    return region.mangled_name or region.name


def extended(earlier: Filter, regions: Sequence[Region]) -> Filter:
    patterns = {(_symbol(region) != region.name, pattern_for(_symbol(region))): None for region in regions}
    return Filter([*earlier.rules, *(Rule(REGIONS, True, *pattern) for pattern in patterns)])


def filter_lines(rules: Filter, regions: Sequence[Region]) -> Iterator[str]:
    """The text of a filter file. A mangled name of one of these regions gets the readable one as a comment."""
    readable = {pattern_for(_symbol(region)): region.name for region in regions if _symbol(region) != region.name}
    for block in dict.fromkeys([*(rule.block for rule in rules.rules), REGIONS]):
        yield f"SCOREP_{block}_NAMES_BEGIN"
        heading = ""
        for rule in (rule for rule in rules.rules if rule.block == block):
            words = ("EXCLUDE" if rule.exclude else "INCLUDE") + " MANGLED" * rule.mangled
            if words != heading:
                yield f"  {words}"
            heading = words
            comment = " ".join(readable.get(rule.pattern, "").split())
            yield f"    {rule.pattern}  # {comment}" if comment else f"    {rule.pattern}"
        yield f"SCOREP_{block}_NAMES_END"
