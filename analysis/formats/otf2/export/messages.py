"""What MPI's calls did: what they start follows their enter, and what they finish comes before their leave."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from otf2 import CollectiveOp, RmaAtomicType, RmaSyncLevel

from hpcscope.analysis.database.schema import Calls, Messages
from hpcscope.analysis.database.trees import NONE, Ids, Mask, follow
from hpcscope.analysis.formats.otf2.communicators import ROOT_IS_SELF
from hpcscope.analysis.formats.otf2.export.archive import Archive
from hpcscope.analysis.formats.otf2.export.communicators import Communicators
from hpcscope.analysis.formats.otf2.export.encoding import Events
from hpcscope.analysis.formats.otf2.export.operations import collective_bytes, role_and_operation, verb_of
from hpcscope.analysis.formats.otf2.export.pairing import whole_messages
from hpcscope.analysis.formats.otf2.export.steps import Steps
from hpcscope.analysis.formats.timeline.cursor import Cursor, chained, empty, portions
from hpcscope.analysis.formats.timeline.visits import NumberedCalls
from hpcscope.runtime.mpi.model import MPI_CALL, Message
from hpcscope.runtime.traces import take

ON_A_WINDOW = r"win_(fence|free)"
WITH_PARTNER = (Message.SEND, Message.RECEIVE, Message.PROBE, Message.ONE_SIDED)


class _Rows(NamedTuple):
    call: Ids
    kind: Ids
    communicator: Ids
    partner: Ids
    tag: Ids
    bytes: Ids
    request: Ids
    function: Ids


class Mpi:
    def __init__(self, archive: Archive, folder: Path) -> None:
        database, selection = archive.database, archive.selection
        self._database = database
        self._communicators = Communicators(database, archive.catalog, archive.system)
        self._messages, self._calls = database.lookup(Messages, Messages), database.lookup(Calls, NumberedCalls)
        self._names = [row.name if row.kind == MPI_CALL else "" for row in database.functions]
        known = {name: role_and_operation(name)[1].value for name in set(self._names)}
        self._operation = np.array([known[name] for name in self._names], np.int64)
        self._on_window, self._is_life = self._named(ON_A_WINDOW), self._named("init(_thread)?|finalize")
        self._puts, self._gets = self._named("r?put"), self._named("r?get")
        self._fetches = self._named("r?get_accumulate|fetch_and_op|compare_and_swap")
        self._swaps = self._named("compare_and_swap")
        self._process, self._begun = NONE, empty(_Rows)
        self.unnamed = 0  # records whose communicator or partner is not known

        processes = [one for one in self._communicators.processes if one in archive.system.of_process]
        has_all_threads = all(
            is_chosen or row.process not in archive.system.of_process
            for row, is_chosen in zip(database.profiles, selection.is_chosen.tolist(), strict=True)
        )
        self._is_whole, self.cut = (
            ({}, 0) if has_all_threads and not database.scope else whole_messages(selection, processes, folder)
        )

    def of_thread(self, profile: int) -> "ThreadMessages":
        """Threads must come in order."""
        process = self._database.profiles[profile].process
        if process not in self._communicators.launch:
            return ThreadMessages(self, iter(()))
        if process != self._process:
            self._process, self._begun = process, self._requests_with_facts(process, profile)
        return ThreadMessages(self, self._pieces(profile))

    def events(self, rows: _Rows, steps: Steps, entering: Ids, leaving: Ids) -> list[Events]:
        """`entering` and `leaving` are steps, for each row."""
        completes = rows.kind == Message.COMPLETE
        begun = np.where(completes, self._begun.request.searchsorted(rows.request), NONE)
        has_facts = completes & (follow(self._begun.request, begun) == rows.request)
        rows = _Rows._make(
            np.where(has_facts, follow(facts, begun), own) for own, facts in zip(rows, self._begun, strict=True)
        )
        _, kind, _, _, tag, size, request, function = rows
        on_window = (kind == Message.ONE_SIDED) | self._on_window[function]
        communicator, partner, own, peers = self._communicators.name(
            self._process, rows.communicator, rows.partner, on_window, self._is_life[function]
        )
        is_lost = np.isin(kind, (*WITH_PARTNER, Message.COLLECTIVE)) & (communicator == NONE)
        is_lost |= np.isin(kind, WITH_PARTNER) & (partner == NONE)
        self.unnamed += int(np.count_nonzero(is_lost & ~completes & (entering != NONE)))
        operation, events = self._operation[function], []
        is_root = (partner == ROOT_IS_SELF) | (rows.partner == self._database.processes[self._process].rank)
        moved = collective_bytes(operation, size, own, peers, is_root)

        def add(name: str, step: Ids, chosen: Mask, *fields: Any) -> None:
            found = np.flatnonzero(chosen & ~is_lost & (step != NONE))
            columns = [one[found] if isinstance(one, np.ndarray) else one for one in fields]
            turn = steps.turn[step[found]] + (1 if step is entering else -2)
            events.append(Events(name, turn, steps.time_ns[step[found]], columns))

        at_once, starts = request == NONE, (request != NONE) & ~completes
        sends, receives, envelope = kind == Message.SEND, kind == Message.RECEIVE, (partner, communicator, tag)
        add("MpiSend", entering, sends & at_once, *envelope, size)
        add("MpiIsend", entering, sends & starts, *envelope, size, request)
        add("MpiIrecvRequest", entering, (kind == Message.POST) & starts, request)
        add("MpiIsendComplete", leaving, (kind == Message.COMPLETE) & ~at_once, request)
        add("MpiRecv", leaving, receives & at_once, *envelope, size)
        add("MpiIrecv", leaving, receives & ~at_once, *envelope, size, request)
        add("MpiRequestCancelled", leaving, (kind == Message.CANCELLED) & ~at_once, request)
        add("MpiProbe", leaving, kind == Message.PROBE, *envelope, NONE)

        meets, facts = (kind == Message.COLLECTIVE) & ~on_window, (operation, communicator, partner, *moved)
        add("MpiCollectiveBegin", entering, meets & at_once)
        add("MpiCollectiveEnd", leaving, meets & at_once, *facts)
        add("NonBlockingCollectiveRequest", entering, meets & starts, request)
        add("NonBlockingCollectiveComplete", leaving, meets & completes, *facts, request)
        fences = (kind == Message.COLLECTIVE) & on_window
        level = RmaSyncLevel.PROCESS.value | RmaSyncLevel.MEMORY.value * (operation == CollectiveOp.BARRIER.value)
        add("RmaCollectiveBegin", entering, fences)
        add("RmaCollectiveEnd", leaving, fences, operation, level, communicator, NONE, 0, 0)

        # Without a request, the trace does not say when a transfer was complete.
        transfers, number = (kind == Message.ONE_SIDED) & ~completes, np.where(at_once, 2**62 + rows.call, request)
        puts, gets, fetches = self._puts[function], self._gets[function], self._fetches[function]
        atomic = np.select(
            [self._swaps[function], fetches],
            [RmaAtomicType.COMPARE_AND_SWAP.value, RmaAtomicType.FETCH_AND_ACCUMULATE.value],
            RmaAtomicType.ACCUMULATE.value,
        )
        add("RmaPut", entering, transfers & puts, communicator, partner, size, number)
        add("RmaGet", entering, transfers & gets, communicator, partner, size, number)
        add(
            "RmaAtomic",
            entering,
            transfers & ~puts & ~gets,
            communicator,
            partner,
            atomic,
            size,
            size * fetches,
            number,
        )
        add("RmaOpCompleteBlocking", leaving, transfers & at_once, communicator, number)
        add("RmaOpCompleteNonBlocking", leaving, (kind == Message.ONE_SIDED) & completes, communicator, number)
        return events

    def _named(self, pattern: str) -> Mask:
        passes = {name: bool(re.fullmatch(pattern, verb_of(name))) for name in set(self._names)}
        return np.array([passes[name] for name in self._names], bool)

    def _pieces(self, profile: int) -> Iterator[_Rows]:
        calls, first = Cursor(NumberedCalls, self._calls.pieces(profile), "id"), 0
        known = empty(NumberedCalls)
        for piece in portions(self._messages.pieces(profile)):
            known = chained(take(known, known.id >= piece.call[0]), calls.until(int(piece.call[-1]) + 1))
            function = self._database.contexts.function[known.context[known.id.searchsorted(piece.call)]]
            rows = _Rows(*piece[1:6], piece.bytes, piece.opening, function)
            is_whole = self._is_whole.get(profile)
            yield rows if is_whole is None else take(rows, is_whole[first : first + len(function)])
            first += len(function)

    def _requests_with_facts(self, process: int, profile: int) -> _Rows:
        """OTF2 wants these at the completion, which any thread of the process may make."""
        profiles, pieces = self._database.profiles, [empty(_Rows)]
        while profile < len(profiles) and profiles[profile].process == process:
            for rows in self._pieces(profile):
                has_facts = np.isin(rows.kind, (Message.COLLECTIVE, Message.ONE_SIDED))
                pieces.append(take(rows, has_facts & (rows.request != NONE)))
            profile += 1
        return chained(*pieces)


class ThreadMessages:
    def __init__(self, mpi: Mpi, pieces: Iterator[_Rows]) -> None:
        self._mpi, self._cursor = mpi, Cursor(_Rows, pieces, "call")
        self._open = empty(_Rows)  # of the calls that an earlier piece of steps left open

    def events(self, steps: Steps) -> list[Events]:
        rows = chained(self._open, self._cursor.until(steps.last_call + 1))
        entering, leaving = steps.entering(rows.call), steps.leaving(rows.call)
        was_entered = (entering != NONE) | (np.arange(len(entering)) < len(self._open.call))
        self._open = take(rows, was_entered & (leaving == NONE))
        return self._mpi.events(rows, steps, entering, leaving) if len(entering) else []
