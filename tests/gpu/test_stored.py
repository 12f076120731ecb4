"""Stored GPU measurements and databases: each format version, and damage."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.commands import folded, pyprof_json, run
from support.damage import damage

MEASUREMENT = Path(__file__).parent / "measurement-v1"
DATABASE = Path(__file__).parent / "database-v1"


@pytest.mark.parametrize("stored", [MEASUREMENT, DATABASE], ids=lambda path: path.name)
def test_version_1_opens_whole(tmp_path, stored):
    source = shutil.copytree(stored, tmp_path / "source")
    report = pyprof_json("gpu", source)
    kernels = [(row["name"], row["total"], row["registers"], row["occupancy"]) for row in report["kernels"]]
    assert kernels == [("solve", 9e-6, 32, 1), ("other", 3e-6, 40, 0.75)]
    assert [(row["name"], row["bytes"]) for row in report["copies"]] == [("copy H2D", 4096), ("memset", 64)]
    assert (len(report["api"]), report["devices"][0]["busy"], report["devices"][0]["streams"]) == (7, 15e-6, 3)
    assert [(row["name"], row["samples"]) for row in report["stalls"]] == [("leaf", 40), ("solve", 2)]
    assert sum(row["idle"] for row in report["idle"]) > 0.06
    assert sorted(folded(source, "--metric", "GINS").values()) == [2, 20, 20]
    (dependencies,) = source.rglob("dependencies.parquet")
    assert pq.read_table(dependencies)["operation"].to_pylist() == [0, 1, 3]


@pytest.mark.full
def test_damaged_files_reach_every_report(tmp_path):
    measurement = shutil.copytree(MEASUREMENT, tmp_path / "m")
    (original,) = (path.read_bytes() for path in measurement.glob("processes/*"))
    for seed in range(400):
        (measurement / f"processes/damaged-{seed}.hpcs").write_bytes(damage(original, seed))
    assert sum(row["calls"] for row in pyprof_json("gpu", measurement)["kernels"]) > 200
    for arguments in (["gpu"], ["summary"], ["tree", "--metric", "GINS"], ["top", "--metric", "GIDLE"]):
        result = run("pyprof", *arguments, measurement)
        assert result.stdout
        assert "Warning:" not in result.stderr
