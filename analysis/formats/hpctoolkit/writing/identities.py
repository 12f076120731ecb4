"""The id tuples that name threads and streams."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import IdKind

LARGEST_ID = 2**31 - 1


def id_tuples(database: Database, profiles: Sequence[int], streams: Sequence[int]) -> list[bytes]:
    """Those of the profiles, then those of the streams."""
    hosts = {name: number for number, name in enumerate(dict.fromkeys(row.node for row in database.processes))}
    owners = [(row.node, row.rank) for row in database.processes]
    first_thread = _first_numbers(owners, [(row.process, row.thread) for row in database.profiles])
    first_device = _first_numbers(owners, [(row.process, row.number) for row in database.devices])
    # The vendor's own numbers say more, unless they are addresses.
    has_small_handles = all(0 <= row.handle <= LARGEST_ID for row in database.streams)

    def id_tuple(process: int, *rest: tuple[IdKind, int]) -> bytes:
        host, rank = owners[process]
        parts = [layout.ID_PART.pack(IdKind.NODE, layout.IS_PHYSICAL, hosts[host], _host_id(host))]
        numbers = rest if rank is None else ((IdKind.RANK, rank), *rest)
        parts += [layout.ID_PART.pack(kind, 0, number % 2**32, number % 2**32) for kind, number in numbers]
        return layout.ID_TUPLE.pack(len(parts)) + b"".join(parts)

    threads = (database.profiles[one] for one in profiles)
    found = [id_tuple(row.process, (IdKind.THREAD, first_thread[row.process] + row.thread)) for row in threads]
    for stream in (database.streams[one] for one in streams):
        device = database.devices[stream.device]
        context = IdKind.GPUCONTEXT, first_device[device.process] + device.number
        number = IdKind.GPUSTREAM, stream.handle if has_small_handles else stream.number
        found.append(id_tuple(device.process, context, number))
    return found


def _first_numbers(owners: list[tuple[str, int | None]], numbers: list[tuple[int, int]]) -> list[int]:
    """There is no id for a process, so those of one host and rank number their threads and devices in turn."""
    needed = [0] * len(owners)
    for process, number in numbers:
        needed[process] = max(needed[process], number + 1)
    taken, first = Counter[tuple[str, int | None]](), []
    for owner, count in zip(owners, needed, strict=True):
        first.append(taken[owner])
        taken[owner] += count
    return first


def _host_id(host: str) -> int:
    """HPCToolkit knows a host by a number, which is also the name of one that was imported."""
    return int(host, 16) if re.fullmatch("[0-9a-f]{8}", host) else zlib.crc32(host.encode())
