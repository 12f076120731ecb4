"""Writes CUBE profiles as Score-P and Cube's tools do, and reads them with pycubexr."""

import gzip
import io
import struct
import tarfile
import warnings
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import pytest
from pycubexr import CubexParser
from pycubexr.utils.exceptions import MissingMetricError

DATA = Path(__file__).resolve().parents[3] / "shared/data"
REAL = {
    "call_tree_test": "cubex/call_tree_test/call_tree_test.cubex",
    "kripke.p8.d2.g32.r1": "cubex/kripke.p8.d2.g32.r1/profile.cubex",
    "bt-mz": "cubex/bt-mz/profile.cubex",
    "otf2/4_mpi_ls_barr": "otf2/4_mpi_ls_barr/profile.cubex",
}
needs_data = pytest.mark.skipif(not (DATA / "cubex").is_dir(), reason="the collection of real profiles is absent")

ONE_THREAD = [("Process", "process", "", [("Master thread", "thread")])]


class Stored(NamedTuple):
    """A metric. Its values are exclusive, with a row for each node."""

    name: str
    values: object
    storage: str = "EXCLUSIVE"
    dtype: str = "DOUBLE"
    unit: str = "sec"


def _wide_order(parents):
    children = [[] for _ in parents]
    for node, parent in enumerate(parents):
        if parent >= 0:
            children[parent].append(node)
    return [one for node, parent in enumerate(parents) for one in [node] * (parent < 0) + children[node]]


def _values(parents, metric, order, *, compressed, dense):
    values = np.array(metric.values, float).reshape(len(parents), -1)
    if metric.storage == "INCLUSIVE":
        for node in reversed(range(len(parents))):
            if parents[node] >= 0:
                values[parents[node]] += values[node]
        values = values[_wide_order(parents)]
    places = np.arange(len(values)) if dense else np.flatnonzero(values.any(axis=1))
    index = b"CUBEX.INDEX" + struct.pack(f"{order}IHB", 1, 0, 3 if dense else 1)
    index += b"" if dense else np.append(len(places), places).astype(f"{order}u4").tobytes()
    if metric.dtype == "TAU_ATOMIC":
        rows = [b"".join(struct.pack(f"{order}I4d", 2, 7, 8, one, 9) for one in row) for row in values[places]]
    else:
        kind = {"UINT64": "u8", "INT64": "i8", "UINT16": "u2"}.get(metric.dtype, "f8")
        rows = [row.astype(order + kind).tobytes() for row in values[places]]
    if not compressed:
        return index, b"CUBEX.DATA" + b"".join(rows)
    packed = list(map(zlib.compress, rows))
    sizes = np.array([len(row) for row in packed])
    table = np.stack([np.arange(len(rows)) * len(rows[0]), np.cumsum(sizes) - sizes, sizes], axis=1)
    return index, b"ZCUBEX.DATA" + np.append(len(rows), table).astype(f"{order}u8").tobytes() + b"".join(packed)


def _anchor(parents, regions, metrics, groups):
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4"><metrics>'
    for number, one in enumerate(metrics):
        yield f'<metric id="{number}" type="{one.storage}"><uniq_name>{escape(one.name)}</uniq_name>'
        yield f"<dtype>{one.dtype}</dtype><uom>{one.unit}</uom></metric>"
    yield "</metrics><program>"
    for number, region in enumerate(regions):
        name, paradigm, role = (region, "user", "function") if isinstance(region, str) else region
        yield f'<region id="{number}" mod="src/app.c" begin="{number + 1}" end="-1"><name>{escape(name)}</name>'
        yield f"<paradigm>{paradigm}</paradigm><role>{role}</role></region>"
    path = [-1]
    for node, parent in enumerate(parents):
        while path[-1] != parent:
            path.pop()
            yield "</cnode>"
        path.append(node)
        yield f'<cnode id="{len(parents) - 1 - node}" calleeId="{node % len(regions)}">'
        yield '<parameter partype="numeric" parkey="n" parvalue="3"/>' * (node == 1)
    yield (
        "</cnode>" * len(path[1:]) + '</program><system><systemtreenode Id="0"><name>node n1</name><class>node</class>'
    )
    count = 0
    for rank, (name, kind, creator, locations) in enumerate(groups):
        yield f'<locationgroup Id="{rank}"><name>{name}</name><rank>{rank}</rank><type>{kind}</type>'
        yield f'<attr key="Creating location group" value="{creator}"/>' * bool(creator)
        for place, (title, sort) in enumerate(locations):
            yield f'<location Id="{count}"><name>{title}</name><rank>{place}</rank><type>{sort}</type></location>'
            count += 1
        yield "</locationgroup>"
    yield "</systemtreenode></system></cube>"


def members_of(parents, regions, metrics, groups=ONE_THREAD, *, order="<", compressed=False, dense=False):
    """The nodes are in depth-first order, and take the regions in turn."""
    members = {}
    for number, metric in enumerate(metrics):
        stored = _values(parents, metric, order, compressed=compressed, dense=dense)
        members[f"{number}.index"], members[f"{number}.data"] = stored
    anchor = "".join(_anchor(parents, regions, metrics, groups)).encode(errors="surrogateescape")
    return members | {"anchor.xml": gzip.compress(anchor, mtime=0) if compressed else anchor}


def pack(path, members, kind=tarfile.USTAR_FORMAT):
    with tarfile.open(path, "w", format=kind) as archive:
        for name, contents in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(contents)
            info.pax_headers = {"size": str(info.size)}  # in that format only, and as for a member of 8 GiB
            archive.addfile(info, io.BytesIO(contents))
    return path


class Read:
    """What pycubexr finds: for each metric and call path, the exclusive value at each location."""

    def __init__(self, path):
        with warnings.catch_warnings(action="ignore"), CubexParser(path) as cube:
            self.locations, self.metrics, self.regions = cube.get_locations(), {}, {}
            self.units = {metric.name: metric.units for metric in cube.all_metrics()}
            paths = {}
            for node in cube.all_cnodes():
                paths[node] = (*paths.get(node.parent, ()), node.region.name)
                self.regions[node.region.name] = node.region
            self.paths = list(paths.values())
            for metric in cube.all_metrics():
                try:
                    values = cube.get_metric_values(metric)
                except MissingMetricError:
                    continue
                rows = [values.cnode_values(node, convert_to_exclusive=True).astype(float) for node in paths]
                self.metrics[metric.name] = np.array(rows)

    def by_path(self, metric):
        """Without the root."""
        sums = Counter()
        for path, row in zip(self.paths, self.metrics[metric], strict=True):
            sums[path[1:]] += row.sum()
        return +sums


AWKWARD = [
    'say "hi"',
    "a => b",
    "operator<=>",
    "v<a&b>",
    "two\nlines\x01",
    "caf\udce9",
    "größe",
    "x [{y} {z}]",
    "f::{lambda()#1}",
]


def awkward_profile(path):
    """A chain of calls, in which the first takes one second, the second two, and so on."""
    time = Stored("time", range(1, len(AWKWARD) + 1))
    other = Stored('odd/"name" #<&>', [1] * len(AWKWARD), unit="occ")
    return pack(path, members_of(range(-1, len(AWKWARD) - 1), AWKWARD, [time, other]))
