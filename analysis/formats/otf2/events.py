"""Loads what the decoder left of one location, and mends it so that every enter has its leave."""

import contextlib
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, Mask
from hpcscope.analysis.formats.otf2.definitions import LATEST_NS, Definitions, Location
from hpcscope.analysis.formats.otf2.protocol import RECORD_FIELDS, Batch, Outcome, Program, Record
from hpcscope.runtime.traces import take

SLACK_NS = 60 * 10**9  # an event that lies farther outside the trace's stated span is damage


class Steps(NamedTuple):
    """Enters and leaves."""

    time_ns: Ids
    region: Ids
    is_enter: Mask


class Records(NamedTuple):
    kind: Ids  # a Record
    position: Ids  # how many steps came before
    time_ns: Ids
    fields: Ids  # a row for each

    def of(self, *kinds: Record) -> "Records":
        return take(self, np.flatnonzero(np.isin(self.kind, kinds)))


class Events(NamedTuple):
    steps: Steps
    records: Records
    counters: dict[int, Ids]  # by metric: rows of a position and the values
    program: Program | None
    span: tuple[int, int] | None
    whole_steps: int  # those after them close what was left open
    is_cut: bool
    strays: int  # leaves that were not of the innermost region

    @property
    def left_open(self) -> int:
        return len(self.steps.region) - self.whole_steps


class Nesting(NamedTuple):
    """Of pairs of brackets, numbered as they open."""

    opening: Ids
    closing: Ids
    parent: Ids
    current: Ids  # after each bracket, the innermost pair that is open


def _by_level(opens: Mask) -> tuple[Ids, Ids]:
    """Each bracket's level, and the order in which each opening is followed by its closing."""
    level = np.cumsum(np.where(opens, 1, -1)) + ~opens
    # The smallest types are sorted in linear time.
    return level, np.argsort(level.astype(np.min_scalar_type(level.max(initial=0))), kind="stable")


def nest(opens: Mask) -> Nesting:
    """The brackets must be balanced."""
    level, order = _by_level(opens)
    opening = np.flatnonzero(opens)
    pair = (np.cumsum(opens) - 1)[order[::2]]
    closing, parent = np.empty((2, len(opening)), np.int64)
    closing[pair] = order[1::2]
    keys = level[order[::2]] * len(opens) + order[::2]
    parent[pair] = np.where(keys >= 2 * len(opens), pair[np.searchsorted(keys, keys - len(opens)) - 1], NONE)
    current = np.empty(len(opens), np.int64)
    current[opening], current[closing] = np.arange(len(opening)), parent
    return Nesting(opening, closing, parent, current)


def decoded(folder: Path, location: Location) -> Iterator[Batch | Program | Outcome]:
    """The file of a decoder that crashed is missing, or stops anywhere."""
    path = folder / str(location.number)
    with contextlib.suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
        while True:
            yield pickle.load(file)


def _rows(packed: bytes, width: int, position: int | None = None, steps_before: int = 0) -> Ids:
    rows = np.frombuffer(packed, np.int64).reshape(-1, width)
    if position is not None:
        rows = rows.copy()
        rows[:, position] = rows[:, position] // 2 + steps_before
    return rows


def load_events(folder: Path, location: Location, definitions: Definitions) -> Events:
    step_rows, record_rows = [_rows(b"", 2)], [_rows(b"", 3 + RECORD_FIELDS)]
    counter_rows = defaultdict(list)
    program, outcome, count = None, Outcome(0, failed=True), 0
    for item in decoded(folder, location):
        if isinstance(item, Program):
            program = item
        elif isinstance(item, Outcome):
            outcome = item
        else:
            record_rows.append(_rows(item.records, 3 + RECORD_FIELDS, 1, count))
            for (metric, values), packed in item.counters.items():
                if values == len(definitions.counters.get(metric, ())):
                    counter_rows[metric].append(_rows(packed, 1 + values, 0, count))
            step_rows.append(_rows(item.steps, 2))
            count += len(step_rows[-1])
    ticks, code = np.concatenate(step_rows).T
    rows = np.concatenate(record_rows)
    del step_rows, record_rows
    steps = Steps(definitions.clock.at(ticks), code >> 1, code & 1 == 0)
    records = Records(rows[:, 0], rows[:, 1], definitions.clock.at(rows[:, 2]), rows[:, 3:])

    # A location without events may have no file.
    is_cut = outcome.events < location.events or (outcome.failed and count > 0)
    # The last step before a cut may have lost some of its bytes.
    count = min(_sound_steps(steps, definitions), max(count - is_cut, 0))
    is_cut |= count < len(steps.region)
    steps = Steps._make(column[:count] for column in steps)
    if not (is_sound := (records.position <= count) & _in_span(records.time_ns, definitions)).all():
        records, is_cut = take(records, is_sound), True
    counters = {metric: np.concatenate(pieces) for metric, pieces in counter_rows.items()}
    counters = {metric: rows[rows[:, 0] < count] for metric, rows in counters.items()}

    times = [
        int(extreme(column))
        for column in (steps.time_ns, records.time_ns)
        if len(column)
        for extreme in (np.min, np.max)
    ]
    span = (min(times), max(times)) if times else None
    return _mended(Events(steps, records, counters, program, span, count, is_cut, 0))


def _in_span(time_ns: Ids, definitions: Definitions) -> Mask:
    clock = definitions.clock
    room = 2 * clock.length_ns + SLACK_NS if clock.ticks else LATEST_NS // 2
    return np.asarray(np.abs(time_ns - clock.start_ns) <= room)


def _sound_steps(steps: Steps, definitions: Definitions) -> int:
    """OTF2 has no checksums, but its writer lets no time run backwards."""
    is_sound = _in_span(steps.time_ns, definitions) & np.isin(steps.region, definitions.region_numbers)
    is_sound[:-1] &= steps.time_ns[:-1] <= steps.time_ns[1:]
    return len(is_sound) if is_sound.all() else int(is_sound.argmin())


def _mended(events: Events) -> Events:
    steps = events.steps
    depth = np.cumsum(np.where(steps.is_enter, 1, -1))
    if depth.min(initial=0) >= 0:
        stays_open = steps.is_enter & (depth == np.minimum.accumulate(depth[::-1])[::-1])
        if events.span and len(unclosed := steps.region[stays_open][::-1]):
            closings = np.full(len(unclosed), events.span[1]), unclosed, np.zeros(len(unclosed), bool)
            steps = Steps._make(map(np.append, steps, closings))
        region = steps.region[_by_level(steps.is_enter)[1]]
        if np.array_equal(region[::2], region[1::2]):
            return events._replace(steps=steps)
    return _mended(_without_strays(events))


def _without_strays(events: Events) -> Events:
    """A leave also closes the regions inside its own, and is dropped if that is not open. Only faults come here."""
    stack: list[int] = []
    is_open = Counter[int]()
    source, regions, strays = [], [], 0
    for index, (region, is_enter) in enumerate(zip(*(column.tolist() for column in events.steps[1:]), strict=True)):
        if is_enter:
            stack.append(region)
            is_open[region] += 1
            source.append(index)
            regions.append(region)
            continue
        strays += stack[-1:] != [region]
        closed = None
        while is_open[region] and closed != region:
            closed = stack.pop()
            is_open[closed] -= 1
            source.append(index)
            regions.append(closed)
    old = np.array(source, np.int64)
    for rows in events.counters.values():
        rows[:, 0] = np.searchsorted(old, rows[:, 0])
    return events._replace(
        steps=take(events.steps, old)._replace(region=np.array(regions, np.int64)),
        records=events.records._replace(position=np.searchsorted(old, events.records.position)),
        whole_steps=len(old),
        strays=strays,
    )
