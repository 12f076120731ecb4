"""The simulated cache: its problems, its counts by part of the program and by line of source, and its curves."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from hpcscope.analysis.database.nests import calling_lines
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.cache.counts import GROUPINGS, Counts, Part
from hpcscope.analysis.diagnosis.cache.problems import find_problems
from hpcscope.analysis.report.cache import describe_simulation
from hpcscope.analysis.report.cache.problems import describe
from hpcscope.analysis.report.cache.tables import callers_of, exported_figures, place_of
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cache.metrics import CACHE_ACCESSES
from hpcscope.viewer.session import Answer, Question, Session, Stored, View, having, whole_number
from hpcscope.viewer.views import profile_source

MOST_ROWS = 200
MOST_CALLERS = 4
LEAST_SHARE = 0.01


def _simulated(session: Session) -> Session:
    if (found := having(session, CACHE_ACCESSES)) is None:
        raise HpcscopeError("This run did not simulate the cache. Run it with pyrun -e CACHE, on a small input.")
    return found


def _row(counts: Counts, part: Part, context: int) -> dict[str, Any]:
    place, contexts = place_of(counts.database, context), counts.database.contexts
    return exported_figures(part.figures) | {
        "name": place.name,
        "where": place.where,
        "context": context,
        "file": int(contexts.file[context]),
        "line": place.line,
        "curve": part.curve,
    }


def _lines(counts: Counts, files: set[int]) -> dict[str, list[list[Any]]]:
    """By file, whichever functions share a line."""
    contexts, found = counts.database.contexts, defaultdict(list)
    is_shown = np.isin(contexts.file, list(files)) & (contexts.line > 0)
    for part, _ in counts.grouped(np.where(is_shown, np.arange(len(is_shown)), NONE), contexts.file, contexts.line):
        figures = part.figures
        line = [int(contexts.line[part.context]), figures.misses, figures.miss_ratio, figures.utilisation]
        found[str(contexts.file[part.context])].append(line)
    return found


def _describe(session: Session) -> Answer:
    selection, database = session.whole, session.database
    counts, calling = Counts(selection), calling_lines(database)
    parts = {grouping: counts.parts(grouping) for grouping in GROUPINGS}
    rows = {name: [_row(counts, one, one.context) for one in found[:MOST_ROWS]] for name, found in parts.items()}
    for row in rows["paths"]:
        row["callers"] = [one.name for one in islice(callers_of(database, calling, row["context"]), MOST_CALLERS)]
    rows["problems"] = [
        describe(selection, one)._asdict() | _row(counts, one.part, one.context)
        for one in find_problems(counts, LEAST_SHARE)
    ]
    return {
        "simulation": describe_simulation(counts),
        "caches": [cache._asdict() for cache in counts.caches],
        "sizes": counts.sizes,
        "whole": exported_figures(counts.whole.figures) | {"curve": counts.whole.curve},
        "least_share": LEAST_SHARE,
        "rows": rows,
        "hidden": {name: len(found[MOST_ROWS:]) for name, found in parts.items()},
        "lines": _lines(counts, {row["file"] for found in rows.values() for row in found} - {NONE}),
    }


def _cache(session: Session, _: Question) -> Answer:
    simulated = _simulated(session)
    return simulated.shared(_describe) | {"is_profiled": simulated is session}


def _source(session: Session, question: Question) -> Answer:
    """The profile view has its own route for the second of two sources, and this is the first."""
    database = _simulated(session).database
    return profile_source.source(database, whole_number(question, "file", range(len(database.files))))


def _store(session: Session) -> Iterator[Stored]:
    if simulated := having(session, CACHE_ACCESSES):
        yield Stored("cache", {}, _cache(session, {}))
        if simulated is not session:
            yield from (one._replace(route="cache-source") for one in profile_source.store(simulated.whole))


VIEW = View({"cache": _cache, "cache-source": _source}, _store)
