"""Every view equals what a naive model gives, which holds one list of frames for each sample."""

import contextlib
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcscope.analysis.database import merge, parquet, spread, views
from hpcscope.analysis.database.schema import ContextKind
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.formats.folded import folded_lines
from hpcscope.analysis.report.costs import cost_rows
from hpcscope.runtime.model import Metric

from .synthetic import CPUTIME, Frame, Process, Sample, calls, make_database

FAULTS = Metric("page-faults", "count", "page faults", sampled=True)

frames = st.builds(Frame, st.sampled_from("fgh"), st.integers(1, 3))
sites = st.lists(frames, min_size=1, max_size=3).map(tuple)
samples = st.builds(
    Sample,
    stack=st.lists(sites, min_size=1, max_size=5).map(tuple),
    amount=st.integers(1, 10**6).map(lambda microseconds: 1000 * microseconds),
    thread=st.sampled_from([0, 1, 5]),
    metric=st.sampled_from([CPUTIME, CPUTIME, FAULTS]),
    count=st.just(1),
)


class Run(NamedTuple):
    ranks: list[list[Sample]]
    keep_recursion: bool
    batch: int

    @contextlib.contextmanager
    def database(self):
        processes = [Process(samples, rank) for rank, samples in enumerate(self.ranks)]
        with (
            tempfile.TemporaryDirectory() as directory,
            mock.patch.object(merge, "BATCH_CONTEXTS", self.batch),
            mock.patch.object(parquet, "ROWS_PER_GROUP", self.batch),
            mock.patch.object(spread, "BATCH_VALUES", self.batch),
        ):
            yield make_database(Path(directory, "db"), processes[::-1], keep_recursion=self.keep_recursion)

    def path(self, sample):
        path = [frame for site in sample.stack for frame in site]
        if self.keep_recursion:
            return path
        return [list(run)[-1] for _, run in groupby(path, lambda frame: frame.function)]

    def paths(self):
        return [
            (self.path(sample), sample.amount) for rank in self.ranks for sample in rank if sample.metric == CPUTIME
        ]


first_sample = st.just(Sample(calls("f")))
ranks = st.lists(st.lists(samples, max_size=6), min_size=1, max_size=3)
runs = st.builds(
    Run, st.builds(lambda first, rest: [[first], *rest], first_sample, ranks), st.booleans(), st.sampled_from([3, 1000])
)


def model(run, keys_of_path, own_key):
    exclusive, inclusive = Counter(), Counter()
    for path, amount in run.paths():
        for key in set(keys_of_path(path)):
            inclusive[key] += amount
        if (key := own_key(path)) is not None:
            exclusive[key] += amount
    return sorted((key, exclusive[key], inclusive[key]) for key in inclusive)


def chains(selection, tree, step):
    """Each row of a tree, named by the steps from its root."""
    found, chain = [], []
    for depth, row in zip(tree.depth, cost_rows(selection, tree.costs), strict=True):
        chain[depth:] = [step(row, depth)]
        found.append((tuple(chain), row.cost.exclusive, row.cost.inclusive))
    return sorted(found)


def names(path):
    return tuple(frame.function for frame in path)


@given(runs)
def test_a_function_or_a_line_counts_once_per_path(run):
    with run.database() as database:
        selection = select(database)
        functions = list(cost_rows(selection, views.by_function(selection)))
        lines = list(cost_rows(selection, views.by_line(selection)))
        everywhere = np.ones(len(selection.value), bool)
        source_lines = list(cost_rows(selection, views.by_source_line(selection, everywhere)))
    assert sorted((row.place.name, *row.cost[:2]) for row in functions) == model(
        run, names, lambda path: path[-1].function
    )
    assert sorted(((row.place.name, row.place.line), *row.cost[:2]) for row in lines) == model(
        run, list, lambda path: path[-1]
    )
    assert [(row.place.line, *row.cost[:2]) for row in source_lines] == model(
        run, lambda path: [frame.line for frame in path], lambda path: path[-1].line
    )
    assert [row.cost.exclusive for row in functions] == sorted((row.cost.exclusive for row in functions), reverse=True)


@given(runs)
def test_top_down_tree_and_folded_stacks(run):
    with run.database() as database:
        selection = select(database)
        tree = chains(selection, views.top_down(selection), lambda row, depth: row.place.name)
        written = "".join(folded_lines(selection))
    expected = model(run, lambda path: [names(path[: end + 1]) for end in range(len(path))], names)
    assert tree == expected
    assert sorted(written.splitlines()) == sorted(f"{';'.join(path)} {own // 1000}" for path, own, _ in expected if own)


@given(runs, st.sampled_from([None, 0, 2]))
def test_bottom_up_tree(run, levels):
    def chains_from(path, start):
        chain = [Frame(path[start].function, 0)]
        yield tuple(chain)
        for caller in path[:start][::-1][:levels]:
            chain.append(caller)
            yield tuple(chain)
            if caller.function == path[start].function:
                return

    exclusive, inclusive = Counter(), Counter()
    for path, amount in run.paths():
        exclusive.update(dict.fromkeys(chains_from(path, len(path) - 1), amount))
        inclusive.update({chain: amount for start in range(len(path)) for chain in chains_from(path, start)})

    with run.database() as database:
        selection = select(database)
        tree = views.bottom_up(selection, None, levels)
        found = chains(selection, tree, lambda row, depth: Frame(row.place.name, row.place.line if depth else 0))
    assert found == sorted((chain, exclusive[chain], inclusive[chain]) for chain in inclusive)


@given(runs, st.sets(st.integers(1, 4)), st.sets(st.integers(1, 6)))
def test_selection_sums_the_chosen_threads(run, other_ranks, other_threads):
    ranks, threads = {0, *other_ranks}, {0, *other_threads}
    expected = Counter()
    for rank, samples in enumerate(run.ranks):
        for sample in samples:
            expected[sample.metric.name] += sample.amount * (rank in ranks and sample.thread in threads)
    with run.database() as database:
        selection = select(database, None, *([range(n, n + 1) for n in numbers] for numbers in (ranks, threads)))
    assert {metric.name: total for metric, total in selection.totals.items()} == dict(expected)
    assert selection.total == expected["CPUTIME"]


@given(runs)
def test_stored_tree_is_merged_and_the_trace_points_into_it(run):
    with run.database() as database:
        contexts = database.contexts
        trace = pq.read_table(database.path / "trace.parquet").to_pylist()

    def path_of(context):
        path = []
        while context >= 0:
            if contexts.kind[context] == ContextKind.LINE:
                path.insert(0, (database.functions[contexts.function[context]].name, contexts.line[context]))
            context = contexts.parent[context]
        return path

    rows = list(zip(contexts.parent, *contexts[2:], strict=True))
    assert len(set(rows)) == len(rows)
    for context, parent in enumerate(contexts.parent):
        holders = [other for other in range(context) if contexts.end[other] > context]
        assert parent == max(holders, default=-1)
    assert [(database.profiles[row["profile"]].rank, path_of(row["context"])) for row in trace] == [
        (rank, run.path(sample))
        for rank, samples in enumerate(run.ranks)
        for sample in sorted(samples, key=lambda sample: sample.thread)
    ]
    assert sum(profile.trace_records for profile in database.profiles) == len(trace)


def test_hot_path_stops_where_the_cost_stays(tmp_path):
    stacks = {("main", "a", "b"): 40, ("main", "a", "b", "c"): 5, ("main", "d"): 35, ("main", "e"): 20}
    selection = select(make_database(tmp_path / "db", [Process([Sample(calls(*s), n) for s, n in stacks.items()])]))
    path = views.hot_path(views.top_down(selection))
    assert [row.place.name for row in cost_rows(selection, path.costs)] == ["main", "a", "b"]


def rows_of_all_views(selection):
    """Each named so that it is found again under another selection."""
    found = {}
    for view in (views.by_function, views.by_line):
        found |= {(view, row.place): row.cost for row in cost_rows(selection, view(selection))}
    for upwards, tree in enumerate((views.top_down(selection), views.bottom_up(selection, None, None))):
        chain = []
        for depth, row in zip(tree.depth, cost_rows(selection, tree.costs), strict=True):
            chain[depth:] = [row.place]
            found[upwards, *chain] = row.cost
    return found


@settings(max_examples=25)
@given(runs, st.sampled_from([None, [range(2)]]))
def test_the_spread_of_a_row_is_that_of_each_ranks_own_view(run, threads):
    with run.database() as database:
        selection = select(database, threads=threads)
        together = rows_of_all_views(selection)
        alone = [rows_of_all_views(select(database, None, [range(r, r + 1)], threads)) for r in selection.ranks]
    for name, cost in together.items():
        for column, found in enumerate((cost.exclusive_spread, cost.inclusive_spread)):
            each = np.array([rows[name][column] if name in rows else 0 for rows in alone])
            assert found[:3] == pytest.approx((each.mean(), each.min(), each.max()))
            assert found.imbalance == (pytest.approx(each.max() / each.mean()) if each.any() else None)
            is_high = len(each) * (each.max() + each.min()) >= 2 * each.sum()
            farthest = each.argmax() if is_high else each.argmin()
            assert found.outlier == (farthest if np.ptp(each) else None)
