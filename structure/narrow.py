"""Cuts a Structure down to some addresses."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hpcscope.runtime.arrays import run_starts, sorted_unique
from hpcscope.structure.model import UNKNOWN, Addresses, Column, Located, Scopes, Structure, pick


def narrowed(structure: Structure, addresses: Addresses) -> Structure:
    """Only the spans, scopes and names that these sorted, distinct addresses need."""
    located = structure.locate(addresses)
    is_kept = _mark(located.scope, len(structure.scopes))
    rows = np.flatnonzero(is_kept)
    while len(rows := rows[rows != UNKNOWN]):
        is_kept[rows] = True
        rows = structure.scopes.parent[rows]
        rows = rows[~is_kept[rows]]
    scopes = Scopes(*(column[is_kept] for column in vars(structure.scopes).values()))
    is_name_kept = _mark(scopes.name, len(structure.names))
    scopes = replace(scopes, parent=_renumber(scopes.parent, is_kept), name=_renumber(scopes.name, is_name_kept))

    # An address says nothing about those after it.
    starts = sorted_unique(addresses, addresses + np.uint64(1))
    rows = np.full(len(starts), UNKNOWN)
    rows[starts.searchsorted(addresses)] = np.arange(len(addresses))
    spans = Located(_renumber(located.scope, is_kept), located.file, located.line).pick(rows)
    changes = np.flatnonzero(run_starts(*spans))
    names = [structure.names[name] for name in np.flatnonzero(is_name_kept).tolist()]
    return replace(
        structure, names=names, scopes=scopes, starts=starts[changes], spans=spans.pick(changes), analysed=addresses
    )


def _mark(indices: Column, count: int) -> NDArray[np.bool_]:
    marks = np.zeros(count, bool)
    marks[indices[indices != UNKNOWN]] = True
    return marks


def _renumber(indices: Column, is_kept: NDArray[np.bool_]) -> Column:
    return pick((np.cumsum(is_kept) - 1).astype(np.int32), indices)
