"""Where each thread is, or was last seen, and which threads are at the same place."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import NamedTuple

from hpcscope.analysis.database.nests import repeated_frames
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import ContextKind, ProcessRow, ProfileRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE, Mask
from hpcscope.analysis.diagnosis import events
from hpcscope.runtime.model import Ending

ENDED = "ended"

# A thread that runs draws a sample within a period or two, even where it has to share its core.
QUIET_PERIODS = 10
SHORTEST_QUIET_NS = 500_000_000

CallPath = tuple[int, ...]  # contexts, the outermost first


class Position(NamedTuple):
    profile: ProfileRow
    process: ProcessRow
    state: str  # ENDED, or the Ending of its process
    path: CallPath  # empty if it was never seen
    in_call: bool
    age_ns: int  # of the call or the sighting, or else of the thread
    probably_blocked: bool  # outside any wrapped call, yet not seen for long


class Group(NamedTuple):
    members: list[Position]
    path: CallPath  # as much as they share

    @classmethod
    def of(cls, members: list[Position]) -> "Group":
        first, last = min(member.path for member in members), max(member.path for member in members)
        parting = (depth for depth, (left, right) in enumerate(zip(first, last, strict=False)) if left != right)
        return cls(members, first[: next(parting, len(first))])

    @property
    def is_scattered(self) -> bool:
        return any(member.path != self.path for member in self.members)

    def branches(self) -> list["Group"]:
        depth = len(self.path)
        return _partition(self.members, lambda member: member.path[depth : depth + 1])


def positions(selection: Selection) -> list[Position]:
    """Of the threads that have not ended, or of all if every one has."""
    database = selection.database
    run = database.manifest.run
    is_repeat = repeated_frames(database)
    path_to = cache(lambda context, in_call: _path_to(database, context, in_call, is_repeat))
    quiet_ns = max(SHORTEST_QUIET_NS, QUIET_PERIODS * events.clock_period_ns(run))

    def position(profile: ProfileRow) -> Position:
        process = database.processes[profile.process]
        in_call = profile.call_context != NONE
        context, since_ns = (
            (profile.call_context, profile.call_start_ns) if in_call else (profile.last_context, profile.last_ns)
        )
        state = ENDED if profile.ended else Ending(process.ending).value
        age_ns = max(0, (profile.end_ns if profile.ended else process.end_ns) - max(since_ns, profile.start_ns))
        # While sampling is paused, a busy thread is just as silent.
        blocked = age_ns >= quiet_ns and not (in_call or profile.ended or run.measures_part)
        return Position(profile, process, state, path_to(context, in_call), in_call, age_ns, blocked)

    alive = [profile for profile in selection.profiles if not profile.ended]
    return [position(profile) for profile in alive or selection.profiles]


def _path_to(database: Database, context: int, in_call: bool, is_repeat: Mask) -> CallPath:
    """A function that opened a region shows once: inside it, at the line where it is now."""
    contexts = database.contexts
    path = []
    opener = NONE
    while context != NONE:
        is_opener = contexts.function[context] == opener
        if contexts.kind[context] != ContextKind.LOOP and not is_opener:
            path.append(context)
        if is_repeat[context]:
            opener = contexts.function[context]
        elif is_opener and contexts.kind[context] in (ContextKind.FUNCTION, ContextKind.INLINED):
            opener = NONE
        context = int(contexts.parent[context])
    # A wrapped call is recorded at the function's entry, so what is inlined there tells nothing.
    while in_call and contexts.kind[path[1]] == ContextKind.INLINED:
        del path[:2]
    return tuple(reversed(path))


def group_positions(found: list[Position], limit: int | None) -> list[Group]:
    """Threads at the same place, the smallest group first.

    Ranks that poll inside a library are all over its code, yet wait for the same thing. So where there are more places
    than `limit`, paths are told apart from the outside in, for as long as the groups stay within it.
    """
    settled: list[Group] = []
    pending = _partition(found, lambda each: (each.state, each.in_call, each.probably_blocked, bool(each.path)))
    while pending:
        pending.sort(key=lambda group: -len(group.path))
        group = pending.pop()
        branches = group.branches()
        if len(branches) > 1 and (limit is None or len(settled) + len(pending) + len(branches) <= limit):
            pending += branches
        else:
            settled.append(group)
    return sorted(settled, key=lambda group: (len(group.members), -max(member.age_ns for member in group.members)))


def _partition(members: Iterable[Position], key: Callable[[Position], Hashable]) -> list[Group]:
    parts = defaultdict(list)
    for member in members:
        parts[key(member)].append(member)
    return [Group.of(part) for part in parts.values()]
