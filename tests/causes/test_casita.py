"""Score-P's traces, against what CASITA 1.9 made of them."""

import csv
import re

import pytest

from causes.reports import path_of
from support.tools import ROOT

TRACES = ROOT.parent / "shared/data/otf2"
TOTALS = re.compile(r"Sum of |\d+ on (host|device)")


def both_reports(name):
    if not (TRACES / name).exists():
        pytest.skip(f"needs {TRACES}")
    with (TRACES / name / "casita-1.9/casita_rating.csv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter=";") if not TOTALS.match(row["Region"])]
    return path_of(TRACES / name / "traces.otf2"), max(rows, key=lambda row: float(row["Time on CP [s]"]))


@pytest.mark.parametrize(
    "name", ["4_mpi_ls_barr", "2_cuda_simple", pytest.param("2_jacobi_blame_cpu_050", marks=pytest.mark.full)]
)
def test_the_top_region(name):
    ours, theirs = both_reports(name)
    assert ours["regions"][0] == max(ours["regions"], key=lambda row: row["critical_path"])
    assert ours["regions"][0]["name"] == theirs["Region"]
    assert ours["regions"][0]["critical_path_time"] == pytest.approx(float(theirs["Time on CP [s]"]), rel=0.01)
    assert path_of(TRACES / name, "--what-if", "main=1")["predicted_span"] == pytest.approx(ours["span"], rel=1e-6)


def test_the_waits():
    ours, _ = both_reports("4_mpi_ls_barr")
    summary = (TRACES / "4_mpi_ls_barr/casita-1.9/casita_summary.txt").read_text()
    for kind, title in (("late_sender", "Late sender"), ("collective", "Wait in MPI collective")):
        assert ours["waits"][kind] == pytest.approx(float(re.search(rf"{title} +: +(\S+)", summary)[1]), rel=0.01)
    assert ours["warnings"] == []
