"""The gate on real runs, and other tools' files. paced.c works by the CPU clock, so the machine's speed has no say."""

import itertools
from pathlib import Path

import pytest

from studies.comparing import diff, diff_text
from support.commands import pyprof_json, run
from support.tools import ROOT, build, missing

DATA = ROOT.parent / "shared/data"

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def paced(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("paced"), itertools.count()
    program = build(folder / "paced", "studies/paced.c")

    def measure(*arguments, options=()):
        run("pyrun", *options, "-o", output := folder / f"m{next(numbers)}", program, *arguments)
        return output

    return measure


@pytest.mark.parametrize(("rounds", "solve", "assemble"), [(1, 0.34, 0.66), (4, 1.0, 1.0)])
def test_a_planted_slowdown_is_first_and_fails(paced, rounds, solve, assemble):
    runs = paced(rounds, solve, assemble), paced(rounds, 1.2 * solve, assemble)
    for by, limit in itertools.product(("function", "path"), (5, 10)):
        outcome = diff(*runs, "--by", by, "--fail-above", limit)
        assert outcome.status == 1
        assert outcome.rows[0]["name"].endswith("solve")
        assert [row for row in outcome.rows if row["fails"]] == outcome.rows[:1]
    assert "solve (paced.c:" in run("pyprof", "diff", *runs, "--fail-above", 10, status=1).stderr
    assert diff(*runs, "--fail-above", 40).status == 0


def test_twenty_pairs_of_identical_runs_fail_at_most_once(paced):
    pairs = [[paced(rounds, 0.34, 0.66) for _ in "ab"] for rounds in (1, 10, 100, 1000) * 5]
    assert sum(diff(*pair, "--fail-above", 5).status for pair in pairs) <= 1


def test_a_trace_shows_that_long_stretches_are_measured_well(paced):
    def shifted(*options):
        return diff(paced(1, 0.5, 0.5, options=options), paced(1, 0.6, 0.4, options=options)).by_name["solve"]

    traced, untraced = shifted("-t"), shifted()
    assert traced["verdict"] == "changed"
    assert traced["margin"] < untraced["margin"] / 2


def test_kernels(tmp_path, monkeypatch):
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        missing("pocl-opencl-icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    program = build(tmp_path / "kernels", "studies/kernels.c", flags=["-O2", "-g", "-lOpenCL"])
    runs = tmp_path / "a", tmp_path / "b"
    for output, arguments in zip(runs, ((3, 1000), (5, 500_000_000)), strict=True):
        run("pyrun", "-e", "gpu=opencl", "-o", output, program, *arguments)
    outcome = diff(*runs, "--by", "kernel", "--fail-above", 50)
    assert [row["name"] for row in outcome.rows] == ["spin", "tick"]
    assert outcome.rows[0]["fails"]
    assert sum(row["after"] for row in outcome.rows) == pytest.approx(pyprof_json(runs[1])["metrics"]["GKER"])
    counts = diff(*runs, "--by", "kernel", "--metric", "GKER:COUNT").rows
    assert [(row["before"], row["after"], row["verdict"]) for row in counts] == [(3, 5, "changed"), (1, 1, "same")]


@pytest.mark.skipif(not DATA.is_dir(), reason="the collection of real files is absent")
@pytest.mark.parametrize(
    "names",
    [
        ("otf2/ping-pong-otf2", "otf2/ping-pong-otf2-papi"),
        ("cubex/bt-mz/profile.cubex", "cubex/kripke.p8.d2.g32.r1/profile.cubex"),
        ("hpctoolkit/loops-cuda-nvidia-t", "hpctoolkit/loops-cuda-nvidiapc-t"),
        ("hpctoolkit/ping-pong", "otf2/ping-pong-otf2"),
    ],
    ids=lambda names: names[0],
)
def test_other_tools_files_keep_their_totals(names):
    sources = [DATA / name for name in names]
    for by in ("function", "path"):
        rows = diff(*sources, "--by", by).rows
        for side, source in zip(("before", "after"), sources, strict=True):
            expected = sum(row["exclusive"] for row in pyprof_json("top", source))
            assert sum(row[side] for row in rows) == pytest.approx(expected)
    assert {row["verdict"] for row in diff(sources[0], sources[0]).rows} == {"same"}
    assert diff_text(*sources, "--by", "loop").status == 0
