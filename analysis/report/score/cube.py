"""Scores a CUBE profile as scorep-score does."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hpcscope.analysis.database.merge import Numbering
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask
from hpcscope.analysis.diagnosis.score import scorep
from hpcscope.analysis.diagnosis.score.ledger import Entries, Ledger, Owner, Region, with_communicators
from hpcscope.analysis.formats.cube.markup import CLOCK, HITS, TIME, VISITS
from hpcscope.analysis.formats.cube.profile import CubeProfile
from hpcscope.analysis.formats.cube.run import CREATOR
from hpcscope.analysis.formats.importers import IMPORTERS
from hpcscope.analysis.spelling import spell_numbers
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.measurement import is_measurement

COUNTERS = "Score-P::DefinitionCounters::"
# Score-P's profile has one of these for each visit to a dynamic region, and its trace has only that region.
_INSTANCES = ("instance=", "iteration=")


def find_cube(source: Path) -> Path | None:
    """Also where there is a trace beside it."""
    importer = next(importer for importer in IMPORTERS if importer.name == "cube")
    found = [] if is_measurement(source) else importer.find(source)
    if found[1:]:
        raise HpcscopeError(f"{source} holds several profiles; name one, such as {found[0]}")
    return found[0] if found else None


def cube_ledger(path: Path, ranks: Sequence[range] | None) -> Ledger:
    profile = CubeProfile(path)
    if CLOCK in profile.attributes:
        raise HpcscopeError(f"{path} is an export of pyprof's, not Score-P's; score the measurements that it came from")
    if profile.metric(VISITS) is None:
        raise HpcscopeError(
            f"{path} counts no visits; score the profile.cubex that Score-P wrote, before any remapping"
        )
    paradigms = [scorep.paradigm_of(region.name, region.paradigm) for region in profile.regions]
    regions = [
        Region(region.name, scorep.class_of(paradigm), region.file or None, region.mangled_name)
        for region, paradigm in zip(profile.regions, paradigms, strict=True)
    ]
    tree = profile.tree
    is_instance = np.array(
        [one.paradigm == "user" and one.name.startswith(_INSTANCES) for one in profile.regions], bool
    )
    is_instance = is_instance[tree.region] & (tree.parent != NONE)
    region = np.where(is_instance, tree.region[tree.parent], tree.region)
    is_removable = np.array(list(map(scorep.can_be_filtered, paradigms)), bool)
    visit_bytes, sample_bytes = _sizes(profile, paradigms, region, is_instance)
    owners, owner = _owners(profile, ranks)

    def entries(name: str, column: str, factor: float, size: Amounts) -> Iterator[Entries]:
        metric = profile.metric(name)
        for piece in profile.pieces(metric) if metric else ():
            row, location = np.nonzero(piece.values * (owner[piece.locations] != NONE))
            node, value = piece.nodes[row], piece.values[row, location]
            amounts = {column: value * factor, "bytes": value * size[node]}
            columns = (amounts.get(field, 0 * value) for field in Entries._fields[3:])
            keys = region[node], owner[piece.locations][location], is_removable[region[node]]
            yield Entries.summed([Entries(*keys, *columns)])

    parts = (
        *entries(VISITS, "visits", 1, visit_bytes),
        *entries(HITS, "samples", 1, np.full(len(region), sample_bytes)),
        *entries(TIME, "time_ns", 1e9, np.zeros(len(region))),
    )
    regions = with_communicators(regions, tree.parent, region)
    threads = np.bincount(owner[owner != NONE], minlength=1).max()
    return Ledger(regions, owners, Entries.summed(parts), partial(scorep.judge, regions), int(threads))


def _sizes(profile: CubeProfile, paradigms: Sequence[str], region: Ids, is_instance: Mask) -> tuple[Amounts, int]:
    """The bytes of a visit to each node, and of a sample."""
    counters = {
        key.removeprefix(COUNTERS): _number(text)
        for key, text in profile.attributes.items()
        if key.startswith(COUNTERS)
    }
    is_sampled = profile.metric(HITS) is not None
    sizes = scorep.EventSizes({"Region": len(profile.regions)} | counters, is_sampled=is_sampled)
    by_region = np.zeros(len(profile.regions))
    for number in np.unique(region).tolist():
        by_region[number] = sizes.of_visit(profile.regions[number].name, paradigms[number])
    is_program = (profile.tree.parent == NONE) & (np.array(paradigms) == "measurement")[region]
    by_node = by_region[region] + is_program * sizes.of(*scorep.PROGRAM)
    for node, parameters in profile.tree.parameters.items():
        events = (scorep.NUMBER_PARAMETER if is_number else scorep.TEXT_PARAMETER for *_, is_number in parameters)
        by_node[node] += 0 if is_instance[node] else sizes.of(*events)
    return by_node, sizes.of(scorep.SAMPLE)


def _number(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else 0


def _owners(profile: CubeProfile, ranks: Sequence[range] | None) -> tuple[list[Owner], Ids]:
    """And each location's place among them, or NONE. A GPU's streams count for the process that made them."""
    by_name = {group.name: group for group in profile.groups if group.type == "process"}
    groups = [by_name.get(group.attributes.get(CREATOR, ""), group) for group in profile.groups]
    present = {group.rank for group in groups}
    if ranks and not any(rank in span for rank in present for span in ranks):
        raise HpcscopeError(f"--rank selects nothing; choose among ranks {spell_numbers(present)}")
    owners = Numbering[Owner]()
    places = [
        owners[Owner(group.rank, group.name)] if not ranks or any(group.rank in span for span in ranks) else NONE
        for group in groups
    ]
    return list(owners), np.array([places[location.group] for location in profile.locations], np.int64)
