"""The metrics of meta.db, with our names and units."""

import contextlib
import json
import re
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hpcscope.analysis.database.selection import DEFAULT_METRICS
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, Mask
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.layout import Summing
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile, inside
from hpcscope.runtime.gpu.model import GPU_TIME, INSTRUCTION_SAMPLES
from hpcscope.runtime.model import Metric

# HPCToolkit traces the samples of one of these.
CLOCKS = (*DEFAULT_METRICS, "cycles")
SAMPLES_ON_GPUS = "GSAMP:TOT"
LARGEST_COLUMNS_FILE = 64 << 20

_FIRST = (*CLOCKS, GPU_TIME)  # reports take the first metric if there is no clock
_DESCRIPTION = re.compile(r"^ *- name: (.*)\n *description: (.*)$", re.MULTILINE)


class Metrics(NamedTuple):
    rows: list[Metric]
    of_value_id: Ids  # NONE for the scopes that follow from the one that is read
    is_inclusive: Mask  # for each metric, as is the next
    scale: Amounts

    def number(self, name: str | None) -> int:
        return next((number for number, metric in enumerate(self.rows) if metric.name == name), NONE)

    @property
    def clock(self) -> str | None:
        return next((name for name in CLOCKS if self.number(name) != NONE), None)


def read_metrics(meta: InputFile, *, has_samples: bool) -> Metrics:
    """`has_samples` says that the trace tells how many samples the clock took."""
    first, count, size, variant_size, *_ = meta.record(layout.METRICS, meta.section("metrics"))
    descriptions = _descriptions(meta.path.parent)
    found: dict[str, tuple[Metric, int, bool]] = {}
    for _, (name_at, variants_at, _, variants, _) in meta.records(layout.METRIC, first, count, size):
        ids = {
            meta.record(layout.SCOPE, scope)[1]: value_id
            for _, (scope, value_id) in meta.records(layout.VARIANT, variants_at, variants, variant_size)
        }
        stored = meta.text(name_at)
        name, unit = _split_unit(stored)
        name = name if name not in found else f"{stored} #{len(found)}"
        if (value_id := ids.get(Summing.SUBTREE, ids.get(Summing.NOTHING))) is None:
            raise meta.damaged(f"the metric {stored} has neither inclusive nor point values")
        found[name] = Metric(name, unit, descriptions.get(stored, ""), False), value_id, Summing.SUBTREE in ids

    names = sorted(found, key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name))
    sampled = {name for name in names if name.startswith(INSTRUCTION_SAMPLES) and SAMPLES_ON_GPUS in found}
    sampled |= {name for name in names[:1] if has_samples and name in CLOCKS}
    rows = [Metric(name, found[name][0].unit, found[name][0].description, name in sampled) for name in names]
    of_value_id = np.full(2**16, NONE)
    of_value_id[[found[name][1] for name in names]] = np.arange(len(names))
    scale = np.array([1e9 if row.unit == "nanoseconds" else 1.0 for row in rows])
    return Metrics(rows, of_value_id, np.array([found[name][2] for name in names], bool), scale)


def _split_unit(name: str) -> tuple[str, Literal["count", "nanoseconds", "bytes"]]:
    for unit in ("nanoseconds", "bytes"):
        if name.endswith(layout.UNIT_SUFFIXES[unit]):
            return name.removesuffix(layout.UNIT_SUFFIXES[unit]), unit
    return name, "count"


def _descriptions(folder: Path) -> dict[str, str]:
    """All that is wanted of the YAML file, which hpcprof always lays out alike. Metrics can do without."""
    with contextlib.suppress(OSError):
        path = inside(folder, layout.COLUMNS_FILE)
        if path and path.is_file() and path.stat().st_size <= LARGEST_COLUMNS_FILE:
            pairs = _DESCRIPTION.findall(path.read_text("utf-8", "replace"))
            return {_unquoted(name): _unquoted(description) for name, description in pairs}
    return {}


def _unquoted(text: str) -> str:
    with contextlib.suppress(ValueError):
        if text.startswith('"'):
            return str(json.loads(text)).encode(errors="backslashreplace").decode()
    return text
