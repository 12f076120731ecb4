"""`pyprof cache` on kernels whose faults are known, each beside an innocent twin."""

import csv
import shutil

import pytest

from cache_analysis.patterns import simulate, simulate_sweeps
from support.commands import error_line, pyprof_json, run
from support.tools import PROGRAMS, build

IN_C = {
    "one_field": ("poor_cache_use", "field"),
    "one_field_of_grid": ("poor_cache_use", "field"),
    "one_field_of_pairs": ("poor_cache_use", "field"),
    "one_column": ("poor_cache_use", "stride"),
    "by_columns": ("loop_order", "order"),
    "fixed_by_columns": ("loop_order", "order"),
    "pointers_by_columns": ("loop_order", "order"),
    "three_deep": ("loop_order", "order"),
    "multiply_ijk": ("loop_order", "order"),
    "transpose": ("loop_order", "transpose"),
    "gather": ("random_access", "indirect"),
    "gather_pairs": ("random_access", "indirect"),
    "chase": ("random_access", "chase"),
    "hash": ("random_access", "hash"),
    "look_up": ("random_access", "hash"),
}
IN_FORTRAN = dict.fromkeys(
    ("explicit_across", "assumed_across", "allocatable_across", "multiply_ijk"), ("loop_order", "order")
)
SOURCE = (PROGRAMS / "patterns/patterns.c").read_text().splitlines()


def verdicts(problems):
    """All of them, so that a twin with a problem shows."""
    return sorted((row["function"].rpartition("::")[2], (row["kind"], row["pattern"])) for row in problems)


def line_in(kernel, words):
    start = SOURCE.index(f"KERNEL {kernel}(void) {{")
    return next(number for number, text in enumerate(SOURCE[start:], start + 1) if words in text)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("patterns"), "patterns.c")


@pytest.fixture(scope="module")
def document(everything):
    return pyprof_json("cache", everything, "--min", "0")


@pytest.fixture(scope="module")
def by_columns(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("columns"), "patterns.c", *["by_columns"] * 20)


def test_each_fault_is_told_from_the_others_and_from_its_twin(document):
    assert verdicts(document["problems"]) == sorted(IN_C.items())
    assert document["simulated"] and all(row["inferred"] for row in document["problems"])
    gains = [row["gain_share"] for row in document["problems"]]
    assert gains == sorted(gains, reverse=True) and 0 < sum(gains) < 1


@pytest.mark.parametrize("table", ["loops", "lines", "functions", "paths"])
def test_utilisation_and_miss_ratio_are_the_hand_counts(document, table):
    dense, strided = (next(row for row in document[table] if row["name"] == name) for name in ("dense", "one_field"))
    assert (dense["utilisation"], dense["miss_ratio"]) == pytest.approx((1, 1 / 8), abs=0.005)
    assert (strided["utilisation"], strided["miss_ratio"]) == pytest.approx((1 / 8, 1), abs=0.005)
    assert table == "loops" or sum(row["misses"] for row in document[table]) == document["misses"]


def test_a_path_has_its_callers(document):
    (row,) = (row for row in document["paths"] if row["name"] == "look_up")
    assert [caller["name"] for caller in row["callers"][:2]] == ["hash_in_callee", "main"]


def test_the_loop_that_should_be_innermost_is_named(document):
    problems = {row["function"]: row for row in document["problems"]}
    for kernel, inner, outer in (("by_columns", "i", "j"), ("multiply_ijk", "k", "j"), ("three_deep", "i", "k")):
        lines = [line_in(kernel, f"for (int {counter} ") for counter in (inner, outer)]
        assert [problems[kernel]["loop_line"], problems[kernel]["outer_loop_line"]] == lines


def test_the_saving_is_what_the_twin_saves(document):
    misses = {row["name"]: row["misses"] for row in document["functions"]}
    saved = {row["function"]: row["saved_misses"] for row in document["problems"]}
    for faulty, twin in (("by_columns", "by_rows"), ("gather", "gather_in_order")):
        assert saved[faulty] == pytest.approx(misses[faulty] - misses[twin], rel=0.05)
    # Seven in eight of the 2 x 40 x 2,000 accesses across the lines. The twin also fetches the other factor less often.
    assert saved["multiply_ijk"] == pytest.approx(140_000, rel=0.01)
    assert saved["multiply_ijk"] < misses["multiply_ijk"] - misses["multiply_ikj"]


@pytest.mark.full
def test_the_text_has_the_source_and_says_what_is_simulated_and_inferred(everything):
    result = run("pyprof", "cache", everything, "--min", "0", "-n", "0")
    assert result.stdout.startswith("Simulated") and "no prefetcher" in result.stdout
    line = line_in("by_columns", "sum += ")
    assert f"Wrong loop order in by_columns (patterns.c:{line}), inferred" in result.stdout
    assert f"> {line}      {SOURCE[line - 1].strip()}" in result.stdout
    assert "--cache-sizes" in result.stderr


@pytest.mark.full
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-O3 -mavx2", "-Os"])
@pytest.mark.parametrize(
    ("compiler", "source", "expected"),
    [("gcc", "patterns.c", IN_C), ("clang", "patterns.c", IN_C), ("gfortran", "patterns.f90", IN_FORTRAN)],
)
def test_the_verdicts_hold_for_each_compiler(tmp_path, compiler, source, expected, level):
    if "avx2" in level and "avx2" not in open("/proc/cpuinfo").read():  # noqa: SIM115
        pytest.skip("needs AVX2")
    measurement = simulate(tmp_path, source, compiler=compiler, flags=level.split())
    assert verdicts(pyprof_json("cache", measurement, "--table", "problems", "--min", "0")) == sorted(expected.items())


@pytest.mark.full
def test_containers_count_for_the_line_that_uses_them(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    measurement = simulate(tmp_path, "containers.cpp", compiler="g++", flags=("-O2", "-fopenmp"))
    problems = [row for row in pyprof_json("cache", measurement, "--min", "0")["problems"] if row["function"] != "main"]
    assert sorted((row["function"].split()[0], row["kind"]) for row in problems) == [
        ("by_columns", "loop_order"),
        ("in_parallel", "loop_order"),
        ("in_table", "random_access"),
        ("in_tree", "random_access"),
    ]
    assert all(row["file"].endswith("containers.cpp") for row in problems)


@pytest.mark.full
def test_problems_are_findings_in_the_summary_too(by_columns):
    (finding,) = pyprof_json("findings", by_columns)
    (problem,) = pyprof_json("cache", by_columns)["problems"]
    assert pyprof_json("summary", by_columns)["findings"] == [finding]
    assert (finding["kind"], finding["gain"], finding["gain_share"]) == ("loop_order", None, problem["gain_share"])
    assert finding["command"] == f"pyprof cache {by_columns}"
    summary = run("pyprof", by_columns).stdout
    assert f"1. {problem['title']}" in summary and "of the simulated cost" in summary


@pytest.mark.full
def test_a_dense_sweep_has_no_finding(tmp_path):
    measurement = simulate(tmp_path, "patterns.c", *["dense", "by_rows"] * 20)
    assert pyprof_json("findings", measurement) == []
    assert "No problem was found that could save 1% " in run("pyprof", "cache", measurement).stdout


@pytest.mark.full
def test_csv_has_the_rows_of_json(everything, document):
    for table in ("problems", "loops", "paths"):
        result = run("pyprof", "cache", everything, "--csv", "--min", "0", *["--table", table] * (table != "problems"))
        rows = list(csv.DictReader(result.stdout.splitlines()))
        assert [row["accesses"] for row in rows] == [str(row["accesses"]) for row in document[table]]
        assert list(rows[0]) == list(document[table][0]) and "simulated" in result.stderr


@pytest.mark.full
def test_the_database_stands_alone_and_a_lost_binary_only_loses_the_pattern(tmp_path):
    measurement = simulate(tmp_path, "patterns.c", *["by_columns"] * 20)
    before = pyprof_json("cache", measurement)
    copy = shutil.move(measurement / "database", tmp_path / "copy")
    (tmp_path / "program").unlink()
    assert pyprof_json("cache", copy) == before
    (problem,) = pyprof_json("cache", measurement)["problems"]
    assert (problem["kind"], problem["pattern"], problem["inferred"]) == ("poor_cache_use", "other", False)


@pytest.mark.full
def test_a_curve_bends_at_the_arrays_size_and_only_one_nearly_fits(tmp_path):
    measurement, first = simulate_sweeps(tmp_path)
    document = pyprof_json("cache", measurement)
    for name, array in (("fitting", first / 2), ("just_beyond", first * 1.5), ("far_beyond", first * 6)):
        loop = next(row for row in document["loops"] if row["name"] == name)
        curve = [row for row in document["curve"] if (row["name"], row["line"]) == (name, loop["line"])][:5]
        expected = [1 / 8 if row["size"] < array else 0 for row in curve]
        assert len(curve) == 5 and [row["miss_ratio"] for row in curve] == pytest.approx(expected, abs=0.01)
    assert verdicts(document["problems"]) == [("just_beyond", ("working_set", None))]
    assert [row["kind"] for row in pyprof_json("findings", measurement)] == ["working_set"]
    assert "Miss ratio over cache size" in run("pyprof", "cache", measurement).stdout


@pytest.mark.full
def test_what_is_missing_is_explained(tmp_path, everything):
    run("pyrun", "-o", tmp_path / "m", build(tmp_path / "program", "patterns/sweeps.c"), 8, 8, 8)
    assert "run it with `pyrun -e CACHE`" in error_line("pyprof", "cache", tmp_path / "m")
    assert "--cache-sizes" in error_line("pyprof", "cache", everything, "--table", "curve")
