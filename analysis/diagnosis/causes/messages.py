"""Matches each receive with its send, and finds which of the two could have waited for the other."""

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow, latest
from hpcscope.analysis.diagnosis.causes.graph import USUAL_SKEW_NS, Wait
from hpcscope.analysis.diagnosis.causes.keys import pack, places_in_runs, run_starts, sorted_by
from hpcscope.analysis.diagnosis.causes.mpi import LEAST_EAGER_BYTES, CallNeeds, Mpi
from hpcscope.runtime.mpi.model import Message

UNMATCHED_SENDS = "unmatched sends"
UNMATCHED_RECEIVES = "unmatched receives"


class Matching:
    """On a channel, which is a communicator, a sender, a receiver and a tag, the nth receive gets the nth send."""

    def __init__(self, mpi: Mpi) -> None:
        self._mpi = mpi
        messages, time = mpi.messages, mpi.records.lanes.time
        sends, receives, probes = mpi.rows(Message.SEND), mpi.rows(Message.RECEIVE), mpi.rows(Message.PROBE)
        sends = sends[~np.isin(sends, messages.opening[mpi.rows(Message.CANCELLED)])]
        sent_on, received_on, probed_on = self._channels(sends, receives, probes)

        order = sorted_by(sent_on, time(mpi.entry(sends)))
        sends, sent_on = sends[order], sent_on[order]
        posts = self._posts(receives)
        order = sorted_by(received_on, time(mpi.entry(posts)), posts)
        if mpi.records.database.manifest.run.measures_part:
            order = order[self._follow_first_send(receives[order], received_on[order], sends, sent_on)]
        received, posts, received_on = receives[order], posts[order], received_on[order]

        def nth_send(channel: Ids, number: Ids) -> Ids:
            row = np.minimum(np.searchsorted(sent_on, channel) + number, len(sends))
            return np.where(np.append(sent_on, NONE)[row] == channel, np.append(sends, NONE)[row], NONE)

        number = places_in_runs(run_starts(received_on))
        send = nth_send(received_on, number)
        self.send, self.post, self.receive = send[send != NONE], posts[send != NONE], received[send != NONE]
        mpi.left_out[UNMATCHED_SENDS] += len(sends) - len(self.send)
        mpi.left_out[UNMATCHED_RECEIVES] += len(receives) - len(self.send)

        # A probe sees the message that the next receive will get.
        self._probes, self._probed = probes, probes
        if len(probes):
            before = latest(received_on, time(mpi.entry(posts)), probed_on, time(mpi.entry(probes)))
            send = nth_send(probed_on, follow(number, before) + 1)
            self._probes, self._probed = probes[send != NONE], send[send != NONE]

    def late_senders(self) -> list[CallNeeds]:
        mpi, call = self._mpi, self._mpi.messages.call
        records, sent = mpi.records, mpi.entry(self.send)
        is_probed = records.are_named(records.calls.context[call[self.post]], lambda name: name.endswith("probe"))
        return [
            CallNeeds.of(call[self.receive], Wait.LATE_SENDER, sent),
            CallNeeds.of(call[self.post[is_probed]], Wait.LATE_SENDER, sent[is_probed]),
            CallNeeds.of(call[self._probes], Wait.LATE_SENDER, mpi.entry(self._probed)),
        ]

    def late_receivers(self, since: Ids) -> CallNeeds:
        """`since` is where each call's thread began to wait."""
        mpi, records, time = self._mpi, self._mpi.records, self._mpi.records.lanes.time
        call = mpi.completing_call(self.send)
        send, post, receive, call = (column[call != NONE] for column in (self.send, self.post, self.receive, call))
        begin_ns, end_ns, source = time(since[call]), mpi.exit_ns(call), mpi.entry(post)
        went_ahead = time(source) > end_ns

        # Even a receiver that was early holds up a message that is too large to go ahead, should it become late.
        size, context = mpi.messages.bytes[send], records.calls.context[mpi.messages.call[send]]
        is_buffered = records.are_named(context, lambda name: "bsend" in name.lower())
        eager_bytes = max(LEAST_EAGER_BYTES, int(size[went_ahead & ~is_buffered].max(initial=0)))
        is_held = ((size > eager_bytes) & ~is_buffered) | records.are_named(
            context, lambda name: "ssend" in name.lower()
        )
        is_needed = ~went_ahead & is_held

        # A smaller one was held up only if nothing else kept the call until the receiver came.
        rows = np.flatnonzero(~went_ahead & ~is_held & (time(source) > begin_ns + USUAL_SKEW_NS))
        is_needed[rows] = time(source[rows]) > self._last_sender_ns(call[rows]) + USUAL_SKEW_NS

        # Most MPIs move such a message only while the receiver is inside a call, however early it was posted.
        finishing = since[mpi.messages.call[receive]]
        finishing_ns = time(finishing)
        source = np.where(is_held & (begin_ns < finishing_ns) & (finishing_ns < end_ns), finishing, source)
        return CallNeeds.of(call[is_needed], Wait.LATE_RECEIVER, source[is_needed])

    def _last_sender_ns(self, calls: Ids) -> Ids:
        """When the last message that each call receives was sent; long ago if it receives none."""
        mpi = self._mpi
        sent_ns = np.zeros(len(mpi.records.calls.begin), np.int64)
        sent_ns[calls] = 1
        receiving = mpi.messages.call[self.receive]
        rows = np.flatnonzero(sent_ns[receiving])
        np.maximum.at(sent_ns, receiving[rows], mpi.records.lanes.time(mpi.entry(self.send[rows])))
        return sent_ns[calls]

    def _channels(self, sends: Ids, receives: Ids, probes: Ids) -> list[Ids]:
        """One with an unknown partner has a channel of its own."""
        messages = self._mpi.messages
        rows = np.concatenate([sends, receives, probes])
        own, partner, is_send = self._mpi.rank(rows), messages.partner[rows], np.arange(len(rows)) < len(sends)
        sender, receiver = np.where(is_send, own, partner), np.where(is_send, partner, own)
        channel = pack(self._mpi.scope(rows), sender, receiver, messages.tag[rows], is_send & (partner == NONE))
        return np.split(channel, np.cumsum([len(sends), len(receives)]))

    def _posts(self, receives: Ids) -> Ids:
        opening = self._mpi.messages.opening[receives]
        return np.where(opening == NONE, receives, opening)

    def _follow_first_send(self, receives: Ids, received_on: Ids, sends: Ids, sent_on: Ids) -> Mask:
        """The others got messages that were sent before the measurement began."""
        first_ns = np.append(self._mpi.records.lanes.time(self._mpi.entry(sends)), 0)[sent_on.searchsorted(received_on)]
        return np.asarray(self._mpi.exit_ns(self._mpi.messages.call[receives]) >= first_ns)
