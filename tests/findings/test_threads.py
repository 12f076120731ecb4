"""The rules about OpenMP and loops, on real programs and their twins."""

import os

import pytest

from support.commands import run
from support.tools import PROGRAMS, build

from .checks import FULL, findings, shown_by

SOURCE = PROGRAMS / "findings/threads.c"


@pytest.fixture(scope="module", params=["gcc", pytest.param("clang", marks=FULL)])
def program(request, tmp_path_factory):
    flags = ("-O2", "-g", "-fopenmp")
    return build(tmp_path_factory.mktemp("threads") / "threads", SOURCE, compiler=request.param, flags=flags)


def measure(folder, *command, options=()):
    environment = os.environ | {"OMP_WAIT_POLICY": "passive", "OMP_DYNAMIC": "false"}
    run("pyrun", *options, "-o", folder / "m", *command, env=environment, timeout=60)
    return folder / "m"


@pytest.mark.parametrize(
    "options", [(), pytest.param(("-t",), marks=FULL), pytest.param(("-e", "REALTIME"), marks=FULL)]
)
def test_an_uneven_region_names_the_thread_and_its_extra_work(program, tmp_path, options):
    measurement = measure(tmp_path, program, "imbalance", options=options)
    finding = findings(measurement)["openmp_imbalance"]
    assert finding["function"].startswith("imbalance [OpenMP region")
    assert "thread 1 works" in finding["text"]
    assert "extra work is in relax" in finding["text"]
    assert finding["gain"] > 0.08
    assert finding["gain_share"] < 0.5
    assert "<omp idle>" in shown_by(finding)
    assert "openmp_imbalance" not in findings(measurement, "--thread", 0)


def test_work_outside_regions_is_a_serial_section(program, tmp_path):
    finding = findings(measure(tmp_path, program, "serial"))["serial_section"]
    assert finding["function"] in ("assemble", "serial")
    assert finding["gain"] == pytest.approx(0.15, abs=0.04)


def test_a_scalar_loop_gains_what_two_lanes_give(program, tmp_path):
    (finding,) = findings(measure(tmp_path, program, "scalar")).values()
    line = 1 + next(row for row, text in enumerate(SOURCE.read_text().splitlines()) if "the scalar loop" in text)
    assert [finding[key] for key in ("kind", "function", "file", "line")] == [
        "scalar_loop",
        "scale_one_by_one",
        str(SOURCE),
        line,
    ]
    assert finding["gain"] == pytest.approx(0.15, abs=0.04)
    assert "(scalar)" in shown_by(finding)


@pytest.mark.parametrize(
    ("scene", "kind"),
    [
        pytest.param("imbalance", "openmp_imbalance", marks=FULL),
        pytest.param("serial", "serial_section", marks=FULL),
        ("scalar", "scalar_loop"),
        pytest.param("library", "scalar_loop", marks=FULL),
    ],
)
def test_a_twin_is_left_alone(program, tmp_path, scene, kind):
    assert kind not in findings(measure(tmp_path, program, scene, "fixed"))
