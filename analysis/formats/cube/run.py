"""Opens a CUBE profile for the database's builder."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Literal

import numpy as np

from hpcscope import __version__
from hpcscope.analysis.database.importing import Imported, ImportRequest
from hpcscope.analysis.database.spool import Spool
from hpcscope.analysis.database.trees import NONE, Ids, group_rows, members
from hpcscope.analysis.formats.calltree import Ancestry
from hpcscope.analysis.formats.cube import anchor
from hpcscope.analysis.formats.cube.archive import UnreadableProfileError
from hpcscope.analysis.formats.cube.markup import ARTIFICIAL, CLOCK, ELAPSED, HITS, TIME, VISITS
from hpcscope.analysis.formats.cube.process import read_process
from hpcscope.analysis.formats.cube.profile import CubeProfile, is_additive, is_readable
from hpcscope.analysis.formats.cube.table import CALLS, LONGEST, SHORTEST, Owner, Program
from hpcscope.analysis.formats.otf2.definitions import VENDORS, Paradigm, Region, Role
from hpcscope.progress import track
from hpcscope.runtime.measurement import Manifest
from hpcscope.runtime.model import REALTIME, Metric
from hpcscope.structure.remap import Remap

VALUES_PER_SECOND = 2e6  # a rough rate, which only decides how many workers to start
NOTABLE_SHARE = 0.001
MOST_NAMED = 3
CREATOR = "Creating location group"  # an accelerator's attribute
MEANINGS = {TIME: (REALTIME, "wall-clock time in regions"), VISITS: (CALLS, "visits to regions")}

_UNIT = re.compile(r"(?:(2|10)\^(-?\d{1,2}) )?(.*)", re.DOTALL)
_UNITS: dict[str, tuple[Literal["count", "nanoseconds", "bytes"], float]] = {
    "s": ("nanoseconds", 1e9),
    "sec": ("nanoseconds", 1e9),
    "seconds": ("nanoseconds", 1e9),
    "usec": ("nanoseconds", 1e3),
    "byte": ("bytes", 1),
    "bytes": ("bytes", 1),
}


def read_run(request: ImportRequest) -> Imported:
    path, profile = request.path, CubeProfile(request.path)
    clock = profile.attributes.get(CLOCK)
    owners, owner_of_location, thread_of_location = _owners(profile)
    stored = [metric for metric in profile.metrics if _is_wanted(profile, metric, is_ours=clock is not None)]
    if not any(map(is_additive, stored)):
        raise UnreadableProfileError(path, "it has no values that can be summed", "measure the run again")
    metrics, factors = zip(*(_converted(metric, clock) for metric in stored), strict=True)

    warnings = list(_left_out(profile))
    with (request.scratch / "values").open("wb") as file:
        spool = Spool(file)
        for number, metric in enumerate(track(stored, "Reading the profile", len(stored))):
            above = below = 0.0
            for piece in profile.pieces(metric):
                column, row = np.nonzero(piece.values.T > 0)
                location, value = column + piece.locations.start, piece.values[row, column]
                above, below = above + value.sum(), below - piece.values[piece.values < 0].sum()
                columns = thread_of_location[location], piece.nodes[row], value.clip(max=1e100) * factors[number]
                for rows in members(group_rows(owner_of_location[location])):
                    ticket = spool.put(*(column[rows] for column in columns))
                    owners[owner_of_location[location[rows[0]]]].values.append((number, ticket))
            if is_additive(metric) and below > NOTABLE_SHARE * above:
                warnings.append(f"has values of {metric.name} below zero, which are left out: {-below:.6g} in all")
    owners[0].warnings += [f"the profile {warning}" for warning in warnings]

    regions = [_region(region, request.remaps) for region in profile.regions]
    parent, root = profile.tree.parent, profile.regions[profile.tree.region[0]]
    is_program = root.role == ARTIFICIAL and root.paradigm == "measurement"
    if clock is not None:
        parent = np.where(parent == 0, NONE, parent)  # the export added the root
    used = [regions[region].paradigm for region in np.unique(profile.tree.region).tolist()]
    vendors = sorted({VENDORS[paradigm] for paradigm in used if paradigm in VENDORS})
    written_ns = max(path.stat().st_mtime_ns, 0)
    run = Manifest(
        tool_version=__version__,
        command=[root.mangled_name if is_program else str(path)],
        working_directory=str(path.resolve().parent.parent),  # where Score-P puts its folder
        events=[{"name": f"gpu={vendor}", "period": 0} for vendor in vendors],
        trace=False,
        keep_recursion=clock is not None,
        host={"name": owners[0].host},
        started=datetime.fromtimestamp(written_ns // 10**9, UTC).isoformat(),
        environment={},
    )
    ranks = [owner.rank for owner in owners if owner.rank is not None]
    program = Program(
        path=path,
        command=run.command if is_program else [],
        start_ns=written_ns,
        job_size=len(ranks) if ranks and clock is None else None,
        is_ours=clock is not None,
        vendor=vendors[0] if vendors else "unknown",
        metrics=list(metrics),
        regions=regions,
        region=profile.tree.region,
        parent=parent,
        ancestry=Ancestry(parent),
    )
    count = sum(ticket.rows for owner in owners for _, ticket in owner.values)
    return Imported(run, owners, partial(read_process, program=program), count / VALUES_PER_SECOND)


def _is_wanted(profile: CubeProfile, metric: anchor.Metric, *, is_ours: bool) -> bool:
    """The extremes of time are only for GPUs' tallies. Our own visits and hits repeat what other metrics tell."""
    if not (is_readable(metric) and profile.has_values(metric)) or (is_ours and metric.name in (VISITS, HITS)):
        return False
    return is_additive(metric) != (metric.name in (SHORTEST, LONGEST))


def _left_out(profile: CubeProfile) -> Iterator[str]:
    unread = [one for one in profile.metrics if profile.has_values(one) and not is_additive(one)]
    if names := [metric.name for metric in unread if metric.name not in (SHORTEST, LONGEST)]:
        rest = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
        yield f"has metrics that cannot be summed, which are left out: {', '.join(names[:MOST_NAMED])}{rest}"


def _converted(metric: anchor.Metric, clock: str | None) -> tuple[Metric, float]:
    """Also the factor that gives our unit."""
    ((base, power, word), *_) = _UNIT.findall(metric.unit)
    unit, factor = _UNITS.get("sec" if metric.name == TIME else word.lower(), ("count", 1))
    name, description = MEANINGS.get(metric.name, (metric.name, metric.description))
    if metric.name == TIME and clock:
        name, description = clock, metric.description
    return Metric(name, unit, description, False), factor * float(base or 1) ** int(power or 0)


def _region(region: anchor.Region, remaps: Sequence[Remap]) -> Region:
    """As Score-P would define it in a trace, so that its two outputs give the same names."""
    paradigm = Paradigm.__members__.get(region.paradigm.upper(), 0)
    file = next(filter(None, (remap.apply(region.file) for remap in remaps if region.file)), region.file)
    role = Role.ARTIFICIAL if region.role == ARTIFICIAL else 0
    return Region(region.name, region.mangled_name, role, paradigm, file, region.first_line)


def _owners(profile: CubeProfile) -> tuple[list[Owner], Ids, Ids]:
    """The processes, and each location's process and thread. A GPU's streams are threads below zero."""
    groups = profile.groups
    with_threads = sorted({location.group for location in profile.locations if location.type == "thread"}) or [0]
    is_job = len(with_threads) > 1 and CLOCK not in profile.attributes
    owners = []
    for group in (groups[index] for index in with_threads):
        has_rank = (is_job or "Rank" in group.name) and 0 <= group.rank < 2**31
        elapsed = group.attributes.get(ELAPSED, "")
        elapsed_ns = int(elapsed) if re.fullmatch(r"[0-9]{1,18}", elapsed) else 0
        owners.append(Owner(group.host or "unknown", group.rank if has_rank else None, elapsed_ns))
    by_index = {index: number for number, index in enumerate(with_threads)}
    by_name = {groups[index].name: number for index, number in by_index.items()}
    by_host = {groups[index].host: number for index, number in reversed(by_index.items())}

    places = []
    for location in profile.locations:
        group = groups[location.group]
        nearest = by_name.get(group.attributes.get(CREATOR, ""), by_host.get(group.host, 0))
        number = by_index.get(location.group, nearest)
        owner, thread = owners[number], 0
        if location.type == "thread":
            is_free = 0 <= location.rank < 2**31 and location.rank not in owner.threads
            thread = location.rank if is_free else 2**31 - 1 - len(owner.threads)
            owner.threads[thread] = location.name
        elif location.type != "metric":
            owner.streams.append(location.name)
            thread = -len(owner.streams)
        places.append((number, thread))
    process_of, thread_of = np.array(places, np.int64).T
    return owners, process_of, thread_of
