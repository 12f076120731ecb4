"""Code is matched across real rebuilds. Each piece of edited.cpp allocates its own number of bytes."""

import shutil

import pytest

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.diagnosis.matching import match_functions, match_loops, match_paths
from studies.comparing import diff, diff_text
from support.commands import run
from support.tools import PROGRAMS, build

BYTES = ("--metric", "MEM:ALLOC")
FLAGS = ("-O2", "-fopenmp", "-fno-optimize-sibling-calls")
LASTING = {100, 200, 300, 400, 500, 800, 900, 1000, 1100, 1200}
NEW = {1900, 23000, 31000, 37000}


def measure(folder, version, *flags, compiler="g++", source_name="edited.cpp"):
    """Each version has a folder and a binary's name of its own."""
    folder.mkdir()
    other = "// later" if version == "earlier" else "// earlier"
    lines = (PROGRAMS / "studies/edited.cpp").read_text().splitlines(keepends=True)
    (folder / source_name).write_text("".join(line for line in lines if not line.rstrip().endswith(other)))
    sources = folder / source_name, shutil.copy(PROGRAMS / "studies/edited_other.cpp", folder)
    program = build(folder / f"app-{version}", *sources, compiler=compiler, flags=[*FLAGS, *flags])
    run("pyrun", "-e", "MEMLEAK", "-o", folder / "m", program)
    return folder / "m"


def both(folder, *flags, **options):
    return [measure(folder / version, version, *flags, **options) for version in ("earlier", "later")]


def sizes(rows, presence):
    return {(row["before"], row["after"]) for row in rows if row["presence"] == presence}


def assert_functions_match(rows):
    assert sizes(rows, "both") >= {(size, size) for size in LASTING} | {(1300, 30300)}
    assert sizes(rows, "new") == {(0, size) for size in NEW}
    assert sizes(rows, "gone") == {(7, 0)}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return both(tmp_path_factory.mktemp("edited"), "-g")


@pytest.mark.parametrize("by", ["function", "path"])
def test_namesakes_clones_lambdas_regions_and_an_inlined_function(runs, by):
    rows = diff(*runs, *BYTES, "--by", by).rows
    assert_functions_match(rows)
    changes = [abs(row["after"] - row["before"]) for row in rows]
    assert changes == sorted(changes, reverse=True)
    assert any(row["name"].endswith("main;elsewhere;helper") for row in rows) == (by == "path")


def test_loops_that_moved_and_gained_a_sibling(runs):
    rows = [row for row in diff(*runs, *BYTES, "--by", "loop").rows if row["function"] == "sweeps"]
    assert [(row["before"], row["after"], row["presence"]) for row in rows] == [
        (0, 29000, "new"),
        (700, 700, "both"),
        (600, 600, "both"),
    ]


def test_the_other_way_round_what_was_new_is_gone(runs):
    rows = diff(*reversed(runs), *BYTES).rows
    assert sizes(rows, "gone") == {(size, 0) for size in NEW}
    assert sizes(rows, "both") >= {(size, size) for size in LASTING}


def test_code_keeps_its_number_over_a_run_that_lacks_it(runs):
    diff(*runs)
    databases = [Database(runs[index] / "database") for index in (0, 1, 0, 1)]
    functions = match_functions(databases)
    for match in (functions, match_loops(databases, functions), match_paths(databases, functions)):
        numbers = [one.tolist() for one in match.numbers]
        assert numbers[:2] == numbers[2:]


@pytest.mark.full
def test_clang(tmp_path):
    rows = diff(*both(tmp_path, "-g", "-fopenmp=libgomp", compiler="clang++"), *BYTES).rows
    assert sizes(rows, "both") >= {(size, size) for size in LASTING - {1000, 1100}}


@pytest.mark.full
def test_a_renamed_source_file_and_another_optimisation_level(tmp_path):
    before = measure(tmp_path / "a", "earlier", "-g", "-O0")
    after = measure(tmp_path / "b", "later", "-g", source_name="renamed.cpp")
    assert_functions_match(diff(before, after, *BYTES).rows)


@pytest.mark.full
def test_sources_that_are_gone(tmp_path):
    runs = both(tmp_path, "-g")
    for source in tmp_path.glob("*/*.cpp"):
        source.unlink()
    assert sizes(diff(*runs, *BYTES).rows, "both") >= {(size, size) for size in (100, 400, 500, 1200)}


@pytest.mark.full
def test_cost_that_moved_through_inlining_without_debug_information_is_no_regression(tmp_path):
    before, after = measure(tmp_path / "a", "earlier", "-g"), measure(tmp_path / "b", "earlier", "-Dnoinline=unused")
    outcome = diff(before, after, *BYTES, "--fail-above", "0")
    assert outcome.status == 0
    assert outcome.by_name["small"]["presence"] == "gone"
    assert {outcome.by_name[name]["verdict"] for name in ("small", "main")} == {"moved"}


@pytest.mark.full
def test_one_build_without_debug_information_joins_the_namesakes_of_both(tmp_path):
    rows = diff(measure(tmp_path / "a", "earlier", "-g"), measure(tmp_path / "b", "earlier"), *BYTES).rows
    assert {row["verdict"] for row in rows} == {"same"}
    assert sizes(rows, "both") >= {(500, 500), (1300, 1300)}


@pytest.mark.full
def test_code_without_names_in_one_run_is_one_row(tmp_path):
    runs = measure(tmp_path / "a", "earlier", "-g"), measure(tmp_path / "b", "earlier", "-s")
    first, *_ = rows = diff(*runs, *BYTES).rows
    assert first["name"] == "all code of app-earlier"
    assert {row["verdict"] for row in rows} == {"same"}
    assert "run pyprof on a run before rebuilding" in diff_text(*runs, *BYTES).prose


@pytest.mark.full
def test_stripped_functions_are_followed_to_their_new_addresses(tmp_path):
    for name, flags, seconds in (("a", [], 0.3), ("b", ["-falign-functions=1024"], 0.6)):
        program = build(tmp_path / f"app-{name}", "studies/paced.c", flags=["-O2", "-s", *flags])
        run("pyrun", "-o", tmp_path / name, program, 1, seconds, 0.5)
    first, *others = diff(tmp_path / "a", tmp_path / "b").rows
    assert first["name"].startswith("app-b+0x")
    assert (first["before"], first["after"]) == pytest.approx((0.3, 0.6), abs=0.08)
    assert not any(row["significant"] for row in others)
