"""Spells amounts, for people and for programs."""

from hpcscope.analysis.database.schema import NANOSECONDS, MetricRow

_SCALES = {
    NANOSECONDS: [(1e9, "s"), (1e6, "ms")],
    "bytes": [(2.0**40, "TiB"), (2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1, "B")],
}
_TERSE_SCALES = {
    NANOSECONDS: [(3.6e12, "h"), (1e9, "s"), (1e6, "ms"), (1e3, "us"), (1, "ns")],
    "bytes": [(2.0**50, "Pi"), (2.0**40, "Ti"), (2.0**30, "Gi"), (2.0**20, "Mi"), (2.0**10, "Ki"), (1, "B")],
}
_TERSE_COUNTS = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")]


def exported(amount: float, metric: MetricRow) -> float | int:
    """Times are seconds, and whole counts are integers."""
    if metric.unit == NANOSECONDS:
        return amount / 1e9
    return int(amount) if amount.is_integer() else amount


def spell(amount: float, unit: str, total: float | None = None) -> str:
    """Amounts that are spelled with the same total get the same scale and decimals, and so line up."""
    total = amount if total is None else total
    if unit not in _SCALES:
        return f"{amount:,.0f}"
    scale, symbol = next((scale for scale in _SCALES[unit] if total >= scale[0]), _SCALES[unit][-1])
    decimals = 0 if scale == 1 else 2 if total < 100 * scale else 1 if total < 1000 * scale else 0
    return f"{amount / scale:,.{decimals}f} {symbol}"


def spell_bytes(amount: float) -> str:
    return spell(amount, "bytes")


def terse(amount: float, unit: str) -> str:
    """Two or three digits and the unit, in five columns."""
    scales = _TERSE_SCALES.get(unit, _TERSE_COUNTS)
    scale, symbol = next((scale for scale in scales if amount >= 0.976 * scale[0]), scales[-1])
    if scale == 1 and amount == int(amount):
        return f"{amount:.0f}{symbol}" if amount else "0"
    forms = [f"{amount / scale:.{decimals}f}{symbol}" for decimals in (2, 1, 0)]
    return next((form for form in forms if len(form) <= 5), forms[-1])


def brief_time(nanoseconds: float) -> str:
    """Three or four digits, from microseconds up."""
    scale, symbol = next((unit for unit in ((1e9, "s"), (1e6, "ms")) if nanoseconds >= 0.9995 * unit[0]), (1e3, "us"))
    number = nanoseconds / scale
    return f"{number:,.{2 if number < 9.995 else 1 if number < 99.95 else 0}f} {symbol}"


def duration(nanoseconds: int) -> str:
    """Brief, and the coarser the longer it is."""
    seconds = nanoseconds / 1e9
    if seconds < 0.9995:
        return f"{max(1, seconds * 1000):.0f} ms"
    scale, symbol = next(
        (unit for unit in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * unit[0]), (1, "s")
    )
    return f"{seconds / scale:,.1f} {symbol}"


def percent(share: float) -> str:
    """Never rounds something to nothing, or a part to the whole."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{min(share, 0.999) if share < 1 - 1e-12 else 1:.1%}"


def count(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("py") else f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
