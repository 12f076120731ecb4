"""Aligns the clocks of a job's hosts, from its trace alone, so that measuring needs no communication that could hang.

A message is received after it is sent, and nobody leaves a barrier before everybody has entered it. That bounds the
offset between two hosts from both sides. Within the bounds, the best guess is that processes leave a barrier together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import Calls, Messages
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, members
from hpcscope.runtime.model import Label, Process
from hpcscope.runtime.mpi.model import Message

SYNCHRONISING = [f"MPI_{name}{form}" for name in ("Allreduce", "Allgather", "Alltoall") for form in ("", "_c")]
MOST_MEETINGS = 2048  # of a process
WINDOWS = 16
ROUNDS = 3
# Bounds this close come from messages that did not wait, whose two ways take about equally long.
TIGHT_NS = 200_000
BEST_PRECISION_NS = 2_000
ROUNDING_NS = 2
MOST_DRIFT = 0.05  # in the first fit of a short and noisy run; no clock is that bad
NEVER = 2**62


class Meetings(NamedTuple):
    """Whoever shares a key, all their entries come before all their exits."""

    key: Ids
    entry_ns: Ids  # -NEVER for a receive
    exit_ns: Ids  # NEVER for a send


class Correction(NamedTuple):
    origin_ns: int = 0
    offset_ns: float = 0.0  # at the origin
    drift: float = 0.0

    def shifts(self, times: Ids) -> Ids:
        shift: Ids = np.rint(self.offset_ns + self.drift * (times - self.origin_ns)).astype(np.int64)
        return shift

    def applied(self, times: Ids) -> Ids:
        return times + self.shifts(times) if self.offset_ns or self.drift else times

    def at(self, time_ns: int) -> int:
        """An instant of 0 stands for none."""
        return time_ns and time_ns + round(self.offset_ns + self.drift * (time_ns - self.origin_ns))


def _keys(*columns: Ids) -> Ids:
    """Equal for rows that have the same columns and the same place among such rows."""
    group = group_rows(*columns).of_row
    order = np.argsort(group, kind="stable")
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    key = np.zeros(len(order), np.uint64)
    for column in (*columns, place):
        key = (key ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(32)
    return key.astype(np.int64)


def find_meetings(process: Process, identities: Sequence[int], calls: Calls, messages: Messages) -> Meetings:
    """A sample of them. Processes that sample at different rates still keep the same ones as the sparser."""
    identity = np.append(np.array(identities, np.uint64).astype(np.int64), NONE)[messages.communicator]
    start_ns, end_ns = calls.time_ns[messages.call], (calls.time_ns + calls.duration_ns)[messages.call]
    rank, never = np.full(len(identity), process.rank or 0), np.full(len(identity), NEVER)
    names = np.array([one.name if isinstance(one, Label) else "" for one in process.origins])
    origin = process.contexts.origin[calls.context[messages.call]]
    # A collective with nothing to exchange may return at once.
    waits = (names == "MPI_Barrier")[origin] | (np.isin(names, SYNCHRONISING)[origin] & (messages.bytes > 0))

    posted = np.where(messages.opening == NONE, np.arange(len(identity)), messages.opening)
    sends, collectives = (np.flatnonzero(messages.kind == kind) for kind in (Message.SEND, Message.COLLECTIVE))
    receives = np.flatnonzero(messages.kind == Message.RECEIVE)
    receives = receives[np.argsort(start_ns[posted[receives]], kind="stable")]
    sends, collectives = (rows[np.argsort(start_ns[rows], kind="stable")] for rows in (sends, collectives))

    def keys(rows: Ids, *columns: Ids) -> Ids:
        return _keys(*(column[rows] for column in (identity, *columns)))

    pieces = [
        (keys(sends, rank, messages.partner, messages.tag), start_ns[sends], never[sends]),
        (keys(receives, messages.partner, rank, messages.tag), -never[receives], end_ns[receives]),
        (
            keys(collectives)[waits[collectives]],
            *(times[collectives[waits[collectives]]] for times in (start_ns, end_ns)),
        ),
    ]
    return Meetings._make(np.concatenate(column) for column in zip(*map(_thinned, pieces), strict=True))


def _thinned(columns: tuple[Ids, ...]) -> list[Ids]:
    stride = 1 << (3 * len(columns[0]) // MOST_MEETINGS).bit_length()
    return [column[columns[0] % stride == 0] for column in columns]


def corrections(meetings_by_host: Sequence[Meetings]) -> list[Correction]:
    """What to add to each host's times. The first host keeps its clock, and so does one that never met the others."""
    keys, number = np.unique(np.concatenate([meetings.key for meetings in meetings_by_host]), return_inverse=True)
    numbers = np.split(number, np.cumsum([len(meetings.key) for meetings in meetings_by_host])[:-1])
    last_entry, first_exit = np.full(len(keys), -NEVER), np.full(len(keys), NEVER)
    found: dict[int, Correction] = {}

    def settle(host: int, correction: Correction) -> None:
        found[host] = correction
        _, entries, exits = meetings_by_host[host]
        for times, extreme, combine in ((entries, last_entry, np.maximum), (exits, first_exit, np.minimum)):
            known = abs(times) != NEVER
            combine.at(extreme, numbers[host][known], correction.applied(times[known]))

    settle(0, Correction())
    waiting = list(range(1, len(meetings_by_host)))
    while waiting:
        for host in waiting:
            if correction := _fit(meetings_by_host[host], last_entry[numbers[host]], first_exit[numbers[host]]):
                settle(host, correction)
        if not found.keys() & waiting:
            settle(waiting[0], Correction())
        waiting = [host for host in waiting if host not in found]
    return [found[host] for host in range(len(meetings_by_host))]


def _fit(own: Meetings, their_entry: Ids, their_exit: Ids) -> Correction | None:
    def difference(theirs: Ids, ours: Ids) -> Amounts:
        return np.where((abs(theirs) != NEVER) & (abs(ours) != NEVER), theirs - ours, np.nan)

    evidence = np.array(
        [
            difference(their_entry, own.exit_ns),
            difference(their_exit, own.entry_ns),
            difference(their_exit, own.exit_ns),
        ]
    )
    usable = ~np.isnan(evidence).all(axis=0)
    if not usable.any():
        return None
    times, evidence = np.where(own.exit_ns == NEVER, own.entry_ns, own.exit_ns)[usable], evidence[:, usable]
    correction = Correction(int(times.min()))
    elapsed = (times - correction.origin_ns).astype(np.float64)
    windows = members(group_rows((elapsed * WINDOWS // (elapsed.max() + 1)).astype(np.int64)))
    # Drift blurs the bounds within a window, so each round works on what the one before has left.
    for _ in range(ROUNDS):
        rest = evidence - correction.shifts(times)
        offsets, errors = np.array([_estimate(*rest[:, rows]) for rows in windows]).T
        offset, drift = _line(np.array([elapsed[rows].mean() for rows in windows]), offsets, errors)
        correction = correction._replace(offset_ns=correction.offset_ns + offset, drift=correction.drift + drift)
    offset, drift = _within_bounds(elapsed, *(evidence[:2] - correction.shifts(times)))
    return correction._replace(offset_ns=correction.offset_ns + offset, drift=correction.drift + drift)


def _within_bounds(times: Amounts, at_least: Amounts, at_most: Amounts) -> tuple[float, float]:
    """What to add to the line so that no effect comes before its cause, if any straight line can do that."""

    def bounds(drift: float) -> tuple[float, float]:
        return _bounds(at_least - drift * times + ROUNDING_NS, at_most - drift * times - ROUNDING_NS)

    def room(drift: float) -> float:
        low, high = bounds(drift)
        return high - low

    least, most = (-MOST_DRIFT, MOST_DRIFT) if room(0) < 0 else (0.0, 0.0)
    while (most - least) * times.max() > 1:  # the room is concave in the drift
        left, right = least + (most - least) / 3, most - (most - least) / 3
        least, most = (left, most) if room(left) < room(right) else (least, right)
    drift = (least + most) / 2
    low, high = bounds(drift)
    return (float(np.clip(0, low, high)), drift) if low <= high else (0.0, 0.0)


def _bounds(at_least: Amounts, at_most: Amounts) -> tuple[float, float]:
    return np.nanmax(np.append(at_least, -np.inf)), np.nanmin(np.append(at_most, np.inf))


def _estimate(at_least: Amounts, at_most: Amounts, exits_apart: Amounts) -> tuple[float, float]:
    """The offset in one window, and how far off that may be."""
    low, high = _bounds(at_least, at_most)
    guesses = exits_apart[~np.isnan(exits_apart)]
    if low > high:
        return (low + high) / 2, low - high
    if high - low < TIGHT_NS:
        return (low + high) / 2, high - low
    if len(guesses):
        guess = np.median(guesses)
        return np.clip(guess, low, high), min(high - low, np.median(abs(guesses - guess)) + TIGHT_NS / len(guesses))
    return np.clip(0, low, high), min(high - low, 1e9)


def _line(times: Amounts, offsets: Amounts, errors: Amounts) -> tuple[float, float]:
    """Weighted least squares. No drift is claimed that the errors could explain."""
    weights = 1 / np.maximum(errors, BEST_PRECISION_NS) ** 2
    time, offset = np.average(times, weights=weights), np.average(offsets, weights=weights)
    spread = (weights * (times - time) ** 2).sum()
    drift = (weights * (times - time) * (offsets - offset)).sum() / spread if spread else 0.0
    drift = drift if abs(drift) * np.sqrt(spread) > 1 else 0.0
    return float(offset - drift * time), float(drift)
