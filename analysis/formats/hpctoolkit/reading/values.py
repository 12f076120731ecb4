"""What one thread measured at exactly each context."""

from typing import NamedTuple

import numpy as np

from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, sum_by
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.reading.files import InputFile
from hpcscope.analysis.formats.hpctoolkit.reading.metrics import SAMPLES_ON_GPUS, Metrics
from hpcscope.analysis.formats.hpctoolkit.reading.profiles import Profile
from hpcscope.analysis.formats.hpctoolkit.reading.tree import Nodes
from hpcscope.runtime.gpu.model import INSTRUCTION_SAMPLES

# Of an inclusive value: a difference this small comes from the order in which it was added up.
ROUNDING = 1e-11
LARGEST_VALUE = 1e30


class OwnValues(NamedTuple):
    row: Ids  # of the named tree
    metric: Ids
    total: Amounts


def read_values(file: InputFile, profile: Profile, nodes: Nodes, metrics: Metrics) -> tuple[OwnValues, bool]:
    """Also says whether they add up.

    Point values mostly lie at instructions that the tree leaves out, so a context's own cost is taken as its inclusive
    cost less that of its children.
    """
    stored, index = file.rows(layout.PROFILE_VALUE, *profile.values), file.rows(layout.PROFILE_INDEX, *profile.contexts)
    bounds = np.append(index["first"].clip(max=len(stored) + 1).astype(np.int64), len(stored))
    if bounds[0] or (np.diff(bounds) < 0).any():
        raise file.damaged("the index of a profile is out of order")
    node, metric = np.repeat(nodes.find(index["context"]), np.diff(bounds)), metrics.of_value_id[stored["id"]]
    is_read = (node != NONE) & (metric != NONE)
    node, metric, value = node[is_read], metric[is_read], stored["value"][is_read]
    if not (np.abs(value) < LARGEST_VALUE).all():
        raise file.damaged("it has a value that nothing could measure")

    is_part = metrics.is_inclusive[metric] & (nodes.parent[node] != NONE)
    node, metric = np.append(node, nodes.parent[node[is_part]]), np.append(metric, metric[is_part])
    value = np.append(value, -value[is_part])
    group, first = group_rows(node, metric)
    own, noise = sum_by(group, value, len(first)), ROUNDING * sum_by(group, np.abs(value), len(first))
    first, total = first[own > noise], own[own > noise]
    found = OwnValues(nodes.row[node[first]], metric[first], total * metrics.scale[metric[first]])
    return found, bool((own >= -noise).all())


def sample_counts(values: OwnValues, metrics: Metrics, traced_samples: int) -> Amounts:
    """Only a thread's number of samples is known, from its trace or from a metric. They are shared out by cost."""

    def total(name: str | None) -> float:
        return float(values.total[values.metric == metrics.number(name)].sum())

    counts = np.zeros(len(values.total))
    for number in np.unique(values.metric).tolist():
        if metrics.rows[number].sampled:
            on_gpu = metrics.rows[number].name.startswith(INSTRUCTION_SAMPLES)
            samples, whole = (
                (total(SAMPLES_ON_GPUS), total(INSTRUCTION_SAMPLES))
                if on_gpu
                else (traced_samples, total(metrics.clock))
            )
            rows = values.metric == number
            # Rounding the running sum keeps the counts whole, and their total as it was.
            counts[rows] = np.diff((np.cumsum(values.total[rows]) * samples / max(whole, 1)).round(), prepend=0)
    return counts
