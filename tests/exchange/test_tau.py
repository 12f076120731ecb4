"""Our runs as TAU profiles, read by Hatchet."""

import re
import warnings
from collections import Counter
from xml.etree import ElementTree

import pytest

from exchange.cubes import AWKWARD, DATA, Stored, awkward_profile, members_of, needs_data, pack
from exchange.selections import EACH_SELECTION
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.formats import tau
from support.commands import folded, pyprof_json, run

full = pytest.mark.full
ROW = re.compile(r'"([^"]+)" (\d+) (\d+) ([\d.]+) ([\d.]+) 0 GROUP="([\w|]+)" ')
TIMES = re.compile(r"CPUTIME|.*:(TIME|IDLE)|G[A-Z]+|GSYNC:(CTX|STR|EVT|STRE)")


def exported(source, folder, *options):
    run("pyprof", "export", "--format", "tau", source, "-o", folder / "tau", *options)
    return folder / "tau"


def hatchet_frame(folder):
    import hatchet

    with warnings.catch_warnings(action="ignore"):
        return hatchet.GraphFrame.from_tau(str(folder))


def rows_of(path):
    """Checks the layout that ParaProf expects, and gives each row's calls, callees, exclusive and inclusive value."""
    first, header, *lines = path.read_text().splitlines()
    count = int(re.fullmatch(r"(\d+) templated_functions_MULTI_\S+", first)[1])
    columns, metadata = header.split(" # ")
    assert columns == "# Name Calls Subrs Excl Incl ProfileCalls"
    assert ElementTree.fromstring(metadata).findtext("attribute/name") == "Metric Name"
    assert re.match(r"0 aggregates\n\d+ userevents\n# eventname ", "\n".join(lines[count:]))
    rows = {row[1]: tuple(map(float, row.groups()[1:5])) for row in map(ROW.fullmatch, lines[:count])}
    assert len(rows) == count
    assert all(exclusive <= inclusive and (calls or not inclusive) for calls, _, exclusive, inclusive in rows.values())
    return {name: row for name, row in rows.items() if row[0]}


def flat_rows(folder):
    """Summed over the threads, by plain name."""
    sums = [Counter() for _ in range(4)]
    for path in folder.glob("profile.*"):
        for name, values in rows_of(path).items():
            for column, value in zip(sums, values if "=>" not in name else (), strict=False):
                column[name] += value
    return sums


def assert_totals(folder, source, *options):
    frame, summary = hatchet_frame(folder), pyprof_json(source, *options)
    ours = {
        name: total * 1e6 if TIMES.fullmatch(name) else total for name, total in summary["metrics"].items() if total
    }
    theirs = {name.replace("time", "CPUTIME"): frame.dataframe[name].sum() for name in frame.exc_metrics}
    assert theirs == pytest.approx(ours, abs=0.1)
    assert len(list(folder.glob("MULTI__TIME/profile.*"))) == summary["threads"]
    return frame


@needs_data
def test_taus_own_files_have_the_layout_that_is_checked():
    assert sum(flat_rows(DATA / "tau/cpi-mpi")[2].values()) == 214_047


@full
def test_flat_rows_are_those_of_top(cpu_run, tmp_path):
    _, _, exclusive, inclusive = flat_rows(exported(cpu_run, tmp_path) / "MULTI__TIME")
    top = pyprof_json("top", cpu_run)
    for key, found in (("exclusive", exclusive), ("inclusive", inclusive)):
        expected = Counter()
        for row in top:
            expected[row["name"]] += row[key] * 1e6
        del found[".TAU application"]
        assert dict(+found) == pytest.approx(dict(+expected), abs=0.01)


@full
@pytest.mark.parametrize("name", ["cpu_run", "mpi_run", "gpu_run"])
def test_hatchet_finds_our_totals_and_paths(name, request, tmp_path):
    source = request.getfixturevalue(name)
    frame = assert_totals(exported(source, tmp_path), source)
    paths = Counter()
    for node, time in frame.dataframe.groupby("node")["time"].sum().items():
        paths[tuple(one.frame["name"] for one in node.path()[1:])] += round(time)
    assert dict(+paths) == pytest.approx(dict(folded(source)), abs=1)


@full
@EACH_SELECTION
def test_a_selection(name, options, request, tmp_path):
    source = request.getfixturevalue(name)
    assert_totals(exported(source, tmp_path, *options), source, *options)


@full
def test_a_node_is_a_rank_and_calls_are_counted(mpi_run, tmp_path):
    folder = exported(mpi_run, tmp_path) / "MULTI__MPI_SENT"
    sender, receiver = (rows_of(folder / f"profile.{rank}.0.0") for rank in (0, 1))
    assert (sender["MPI_Send"][0], sender["MPI_Send"][2], receiver["MPI_Recv"][0]) == (4, 32, 4)
    assert "MPI_Send" not in receiver


@full
def test_processes_of_one_rank_have_files_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("PMI_RANK", "3")
    monkeypatch.setenv("PMI_SIZE", "4")
    work = "awk 'BEGIN { for (i = 0; i < 3000000; i++) s += i }'"
    run("pyrun", "-o", tmp_path / "m", "sh", "-c", f"{work}; {work}; true")
    summary, folder = pyprof_json(tmp_path / "m"), exported(tmp_path / "m", tmp_path)
    assert len(list(folder.glob("profile.*"))) == summary["threads"] >= 3
    assert hatchet_frame(folder).dataframe["time"].sum() == pytest.approx(summary["metrics"]["CPUTIME"] * 1e6, abs=0.1)


def test_a_large_export_differs_only_in_rows_without_calls(cpu_run, tmp_path, monkeypatch):
    selection, found = select(Database(cpu_run / "database")), []
    for most in (tau.MOST_PADDED_ROWS, 0):
        monkeypatch.setattr(tau, "MOST_PADDED_ROWS", most)
        tau.export(selection, tmp_path)
        found.append({path: rows_of(path) for path in tmp_path.glob("*/profile.*")})
    assert found[0] == found[1] != {}
    assert not any('" 0 0 0 0 0 ' in path.read_text() for path in found[1])
    assert sum(flat_rows(tmp_path / "MULTI__TIME")[2].values()) == pytest.approx(selection.total / 1000, abs=0.1)


@full
def test_names_stay_text(tmp_path):
    folder = exported(awkward_profile(tmp_path / "in.cubex"), tmp_path)
    assert sorted(path.name for path in folder.iterdir()) == ["MULTI__TIME", "MULTI__odd__name______"]
    for path in folder.glob("*/profile.*"):
        assert len(rows_of(path)) == 1 + 2 * len(AWKWARD)
    table = hatchet_frame(folder).dataframe.sort_values("time")
    assert table["time"].tolist() == [seconds * 1e6 for seconds in range(len(AWKWARD) + 1)]
    assert table["name"].tolist()[1:] == [
        *("say 'hi'", "a = > b", "operator<= >", "v<a&b>", r"two\nlines\x01", r"caf\xe9", "größe"),
        *("x [ {y} {z}]", "f::{lambda()#1}"),
    ]


@full
def test_deep_recursion_counts_once_and_loses_nothing(tmp_path):
    depth = 1000
    source = pack(tmp_path / "in.cubex", members_of(range(-1, depth - 1), ["f", "g"], [Stored("time", [1] * depth)]))
    assert "256 frames" in run("pyprof", "export", "--format", "tau", source, "-o", tmp_path / "tau").stderr
    _, _, exclusive, inclusive = flat_rows(tmp_path / "tau")
    assert (exclusive["f"], inclusive["f"], inclusive["g"]) == (500e6, 1000e6, 999e6)
    paths = [values[2] for name, values in rows_of(tmp_path / "tau/profile.0.0.0").items() if "=>" in name]
    assert (len(paths), sum(paths)) == (256, 1000e6)


@full
@pytest.mark.filterwarnings("ignore:.*infer_string")
def test_ranks_with_different_threads(tmp_path):
    import pandas

    groups = [(f"MPI Rank {rank}", "process", "", [("thread", "thread")] * (2 - rank)) for rank in (0, 1)]
    source = pack(tmp_path / "in.cubex", members_of([-1, 0], ["f", "g"], [Stored("time", range(6))], groups))
    with pandas.option_context("future.infer_string", False):
        times = hatchet_frame(exported(source, tmp_path)).dataframe.groupby(["rank", "thread"])["time"].sum()
    assert times[times > 0].to_dict() == {(0, 0): 3e6, (0, 1): 5e6, (1, 0): 7e6}
