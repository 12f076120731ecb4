"""The lists of profile.db and trace.db: who was measured, and where their rows are."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import IdKind
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile

LATEST_NS = 2**62
LONGEST_RUN_NS = 366 * 86_400 * 10**9
MOST_IDS = 2**31


class Rows(NamedTuple):
    position: int = 0
    length: int = 0


class Profile(NamedTuple):
    device: int | None  # None for a thread
    number: int  # of the thread or the stream
    values: Rows
    contexts: Rows  # the index of the values
    samples: Rows


class Owner(NamedTuple):
    """A process."""

    host: str
    rank: int | None
    profiles: list[Profile]


def read_traces(traces: InputFile) -> tuple[dict[int, Rows], tuple[int, int] | None]:
    """By profile; and the first and last instant, which the header may have wrong."""
    found, instants = {}, []
    for _, (profile, first, end) in traces.records(layout.TRACE, *traces.record(layout.LIST, traces.section("traces"))):
        traces.claim(first, end - first)
        if (end - first) % layout.SAMPLE.itemsize:
            raise traces.damaged("a trace ends in the middle of a record")
        found[profile] = Rows(first, (end - first) // layout.SAMPLE.itemsize)
        if len(time_ns := traces.rows(layout.SAMPLE, *found[profile])["time_ns"]):
            instants += [int(np.min(time_ns)), int(np.max(time_ns))]
    if instants and max(instants) >= min(LATEST_NS, min(instants) + LONGEST_RUN_NS):
        raise traces.damaged("its times are more than a year apart, or in no century near ours")
    return found, (min(instants), max(instants)) if instants else None


def read_owners(meta: InputFile, profiles: InputFile, traces: dict[int, Rows]) -> list[Owner]:
    first, count = meta.record(layout.ID_NAMES, meta.section("id names"))
    names = [meta.text(name) for _, (name,) in meta.records(layout.POINTER, first, count, layout.POINTER.size)]
    kinds = {number: IdKind[name] for number, name in enumerate(names) if name in IdKind.__members__}

    owners: dict[tuple[str, int | None, int], Owner] = {}
    namesakes = Counter[tuple[str, int | None, int | None, int]]()
    array = profiles.record(layout.LIST, profiles.section("profiles"))
    for place, (_, fields) in enumerate(profiles.records(layout.PROFILE, *array)):
        values, values_at, contexts, index_at, id_tuple, flags = fields
        if place == 0 or flags & layout.IS_SUMMARY:
            continue
        profiles.claim(values_at, values * layout.PROFILE_VALUE.itemsize)
        profiles.claim(index_at, contexts * layout.PROFILE_INDEX.itemsize)
        (length,) = profiles.record(layout.ID_TUPLE, id_tuple)
        parts = profiles.records(layout.ID_PART, id_tuple + layout.ID_TUPLE.size, length, layout.ID_PART.size)
        ids = {
            kinds.get(kind): physical if kinds.get(kind) == IdKind.NODE else logical
            for _, (kind, _, logical, physical) in parts
        }
        host, rank = f"{ids.get(IdKind.NODE, 0):08x}", ids.get(IdKind.RANK)
        if (rank or 0) >= MOST_IDS:
            raise profiles.damaged(f"it has a rank {rank}")
        if IdKind.GPUSTREAM in ids:
            device, number = ids.get(IdKind.GPUDEVICE, ids.get(IdKind.GPUCONTEXT, 0)), ids[IdKind.GPUSTREAM]
        else:
            device, number = None, ids.get(IdKind.THREAD, 0)
        # Without MPI, nothing tells a host's processes apart but that their threads have the same numbers.
        key = host, rank, namesakes[host, rank, device, number]
        namesakes[host, rank, device, number] += 1
        profile = Profile(device, number, Rows(values_at, values), Rows(index_at, contexts), traces.get(place, Rows()))
        owners.setdefault(key, Owner(host, rank, [])).profiles.append(profile)
    if not owners:
        raise profiles.damaged("it has no thread")
    return list(owners.values())
