"""A plain reader of HPCToolkit's database that shares no code with ours. Contexts are known by their paths."""

import re
import struct
from collections import Counter
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared/data/hpctoolkit"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the collection of real databases is absent")


def at(data, shape, position):
    return struct.unpack_from(f"<{shape}", data, position)


def listed(data, shape, size):
    first, count = at(data, "QI", at(data, "Q", 24)[0])
    return [at(data, shape, first + size * index) for index in range(count)]


def sparse(data, block, value_shape, index_shape):
    """Triples of an index row's key, a value row's key, and the value."""
    count, values, keys, index = block
    starts = [at(data, index_shape, index + row * struct.calcsize(f"<{index_shape}")) for row in range(keys)]
    for (key, first), (_, end) in zip(starts, [*starts[1:], (0, count)], strict=False):
        for row in range(first, end):
            yield key, *at(data, value_shape, values + row * struct.calcsize(f"<{value_shape}"))


class Stored:
    def __init__(self, folder):
        self.meta, profiles, by_context = ((folder / f"{name}.db").read_bytes() for name in ("meta", "profile", "cct"))
        self.metrics, self.paths = {}, {0: ()}
        self._read_meta()
        blocks = listed(profiles, "QQI4xQQ", 48)
        self.who = ["summary", *(self._who(profiles, block[4]) for block in blocks[1:])]
        self.rows = {
            (place, context, metric): value
            for place, block in enumerate(blocks)
            for context, metric, value in sparse(profiles, block[:4], "Hd", "IQ")
        }
        self.transposed = {
            (place, context, metric): value
            for context, block in enumerate(listed(by_context, "QQH6xQ", 32))
            for metric, place, value in sparse(by_context, block, "Id", "HQ")
        }
        self.values = Counter()
        for (place, context, metric), value in self.rows.items():
            if context in self.paths:
                self.values[self.who[place], self.paths[context], *self.metrics[metric, place == 0]] += value
        self.traces = {}
        if (folder / "trace.db").exists():
            data = (folder / "trace.db").read_bytes()
            for place, first, end in listed(data, "I4xQQ", 24):
                records = struct.iter_unpack("<QI", data[first:end])
                self.traces[self.who[place]] = [(time, self.paths[context]) for time, context in records]

    def total(self, metric):
        return self.values["summary", (), metric, "execution"]

    def _text(self, position):
        return self.meta[position : self.meta.index(0, position)].decode()

    def _name(self, record):
        return self._text(at(self.meta, "Q", record)[0])

    def _read_meta(self):
        meta = self.meta
        first, count = at(meta, "QI", at(meta, "Q", 56)[0])
        for record in range(first, first + 32 * count, 32):
            _, variants, statistics, variant_count, statistic_count = at(meta, "QQQHH", record)
            for scope, number in (at(meta, "QH", variants + 16 * row) for row in range(variant_count)):
                self.metrics[number, False] = self._name(record), self._name(scope)
            for scope, number in (at(meta, "Q10xH", statistics + 24 * row) for row in range(statistic_count)):
                self.metrics[number, True] = self._name(record), self._name(scope)
        first, count = at(meta, "QH", at(meta, "Q", 72)[0])
        for length, children, number, name in (at(meta, "QQI4xQ", first + 32 * row) for row in range(count)):
            self.paths[number] = (self._text(name),)
            self._walk(children, children + length, self.paths[number])

    def _walk(self, position, end, above):
        while position < end:
            length, children, number, _, link, kind, words = at(self.meta, "QQIBBBB", position)
            target, detail = at(self.meta, "QQ", position + 32)
            if kind == 0:
                name = re.sub(r"<unknown procedure> (\w+) \[(.*)\]", r"\2+\1", self._name(target))
                step = "inlined " * (link == 2) + re.sub(r"^_INTERNAL_\w+::|\(.*| \[.*", "", name)
            elif kind == 3:
                step = f"{Path(self._name(target + 8)).name}+{detail:#x}"
            else:
                step = f"{'loop' if kind == 1 else 'line'} {Path(self._name(target + 8)).name}:{detail % 2**32}"
            # HPCToolkit may call from a function itself, where we have a line without a number.
            is_unnumbered = link and above[-1].startswith("line") and above[-1].endswith(":0")
            self.paths[number] = (*(above[:-1] if is_unnumbered else above), step)
            self._walk(children, children + length, self.paths[number])
            position += 32 + 8 * words

    @staticmethod
    def _who(data, position):
        parts = [at(data, "B3xIQ", position + 8 + 16 * row) for row in range(at(data, "H", position)[0])]
        return tuple((kind, physical if kind == 1 else logical) for kind, logical, physical in parts if kind != 7)
