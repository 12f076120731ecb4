"""The ranks that --ranks or -f leave to be measured."""

import math

from hpcscope.runtime.failure import LaunchError

MOST_DIGITS = 9


def _whole(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS):
        raise ValueError(text)
    return int(text)


def parse_ranks(text: str) -> list[list[int]]:
    """The first and last rank of each span, the lowest first."""
    try:
        ends = [[_whole(end.strip()) for end in part.split("-", 1)] for part in text.split(",")]
        if all(span[0] <= span[-1] for span in ends):
            return sorted([span[0], span[-1]] for span in ends)
    except ValueError:
        pass
    raise LaunchError(f"bad list in --ranks {text}; write numbers and ranges, as in 0,4-7")


def parse_fraction(text: str) -> list[int]:
    """A numerator and a denominator."""
    try:
        if "/" in text:
            part, whole = map(_whole, text.split("/"))
        else:
            units, _, decimals = text.partition(".")
            part, whole = _whole(units + decimals), 10 ** len(decimals)
        if 0 < part <= whole:
            return [part // math.gcd(part, whole), whole // math.gcd(part, whole)]
    except ValueError:
        pass
    raise LaunchError(f"bad fraction in -f {text}; write one above 0 and up to 1, as in 0.25 or 1/4")
