"""Reads and spells what users type: lists of numbers, and names that may be mistyped."""

import difflib
import re
from collections.abc import Iterable
from itertools import groupby


def parse_numbers(text: str) -> list[range]:
    """Read a list such as `0,4-7`."""
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"'{text}' is not a number, a list or a range such as 0,4-7")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges


def spell_ranges(ranges: Iterable[range]) -> str:
    """The inverse of `parse_numbers`."""
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in ranges)


def spell_numbers(numbers: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    return spell_ranges(range(span[0], span[-1] + 1) for span in spans)


def suggestion(wrong: str, choices: Iterable[str], otherwise: str) -> str:
    """The remedy for a mistyped name."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(wrong.lower(), by_lower_case, n=1)
    return f"did you mean {by_lower_case[close[0]]}?" if close else otherwise
