"""Simulates an MPI job step by step, and so knows its waits and its span without any graph."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hpcscope.analysis.database.build import build_database
from hpcscope.analysis.database.manifest import Origin
from hpcscope.analysis.database.merge import merge_share
from hpcscope.runtime import model
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.mpi.model import MPI_CALL, Bins, Communicator, Message, Messages, MpiWork

EPOCH_NS = 18 * 10**17
MS = 10**6
CALL_NS = 1000  # after its wait
LARGE = 1 << 20
PERIOD_NS = 5 * MS


@dataclass
class Rank:
    now: int = 0
    paths: list = field(default_factory=list)
    samples: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    messages: list = field(default_factory=list)

    def context(self, *names):
        for depth in range(1, len(names) + 2):
            if (path := ("main", *names)[:depth]) not in self.paths:
                self.paths.append(path)
        return self.paths.index(path)


class Job:
    """Each step involves some ranks, which take their steps in the order given."""

    def __init__(self, size, factors=None, call_ns=CALL_NS):
        self.call_ns = call_ns
        self.groups = [range(size)]  # the members of each communicator
        self.ranks = [Rank() for _ in range(size)]
        self.factors = factors or {}
        self.waits = Counter()
        self.site = "site"  # the function that makes the calls
        self._requests = 0

    @property
    def span(self):
        return max(rank.now for rank in self.ranks)

    def work(self, rank, function, ns, *, sampled_by_clock=False):
        """Unless it is sampled by the clock, even the shortest work has a sample."""
        own, ns = self.ranks[rank], round(ns * self.factors.get(function, 1))
        first = -own.now % PERIOD_NS if sampled_by_clock else min(ns, PERIOD_NS) // 2
        own.samples += [(time, own.context(function)) for time in range(own.now + first, own.now + ns, PERIOD_NS)]
        own.now += ns

    def call(self, rank, name, *rows, until=0, wait=None, communicator=0):
        """Each row is a kind, a partner, a tag, a size and a request."""
        own = self.ranks[rank]
        waited = max(until - own.now, 0)
        self.waits[wait] += waited
        own.calls.append((own.now, waited + self.call_ns, own.context(self.site, f"MPI_{name}")))
        own.messages += [(own.now, kind, communicator, *rest) for kind, *rest in rows]
        own.now += waited + self.call_ns

    def eager(self, sender, receiver, tag=0):
        sent = self.ranks[sender].now
        self.call(sender, "Send", (Message.SEND, receiver, tag, 8, 0))
        self.call(receiver, "Recv", (Message.RECEIVE, sender, tag, 8, 0), until=sent, wait="late_sender")

    def rendezvous(self, sender, receiver, tag=0):
        sent, posted = self.ranks[sender].now, self.ranks[receiver].now
        self.call(sender, "Send", (Message.SEND, receiver, tag, LARGE, 0), until=posted, wait="late_receiver")
        self.call(receiver, "Recv", (Message.RECEIVE, sender, tag, LARGE, 0), until=sent, wait="late_sender")

    def reversed_waits(self, sender, receiver, tag=0):
        """Two messages on one channel, of which the second is waited for first."""
        requests = [self._requests + 1, self._requests + 2]
        self._requests += 2
        for request in requests:
            self.call(receiver, "Irecv", (Message.POST, -1, -1, 0, request))
        sent = []
        for _ in requests:
            sent.append(self.ranks[sender].now)
            self.call(sender, "Send", (Message.SEND, receiver, tag, 8, 0))
        for request, time in zip(requests[::-1], sent[::-1], strict=True):
            self.call(receiver, "Wait", (Message.RECEIVE, sender, tag, 8, request), until=time, wait="late_sender")

    def collective(self, name, root=-1, members=None):
        members = members or self.groups[0]
        if members not in self.groups:
            self.groups.append(members)
        entries = [rank.now * (number in members) for number, rank in enumerate(self.ranks)]
        for rank in members:
            until, wait = {
                "Barrier": (max(entries), "barrier"),
                "Allreduce": (max(entries), "all_to_all"),
                "Bcast": (entries[root], "late_broadcast"),
                "Reduce": (max(entries) * (rank == root), "early_reduce"),
            }[name]
            row = (Message.COLLECTIVE, root, -1, 8, 0)
            self.call(rank, name, row, until=until, wait=wait, communicator=self.groups.index(members))

    def save(self, directory, *, measured=None, clock_errors=None, later=(), **part):
        """Returns the database's directory. `later` has other jobs, each with its start."""
        run = Manifest("0", ["./app"], "/", [], True, False, {"name": "node"}, "2027-01-15", {}, **part)
        numbers = range(len(self.ranks)) if measured is None else measured
        processes = [self._process(number, EPOCH_NS + (clock_errors or {}).get(number, 0)) for number in numbers]
        for count, (job, start_ns) in enumerate(later, 1):
            for number in range(len(job.ranks)):
                processes.append(replace(job._process(number, EPOCH_NS + start_ns), pid=10_000 * count + number))
        processes.sort(key=lambda process: process.rank or 0)
        Path(directory).mkdir()
        build_database(
            Path(directory),
            run,
            lambda folder: [merge_share(processes, folder)],
            lambda wanted: {},
            lambda built: Origin("run", "", "", [], []),
        )
        return directory

    def _process(self, number, start_ns):
        own, size = self.ranks[number], len(self.ranks)

        def columns(rows, width):
            table = np.array([(0, start_ns + time, *rest) for time, *rest in rows], np.int64)
            return table.reshape(-1, width).T

        _, times, contexts = columns(own.samples, 3)
        parents = [own.paths.index(path[:-1]) if path[1:] else -1 for path in own.paths]
        nothing, end_ns = np.empty(0, np.int64), start_ns + own.now
        return model.Process(
            path=Path(f"rank-{number}"),
            host="node",
            pid=100 + number,
            parent_pid=1,
            rank=number,
            commands=[["./app"]],
            start_ns=start_ns,
            end_ns=end_ns,
            ending=model.Ending.EXITED,
            exit_status=0,
            threads=[model.Thread(0, 100 + number, "app", start_ns, end_ns, True, None, end_ns, 0, 0, 0)],
            origins=[model.Label(path[-1], MPI_CALL if "MPI_" in path[-1] else "native") for path in own.paths],
            metrics=[],
            contexts=model.Contexts(
                np.array(parents, np.int64), np.arange(len(parents)), np.zeros(len(parents), np.uint64)
            ),
            values=model.Values(*[nothing] * 5),
            warnings=[],
            trace=lambda: iter([model.TracePiece(0, times, contexts)]),
            calls=lambda: model.Calls._make(columns(own.calls, 4)),
            job_size=size,
            mpi=MpiWork(
                Bins(*[nothing] * 6),
                [
                    Communicator(identity, len(group), [(group.start, group.step, len(group))])
                    for identity, group in enumerate(self.groups, 1)
                ],
                lambda: Messages._make(columns(own.messages, 8)),
            ),
        )
