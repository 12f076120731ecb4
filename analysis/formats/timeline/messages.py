"""Pairs sends with receives in bounded memory, by the rule of the critical path's analysis, which holds them all.

On a channel, which is a communicator, a sender, a receiver and a tag, the nth receive to be posted gets the nth send.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database import schema
from hpcscope.analysis.database.scope import FOREVER_NS
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Ids, follow
from hpcscope.analysis.diagnosis.causes.keys import pack, places_in_runs, run_starts, sorted_by
from hpcscope.analysis.formats.timeline.cursor import Cursor, chained, empty, portions
from hpcscope.analysis.formats.timeline.sorting import sorted_pieces
from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.traces import take


class Halves(NamedTuple):
    """Of messages."""

    key: Ids  # first the row that began its request, and then the time of that
    row: Ids  # of the whole run's messages
    kind: Ids
    call: Ids  # in the selection's database; NONE if it is not selected
    time_ns: Ids  # when a receive's call ended, or any other began
    communicator: Ids
    sender: Ids
    receiver: Ids
    tag: Ids


def sends_and_receives(selection: Selection, folder: Path) -> Iterator[tuple[Halves, Halves]]:
    """Row for row. They are matched in the whole run, since a restricted one lacks those that came before."""
    posted = map(_as_posted, sorted_pieces(Halves, _halves(selection), folder))
    yield from _paired(sorted_pieces(Halves, posted, folder), selection.database.manifest.run.measures_part)


def _halves(selection: Selection) -> Iterator[Halves]:
    whole, scope = selection.database.whole, selection.database.scope
    everyone = np.arange(len(whole.profiles))
    rank = np.array([NONE if one.rank is None else one.rank for one in whole.profiles], np.int64)
    messages = Cursor(schema.Messages, whole.pieces(schema.Messages, everyone), "call")
    first_call = first_kept = first_message = 0
    for calls in portions(whole.pieces(schema.Calls, everyone)):
        if messages.peek(0) == FOREVER_NS:
            return
        end_ns, is_kept = calls.time_ns + calls.duration_ns, np.ones(len(calls.profile), bool)
        if scope is not None:
            is_kept = scope.is_inside[calls.context] & scope.interval.meets(calls.time_ns, end_ns)
        kept_id = np.where(is_kept & selection.is_chosen[calls.profile], first_kept + np.cumsum(is_kept) - 1, NONE)

        rows = messages.until(first_call + len(is_kept))
        call, own, is_send = rows.call - first_call, rank[rows.profile], rows.kind == Message.SEND
        row = first_message + np.arange(len(call))
        halves = Halves(
            np.where(rows.opening == NONE, row, rows.opening),
            row,
            rows.kind,
            kept_id[call],
            np.where(rows.kind == Message.RECEIVE, end_ns[call], calls.time_ns[call]),
            rows.communicator,
            np.where(is_send, own, rows.partner),
            np.where(is_send, rows.partner, own),
            rows.tag,
        )
        is_between = np.isin(own, selection.ranks) & np.isin(rows.partner, selection.ranks)
        yield take(halves, is_between & np.isin(rows.kind, (Message.SEND, Message.RECEIVE)))
        yield take(halves, np.isin(rows.kind, (Message.POST, Message.CANCELLED)))
        # A blocking receive is its own post.
        posts = halves._replace(kind=np.full(len(call), Message.POST), time_ns=calls.time_ns[call])
        yield take(posts, is_between & (rows.kind == Message.RECEIVE))
        first_call, first_kept = first_call + len(is_kept), first_kept + int(is_kept.sum())
        first_message += len(call)


def _as_posted(halves: Halves) -> Halves:
    """The sends and receives that were not cancelled, each with the time of its request's first call as its key."""
    starts = run_starts(halves.key)
    request = np.cumsum(starts) - 1
    posted_ns = np.minimum.reduceat(halves.time_ns, np.flatnonzero(starts))[request]
    is_cancelled = np.isin(request, request[halves.kind == Message.CANCELLED])
    return take(halves._replace(key=posted_ns), np.isin(halves.kind, (Message.SEND, Message.RECEIVE)) & ~is_cancelled)


def _paired(pieces: Iterable[Halves], measures_part: bool) -> Iterator[tuple[Halves, Halves]]:
    waiting = empty(Halves)
    for piece in pieces:
        halves = chained(waiting, piece)
        channel, is_send = pack(*halves[-4:]), halves.kind == Message.SEND
        order = sorted_by(channel, ~is_send)
        halves, channel, is_send = take(halves, order), channel[order], is_send[order]
        sends, receives = np.flatnonzero(is_send), np.flatnonzero(~is_send)
        first_send = channel[sends].searchsorted(channel[receives])
        if measures_part:
            # A receive that ended before any send got a message from before the measurement.
            send = follow(sends, first_send)
            sent_ns = np.where(follow(channel, send) == channel[receives], halves.time_ns[send], piece.key[-1])
            is_possible = halves.time_ns[receives] >= sent_ns
            receives, first_send = receives[is_possible], first_send[is_possible]
        send = follow(sends, (first_send + places_in_runs(run_starts(channel[receives]))).clip(max=len(sends)))
        is_matched = follow(channel, send) == channel[receives]
        yield take(halves, send[is_matched]), take(halves, receives[is_matched])
        waiting = take(halves, np.append(np.setdiff1d(sends, send[is_matched], True), receives[~is_matched]))
