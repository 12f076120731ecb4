"""Ready derived metrics, on invented counts and on those that Score-P measured."""

import pytest
from analysis.synthetic import SECOND, Process, Sample, calls, make_database
from analysis.terminal import on_terminal

from hpcscope.analysis.database import ready
from hpcscope.analysis.database.formulas import parse_formulas
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.model import Metric
from support.commands import error_line, pyprof_json, run
from support.tools import ROOT

DATA = ROOT.parent / "shared/data"
COUNTS = {
    "PAPI_TOT_CYC": (1000, 400),
    "instructions": (500, 1200),
    "branches": (100, 200),
    "PAPI_BR_MSP": (25, 2),
    "cache-references": (40, 0),
    "cache-misses": (10, 0),
}


def counted_run(folder):
    samples = [Sample(calls("main", "walk"), 2 * SECOND), Sample(calls("main", "sweep"), SECOND)]
    for name, counts in COUNTS.items():
        pairs = zip(("walk", "sweep"), counts, strict=True)
        samples += [Sample(calls("main", f), count, metric=Metric(name, "count", "", True)) for f, count in pairs]
    return make_database(folder / "database", [Process(samples)]).path


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return counted_run(tmp_path_factory.mktemp("ready"))


@pytest.mark.parametrize(
    ("name", "above", "below"),
    [
        ("ipc", "instructions", "cpu-cycles"),
        ("ipc", "PAPI_TOT_INS", "PAPI_TOT_CYC"),
        ("ipc", "perf::INSTRUCTIONS", "perf::PERF_COUNT_HW_CPU_CYCLES"),
        ("l1_miss_ratio", "PAPI_L1_DCM", "PAPI_L1_DCA"),
        ("l2_miss_ratio", "PAPI_L2_DCM", "PAPI_L2_DCA"),
        ("llc_miss_ratio", "PAPI_L3_TCM", "cache-references"),
        ("llc_miss_ratio", "LLC-load-misses", "LLC-loads"),
        ("tlb_miss_ratio", "PAPI_TLB_DM", "L1-dcache-loads"),
        ("backend_stalls", "PAPI_RES_STL", "cycles"),
        ("miss_ratio", "CACHE:MISSES", "CACHE:ACCESSES"),
        ("utilisation", "CACHE:USED", "CACHE:FETCHED"),
    ],
)
def test_counters_are_known_by_any_name(name, above, below):
    (formula,) = parse_formulas([ready.named(name, [below, above]).definition], [below, above])
    assert (formula.name, formula.metrics) == (name, [above, below])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("IPC", "needs instructions, which this run lacks; measure with `pyrun -e instructions -e cycles`"),
        ("utilisation", "measure with `pyrun -e CACHE`"),
        ("l2_miss_ratio", "pyrun has no such event"),
    ],
)
def test_missing_counters_are_named(name, words):
    with pytest.raises(HpcscopeError, match=words):
        ready.named(name, ["cycles"])


def test_other_names_come_before_ready_ones():
    metrics = ["cycles", "instructions"]
    assert ready.spelled_out(["ipc=2", "a=ipc"], "ipc", metrics) == ["ipc=2", "a=ipc"]
    assert ready.spelled_out(["a=1/ipc", "IPC"], "ipc", metrics) == ["ipc = instructions / cycles", "a=1/ipc"]
    assert ready.spelled_out(["a=IPC"], "ipc", ["IPC"]) == ["a=IPC"]


def test_they_appear_unasked(source):
    assert pyprof_json(source)["derived"] == {"ipc": 1700 / 1400, "llc_miss_ratio": 0.25, "branch_miss_ratio": 0.09}
    walk, sweep, main = pyprof_json("top", source)
    assert [row["ipc_exclusive"] for row in (walk, sweep, main)] == [0.5, 3, None]
    assert (walk["branch_miss_ratio_exclusive"], sweep["llc_miss_ratio_exclusive"]) == (0.25, None)


@pytest.mark.full
def test_text_shows_what_fits(source):
    assert "ipc=1.214, llc_miss_ratio=25.0%, branch_miss_ratio=9.0%" in run("pyprof", source).stdout
    for columns, titles in ((60, 0), (80, 1), (130, 3)):
        lines = on_terminal("top", source, columns=columns).lines
        assert lines[0].count("ipc") + lines[0].count("_ratio") == titles
        assert max(map(len, lines)) <= columns


@pytest.mark.full
def test_they_work_by_name(source):
    assert [row["name"] for row in pyprof_json("top", source, "--metric", "IPC")] == ["sweep", "walk", "main"]
    main = pyprof_json("tree", source, "--derive", "cpi", "--derive", "unused=1-ipc/4")[0]
    assert (main["cpi_inclusive"], main["unused_inclusive"]) == pytest.approx((14 / 17, 1 - 17 / 14 / 4))
    assert "take --derive ipc" in error_line("pyprof", "tree", source, "--metric", "ipc")
    for verb in ("top", "summary"):
        assert "pyrun -e dTLB-load-misses -e dTLB-loads" in error_line(
            "pyprof", verb, source, "--metric=tlb_miss_ratio"
        )


@pytest.mark.full
@pytest.mark.skipif(not DATA.exists(), reason="needs other tools' files")
@pytest.mark.parametrize(
    ("name", "metric", "value"),
    [
        ("otf2/ping-pong-otf2-papi", "ghz", 156_147_353 / 430_896_983),
        ("cubex/kripke.p8.d2.g32.r1", "gflops", 13_757_333_824 / 148_631_509_911),
    ],
)
def test_imported_papi_counters(name, metric, value):
    root = pyprof_json("tree", DATA / name, "--derive", metric)[0]
    assert root[f"{metric}_inclusive"] == pytest.approx(value, rel=0.01)
