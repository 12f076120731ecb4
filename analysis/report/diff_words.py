"""Says in plain English what changed between runs, for the terminal and for the page."""

from collections.abc import Iterator

import numpy as np

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis.diff import Changes, Comparison, Verdict
from hpcscope.analysis.diagnosis.diff_noise import Nature, drifts, period_of
from hpcscope.analysis.report.costs import Place
from hpcscope.analysis.report.names import elide_templates
from hpcscope.analysis.report.units import brief_time, count, percent, spell

MOST_NAMED = 3
COSTLY_SHARE = 0.05


def amount(comparison: Comparison, value: float) -> str:
    unit = comparison.selections[-1].metric.unit
    return brief_time(abs(value)) if unit == "nanoseconds" else spell(abs(value), unit)


def relative(growth: float, sign: str = "") -> str:
    """Tenfold or more is a factor."""
    return f"{growth + 1:,.0f}x" if growth >= 9 else f"{growth:{sign}.{1 if abs(growth) < 1 else 0}%}"


def where(comparison: Comparison, row: int) -> str:
    place = Place(*comparison.rows.label(row))
    # A loop without a line is told apart by its offset.
    if comparison.by == "loop":
        return place.where if place.line else place.name.removeprefix("loop at ")
    return "" if place.where in place.name and (place.line or "+0x" in place.name or " " in place.name) else place.where


def row_title(comparison: Comparison, row: int) -> str:
    """Enough to find the row by."""
    place = Place(*comparison.rows.label(row))
    title = str(place) if place.file and where(comparison, row) else place.name
    if comparison.by == "loop":
        title = f"the {place.name} in {comparison.function(row)}"
    elif comparison.by == "path" and (callers := comparison.path(row)[:-1]):
        title = f"{place.name} under {callers[-1]}"
    return elide_templates(title, 1, "...")


def _growth(comparison: Comparison, changes: Changes, row: int) -> str:
    net, before, after = changes.net[row], changes.before[row], changes.after[row]
    base = after - net if net > 0 else before
    share = f" ({relative(abs(net) / base)})" if base else ""
    return f"{'grew' if net > 0 else 'fell'} by {amount(comparison, net)}{share}"


def row_change(comparison: Comparison, row: int) -> str:
    changes, title = comparison.changes, row_title(comparison, row)
    moved = changes.after[row] - changes.before[row] - changes.net[row]
    besides = f" besides {amount(comparison, moved)} that moved" if abs(moved) > abs(changes.net[row]) / 100 else ""
    if comparison.is_new[row] or comparison.is_gone[row]:
        what = "is new and adds" if comparison.is_new[row] else "is gone and saves"
        return f"{title} {what} {amount(comparison, changes.net[row])}{besides}"
    return f"{title} {_growth(comparison, changes, row)}{besides}"


def _listed(comparison: Comparison, chosen: Mask) -> str:
    rows = comparison.order[chosen[comparison.order]].tolist()
    more = [f"{count(len(rows) - MOST_NAMED, f'other {comparison.by}')} changed too"] if rows[MOST_NAMED:] else []
    return "; ".join([*(row_change(comparison, row) for row in rows[:MOST_NAMED]), *more])


def total_change(comparison: Comparison) -> str:
    return f"{comparison.selections[-1].metric.name} {_growth(comparison, comparison.total, 0)}"


def overall(comparison: Comparison) -> str:
    total, changes = comparison.total, comparison.changes
    verdict, is_changed = Verdict(total.verdict[0]), changes.verdict == Verdict.CHANGED
    before, after = (amount(comparison, side[0]) for side in total[:2])
    text = f"{total_change(comparison)}, from {before} to {after}"
    if verdict == Verdict.SAME:
        text = f"{comparison.selections[-1].metric.name} is {after} before and after"
    elif verdict != Verdict.CHANGED and not is_changed.any():
        text += ", which is within noise" if verdict == Verdict.NOISE else ", which the machine's drift could explain"
    if is_changed.any():
        return f"{text}. Of the {comparison.by}s, {_listed(comparison, is_changed)}."
    if not len(comparison.order):
        return f"{text}. No {comparison.by} has any of it."
    if verdict == Verdict.CHANGED:
        return f"{text}. No single {comparison.by} stands out from the noise."
    return f"{text}. No {comparison.by} changed{'' if comparison.nature == Nature.EXACT else ' beyond noise'}."


def who(selection: Selection) -> str:
    threads = count(len(selection.profiles), "thread")
    return f"{count(len(selection.ranks), 'rank')}, {threads}" if selection.ranks else threads


def noise(comparison: Comparison) -> str:
    """What the margins allow for."""
    if comparison.repeats > 1:
        return f"Values are means of {comparison.repeats} runs, and the margins come from their spread."
    if comparison.nature == Nature.EXACT:
        return "This metric is counted exactly, so every difference is real."
    drift = comparison.drift * drifts(comparison.selections[-1].metric)
    causes = ["sampling"] * (comparison.nature == Nature.SAMPLED)
    causes += [f"{100 * drift:g}% of drift in the machine's speed"] * bool(drift)
    return f"The margins allow for {' and for '.join(causes)}." if causes else "No noise is allowed for."


def caveats(comparison: Comparison) -> Iterator[str]:
    """How the runs differ in other ways than cost."""
    first, last = comparison.selections[0], comparison.selections[-1]
    if first.metric.name != last.metric.name:
        yield f"The runs have no time in common, so this sets {first.metric.name} against {last.metric.name}."
    if who(first) != who(last):
        yield f"Values are sums over {who(first)} before and {who(last)} after; `pyprof scaling` gives the efficiency."
    periods = sorted(filter(None, (period_of(first), period_of(last))))
    if periods and periods[-1] > 1.5 * periods[0]:
        yield "The samples came at different rates, and the slower one sets the margins."
    if (moved := comparison.changes.verdict == Verdict.MOVED).any():
        yield (
            f"The cost of {count(int(moved.sum()), comparison.by)} only moved, as it does when code is renamed, "
            "split, or inlined without -g."
        )
    yield from _pools(comparison)
    if comparison.repeats == 1 and drifts(last.metric) and (comparison.changes.verdict == Verdict.CHANGED).any():
        builds = [{row.build_id for row in one.database.modules} for one in (first, last)]
        commands = [one.database.manifest.run.command for one in (first, last)]
        if commands[0] == commands[1] and builds[0] == builds[1] and all(builds[0]) and who(first) == who(last):
            yield (
                "Both runs had the same binaries and command, so the cause is the input, the environment or a busy "
                "machine; --repeats tells which changes last."
            )


def _pools(comparison: Comparison) -> Iterator[str]:
    """Only those with cost that matters."""
    changes, pools = comparison.changes, comparison.study.pools
    costly = np.flatnonzero(np.maximum(changes.before, changes.after) > COSTLY_SHARE * comparison.total.after[0])
    names = {comparison.function(row) for row in costly.tolist()}
    if pooled := sorted(names & {pool.name for pool in pools}):
        yield (
            f"A run has no names for it, so {' and '.join(pooled)} counts as one function. Keep the symbols, and run "
            "pyprof on a run before rebuilding its program."
        )
    if any(names & pool.ranks.keys() for pool in pools):
        yield "Functions without names were paired by their order and their calls; keep the symbols to be sure."


def share_of_run(comparison: Comparison, value: float) -> str:
    total = comparison.total.before[0]
    return percent(value / total) if value < total else f"{value / total:,.0%}" if total else "all"
