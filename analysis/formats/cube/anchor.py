"""Reads anchor.xml, which defines a profile's metrics, regions, call tree and locations."""

import codecs
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from hpcscope.analysis.database.trees import NONE, Ids
from hpcscope.analysis.formats.cube.archive import GZIP_MAGIC, UnreadableProfileError
from hpcscope.errors import FormatTooNewError, printable

ANCHOR = "anchor.xml"
VERSION = 4
MOST_BYTES = 1 << 30
MOST_TAGS = 20_000_000
MOST_TAG_BYTES = 1 << 24
PIECE_BYTES = 1 << 20
HOST_LEVELS = 4

# Score-P copies names as they are, whether or not XML allows their characters.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DEFINITIONS = ("metric", "region", "systemtreenode", "locationgroup", "location")
_FIELDS = frozenset(
    ("name", "mangled_name", "paradigm", "role", "uniq_name", "dtype", "uom", "descr", "class", "rank", "type")
)


class Metric(NamedTuple):
    number: int  # names its members of the archive
    name: str
    description: str
    unit: str
    data_type: str
    storage: str  # EXCLUSIVE, INCLUSIVE or SIMPLE; any other is derived by a formula, and has no values


class Region(NamedTuple):
    name: str
    mangled_name: str
    paradigm: str  # as Score-P spells it: compiler, user, mpi, openmp, cuda, measurement...
    role: str
    file: str
    first_line: int  # 0 if unknown
    last_line: int


class CallTree(NamedTuple):
    """Its nodes are in depth-first order. There may be several roots."""

    parent: Ids
    region: Ids  # an index into the regions
    number: Ids  # Cube's id
    parameters: dict[int, list[tuple[str, str, bool]]]  # of some nodes: name, value, and whether it is a number


class Group(NamedTuple):
    """A process, or one process's use of an accelerator."""

    name: str
    rank: int
    type: str  # process, accelerator or metrics
    host: str
    attributes: dict[str, str]


class Location(NamedTuple):
    name: str
    rank: int  # within its group
    type: str  # thread, accelerator stream (or gpu) or metric
    group: int


class Anchor(NamedTuple):
    attributes: dict[str, str]
    metrics: list[Metric]
    regions: list[Region]
    tree: CallTree
    groups: list[Group]
    locations: list[Location]  # in the order of the values' columns


@dataclass
class _Element:
    parent: int  # among the elements of the enclosing definition's kind
    attributes: dict[str, str]
    fields: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    @property
    def number(self) -> int:
        return _integer(self.attributes.get("id", self.attributes.get("Id", "")))


def read_anchor(path: Path, stored: memoryview) -> Anchor:
    try:
        _check_size(path, stored)
        return _Parser(path).parse(stored)
    except (expat.ExpatError, zlib.error, ValueError) as error:
        raise UnreadableProfileError(path, f"{ANCHOR} is damaged: {error}") from None


def _pieces(stored: memoryview) -> Iterator[bytes]:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16) if stored[:2] == GZIP_MAGIC else None
    for start in range(0, len(stored), PIECE_BYTES):
        piece = bytes(stored[start : start + PIECE_BYTES])
        if inflater is None:
            yield piece
            continue
        while not inflater.eof and (inflated := inflater.decompress(piece, PIECE_BYTES)):
            yield inflated
            piece = inflater.unconsumed_tail


def _check_size(path: Path, stored: memoryview) -> None:
    """Counting is far quicker than parsing."""
    size = tags = 0
    for piece in _pieces(stored):
        size, tags = size + len(piece), tags + piece.count(b"<")
        if size > MOST_BYTES or tags > MOST_TAGS:
            cause = f"{ANCHOR} has more than {MOST_BYTES >> 30} GiB or {MOST_TAGS:,} tags"
            raise UnreadableProfileError(path, cause, "prune it with cube_cut")


def _integer(text: str) -> int:
    if not re.fullmatch(r"\s*-?\d{1,18}\s*", text):
        raise ValueError(f"{text[:20]!a} stands where a number should")
    return int(text)


def _line(text: str | None) -> int:
    return line if text and 0 < (line := _integer(text)) < 2**31 else 0


class _Parser:
    """Keeps its own stacks, since a call tree is nested as deeply as the program's calls."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.document = _Element(NONE, {})
        self.elements: dict[str, list[_Element]] = {kind: [] for kind in _DEFINITIONS}
        self.open_elements = [(NONE, self.document)]
        self.nodes: list[tuple[int, int, int]] = []
        self.open_nodes = [NONE]
        self.parameters: dict[int, list[tuple[str, str, bool]]] = {}
        self.text: list[str] | None = None

    def parse(self, stored: memoryview) -> Anchor:
        parser = expat.ParserCreate("UTF-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.StartDoctypeDeclHandler = self._refuse_entities
        decoder = codecs.getincrementaldecoder("utf-8-sig")("backslashreplace")
        given = 0
        for piece in _pieces(stored):
            clean = _NOT_XML.sub(lambda found: printable(found[0]), decoder.decode(piece)).encode()
            parser.Parse(clean)
            given += len(clean)
            if given - parser.CurrentByteIndex > MOST_TAG_BYTES:
                raise ValueError(f"a tag is longer than {MOST_TAG_BYTES >> 20} MiB")
        parser.Parse(b"", True)
        return self._anchor()

    def _refuse_entities(self, *_: object) -> None:
        raise ValueError("it declares a document type, which Cube never does")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "cnode":
            callee, number = _integer(attributes.get("calleeId", "")), _integer(attributes.get("id", ""))
            self.nodes.append((self.open_nodes[-1], callee, number))
            self.open_nodes.append(len(self.nodes) - 1)
        elif tag in _FIELDS:
            self.text = []
        elif tag in self.elements:
            element = _Element(self.open_elements[-1][0], attributes)
            self.open_elements.append((len(self.elements[tag]), element))
            self.elements[tag].append(element)
        elif tag == "parameter" and self.open_nodes[-1] != NONE:
            name, value, kind = (attributes.get(key, "") for key in ("parkey", "parvalue", "partype"))
            self.parameters.setdefault(self.open_nodes[-1], []).append((name, value, kind == "numeric"))
        elif tag == "attr" and self.open_nodes[-1] == NONE:
            self.open_elements[-1][1].fields.setdefault(attributes.get("key", ""), attributes.get("value", ""))
        elif tag == "cube":
            version = attributes.get("version", "")
            major = _integer(version.partition(".")[0])
            if major > VERSION:
                raise FormatTooNewError(self.path, printable(version[:20]), VERSION)
            if major < VERSION:
                raise UnreadableProfileError(self.path, f"it is of Cube {major}", "convert it with cube3to4")

    def _characters(self, text: str) -> None:
        if self.text is not None:
            self.text.append(text)

    def _end(self, tag: str) -> None:
        if tag == "cnode":
            self.open_nodes.pop()
        elif tag in self.elements:
            self.open_elements.pop()
        elif self.text is not None:
            self.open_elements[-1][1].fields[tag] = "".join(self.text)
            self.text = None

    def _anchor(self) -> Anchor:
        metrics, regions, hosts, groups, locations = self.elements.values()
        if not (self.nodes and locations):
            raise ValueError("it has no call tree or no locations")
        place = {region.number: index for index, region in enumerate(regions)}
        parent, callee, number = np.array(self.nodes, np.int64).T.copy()
        region = np.array([place.get(one, NONE) for one in callee.tolist()], np.int64)
        if len(place) < len(regions) or (region == NONE).any():
            raise ValueError("a region is defined twice, or not at all")
        if len({metric.number for metric in metrics}) < len(metrics):
            raise ValueError("a metric is defined twice")
        locations = sorted(locations, key=lambda location: location.number)
        if [location.number for location in locations] != list(range(len(locations))):
            raise ValueError("its locations are not numbered in turn")
        if not all(
            0 <= one.parent < len(owners) for kin, owners in ((groups, hosts), (locations, groups)) for one in kin
        ):
            raise ValueError("its system tree is out of order")
        return Anchor(
            self.document.fields,
            [_metric(one) for one in metrics],
            [_region(one) for one in regions],
            CallTree(parent, region, number, self.parameters),
            [_group(one, hosts) for one in groups],
            [Location(one["name"], _integer(one["rank"]), one["type"], one.parent) for one in locations],
        )


def _metric(element: _Element) -> Metric:
    storage = element.attributes.get("type") or "EXCLUSIVE"
    data_type = element["dtype"].strip().upper()
    return Metric(element.number, element["uniq_name"], element["descr"], element["uom"], data_type, storage)


def _region(element: _Element) -> Region:
    name, told = element["name"], element.attributes
    lines = _line(told.get("begin")), _line(told.get("end"))
    return Region(
        name, element["mangled_name"] or name, element["paradigm"], element["role"], told.get("mod", ""), *lines
    )


def _group(element: _Element, system: list[_Element]) -> Group:
    levels = [system[element.parent]]
    if levels[0]["class"] == "node":
        host = levels[0]["name"].removeprefix("node ")
    else:
        # A name such as "nodecard 30" is not unique without those of its board and rack.
        while len(levels) < HOST_LEVELS and 0 < levels[-1].parent < len(system):
            levels.append(system[levels[-1].parent])
        host = "/".join(level["name"] for level in reversed(levels))
    return Group(element["name"], _integer(element["rank"]), element["type"], host, element.fields)
