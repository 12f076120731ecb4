"""`to_hatchet()` under Hatchet's own operations."""

import pytest
from analysis.synthetic import Process, Sample, calls, make_database

import hpcscope
from hpcscope.analysis.api import graphframe
from support.commands import pyprof_json

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:hatchet")


def by_name(graph, column):
    return graph.dataframe.groupby("name")[column].sum().to_dict()


def check_operations(run, metric, total):
    graph = run.select(metric=metric).to_hatchet()
    assert graph.dataframe["time"].sum() == pytest.approx(total)
    hottest = max(by_name(graph, "time").items(), key=lambda item: item[1])
    assert hottest[0] in graph.tree()
    assert [node._hatchet_nid for node in graph.graph.traverse()] == list(range(len(graph.graph)))

    again = graph.deepcopy()
    again.update_inclusive_columns()
    assert list(again.dataframe["time (inc)"]) == pytest.approx(list(graph.dataframe["time (inc)"]))
    assert by_name(graph.filter(lambda row: row["time"] > 0, num_procs=1), "time")[hottest[0]] == pytest.approx(
        hottest[1]
    )

    graph.drop_index_levels("sum")
    assert graph.dataframe.loc[graph.graph.roots, "time (inc)"].sum() == pytest.approx(total)
    squashed = graph.filter([{"time": "> 0"}], squash=False).squash()
    assert squashed.dataframe.loc[squashed.graph.roots, "time (inc)"].sum() == pytest.approx(total)
    assert hottest[0] in squashed.tree(metric_column="time (inc)")


def test_operations_on_known_values(recursive, stored_gpu):
    check_operations(hpcscope.open(recursive), "CPUTIME", 15.5)
    check_operations(hpcscope.open(stored_gpu), "GKER", 12e-6)


@pytest.mark.full
@pytest.mark.parametrize(("kind", "metric"), [("cpu", "CPUTIME"), ("mpi", "MPI:TIME"), ("gpu", "GKER")])
def test_operations_on_real_runs(request, kind, metric):
    source = request.getfixturevalue(f"{kind}_run")
    totals = pyprof_json(source)["metrics"]
    check_operations(hpcscope.open(source), metric, totals[metric])
    assert hpcscope.open(source).to_hatchet().dataframe[list(totals)].sum().to_dict() == pytest.approx(totals)


def test_ranks_are_a_level_and_means_count_zeros(recursive):
    run = hpcscope.open(recursive)
    assert run.to_hatchet().dataframe.groupby("rank")["time"].sum().to_dict() == {-1: 0.5, 0: 7, 1: 8}
    graph = run.select(rank=[0, 1]).to_hatchet()
    assert "8.000 leaf" in graph.tree(rank=1)
    graph.drop_index_levels()
    assert by_name(graph, "time") == {"main": 0, "leaf": 4.5, "even": 3, "odd": 0, "save": 0}
    assert by_name(run.to_hatchet(by_rank=False), "time")["leaf"] == 9


@pytest.mark.full
def test_two_runs_can_be_subtracted(recursive):
    first, second = (hpcscope.open(recursive).select(rank=rank).to_hatchet() for rank in (0, 1))
    assert by_name(second - first, "time")["leaf"] == 7


@pytest.mark.full
def test_a_deep_tree_needs_no_recursion(tmp_path):
    source = make_database(tmp_path / "db", [Process([Sample(calls("a", "b") * 1000)])]).path
    assert len(hpcscope.open(source).to_hatchet().dataframe) == 2000


def test_what_hatchet_cannot_hold_is_refused(recursive, monkeypatch):
    run = hpcscope.open(recursive)
    with pytest.raises(hpcscope.HpcscopeError, match="select more"):
        run.select(rank=1, metric="IO:WRITE").to_hatchet()
    monkeypatch.setattr(graphframe, "available_memory", lambda: 100)
    with pytest.raises(hpcscope.HpcscopeError, match="by_rank=False"):
        run.to_hatchet()
