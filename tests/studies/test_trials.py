"""Trials: their numbers, the list, and numbers as sources."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hpcscope
from hpcscope.analysis.arguments import parse_arguments
from hpcscope.analysis.report.screen import Screen
from hpcscope.analysis.report.trials import trials_report
from hpcscope.analysis.verbs import run_verb
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.trials.history import read_history
from hpcscope.runtime.trials.project import register_of
from hpcscope.runtime.trials.revision import head_commit
from launchers.jobs import PYRUN, job, side_by_side
from support.commands import error_line, run
from support.tools import ROOT

SAMPLE = Path(__file__).parent / "trials-v1"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def listed(capsys):
    def rows(*keys):
        run_verb(parse_arguments(["list", "--json"]))
        return [tuple(row[key] for key in keys) for row in json.loads(capsys.readouterr().out)]

    return rows


def measure(*outputs):
    for output in outputs:
        run("pyrun", "-o", output, "true")


def places():
    return {trial.number: str(trial.path) for trial in read_history().trials}


def git(*words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_the_list_tells_how_each_run_went(listed, capsys):
    run("pyrun", "--note", "=first\ntry", "sleep", "0.2")
    run("pyrun", "-o", "../outside", "sh", "-c", "sh -c 'exit 9'; exit 3", status=3)
    run("pyrun", "sh", "-c", "kill -9 $$", status=-signal.SIGKILL)
    with subprocess.Popen([PYRUN, "-q", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdin.write(b"\n")
        running.stdin.flush()
        running.stdout.readline()
        assert listed("number", "command", "outcome", "exit_status", "note") == [
            (1, "sleep 0.2", "exited", 0, "=first\ntry"),
            (2, "sh -c 'sh -c '\"'\"'exit 9'\"'\"'; exit 3'", "exited", 3, None),
            (3, "sh -c 'kill -9 $$'", "killed", None, None),
            (4, "cat", "running", None, None),
        ]
    elapsed, size, path = listed("elapsed", "size", "path")[0]
    assert 0.2 <= elapsed < 60
    assert size == sum(file.stat().st_size for file in Path(path, "processes").iterdir())
    assert not list(Path().glob("*/database"))

    run_verb(parse_arguments(["list", "--csv"]))
    assert next(csv.DictReader(io.StringIO(capsys.readouterr().out)))["note"] == "'=first\\ntry"
    run_verb(parse_arguments(["list", "-n", "3"]))
    titles, second, third, _, remark = capsys.readouterr().out.splitlines()
    assert titles.split() == ["Trial", "Started", "Time", "Size", "Outcome", "Command"]
    assert ("exit 3" in second, "killed" in third, remark) == (True, True, "1 earlier; -n 0 shows all")


def test_a_narrow_terminal_gives_the_command_its_own_line(capsys):
    run("pyrun", "true", "--cells=1000", "--steps=20")
    for width, starts in ((120, ["Trial", "1"]), (60, ["Trial", "1", "true"])):
        screen = Screen()
        screen.width = width
        lines = ["".join(span.text for span in line) for line in trials_report(0).text(screen)]
        assert [line.split()[0] for line in lines] == starts
        assert lines[-1].endswith("true --cells=1000 --steps=20")
        assert max(map(len, lines)) <= width


def test_the_program_finds_nothing_new_in_its_folder():
    assert run("pyrun", "-o", "../m", "ls", "-A").stdout == ""
    assert list(places()) == [1]


def test_numbers_outlast_their_runs():
    measure("a", "b", "c")
    os.renames("a", "kept/baseline")
    shutil.copytree("b", "a copy")
    shutil.rmtree("c")
    measure("c")
    assert places() == {1: "kept/baseline", 2: "b", 4: "c"}
    with pytest.raises(HpcscopeError, match="trial 3 is no longer in c"):
        parse_arguments(["3"])
    with pytest.raises(HpcscopeError, match="5 does not exist, as a path or as a trial"):
        parse_arguments(["5"])


def test_a_program_that_does_not_start_is_no_trial():
    Path("broken").write_bytes(b"\0")
    Path("broken").chmod(0o755)
    error_line("pyrun", "-o", "m", "./broken", status=126)
    assert read_history()[1:] == ([], {})


def test_a_moved_project_keeps_its_numbers(project, tmp_path):
    measure("runs/a", "../outside", "b")
    shutil.rmtree("b")
    project.rename(tmp_path / "moved")
    assert places() == {1: "runs/a", 2: str(tmp_path / "outside")}
    measure("c")
    assert list(places()) == [1, 2, 4]


def test_a_project_on_another_machine_keeps_its_numbers(tmp_path, monkeypatch):
    measure("a", "b")
    shutil.rmtree("a")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another"))
    assert places() == {2: "b"}
    measure("c")
    assert places() == {2: "b", 3: "c"}


def test_a_project_reaches_as_far_as_its_file(project, monkeypatch):
    Path("hpcscope.toml").write_text("not read without -m")
    Path("build").mkdir()
    measure("a")
    run("pyrun", "-o", "b", "true", cwd="build")
    assert places() == {1: "a", 2: "build/b"}
    monkeypatch.chdir(project.parent)
    assert places() == {}


def test_a_register_that_cannot_be_written_stops_nothing(monkeypatch):
    measure("a")
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", os.devnull)  # unlike a mode, this stops root too
        assert run("pyrun", "-o", "b", "true").stderr == ""
    assert places() == {1: "a", None: "b"}
    assert parse_arguments([]).source == Path("b")


def test_launches_at_once_get_distinct_numbers_and_ranks_share_one(listed):
    assert side_by_side([PYRUN, "true"], [{}] * 6)[0] == [0] * 6
    step = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "3"}
    ranks = [step | {"SLURM_PROCID": str(rank)} for rank in range(3)]
    side_by_side([PYRUN, "sh", "-c", "exit $((SLURM_PROCID == 1 ? 5 : 0))"], ranks)
    assert listed("number", "exit_status") == [*((number, 0) for number in range(1, 7)), (7, 5)]


def test_words_become_sources(capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_arguments(["top"])
    assert "has no trials" in capsys.readouterr().err
    measure("a", "b", "c")
    for decoy in ("mpi", "solve"):
        os.mkdir(decoy)
    Path("heat.c").touch()
    for words, expected in {
        "": ("summary", "c", None),
        "2": ("summary", "b", None),
        "mpi": ("mpi", "c", None),
        "callers solve": ("callers", "c", "solve"),
        "callers 1": ("callers", "a", None),
        "callers 1 solve": ("callers", "a", "solve"),
        "callers solve 1": ("callers", "a", "solve"),
        "callers b": ("callers", "b", None),
        "source heat.c": ("source", "c", "heat.c"),
    }.items():
        options = parse_arguments(words.split())
        assert (options.verb, str(options.source), options.operand) == expected
    for words, expected in {"diff": "bc", "diff 1": "ac", "diff c 1": "ca", "scaling 1 b 3": "abc"}.items():
        assert parse_arguments(words.split()).sources == list(map(Path, expected))
    assert parse_arguments(["1"]).trials_taken == ["using trial 1, a (true)"]
    with pytest.raises(SystemExit, match="2"):
        parse_arguments(["diff", "3"])

    os.rename("a", "2")
    assert (parse_arguments(["2"]).source, parse_arguments(["2"]).trials_taken) == (Path("2"), [])
    assert parse_arguments(["diff"]).run_names == ["b", "3"]


@pytest.mark.full
def test_every_command_takes_a_number_or_nothing(capsys):
    assert "has no trials" in error_line("pyviewer", status=2)
    assert "has no trials" in run("pystruct", status=2).stderr
    run("pyrun", "-o", "a", "true")
    run("pyrun", "-o", "b", "echo")
    for words, taken in (([], "trial 2, b (echo)"), (["1"], "trial 1, a (true)")):
        for command, *options in (["pyprof"], ["pystruct"], ["pyviewer", "--html", "page.html", "--force"]):
            assert run(command, *words, *options).stderr.splitlines()[0] == f"{command}: using {taken}"
    assert [hpcscope.open(*source).command for source in ([], [1], ["1"])] == [["echo"], ["true"], ["true"]]
    assert capsys.readouterr().err.splitlines()[0] == "hpcscope: using trial 2, b (echo)"


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("mpiexec.mpich"), reason="needs MPICH")
def test_a_launcher_before_or_after_pyrun_makes_one_trial(listed):
    job("mpiexec.mpich", "-n", "3", PYRUN, "true")
    job(PYRUN, "mpiexec.mpich", "-n", "3", "sh", "-c", "exit 4", succeeds=False)
    job(PYRUN, "sh", "-c", "sleep 0.1; exec mpiexec.mpich -n 2 sh -c 'exit 6'", succeeds=False)
    assert listed("number", "outcome", "exit_status") == [(1, "exited", 0), (2, "exited", 4), (3, "exited", 6)]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_revision_is_gits(project, listed):
    git("init")
    assert head_commit(str(project)) is None
    Path("heat.c").write_text("1")
    git("add", ".")
    git("commit", "-m", "first")
    first = git("rev-parse", "HEAD")
    run("pyrun", "--note", "clean", "true")
    Path("heat.c").write_text("22")
    run("pyrun", "--note", "edited", "true")
    run("pyrun", "true")
    assert listed("revision", "modified") == [(first, False), (first, True), (first, None)]

    git("worktree", "add", "../linked")
    git("commit", "-am", "second")
    git("pack-refs", "--all")
    assert head_commit(str(project / "below")) == git("rev-parse", "HEAD") != first
    assert head_commit(str(project.parent / "linked")) == first
    git("checkout", "--detach", first)
    assert head_commit(str(project)) == first


@pytest.fixture
def register(project):
    shutil.copytree(SAMPLE / "project", project, dirs_exist_ok=True)
    return shutil.copytree(SAMPLE / "register", Path(register_of(str(project))))


def test_version_1_is_read(register, listed):
    assert listed("number", "command", "setup", "note", "modified", "outcome") == [
        (2, "./heat 2000", "io", "tiles of 64", True, "unknown")
    ]
    assert read_history().lost == {1: Path("first")}
    (register / "1").write_text('{"version": 2}')
    with pytest.raises(HpcscopeError, match="format version 2"):
        read_history()


def test_damage_loses_only_what_it_hit(register):
    (register / "1").write_text("")
    (register / "next").write_bytes(b"\xff")
    shutil.copytree(ROOT / "tests/runtime/measurement-v1", "older")
    Path("damaged").mkdir()
    Path("damaged/measurement.json").write_text("[")
    measure("new")
    assert places() == {None: "older", 2: "tiled", 3: "new"}


def test_a_plain_run_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", PYRUN, "true"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "hpcscope.runtime.trials.register" in imported
    assert not {"tomllib", "subprocess", "json", "numpy"} & imported
