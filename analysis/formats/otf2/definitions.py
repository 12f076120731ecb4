"""What a trace's numbers stand for. The enumerations are OTF2's, as far as they are needed."""

import enum
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hpcscope.analysis.database.naming import NATIVE
from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.model import Label
from hpcscope.runtime.mpi.model import MPI_CALL
from hpcscope.structure.names import bare_name, readable
from hpcscope.structure.remap import Remap

UNDEFINED = 2**32 - 1
LATEST_NS = 2**62
GLOBAL_MEMBERS = 1  # a group's flag: events name its members by their ranks in the job
ACCELERATOR = 2  # a type of location group


class Paradigm(enum.IntEnum):
    COMPILER = 2
    OPENMP = 3
    MPI = 4
    CUDA = 5
    OPENCL = 19
    SAMPLING = 21
    HIP = 23


class Role(enum.IntEnum):
    BARRIER = 15
    IMPLICIT_BARRIER = 16
    TASK_WAIT = 22
    DATA_TRANSFER = 30
    ARTIFICIAL = 31


class LocationType(enum.IntEnum):
    THREAD = 1
    STREAM = 2


class GroupType(enum.IntEnum):
    ALL_LOCATIONS = 4  # of a paradigm, in the order of their ranks
    RANKS = 5
    SELF = 6
    ALL_PROCESSES = 7


VENDORS: dict[int, str] = {Paradigm.CUDA: "nvidia", Paradigm.HIP: "amd", Paradigm.OPENCL: "opencl"}
_GPU_API = re.compile(r"_*((?:cuda|cu|hip|cl)[A-Z][A-Za-z\d]*)")


@dataclass(frozen=True)
class Region:
    name: str
    symbol: str
    role: int
    paradigm: int
    file: str
    line: int

    @cached_property
    def label(self) -> Label:
        if self.paradigm != Paradigm.COMPILER and re.fullmatch(r"MPI_[A-Z]\w*", self.name):
            return Label(self.name, MPI_CALL)
        if self.paradigm in VENDORS and self.role != Role.ARTIFICIAL and (api := _GPU_API.match(self.name)):
            return Label(api[1], GPU_CALL)
        # Where there is no source, Score-P puts the name of its adapter.
        has_source = self.line > 0 or "." in self.file
        return Label(self.source_name, NATIVE, self.file if has_source else "", self.line)

    @property
    def source_name(self) -> str:
        if mangled := next((name for name in (self.symbol, self.name) if name.startswith("_Z")), None):
            return readable(mangled)
        if self.paradigm not in (Paradigm.COMPILER, Paradigm.SAMPLING, *VENDORS):
            return self.name
        return (bare_name(self.name) or self.name) if "(" in self.name else readable(self.name)


class Location(NamedTuple):
    number: int
    name: str
    type: int
    events: int
    group: int


@dataclass(frozen=True)
class Group:
    type: int
    paradigm: int
    flags: int
    members: list[int]

    @cached_property
    def ranks(self) -> Ids:
        return np.array([member if member < 2**31 else NONE for member in self.members], np.int64)

    @cached_property
    def runs(self) -> list[tuple[int, int, int]]:
        """Each is a first rank, a step and a count."""
        runs: list[tuple[int, int, int]] = []
        for rank in self.ranks.tolist():
            first, step, count = runs[-1] if runs else (0, 0, 0)
            if count == 1 or (count and rank == first + step * count):
                runs[-1] = first, rank - first if count == 1 else step, count + 1
            else:
                runs.append((rank, 1, 1))
        return runs


class Counter(NamedTuple):
    name: str
    description: str
    mode: int
    type: int
    scale: float
    unit: str


@dataclass
class Owner:
    """A process."""

    host: str
    rank: int | None = None
    threads: list[Location] = field(default_factory=list)
    streams: list[Location] = field(default_factory=list)


class Clock(NamedTuple):
    ticks_per_second: int
    first_tick: int
    ticks: int
    start_ns: int

    def at(self, ticks: Ids) -> Ids:
        elapsed = (ticks - np.uint64(self.first_tick).astype(np.int64)) * (1e9 / self.ticks_per_second)
        return np.asarray(self.start_ns + elapsed.round().clip(-LATEST_NS, LATEST_NS).astype(np.int64))

    @property
    def length_ns(self) -> int:
        return self.ticks * 10**9 // self.ticks_per_second


class Definitions:
    """Raises ValueError if they make no sense."""

    def __init__(self, stored: dict[str, list[tuple[Any, ...]]], written_ns: int, remaps: Sequence[Remap]) -> None:
        self.clock = _clock(stored["ClockProperties"], written_ns)
        self.is_our_export = stored["Creator"][0][0].startswith("hpcscope ")
        text = self.strings = defaultdict(str, {key: os.fsdecode(string or b"") for key, string in stored["String"]})
        self.attributes = {key: text[name] for key, name in stored["Attribute"]}
        self.parameters = {key: text[name] for key, name in stored["Parameter"]}
        self.regions = {
            key: Region(text[name], text[symbol], role, paradigm, _moved(text[file], remaps), line % UNDEFINED)
            for key, name, symbol, _, role, paradigm, _, file, line in stored["Region"]
        }
        self.region_numbers = np.array(sorted(self.regions), np.int64)
        self.locations = {key: Location(key, text[name], *rest) for key, name, *rest in sorted(stored["Location"])}

        groups = {
            key: Group(kind, paradigm, flags, members) for key, _, kind, paradigm, flags, _, members in stored["Group"]
        }
        self.everyone = {
            group.paradigm: group
            for group in groups.values()
            if group.type in (GroupType.ALL_LOCATIONS, GroupType.ALL_PROCESSES)
        }
        communicators = sorted([*stored["Comm"], *stored["InterComm"]])
        # Each has one group, or two if it is an intercommunicator.
        self.communicators = {
            key: [groups[side] for side in sides] for key, _, *sides in communicators if set(sides) <= groups.keys()
        }
        self.windows = {key: self.communicators[of] for key, _, of in stored["RmaWin"] if of in self.communicators}
        self.owners = self._owners(stored)
        self.job_size = len(self.everyone[Paradigm.MPI].members) if Paradigm.MPI in self.everyone else None
        ranks = list(range(self.job_size or 0))
        worlds = [
            (text[name] != "MPI_COMM_WORLD", key)
            for key, name, *_ in communicators
            if [(group.paradigm, group.members) for group in self.communicators.get(key, [])] == [(Paradigm.MPI, ranks)]
        ]
        self.world = min(worlds, default=(True, UNDEFINED))[1]
        self.communicators.setdefault(self.world, [Group(GroupType.RANKS, Paradigm.MPI, 0, ranks)])

        counters = {
            key: Counter(text[name], text[about], mode, kind, (10.0 if base else 2.0) ** power, text[unit])
            for key, name, about, _, mode, kind, base, power, unit in stored["MetricMember"]
            if abs(power) < 100
        }
        self.counters = {
            key: [counters[member] for member in members]
            for key, _, members, _ in stored["MetricClass"]
            if set(members) <= counters.keys()
        }

    def _owners(self, stored: dict[str, list[tuple[Any, ...]]]) -> list[Owner]:
        hosts = {key: self.strings[name] for key, name in stored["SystemTreeNode"]}
        groups = stored["LocationGroup"]
        owners = {key: Owner(hosts.get(node) or "unknown") for key, _, _, node, _ in groups}
        creators = {key: creator for key, _, kind, _, creator in groups if kind == ACCELERATOR and creator in owners}
        for location in self.locations.values():
            owner = owners.setdefault(creators.get(location.group, location.group), Owner("unknown"))
            if location.type == LocationType.THREAD:
                owner.threads.append(location)
            elif location.type == LocationType.STREAM:
                owner.streams.append(location)
        if job := self.everyone.get(Paradigm.MPI):
            group_of = {key: location.group for key, location in self.locations.items()}
            for rank, member in enumerate(job.members):
                if (key := member if job.type == GroupType.ALL_PROCESSES else group_of.get(member)) in owners:
                    owners[key].rank = rank
        return [owner for owner in owners.values() if owner.threads or owner.streams]


def _clock(stored: list[tuple[Any, ...]], written_ns: int) -> Clock:
    if not stored or not stored[0][0]:
        raise ValueError("it has no clock")
    clock = Clock(*stored[0])
    if clock.length_ns >= LATEST_NS // 4:
        clock = clock._replace(ticks=0)
    # Before OTF2 3.0, a trace did not tell its date.
    return clock if 0 < clock.start_ns < LATEST_NS else clock._replace(start_ns=max(written_ns - clock.length_ns, 1))


def _moved(path: str, remaps: Sequence[Remap]) -> str:
    return next(filter(None, (remap.apply(path) for remap in remaps if path)), path)
