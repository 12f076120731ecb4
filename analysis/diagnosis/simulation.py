"""What every report of a run with -e CACHE must say: that its numbers are simulated."""

from hpcscope.analysis.database.schema import WarningRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.runtime.cache.metrics import Simulation, curve_size, simulation_of
from hpcscope.runtime.quantities import spell_size

TOPIC = "simulated"


def describe(caches: Simulation) -> str:
    only = f"; only {caches.function} and what it calls" if caches.function else ""
    return f"caches of {spell_size(caches.first_bytes)} and {spell_size(caches.last_bytes)}, no prefetcher{only}"


def warnings(selection: Selection) -> list[WarningRow]:
    database = selection.database
    caches = simulation_of(database.manifest.run)
    if caches is None:
        return []
    found = [WarningRow(TOPIC, f"these counts are simulated, with {describe(caches)}")]
    if caches.function and not any(selection.totals.values()):
        remedy = "if the compiler inlined it, name its caller"
        found.append(WarningRow("empty", f"no call of {caches.function} was simulated; {remedy}"))
    if missing := sorted(set(caches.sizes) - {curve_size(metric.name) for metric in database.metrics}):
        sizes = ", ".join(map(spell_size, missing))
        found.append(WarningRow("curve", f"the curve lacks {sizes}: those runs failed, or have not ended yet"))
    return found
