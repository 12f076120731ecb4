"""The system tree: hosts, processes and GPUs, and their threads and streams as locations."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from otf2 import GroupType, LocationGroupType, LocationType, Paradigm, SystemTreeDomain

from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.formats.otf2.export.catalog import Catalog, counted

GPU_APIS = {"nvidia": ("CUDA", Paradigm.CUDA), "amd": ("HIP", Paradigm.HIP), "opencl": ("OpenCL", Paradigm.OPENCL)}
UNKNOWN_API = "GPU", Paradigm.CUDA
MAIN_THREAD = "Master thread"  # as Score-P names it


class _Location(NamedTuple):
    name: str
    type: Any
    group: int


class System:
    def __init__(self, selection: Selection, catalog: Catalog) -> None:
        self._database, self._catalog = selection.database, catalog
        self.profiles = defaultdict[int, list[int]](list)  # that are exported, by process
        for profile in np.flatnonzero(selection.is_chosen).tolist():
            self.profiles[self._database.profiles[profile].process].append(profile)
        self.absent: list[int] = []  # the locations of ranks that are not
        self._machine = catalog.new("SystemTreeNode", "machine", "machine", NONE)
        catalog.add("SystemTreeNodeDomain", self._machine, SystemTreeDomain.MACHINE)
        self._hosts: dict[str, int] = {}
        self._processes: dict[int, int] = {}
        self._devices: dict[int, int] = {}
        self._lists: dict[int, tuple[int, dict[int, int]]] = {}  # by paradigm: a group, and its members' places
        self.locations: list[_Location] = []
        self.of_profile: dict[int, int] = {}
        self.of_stream: dict[int, int] = {}
        self.of_process: dict[int, int] = {}  # the first of its threads

    def add_thread(self, profile: int) -> int:
        if profile in self.of_profile:
            return self.of_profile[profile]
        row = self._database.profiles[profile]
        name = f"Thread {row.thread}" if row.thread else MAIN_THREAD
        if self._database.manifest.imported_from:
            name = row.name or name
        self.of_profile[profile] = self._add(name, LocationType.CPU_THREAD, self._process(row.process))
        self.of_process.setdefault(row.process, self.of_profile[profile])
        return self.of_profile[profile]

    def add_stream(self, stream: int, track: int) -> int:
        """Further tracks take the operations that overlap."""
        row = self._database.streams[stream]
        device = self._database.devices[row.device]
        if row.device not in self._devices:
            name = f"GPU {device.number} of {self._process_name(device.process)}" + f" ({device.name})" * bool(
                device.name
            )
            host, creator = self._host(self._database.processes[device.process].node), self._process(device.process)
            group = self._catalog.new("LocationGroup", name, LocationGroupType.ACCELERATOR, host, creator)
            self._devices[row.device] = group
        api = GPU_APIS.get(device.vendor, UNKNOWN_API)[0]
        name = f"{api}[{device.number}:{row.number}]" + f" track {track + 1}" * bool(track)
        location = self._add(name, LocationType.ACCELERATOR_STREAM, self._devices[row.device])
        self.of_stream.setdefault(stream, location)
        return location

    def add_absent_rank(self, rank: int, host: str) -> int:
        """A location without events, since a communicator must name all its members."""
        group = self._catalog.new(
            "LocationGroup", f"MPI Rank {rank}", LocationGroupType.PROCESS, self._host(host), NONE
        )
        self.absent.append(self._add("Not exported", LocationType.CPU_THREAD, group))
        return self.absent[-1]

    def place(self, paradigm: Any, location: int) -> int:
        """Communicators name a location by its place in a list of all that use their paradigm."""
        if paradigm.value not in self._lists:
            self._lists[paradigm.value] = self._catalog.reserve("Group"), {}
        _, places = self._lists[paradigm.value]
        return places.setdefault(location, len(places))

    def define_locations(self, counts: Mapping[int, int]) -> None:
        """`counts` has each one's number of events."""
        for number, location in enumerate(self.locations):
            self._catalog.new("Location", location.name, location.type, counts[number], location.group)
        for paradigm, (number, places) in self._lists.items():
            self._catalog.add("Group", number, "", GroupType.COMM_LOCATIONS, paradigm, 0, *counted(list(places)))

    def _add(self, name: str, kind: Any, group: int) -> int:
        self.locations.append(_Location(name, kind, group))
        return len(self.locations) - 1

    def _host(self, name: str) -> int:
        if name not in self._hosts:
            self._hosts[name] = self._catalog.new("SystemTreeNode", name, "node", self._machine)
            self._catalog.add("SystemTreeNodeDomain", self._hosts[name], SystemTreeDomain.SHARED_MEMORY)
        return self._hosts[name]

    def _process(self, process: int) -> int:
        if process not in self._processes:
            name, host = self._process_name(process), self._host(self._database.processes[process].node)
            self._processes[process] = self._catalog.new("LocationGroup", name, LocationGroupType.PROCESS, host, NONE)
        return self._processes[process]

    def _process_name(self, process: int) -> str:
        row = self._database.processes[process]
        if row.rank is not None:
            return f"MPI Rank {row.rank}"
        program = os.path.basename(next((words[0] for words in row.commands[::-1] if words), "Process"))
        return f"{program} pid {row.pid}"
