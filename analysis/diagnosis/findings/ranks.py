"""The rule about how work is divided among ranks."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import CPUTIME
from hpcscope.analysis.database.trees import NONE, Amounts, sum_by
from hpcscope.analysis.diagnosis import sampling
from hpcscope.analysis.diagnosis.balance import GOOD_BALANCE, START_AND_END, RankTime, in_mpi_calls
from hpcscope.analysis.diagnosis.causes.graph import MPI_WAITS, Wait
from hpcscope.analysis.diagnosis.findings.evidence import Evidence
from hpcscope.analysis.diagnosis.findings.finding import FUNCTION, Finding
from hpcscope.analysis.diagnosis.findings.waits import RankWaits
from hpcscope.runtime.mpi.model import MPI_TIME

# Without samples to confirm it, a smaller imbalance may be the scheduler's doing.
POOR_BALANCE = 0.8
ALONE_SHARE = 0.95  # of a function's time over all ranks
MOST_MISSED = 2  # samples that are expected for each one drawn
FEW_SAMPLES = 30

_LATE = {Wait.LATE_SENDER: ", and waits for a late sender", Wait.LATE_RECEIVER: ", and waits for a late receiver"}


class _Waiting(NamedTuple):
    rank: int
    ns: float
    at: Amounts  # each context
    remark: str = ""


def imbalance(evidence: Evidence) -> Finding | None:
    """Or a serial section, where the extra work is one that no other rank has."""
    if not (ranks := evidence.ranks) or (gain := evidence.gain_of_balance) < evidence.least_gain:
        return None
    mean = evidence.mean_compute
    balance = mean / (mean + gain)
    if balance >= GOOD_BALANCE:
        return None
    waits = evidence.waits if evidence.is_whole_job else None
    late = max(ranks, key=lambda one: one.compute)
    # Steps may be uneven though the totals are not.
    takes_turns = late.compute - mean < gain / 2
    if waits and takes_turns:
        late = {one.rank: one for one in ranks}.get(waits.most_blamed(), late)

    threads = evidence.threads_of_rank(late.rank)
    own, whole = (evidence.by_context(evidence.clock_name, one) for one in (threads, evidence.threads_of_rank(None)))
    culprit = evidence.excess(own, whole, len(evidence.selection.ranks))
    if waits:
        # Each rank that is held up adds to the blame.
        blame = waits.blame(MPI_WAITS, threads) / (len(ranks) - 1)
        blamed = evidence.culprit(blame, np.maximum(own, blame))
        # Totals of CPU time are less disturbed by other jobs, so their answer stands if the blame bears it out.
        if blamed and (culprit is None or evidence.under(culprit, blame) < blamed.amount / 2):
            culprit = blamed
    if culprit is None and balance >= POOR_BALANCE:
        return None

    kind, title = "load_imbalance", "Load imbalance: rank {rank} has extra work in {here:place}"
    facts = "It computes {ratio:.2f}x the mean"
    advice = "Divide this work more evenly among the ranks, as by another decomposition or by dynamic balancing."
    if takes_turns:
        title, facts = "Load imbalance: ranks take turns at extra work in {here:place}", "The totals are nearly even"
    elif culprit is None:
        title = "Load imbalance: rank {rank} takes longer than the others"
        advice = "No extra work was sampled: it may wait for I/O, a GPU or a CPU. `pyrun -e REALTIME` would tell."
    elif _runs_it_alone(evidence, late, evidence.under(culprit, own), evidence.under(culprit, whole)):
        kind, title = "serial_section", "Serial section: only rank {rank} runs {here:place}"
        advice = "To end this load imbalance, share the work among the ranks, or let the others go on meanwhile."

    figures: dict[str, float | str] = {"rank": late.rank, "ratio": late.compute / mean}
    waiting = _traced_waiting(evidence, waits) if waits else _timed_waiting(evidence, late)
    if waiting:
        function = evidence.database.contexts.function
        contexts = np.flatnonzero(function == sum_by(function, waiting.at, 1).argmax())
        site = evidence.code.heaviest_site(contexts, waiting.at[contexts])
        facts += "; rank {waiter} waits {waited:time}, most in {call:name}"
        advice = f"That call is in {{site:place}}{waiting.remark}. {advice}"
        figures |= {"waiter": waiting.rank, "waited": waiting.ns, "call": int(contexts[0]), "site": site}
    command = ("path",) if waits else ("callers", FUNCTION) if culprit else ("mpi", "--table", "ranks")
    return Finding(kind, title, facts, advice, figures, gain, culprit.context if culprit else NONE, late.rank, command)


def _runs_it_alone(evidence: Evidence, one: RankTime, own_ns: float, whole_ns: float) -> bool:
    if own_ns <= ALONE_SHARE * whole_ns:
        return False
    if evidence.clock_name != CPUTIME:
        return True
    # Ranks that keep yielding a shared CPU draw few samples, and may run a function without any showing it.
    own, whole = sampling.assess(evidence.clock.of_rank(one.rank)), sampling.assess(evidence.clock)
    expected = own.samples * (whole.covered - own.covered) / max(own.covered, 1)
    return expected <= MOST_MISSED * (whole.samples - own.samples) + FEW_SAMPLES


def _traced_waiting(evidence: Evidence, waits: RankWaits) -> _Waiting | None:
    if (delay := waits.longest(MPI_WAITS)) is None:
        return None
    at = sum_by(delay.contexts + 1, delay.times, len(evidence.code.site) + 1)[1:]
    return _Waiting(delay.waiter, delay.ns, at, _LATE.get(delay.kind, ""))


def _timed_waiting(evidence: Evidence, busiest: RankTime) -> _Waiting | None:
    waiter = max(evidence.ranks, key=lambda one: one.mpi)
    at = evidence.by_context(MPI_TIME, evidence.threads_of_rank(waiter.rank))
    at *= ~in_mpi_calls(evidence.database, START_AND_END)
    # A call that has not returned is in no context yet, and a wait in MPI_Finalize is not counted.
    is_known = waiter != busiest and at.sum() >= max(waiter.mpi / 2, evidence.least_gain)
    return _Waiting(waiter.rank, waiter.mpi, at) if is_known else None
