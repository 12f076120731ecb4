"""Says how large the trace would be, and what to do about it."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hpcscope.analysis.database.trees import Mask
from hpcscope.analysis.diagnosis.score import scorep
from hpcscope.analysis.diagnosis.score.ledger import Ledger
from hpcscope.analysis.report.score.tables import classes, owner_noun, visit_time
from hpcscope.analysis.report.units import count, percent, spell_bytes

# Of one rank. Writing this much disturbs no run, and the analyses read it in seconds.
SMALL_TRACE_BYTES = 100 << 20
WORTH_FILTERING = 0.1  # of the trace
HOW_TO_INSTRUMENT = "build the program with -finstrument-functions, and measure it with `pyrun -e CALLS`"
TO_TRACE = "To trace it,"


class Score(NamedTuple):
    ledger: Ledger
    filter: Path | None  # the one that was tried or written
    removed: Mask | None  # by that filter
    short: int  # how many more regions are worth excluding
    without_short: Mask  # what would be removed then
    longest_ns: float

    @property
    def kept(self) -> Mask | None:
        return None if self.removed is None else ~self.removed

    @property
    def scorep_memory(self) -> int | None:
        threads = self.ledger.most_threads
        return None if threads is None else scorep.total_memory(self.ledger.total(self.kept).max_bytes[0], threads)


def _size(ledger: Ledger, among: Mask | None) -> str:
    total = ledger.total(among)
    size = spell_bytes(total.bytes[0])
    if len(ledger.owners) < 2:
        return size
    return f"{size} in all, and {spell_bytes(total.max_bytes[0])} for the largest {owner_noun(ledger)}"


def verdict(score: Score) -> str:
    ledger = score.ledger
    lead = (
        "Score-P's trace of this run would take up to"
        if score.scorep_memory
        else "A trace of this run would take about"
    )
    text = f"{lead} {_size(ledger, None)}."
    if score.removed is None:
        return text
    if not score.removed.any():
        return f"{text} {score.filter} excludes nothing that was recorded."
    excluded = count(len(set(ledger.entries.region[score.removed].tolist())), "region")
    return f"{text} {score.filter} excludes {excluded}, which leaves {_size(ledger, score.kept)}."


def advice(score: Score, how_to_trace: str) -> Iterator[str]:
    """`how_to_trace` is the command for a run of pyrun's."""
    ledger = score.ledger
    total = ledger.total(score.kept)
    saved = 1 - ledger.total(~score.without_short).bytes[0] / (total.bytes[0] or 1)
    if score.filter and not len(ledger.removable_regions):
        yield f"To try a filter, {HOW_TO_INSTRUMENT}."
    is_small = total.max_bytes[0] <= SMALL_TRACE_BYTES
    should_filter = score.short and saved >= WORTH_FILTERING
    if should_filter:
        yield (
            f"Filter first: {percent(saved)} of the trace comes from {count(score.short, 'function')} of at most "
            f"{visit_time(score.longest_ns)} a visit, whose measurement also slows the run. Add `--propose FILE` to "
            "write that filter."
        )
    else:
        yield "That is small enough to record as it is." if is_small else _large(score)
    if score.scorep_memory:
        yield _scorep_settings(score, score.scorep_memory)
    elif how_to_trace and not should_filter:
        yield f"{TO_TRACE} run {how_to_trace}."


def _large(score: Score) -> str:
    ledger = score.ledger
    kept = ledger.entries.is_removable if score.kept is None else ledger.entries.is_removable & score.kept
    everything, (name, size, *_), *_ = classes(ledger, score.removed).rows
    lead = f"That is large, and {percent(size / everything[1])} of it is {name}."
    if ledger.total(kept).bytes[0] > everything[1] / 2:
        return f"{lead} Choose functions to exclude from `-r`, or raise `--shorter-than`."
    remedy = (
        "fewer steps" if score.scorep_memory else "a part of the run (`pyrun --delay`, `--duration`) or fewer steps"
    )
    return f"{lead} No filter can remove most of it, so trace {remedy}."


def _scorep_settings(score: Score, memory: int) -> str:
    settings = [
        "SCOREP_ENABLE_TRACING=true",
        f"SCOREP_TOTAL_MEMORY={math.ceil(min(memory, scorep.MOST_MEMORY) / 2**20)}MB",
    ]
    if score.filter:
        settings.append(f"SCOREP_FILTERING_FILE={shlex.quote(str(score.filter))}")
    limit = " That is the most it takes, so it will have to write during the run." * (memory > scorep.MOST_MEMORY)
    return f"{TO_TRACE} set `{' '.join(settings)}`.{limit}"
