"""The report of a simulated cache: its problems, its counts by part of the program, and misses over its size."""

from argparse import Namespace
from collections.abc import Iterator

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.diagnosis import sampling, simulation
from hpcscope.analysis.diagnosis.cache.counts import GROUPINGS, Counts
from hpcscope.analysis.diagnosis.trust import missing_lines
from hpcscope.analysis.report.cache.problems import problems_report
from hpcscope.analysis.report.cache.tables import curve_report, exported_figures, parts_report
from hpcscope.analysis.report.layout import paragraph
from hpcscope.analysis.report.screen import DIM, Line, Screen, Span
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import percent, spell_bytes
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cache.metrics import CACHE_MISSES

NO_CURVE = "`pyrun -e CACHE --cache-sizes` adds misses over cache size, and finds data that nearly fit"


def describe_simulation(counts: Counts) -> str:
    first, *_, last = counts.caches
    sizes = " and ".join(f"{cache.name} of {spell_bytes(cache.size)}" for cache in (first, last))
    only = f"; only {function} and what it calls" if (function := counts.simulation.function) else ""
    return f"{sizes}, with no prefetcher{only}"


def _head(counts: Counts, screen: Screen) -> Iterator[Line]:
    whole = counts.whole.figures
    yield from paragraph(screen, "Accesses", f"{whole.accesses:,.0f}")
    for title, misses, used in (
        (counts.caches[0].name, whole.misses, whole.utilisation),
        (counts.caches[-1].name, whole.last_misses, whole.last_utilisation),
    ):
        if used is not None and whole.accesses:
            text = f"{misses:,.0f} misses ({percent(misses / whole.accesses)}); {percent(used)} of fetched bytes used"
            yield from paragraph(screen, title, text)


def report(selection: Selection, options: Namespace) -> Report:
    counts = Counts(selection)
    if selection.total_of(CACHE_MISSES) is None:
        raise HpcscopeError("no process of this run has left counts of its cache; see what pyrun printed")
    table = options.table or ("problems" if options.csv else None)
    if table == "curve" and not counts.sizes:
        raise HpcscopeError(f"this run simulated one size of cache; {NO_CURVE}")

    def part(name: str) -> Report:
        if name == "problems":
            return problems_report(selection, counts, options.min / 100, options.limit)
        return curve_report(counts, options.limit) if name == "curve" else parts_report(counts, name, options.limit)

    everything = ("problems", *GROUPINGS, "curve") if options.json else ("problems", "loops", "functions", "curve")
    parts = {name: part(name) for name in ([table] if table else everything)}

    def text(screen: Screen) -> Iterator[Line]:
        yield from paragraph(screen, "Simulated", describe_simulation(counts))
        yield from () if table else _head(counts, screen)
        for name, one in parts.items():
            if name == "problems" or next(iter(one.rows()), None):
                yield from [[], *one.text(screen)]
        if not table:
            yield from [[], [Span("--table lines and --table paths have more detail", DIM)]]

    notes = [gap.advice for gap in missing_lines(selection.with_metric(CACHE_MISSES)) if not gap.from_system]
    notes += [NO_CURVE] * (not table and not counts.sizes)
    says_simulated = not (options.csv or (options.json and table))
    needless = [*sampling.TOPICS, *[simulation.TOPIC] * says_simulated]
    facts = {"simulated": True, "caches": [cache._asdict() for cache in counts.caches]}
    document = None if table else facts | exported_figures(counts.whole.figures) | parts
    first = next(iter(parts.values()))
    return Report(first.columns, first.rows, text, notes, document, needless)
