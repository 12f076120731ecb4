"""Reads what pyprof path says."""

import json

import pytest

from harm.corpus import pyprof


def path_of(source, *options):
    """In this process, which is quicker. Whatever else is asked, the pieces must add up."""
    report = json.loads(pyprof("path", source, "--json", *options))
    if not {"--rank", "--thread", "loop", "kernel"} & set(options):
        assert sum(row["critical_path_time"] for row in report["regions"]) == pytest.approx(report["span"], abs=1e-8)
        assert sum(row["blame_time"] for row in report["regions"]) == pytest.approx(sum(report["waits"].values()))
    assert all(min(row["critical_path"], row["blame"]) >= 0 for row in report["regions"])
    assert all(row["rating"] == row["critical_path"] + row["blame"] for row in report["regions"])
    assert [row["rating"] for row in report["regions"]] == sorted(row["rating"] for row in report["regions"])[::-1]
    return report


def shares(report, key):
    return {row["name"]: row[key] for row in report["regions"]}


def all_waits(report):
    return report["waits"] | report["collective_waits"]


def marks(folder):
    """Those of tests/programs/causes/work.h."""
    return [list(map(float, (folder / f"marks.{who}").read_text().split())) for who in (0, 1)]
