"""The verbs, on a real run."""

import csv
import io
import os
import shlex

import pytest

from support.commands import error_line, folded, pyprof_json, run
from support.tools import build

from .conftest import measure
from .terminal import on_terminal

ROW_KEYS = ["name", "file", "line", "module", "exclusive", "inclusive"]


def by_name(rows):
    return {row["name"]: row for row in rows}


def hot_line(source):
    return next(number for number, line in enumerate(source.read_text().split("\n"), 1) if "the hot line" in line)


def seconds_through(paths, name):
    return pytest.approx(sum(value for path, value in paths.items() if name in path) / 1e6, abs=1e-4)


def test_summary_json_follows_the_contract(shared_run):
    summary = pyprof_json(shared_run.directory)
    assert summary.pop("metrics") == {"CPUTIME": pytest.approx(0.6, rel=0.25)}
    assert summary.pop("samples") > 50
    assert 50 < summary.pop("sampling_rate") < 300
    assert 0 < summary.pop("overhead") < 0.3
    assert [(one["kind"], one["function"]) for one in summary.pop("findings")] == [("scalar_loop", "churn")]
    assert summary == {
        "whole_run": True,
        "processes": 1,
        "ranks": 0,
        "threads": 2,
        "complete": True,
        "partial_unwinds": 0,
        "dropped": 0,
        "warnings": [],
    }


def test_every_suggested_command_works(shared_run):
    lines = run("pyprof", shared_run.directory, "--thread", "0").stdout.splitlines()
    commands = [shlex.split(line[line.index("pyprof ") :]) for line in lines[-3:]]
    assert [command[1] for command in commands] == ["tree", "callers", "source"]
    for command in commands:
        output = run(*command).stdout
        assert "churn" in output or "the hot line" in output
        assert "worker" not in output


def test_top_agrees_with_the_summary_and_the_folded_stacks(shared_run):
    rows = pyprof_json("top", shared_run.directory)
    paths = folded(shared_run.directory)
    assert list(rows[0]) == ROW_KEYS
    assert (rows[0]["name"], rows[0]["file"], rows[0]["module"]) == ("churn", *map(str, shared_run[:2]))
    total = pyprof_json(shared_run.directory)["metrics"]["CPUTIME"]
    assert sum(row["exclusive"] for row in rows) == pytest.approx(total)
    for name in ("main", "heavy", "burn", "ping", "pong", "descend"):
        assert by_name(rows)[name]["inclusive"] == seconds_through(paths, name)


def test_top_by_line_and_by_loop(shared_run):
    hottest = pyprof_json("top", "--by", "line", shared_run.directory)[0]
    assert (hottest["name"], hottest["line"]) == ("churn", hot_line(shared_run.source))
    inner, *others = pyprof_json("top", "--by", "loop", shared_run.directory)
    assert (inner["name"], inner["function"]) == (f"loop at phases.c:{hottest['line']}", "churn")
    assert (inner["line"], inner["vector_bits"]) == (hottest["line"], 0)
    assert inner["exclusive"] == pytest.approx(hottest["exclusive"], rel=0.05)
    outer = next(row for row in others if row["function"] == "burn")
    assert outer["exclusive"] < 0.2 * inner["exclusive"] < inner["inclusive"] <= outer["inclusive"]


@pytest.mark.full
def test_loops_show_in_the_tree_and_the_source_but_not_in_folded_stacks(shared_run):
    line = hot_line(shared_run.source)
    path = [row["name"] for row in pyprof_json("tree", "--hot", shared_run.directory)]
    assert path[-4:] == ["burn", f"loop at phases.c:{line + 5}", "churn", f"loop at phases.c:{line}"]
    total = pyprof_json(shared_run.directory)["metrics"]["CPUTIME"]
    assert sum(row["exclusive"] for row in pyprof_json("tree", shared_run.directory)) == pytest.approx(total)
    listing = run("pyprof", "source", shared_run.directory, "churn").stdout.splitlines()
    assert "the hot line" in listing[1 + next(row for row, text in enumerate(listing) if "loop, scalar" in text)]
    assert not any("loop at" in name for path in folded(shared_run.directory) for name in path)


def test_direct_recursion_is_folded_unless_kept(shared_run, tmp_path):
    def deepest(directory, name):
        return max(path.count(name) for path in folded(directory))

    assert (deepest(shared_run.directory, "descend"), deepest(shared_run.directory, "ping")) == (1, 4)
    assert deepest(measure(tmp_path, "-r").directory, "descend") == 5


def test_tree_and_hot_path(shared_run):
    hot = [row["name"] for row in pyprof_json("tree", "--hot", shared_run.directory)]
    assert [name for name in hot if not name.startswith("loop at")][-4:] == ["main", "heavy", "burn", "churn"]
    tree = pyprof_json("tree", shared_run.directory)
    assert [row["name"] for row in tree[: len(hot)]] == hot
    assert pyprof_json("tree", "--depth", 1, shared_run.directory) == [row for row in tree if row["depth"] <= 1]


def test_callers_split_a_function_among_them(shared_run):
    burn, *rows = pyprof_json("callers", shared_run.directory, "burn")
    direct = [row for row in rows if row["depth"] == 1]
    assert direct[0]["name"] == "heavy"
    assert {row["name"] for row in direct} == {"heavy", "ping", "descend", "worker"}
    assert sum(row["inclusive"] for row in direct) == pytest.approx(burn["inclusive"])
    assert pyprof_json("callers", "burn", shared_run.directory) == [burn, *rows]
    assert [row["name"] for row in pyprof_json("callers", shared_run.directory)[:3]] == ["churn", "burn", "heavy"]


@pytest.mark.parametrize("target", [(), ("phases.c",), ("churn",)])
def test_source_shows_the_hot_line(shared_run, target):
    hottest = max(pyprof_json("source", shared_run.directory, *target), key=lambda row: row["exclusive"])
    assert hottest["line"] == hot_line(shared_run.source)
    assert "the hot line" in hottest["text"]
    (line,) = (
        line
        for line in run("pyprof", "source", shared_run.directory, *target).stdout.split("\n")
        if "the hot line" in line
    )
    assert "%" in line


def test_threads_can_be_selected(shared_run):
    main, worker = (folded(shared_run.directory, "--thread", thread) for thread in (0, 1))
    assert any("worker" in path for path in worker)
    assert not any("worker" in path for path in main)
    assert folded(shared_run.directory, "--thread", "0-1") == folded(shared_run.directory)
    assert pyprof_json("--thread", "1,7", shared_run.directory)["threads"] == 1


@pytest.mark.parametrize("verb", ["top", "tree", "callers", "source"])
@pytest.mark.full
def test_csv_holds_what_json_holds(shared_run, verb):
    rows = list(csv.DictReader(io.StringIO(run("pyprof", "--csv", verb, shared_run.directory).stdout)))
    expected = pyprof_json(verb, shared_run.directory)
    assert rows == [{key: "" if value is None else str(value) for key, value in row.items()} for row in expected]


@pytest.mark.full
def test_limits_apply_to_text_only(shared_run):
    assert len(run("pyprof", "top", "-n", 2, shared_run.directory).stdout.splitlines()) == 4
    assert pyprof_json("top", "-n", 2, shared_run.directory) == pyprof_json("top", shared_run.directory)
    assert pyprof_json("tree", "--min", 90, shared_run.directory) == pyprof_json("tree", shared_run.directory)


def test_export_overwrites_only_when_forced(shared_run, tmp_path):
    export = "pyprof", "export", "--format", "folded", shared_run.directory
    output = tmp_path / "stacks"
    output.write_text("precious")
    assert "--force" in error_line(*export, "-o", output)
    assert output.read_text() == "precious"
    run(*export, "-o", output, "--force")
    assert output.read_text() == run(*export).stdout
    assert os.listdir(tmp_path) == ["stacks"]
    assert "cannot be written" in error_line(*export, "-o", tmp_path / "no" / "stacks")


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        ("tpo M", 2, "did you mean top?"),
        ("M top", 2, "the verb comes first"),
        ("top", 2, "name a measurement directory"),
        ("top M extra", 2, "one argument too many"),
        ("top M --by lines", 2, "did you mean line?"),
        ("top M --jsno", 2, "did you mean --json?"),
        ("top M --json --csv", 2, "exclude each other"),
        ("top M --rank 3-1", 2, "such as 0,4-7"),
        ("top M -j 0", 2, "at least 1"),
        ("tree M --min nan", 2, "percentage"),
        ("export M", 2, "--format folded"),
        ("top M --metric cputiem", 1, "did you mean CPUTIME?"),
        ("top M --thread 9", 1, "threads 0-1"),
        ("top M --rank 0", 1, "no ranks"),
        ("top M -S nothing", 1, "not a structure file"),
        ("callers M haevy", 1, "did you mean heavy?"),
        ("source M phase.c", 1, "did you mean phases.c?"),
        ("summary .", 1, "not a measurement directory"),
        ("summary nowhere", 1, "does not exist"),
    ],
)
def test_mistakes_get_one_line(shared_run, tmp_path, arguments, status, remedy):
    words = [shared_run.directory if word == "M" else word for word in arguments.split()]
    assert remedy in error_line("pyprof", *words, status=status, cwd=tmp_path)


@pytest.mark.full
def test_a_run_without_samples_says_so(tmp_path):
    run("pyrun", "-e", "CPUTIME@10000000", "-o", tmp_path / "m", "true")
    summary = pyprof_json(tmp_path / "m")
    assert (summary["samples"], summary["complete"]) == (0, True)
    assert "no samples" in run("pyprof", tmp_path / "m").stdout
    for verb in ("top", "tree", "callers", "source"):
        assert "no samples" in run("pyprof", verb, tmp_path / "m").stderr


def test_a_program_without_lines_is_told_the_flag(tmp_path):
    program = build(tmp_path / "bare", "analysis/phases.c", flags=("-O2", "-pthread"))
    run("pyrun", "-o", tmp_path / "m", program)
    assert "build it with -g" in run("pyprof", tmp_path / "m").stdout
    assert "-g" in run("pyprof", "source", tmp_path / "m").stderr
    hottest = pyprof_json("top", "--by", "line", tmp_path / "m")[0]
    assert (hottest["name"], hottest["file"], hottest["line"]) == ("burn", None, None)


@pytest.mark.full
def test_long_names_fit_a_terminal_and_stay_whole_in_a_pipe(tmp_path):
    program = build(tmp_path / "templates", "analysis/templates.cpp", compiler="g++")
    run("pyrun", "-o", tmp_path / "m", program)
    for verb in ("summary", "top", "tree", "callers", "source"):
        lines = on_terminal(verb, "m", columns=80, cwd=tmp_path).lines
        assert len(lines) > 2
        assert max(len(line) for line in lines if "pyprof " not in line) <= 80
    piped = run("pyprof", "top", "-n", 0, tmp_path / "m", env={**os.environ, "FORCE_COLOR": "1"}).stdout
    longest = max((row["name"] for row in pyprof_json("top", tmp_path / "m")), key=len)
    assert len(longest) > 80
    assert longest in piped
    assert "\x1b" not in piped


def test_awkward_paths(tmp_path):
    measured = measure(tmp_path / os.fsdecode(b"caf\xc3\xa9 [b] \xff"))
    assert pyprof_json("top", measured.directory)[0]["file"].endswith("café [b] \\xff/phases.c")
    assert "the hot line" in run("pyprof", "source", measured.directory / "database").stdout
    assert "churn" in run("pyprof", measured.directory).stdout
