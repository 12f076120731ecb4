"""Our runs as HPCToolkit's databases, read by Hatchet and by a plain reader."""

from itertools import pairwise

import hatchet
import pytest

from exchange.hpctoolkit_reading import Stored
from support.commands import folded, pyprof_json, run

FULL = pytest.mark.full


def exported(source, folder, *choice):
    run("pyprof", "export", "--format", "hpctoolkit", source, "-o", folder / "db", *choice)
    return folder / "db"


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("cpu_run", ()),
        pytest.param("cpu_run", ("--thread", "1"), marks=FULL),
        pytest.param("cpu_run", ("--region", "phase"), marks=FULL),
        pytest.param("mpi_run", (), marks=FULL),
        pytest.param("mpi_run", ("--rank", "1", "--from", "0.05"), marks=FULL),
        pytest.param("gpu_run", (), marks=FULL),
    ],
)
def test_totals_equal_ours(name, choice, request, tmp_path):
    source = request.getfixturevalue(name)
    folder, summary = exported(source, tmp_path, *choice), pyprof_json(source, *choice)
    ours = {"time" if metric == "CPUTIME" else metric.lower(): total for metric, total in summary["metrics"].items()}
    table = hatchet.GraphFrame.from_hpctoolkit_latest(str(folder), metric_names=list(ours)).dataframe
    for metric, total in ours.items():
        if total:
            assert table[f"{metric} (inc)"].max() == pytest.approx(total, rel=1e-9), metric
    assert table[table["name"].str.startswith("function")]["time"].sum() == pytest.approx(ours["time"], rel=1e-9)

    stored = Stored(folder)
    assert stored.transposed == {key: value for key, value in stored.rows.items() if key[0]}
    assert len(set(stored.who)) == len(stored.who)
    assert sum(who[-1][0] == 3 for who in stored.who[1:]) == summary["threads"]
    assert list(stored.traces) == stored.who[1:]
    for records in stored.traces.values():
        assert all(one[0] <= other[0] and (one[1] or other[1]) for one, other in pairwise(records))
    if name == "gpu_run":
        streams = [records for who, records in stored.traces.items() if who[-1][0] == 6]
        busy = sum(end - start for records in streams for (start, path), (end, _) in pairwise(records) if path)
        assert busy / 1e9 == pytest.approx(ours["gpuop"], rel=0.01)


@FULL
def test_an_export_imports_with_its_paths_and_sources(cpu_run, tmp_path):
    folder = exported(cpu_run, tmp_path)
    assert folded(folder) == pytest.approx(folded(cpu_run), abs=1)
    assert "#pragma omp" in run("pyprof", "source", folder, "scenes.c", "--context", "1000").stdout
