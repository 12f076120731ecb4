"""Rules about point-to-point messages."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import Bins
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask, group_rows, sum_by
from hpcscope.analysis.diagnosis.causes.graph import Wait
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import Finding
from hpcscope.analysis.diagnosis.findings.waits import RankWaits
from hpcscope.analysis.diagnosis.mpi import TIMED
from hpcscope.runtime.mpi.model import MPI_TIME, Bin

MANY_MESSAGES = 1000
SMALL_MESSAGE_BITS = 10
MOSTLY = 0.8
# What a message may cost when its partner is ready. Longer calls are waiting.
MESSAGE_NS = 100_000
NS_PER_BYTE = 10


class _Sites(NamedTuple):
    """For each thread and context of an MPI call."""

    thread: Ids
    context: Ids
    time: Amounts
    messages: Amounts
    small: Amounts
    bytes: Amounts
    received: Amounts  # messages


def _sites(evidence: Evidence) -> _Sites:
    bins = evidence.selection.rows_of(Bins)
    site, first = group_rows(bins.profile, bins.context)
    is_message = np.isin(bins.kind, (Bin.SENT, Bin.RECEIVED, Bin.ONE_SIDED))
    columns = (
        bins.total * np.isin(bins.kind, TIMED),
        bins.calls * is_message,
        bins.calls * (is_message & (bins.key <= SMALL_MESSAGE_BITS)),
        bins.total * is_message,
        bins.calls * (bins.kind == Bin.RECEIVED),
    )
    return _Sites(bins.profile[first], bins.context[first], *(sum_by(site, one, len(first)) for one in columns))


def _communication_time(evidence: Evidence) -> float:
    """What would be left of a rank's time in MPI with even work. The rest of its waiting is a symptom of imbalance."""
    return evidence.longest_rank - evidence.gain_of_balance - evidence.mean_compute if evidence.ranks else np.inf


def _are_small_and_quick(sites: _Sites) -> Mask:
    is_small = (sites.small > 0) & (sites.small >= MOSTLY * sites.messages)
    return np.asarray(is_small & (sites.time < MESSAGE_NS * sites.messages))


def small_messages(evidence: Evidence) -> Finding | None:
    if (evidence.selection.total_of(MPI_TIME) or 0) < evidence.least_gain:
        return None
    sites = _sites(evidence)
    rows = _are_small_and_quick(sites)
    count, time, size = (
        sum_by(sites.thread, column * rows, len(evidence.process_of))
        for column in (sites.messages, sites.time, sites.bytes)
    )
    worst = int((time * (count >= MANY_MESSAGES)).argmax())
    if count[worst] < MANY_MESSAGES:
        return None
    rows &= sites.thread == worst
    return Finding(
        "small_messages",
        "Many small messages in {here:place}",
        "One rank spends {time:time} on {count:,.0f} messages of {size:bytes} on average",
        "Each costs a latency whatever its size. Pack those for one partner into one message, or use a collective.",
        {"time": time[worst], "count": count[worst], "size": size[worst] / count[worst]},
        min(time[worst], _communication_time(evidence)),
        evidence.code.heaviest_site(sites.context[rows], sites.time[rows]),
        evidence.database.profiles[worst].rank,
        ("mpi",),
    )


def late_senders(evidence: Evidence) -> Finding | None:
    if (evidence.selection.total_of(MPI_TIME) or 0) < evidence.least_gain:
        return None
    if _communication_time(evidence) < evidence.least_gain:
        return None
    return _traced(evidence, evidence.waits) if evidence.waits else _slow_receives(evidence)


def _traced(evidence: Evidence, waits: RankWaits) -> Finding | None:
    if (delay := waits.longest([Wait.LATE_SENDER])) is None or delay.waiter == NONE:
        return None
    # Among many small messages, each receive waits a moment for the next.
    sites = _sites(evidence)
    quick = _are_small_and_quick(sites) & evidence.threads_of_rank(delay.waiter)[sites.thread]
    rows = (delay.contexts != NONE) & ~np.isin(delay.contexts, sites.context[quick])
    if not rows.any():
        return None
    time, site = float(delay.times[rows].sum()), evidence.code.heaviest_site(delay.contexts[rows], delay.times[rows])
    senders = np.array([profile.rank == delay.latecomer for profile in evidence.database.profiles])
    blame = waits.blame([Wait.LATE_SENDER], senders)
    culprit = evidence.culprit(blame, blame)
    gain = min(time, _communication_time(evidence))
    slack = min((evidence.longest_rank - one.compute for one in evidence.ranks), default=gain)
    return Finding(
        "late_sender",
        "Late sender: rank {sender} " + ("is busy in {here:place}" if culprit else "keeps {here:place} waiting"),
        "Rank {waiter} waits {time:time} for messages in {site:place}",
        "Send before that work, or let the receiver post its receive early and work until it needs the data."
        + (" The gain needs the load to be balanced first." if gain - slack >= evidence.least_gain else ""),
        {"sender": delay.latecomer, "waiter": delay.waiter, "time": time, "site": site},
        gain,
        culprit.context if culprit else site,
        delay.latecomer if culprit else delay.waiter,
        ("path",),
    )


def _slow_receives(evidence: Evidence) -> Finding | None:
    """All that a profile shows: receives that take far longer than their bytes explain."""
    if not evidence.ranks:
        return None
    sites = _sites(evidence)
    busiest = max(evidence.ranks, key=lambda one: one.compute).rank
    waited = sites.time - MESSAGE_NS * sites.messages - NS_PER_BYTE * sites.bytes
    rows = (sites.received > 0) & (waited > 0) & evidence.threads_of_rank(busiest)[sites.thread]
    if not rows.any():
        return None
    time = float(sites.time[rows].sum())
    return Finding(
        "late_sender",
        "Late sender: rank {waiter} waits for messages in {here:place}",
        "Though it is the busiest rank, {count:,.0f} receives take it {time:time}",
        "Send earlier, or post the receive early and work until the data is needed. "
        "With a trace (`pyrun -t`), `pyprof findings` names the sender and what kept it.",
        {"waiter": busiest, "count": float(sites.received[rows].sum()), "time": time},
        min(time, _communication_time(evidence)) * (waited[rows].sum() >= evidence.least_gain),
        evidence.code.heaviest_site(sites.context[rows], waited[rows]),
        busiest,
        ("mpi", "--table", "sites"),
    )
