"""Another tool's trace, whose regions are functions and whose times are exact."""

import pytest

from otf2_import.writing import writing
from support.tools import ROOT
from window.checks import check_parts_add_up, opened, report

REAL = ROOT.parent / "shared/data/otf2"


def imported(anchor, folder):
    report("top", anchor, "-o", folder)
    return opened(folder)


def test_a_function_is_a_region(tmp_path):
    with writing(tmp_path / "t") as trace:
        inside = set()
        steps = [(0, "main"), (10, "step"), (20, "solve"), (30, "solve"), (40, "step")]
        steps += [(60, "step"), (70, "solve"), (90, "solve"), (90, "step"), (100, "main")]
        for time, name in steps:
            (trace.main.leave if name in inside else trace.main.enter)(time, trace.region(name))
            inside ^= {name}
    source = imported(tmp_path / "t/traces.otf2", tmp_path / "db").path
    tick = report(source)["metrics"]["REALTIME"] / 100

    def own(*options):
        return {row["name"]: row["exclusive"] for row in report("top", source, *options) if row["exclusive"]}

    interval = "--from", f"{25 * tick:.9f}", "--to", f"{80 * tick:.9f}"
    assert own("--region", "step") == pytest.approx({"step": 30 * tick, "solve": 30 * tick})
    assert own(*interval) == pytest.approx({"main": 20 * tick, "step": 20 * tick, "solve": 15 * tick})
    assert own(*interval, "--metric", "CALLS") == {"step": 1, "solve": 1}
    assert report("path", source, "--region", "step", *interval)["span"] == pytest.approx(35 * tick)


@pytest.mark.skipif(not REAL.is_dir(), reason="the collection of real traces is absent")
@pytest.mark.parametrize(
    "name", [pytest.param("2_jacobi_blame_cpu_050", marks=pytest.mark.full), "4_mpi_ls_barr", "ping-pong-otf2-papi"]
)
def test_intervals_of_real_traces_add_up(tmp_path, name):
    check_parts_add_up(imported(REAL / name / "traces.otf2", tmp_path / "db"), 0.3, 0.6, 0.98)
