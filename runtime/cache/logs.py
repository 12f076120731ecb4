"""Turns what Valgrind said into one line."""

import re
from pathlib import Path

MOST_BYTES = 1 << 20
EVEX_PREFIX = "0x62"

_UNKNOWN = re.compile(r"Unrecognised instruction at address \S+\n\S+ +at 0x\w+: (.*)")
_BYTES = re.compile(r"unhandled instruction (?:bytes: )?(0x\w+)")
_FAILURE = re.compile(
    r"^.*(?:'impossible' happened|Assertion .* failed|out of memory|Valgrind: FATAL|Giving up|Max number of threads"
    r"|can not open cache simulation output).*",
    re.MULTILINE | re.IGNORECASE,
)


def _remedy(log: str) -> tuple[str, str]:
    """The kind of instruction, and how to do without it."""
    code = _BYTES.search(log)
    if "arm64" in log:
        is_sve = code and int(code[1], 16) >> 25 & 15 == 2
        return "an SVE instruction" if is_sve else "an instruction", "-march=armv8-a in place of -mcpu=native"
    if code and code[1] == EVEX_PREFIX:
        return "an AVX-512 instruction", "-mno-avx512f, or with -march=x86-64-v3 in place of -march=native"
    return "an instruction", "-march=x86-64-v3 in place of -march=native"


def trouble_in(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            log = file.read(MOST_BYTES).decode(errors="replace")
    except OSError:
        return None
    # Without those bytes, Valgrind knew the instruction: it is a trap, as abort() or a sanitizer uses.
    if (place := _UNKNOWN.search(log)) and _BYTES.search(log):
        kind, flags = _remedy(log)
        return f"Valgrind lacks {kind} in {_readable(place[1])}; rebuild that with {flags}"
    if failure := _FAILURE.search(log):
        words = re.sub(r"^(==|--)\d+\1", "", failure[0]).strip(" :")
        return f"Valgrind failed ({words}); see {path}, and try a newer Valgrind"
    return None


def _readable(place: str) -> str:
    import pycxxfilt

    symbol, space, file = place.partition(" ")
    try:
        return (pycxxfilt.demangle(symbol) or symbol) + space + file
    except ValueError:
        return place
