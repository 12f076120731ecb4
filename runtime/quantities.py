"""Reads the numbers on pyrun's command line."""

from hpcscope.runtime.failure import LaunchError

SECONDS = {"": 1, "us": 1e-6, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
BYTES = {
    prefix + suffix: 1024**power
    for power, prefix in enumerate(["", "k", "m", "g", "t"])
    for suffix in ("", "b", "ib" if prefix else "")
}
LONGEST_SECONDS = 365 * 86400
SMALLEST_SIZE = 64 * 1024
LARGEST_SIZE = 2**60


def plain_number(text: str) -> float | None:
    """Only digits and a point: float() would also take nan, 1e3 and 1_000."""
    return float(text) if text.isascii() and text.replace(".", "", 1).isdigit() else None


def _with_unit(text: str, units: dict[str, float] | dict[str, int]) -> float | None:
    digits = text.lower().rstrip("abcdefghijklmnopqrstuvwxyz")
    number, unit = plain_number(digits.rstrip()), units.get(text.lower()[len(digits) :])
    return None if number is None or unit is None else number * unit


def seconds_in(text: str) -> float | None:
    seconds = _with_unit(text, SECONDS)
    return None if seconds is None or seconds > LONGEST_SECONDS else seconds


def parse_seconds(option: str, text: str) -> float:
    seconds = seconds_in(text)
    if seconds is None:
        raise LaunchError(f"bad time in --{option} {text}; write up to a year in seconds, or as in 500ms, 10m or 2h")
    return seconds


def bytes_in(text: str) -> float | None:
    return _with_unit(text, BYTES)


def parse_size(option: str, text: str) -> int:
    size = bytes_in(text)
    if size is None or not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise LaunchError(f"bad size in --{option} {text}; write at least 64K, as in 500M or 2G")
    return int(size)


def spell_size(size: int) -> str:
    """As one would type it."""
    return f"{size / 2**20:g}M" if size >= 2**20 else f"{size / 2**10:g}K"
