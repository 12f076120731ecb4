"""profile.db and cct.db, which hold the same values by profile and by context. One profile is in memory at a time."""

import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.trees import NONE, Amounts, Ids, group_rows, members, sum_by, sum_subtrees
from hpcscope.analysis.formats.hpctoolkit import layout
from hpcscope.analysis.formats.hpctoolkit.writing.files import OutputFile, output_file, packed
from hpcscope.analysis.formats.hpctoolkit.writing.tree import Nodes
from hpcscope.runtime.traces import take

ID_BITS = 16
MOST_METRICS = 2**15 // len(layout.SCOPES)  # hpcviewer takes ids for signed
ROWS_BETWEEN_SUMS = 1 << 20


class Own(NamedTuple):
    """What was measured at exactly each node, in the database's units."""

    node: Ids
    metric: Ids
    value: Amounts


NOTHING = Own(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class _Block(NamedTuple):
    values: int
    values_at: int
    contexts: int
    index_at: int


def write_values(folder: Path, nodes: Nodes, id_tuples: Sequence[bytes], profiles: Iterable[Own]) -> None:
    """`profiles` has one for each id tuple."""
    with output_file(folder, layout.PROFILES) as file:
        count = 1 + len(id_tuples)
        with file.section("profiles", layout.LIST.size + count * layout.PROFILE.size) as header:
            pass
        with file.section("id tuples"):
            tuples_at = [file.add(one) for one in id_tuples]

        blocks, parts, unsummed = [], [NOTHING], 0
        for own in profiles:
            blocks.append(_write_block(file, *_in_all_scopes(own, nodes)))
            parts.append(own)
            if (unsummed := unsummed + len(own.node)) > max(ROWS_BETWEEN_SUMS, len(parts[0].node)):
                parts, unsummed = [_summed(parts)], 0
        keys, sums = _in_all_scopes(_summed(parts), nodes)
        records = [layout.PROFILE.pack(*_write_block(file, keys, sums), 0, layout.IS_SUMMARY)]
        records += [layout.PROFILE.pack(*block, at, 0) for block, at in zip(blocks, tuples_at, strict=True)]
        file.fill_in(
            header, layout.LIST.pack(header + layout.LIST.size, count, layout.PROFILE.size) + b"".join(records)
        )
    _transpose(folder, len(nodes.parent), keys, blocks)


def _summed(parts: list[Own]) -> Own:
    node, metric, value = map(np.concatenate, zip(*parts, strict=True))
    group, first = group_rows(node, metric)
    return Own(node[first], metric[first], sum_by(group, value, len(first)))


def _in_all_scopes(own: Own, nodes: Nodes) -> tuple[Ids, Amounts]:
    """Sorted by key, which is a node and then a value id. Without zeros."""
    if not len(own.node):
        return NOTHING.node, NOTHING.value
    before = np.append(0, np.cumsum(np.bincount(own.node, minlength=len(nodes.end))))
    reached = np.flatnonzero(before[nodes.end] > before[:-1])
    parent, kind = np.append(NONE, reached.searchsorted(nodes.parent[reached[1:]])), nodes.kind[reached]
    is_loop, is_line = kind == ContextKind.LOOP, kind == ContextKind.LINE
    in_text, in_loop = np.where(is_loop | is_line, parent, NONE), np.where(is_line, parent, NONE)

    keys, values = [], []
    for rows in members(group_rows(own.metric)):
        node, metric, value = take(own, rows)
        point = sum_by(reached.searchsorted(node), value, len(reached))
        exclusive = sum_subtrees(in_text, point)
        by_scope = {
            "point": point,
            "function": exclusive,
            "lex_aware": np.where(is_loop, sum_subtrees(in_loop, point), exclusive),
            "execution": sum_subtrees(parent, point),
        }
        for value_id, scope in enumerate(layout.SCOPES, int(metric[0]) * len(layout.SCOPES)):
            found = np.flatnonzero(by_scope[scope])
            keys.append(reached[found] << ID_BITS | value_id)
            values.append(by_scope[scope][found])
    order = np.argsort(key := np.concatenate(keys), kind="stable")
    return key[order], np.concatenate(values)[order]


def _write_block(file: OutputFile, keys: Ids, values: Amounts) -> _Block:
    """hpcviewer maps the values and their index in one piece."""
    node = keys >> ID_BITS
    first = np.flatnonzero(np.diff(node, prepend=NONE))
    rows = packed(layout.PROFILE_VALUE, keys % 2**ID_BITS, values).tobytes()
    rows += bytes(-len(rows) % 4)
    position = file.add(rows, packed(layout.PROFILE_INDEX, node[first], first).tobytes())
    return _Block(len(keys), position, len(first), position + len(rows))


def _read_back(folder: Path, blocks: list[_Block], keys: Ids) -> Iterator[tuple[Ids, Amounts]]:
    """For each profile, its values and their places among `keys`."""
    with (folder / layout.PROFILES.name).open("rb") as file:
        for block in blocks:
            file.seek(block.values_at)
            rows = np.fromfile(file, layout.PROFILE_VALUE, block.values)
            file.seek(block.index_at)
            index = np.fromfile(file, layout.PROFILE_INDEX, block.contexts)
            lengths = np.diff(index["first"].astype(np.int64), append=block.values).astype(np.int64)
            node = np.repeat(index["context"].astype(np.int64), lengths)
            yield keys.searchsorted(node << ID_BITS | rows["id"]), rows["value"]


def _transpose(folder: Path, node_count: int, keys: Ids, blocks: list[_Block]) -> None:
    """`keys` are those of the summary, which has all. Counting their rows first tells where each one goes."""
    rows_of_key = np.zeros(len(keys), np.int64)
    for key, _ in _read_back(folder, blocks, keys):
        rows_of_key[key] += 1
    node = keys >> ID_BITS
    values, ids = sum_by(node, rows_of_key, node_count).astype(np.int64), np.bincount(node, minlength=node_count)
    value_bytes, index_bytes = layout.BLOCK_VALUE.itemsize, layout.BLOCK_INDEX.itemsize
    size = values * value_bytes + ids * index_bytes
    size += -size % 4

    with output_file(folder, layout.BY_CONTEXT) as file:
        with file.section("contexts", layout.LIST.size) as header:
            start = file.aligned() + node_count * layout.BLOCK.itemsize
            values_at = start + np.cumsum(size) - size
            index_at = values_at + values * value_bytes
            array = file.add(packed(layout.BLOCK, values, values_at, ids, index_at).tobytes())
            file.fill_in(header, layout.LIST.pack(array, node_count, layout.BLOCK.itemsize))
        end = start + int(size.sum())
        file.stream.flush()
        # A full disk is then an error, and no signal.
        os.posix_fallocate(file.stream.fileno(), 0, end)
        contents = mmap.mmap(file.stream.fileno(), end)

        def at_any_byte(kind: np.dtype[np.void]) -> NDArray[np.void]:
            return np.ndarray(end - kind.itemsize + 1, kind, contents, strides=1)

        first = np.cumsum(rows_of_key) - rows_of_key - (np.cumsum(values) - values)[node]
        place = np.arange(len(keys)) - (np.cumsum(ids) - ids)[node]
        at_any_byte(layout.BLOCK_INDEX)[index_at[node] + place * index_bytes] = packed(
            layout.BLOCK_INDEX, keys % 2**ID_BITS, first
        )
        position = values_at[node] + first * value_bytes
        for profile, (key, value) in enumerate(_read_back(folder, blocks, keys), 1):
            at_any_byte(layout.BLOCK_VALUE)[position[key]] = packed(
                layout.BLOCK_VALUE, np.full(len(key), profile), value
            )
            position[key] += value_bytes
        contents.close()
        file.stream.seek(end)
