"""Rules about how work and messages are divided among ranks."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.schema import Bins
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, sum_by
from hpcscope.analysis.diagnosis.balance import GOOD_BALANCE, START_AND_END, in_mpi_calls
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import FUNCTION, Finding
from hpcscope.analysis.diagnosis.mpi import TIMED
from hpcscope.runtime.mpi.model import MPI_TIME, Bin

# Without samples to confirm it, a smaller imbalance may be the scheduler's doing.
POOR_BALANCE = 0.8
ALONE_SHARE = 0.95  # of a function's time over all ranks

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
    """What the busiest rank spends in MPI. The others' longer waits are symptoms of imbalance."""
    return evidence.longest_rank - max(one.compute for one in evidence.ranks) if evidence.ranks else np.inf


def imbalance(evidence: Evidence) -> Finding | None:
    """Or a serial section, where the extra work is one that no other rank has."""
    if not (ranks := evidence.ranks):
        return None
    busiest, waiter = max(ranks, key=lambda one: one.compute), max(ranks, key=lambda one: one.mpi)
    mean = sum(one.compute for one in ranks) / len(ranks)
    if mean >= GOOD_BALANCE * busiest.compute or busiest.compute - mean < evidence.least_gain:
        return None
    own = evidence.by_context(evidence.clock_name, evidence.threads_of_rank(busiest.rank))
    whole = evidence.by_context(evidence.clock_name, evidence.selection.rank_of_profile != NONE)
    extra = evidence.excess(own, whole, len(evidence.selection.ranks))
    if extra is None and mean >= POOR_BALANCE * busiest.compute:
        return None

    waits = evidence.by_context(MPI_TIME, evidence.threads_of_rank(waiter.rank))
    waits *= ~in_mpi_calls(evidence.database, START_AND_END)
    figures: dict[str, float | str] = {"rank": busiest.rank, "ratio": busiest.compute / mean}
    facts = "It computes {ratio:.2f}x the mean"
    # A call that has not returned is in no context yet, and those that wait in MPI_Finalize are not counted.
    if waiter != busiest and waits.sum() >= max(waiter.mpi / 2, evidence.least_gain):
        facts += "; rank {waiter} waits {waited:time}, most in {call:name}"
        function = evidence.database.contexts.function
        call = sum_by(function, waits, len(evidence.database.functions)).argmax()
        figures |= {"waiter": waiter.rank, "waited": waiter.mpi, "call": int(np.argmax(function == call))}

    kind, title = "load_imbalance", "Load imbalance: rank {rank} has extra work in {here:place}"
    advice = "Divide this work more evenly among the ranks, as by another decomposition or by dynamic balancing."
    if extra is None:
        title = "Load imbalance: rank {rank} takes longer than the others"
        advice = "The samples show no extra work, so it may sleep, do I/O or share its CPU. `pyrun -e REALTIME` tells."
    elif extra[1] >= ALONE_SHARE:
        kind, title = "serial_section", "Serial section: only rank {rank} runs {here:place}"
        advice = "To end this load imbalance, share the work among the ranks, or let the others go on meanwhile."
    context = extra[0].context if extra else NONE
    command = ("callers", FUNCTION) if extra else ("mpi", "--table", "ranks")
    return Finding(kind, title, facts, advice, figures, busiest.compute - mean, context, busiest.rank, command)


def small_messages(evidence: Evidence) -> Finding | None:
    if (evidence.selection.total_of(MPI_TIME) or 0) < evidence.least_gain:
        return None
    sites = _sites(evidence)
    rows = (sites.small > 0) & (sites.small >= MOSTLY * sites.messages) & (sites.time < MESSAGE_NS * sites.messages)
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


def slow_receives(evidence: Evidence) -> Finding | None:
    """Late senders, as far as a profile shows them: receives that take far longer than their bytes explain."""
    if not evidence.ranks or _communication_time(evidence) < evidence.least_gain:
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
        "Late senders: rank {waiter} waits for messages in {here:place}",
        "Though it is the busiest rank, {count:,.0f} receives take it {time:time}",
        "Send earlier, or post the receive early and work until the data is needed. "
        "With a trace (`pyrun -t`), `pyprof findings` names the sender and what kept it.",
        {"waiter": busiest, "count": float(sites.received[rows].sum()), "time": time},
        min(time, _communication_time(evidence)) * (waited[rows].sum() >= evidence.least_gain),
        evidence.code.heaviest_site(sites.context[rows], waited[rows]),
        busiest,
        ("mpi", "--table", "sites"),
    )
