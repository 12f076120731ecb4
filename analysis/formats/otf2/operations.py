"""Finds the kernels and copies of one process's streams."""

import re
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.trees import NONE, Ids, follow, group_rows, latest
from hpcscope.analysis.formats.otf2.definitions import VENDORS, Definitions, GroupType, Owner, Role
from hpcscope.analysis.formats.otf2.protocol import Record
from hpcscope.analysis.formats.otf2.references import Reference, is_our_export, of_visits
from hpcscope.analysis.formats.otf2.visits import Profile, Visits
from hpcscope.runtime.gpu.model import GPU_KERNEL, KERNEL_KINDS, MIGRATION_KINDS, Device, Kind
from hpcscope.runtime.model import Label
from hpcscope.runtime.traces import take

TRANSFERS = (Record.RmaPut, Record.RmaGet)
COMPLETIONS = (Record.RmaOpCompleteBlocking, Record.RmaOpCompleteNonBlocking)
LARGEST_BYTES = 2**50
CALL_SITE = "callsite id"
COPY_LABELS = {
    kind: Label(f"<copy {kind.name.removeprefix('COPY_')}>")
    for kind in (Kind.COPY_H2D, Kind.COPY_D2H, Kind.COPY_D2D, Kind.COPY_P2P)
} | {Kind.COPY_UNKNOWN: Label("<copy>")}
# The regions of streams that are no kernels, in our own exports.
NAMED_KINDS = {label.name: kind for kind, label in COPY_LABELS.items()} | {
    "<graph>": Kind.GRAPH,
    "<memset>": Kind.MEMSET,
    "<copy H2H>": Kind.COPY_H2H,
    **{f"<migration {kind.name.removeprefix('MIGRATE_')}>": kind for kind in MIGRATION_KINDS},
}

# As in CUDA[0:7]: the device, and the stream's id.
_STREAM_NAME = re.compile(r"\[(\d{1,9}):(\d{1,18})\]")


class Streams:
    def __init__(self, owner: Owner, vendor: str) -> None:
        self.of_location = {location.number: index for index, location in enumerate(owner.streams)}
        groups, devices = Numbering[int](), Numbering[int]()
        named = [_STREAM_NAME.search(location.name) for location in owner.streams]
        numbers = [int(name[1]) if name else groups[one.group] for name, one in zip(named, owner.streams, strict=True)]
        self.device = devices.of(numbers)
        self.devices = [Device(vendor, number) for number in devices]
        self.handle = np.array([int(name[2]) if name else NONE for name in named], np.int64)
        if NONE in self.handle or len(group_rows(self.device, self.handle).first_row) < len(named):
            self.handle = np.arange(len(named))

    def at_locations(self, locations: Ids) -> Ids:
        distinct, index = np.unique(locations, return_inverse=True)
        return np.array([self.of_location.get(one % 2**64, NONE) for one in distinct.tolist()], np.int64)[index]


class Work(NamedTuple):
    stream: Ids
    start_ns: Ids
    end_ns: Ids
    kind: Ids
    label: Ids
    bytes: Ids
    site: Ids  # Score-P's number for the place of a kernel's launch, or NONE
    id: Ids  # these two are our own references, or NONE
    launch_id: Ids


def call_sites(visits: Visits, definitions: Definitions) -> tuple[Ids, Ids]:
    """The positions of the records that name the place of a launch, and its number."""
    records = visits.records(Record.ParameterUnsignedInt)
    wanted = [key for key, name in definitions.parameters.items() if name == CALL_SITE]
    records = take(records, np.isin(records.fields[:, 0], wanted))
    return records.position, records.fields[:, 1]


def find_work(host: Visits, gpu: Visits, streams: Streams, profile: Profile, definitions: Definitions) -> Work:
    """In order of their starts."""
    # Score-P can show idle time as a region.
    kernels = np.flatnonzero(gpu.which_regions(lambda region: region.role != Role.ARTIFICIAL)[gpu.region])
    kinds = [NAMED_KINDS.get(region.name, Kind.KERNEL) for region in gpu.regions]
    label = profile.labels.of(
        Label(region.source_name, GPU_KERNEL) if kind in KERNEL_KINDS else Label(region.name)
        for region, kind in zip(gpu.regions, kinds, strict=True)
    )[gpu.region]
    site = np.full(len(label) + 1, NONE)
    position, number = call_sites(gpu, definitions)
    site[gpu.at(position)] = number
    size, *ids = (of_visits(gpu, definitions, one) for one in (Reference.BYTES, Reference.OPERATION, Reference.CALL))
    kind, size = np.array(kinds, np.int64)[gpu.region], size.clip(0, LARGEST_BYTES)
    pieces = [take(Work(gpu.location, gpu.start_ns, gpu.end_ns, kind, label, size, site[:-1], *ids), kernels)]
    if not is_our_export(definitions):
        pieces += [_copies(visits, streams, profile, definitions, on_gpu=visits is gpu) for visits in (gpu, host)]
    work = Work._make(map(np.concatenate, zip(*pieces, strict=True)))
    return take(work, np.argsort(work.start_ns, kind="stable"))


def _partner(window: int, rank: int, definitions: Definitions) -> int | None:
    """The location at the other end of a copy."""
    group = definitions.windows[window][0] if window in definitions.windows else None
    if not group or group.paradigm not in VENDORS or rank >= len(group.members):
        return None
    if group.type != GroupType.RANKS:
        return group.members[rank]
    everyone = definitions.everyone.get(group.paradigm)
    return everyone.members[group.members[rank]] if everyone and group.members[rank] < len(everyone.members) else None


def _copies(visits: Visits, streams: Streams, profile: Profile, definitions: Definitions, *, on_gpu: bool) -> Work:
    """A copy is a put or a get between a stream and a thread or another stream, and either may have recorded it."""
    kinds = *TRANSFERS, *COMPLETIONS
    records, location = visits.records(*kinds), visits.locations_of(*kinds)
    is_start = np.isin(records.kind, TRANSFERS)
    starts, ends = np.flatnonzero(is_start), np.flatnonzero(~is_start)
    key = group_rows(
        location, records.fields[:, 0], np.where(is_start, records.fields[:, 3], records.fields[:, 1])
    ).of_row
    # Ids are used again, so a copy ends at the next completion that has its id.
    end = follow(ends, latest(key[ends], -ends, key[starts], -starts))
    window, rank, size = records.fields[starts, :3].T

    pair, first = group_rows(window, rank)
    partners = [_partner(*one, definitions) for one in zip(window[first].tolist(), rank[first].tolist(), strict=True)]
    other = np.array([NONE if one is None else streams.of_location.get(one, NONE) for one in partners], np.int64)[pair]
    is_known = np.array([one is not None for one in partners], bool)[pair]
    stream = location[starts] if on_gpu else other
    is_between = on_gpu & (other != NONE)
    kind = np.select(
        [
            ~is_known,
            is_between & (follow(streams.device, other) == follow(streams.device, stream)),
            is_between,
            (records.kind[starts] == Record.RmaGet) == on_gpu,
        ],
        [Kind.COPY_UNKNOWN, Kind.COPY_D2D, Kind.COPY_P2P, Kind.COPY_H2D],
        Kind.COPY_D2H,
    )
    label = np.zeros(len(Kind), np.int64)
    label[list(COPY_LABELS)] = profile.labels.of(COPY_LABELS.values())
    start_ns, size = records.time_ns[starts], np.where((size >= 0) & (size <= LARGEST_BYTES), size, 0)
    end_ns = np.maximum(records.time_ns[end], start_ns)
    copies = Work(stream, start_ns, end_ns, kind, label[kind], size, *np.full((3, len(size)), NONE))
    return take(copies, (stream != NONE) & (end != NONE))
