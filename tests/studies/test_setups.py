"""Set-ups in hpcscope.toml."""

import json
import os
import re
from pathlib import Path

import pytest

from hpcscope.runtime.cli import HELP
from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.options import OPTIONS, parse_options
from hpcscope.runtime.setups import Setups, request_with_setup
from hpcscope.runtime.trials.history import read_history
from support.commands import error_line, run

FILE = Path("hpcscope.toml")
TRACED = '[setup.traced]\nevent = ["IO", "CPUTIME@f100"]\ntrace = true\nranks = [0, "4-7"]\nnote = "größer"\n'
NOBODY = 65534


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def request(words):
    return request_with_setup(parse_options(words.split())[0])


def test_a_set_up_is_found_from_below_with_its_paths():
    FILE.write_text('[setup.calls]\nevent = "CALLS"\nfilter = "rules"\noutput = "runs/m"\ndelay = 0.00001\n')
    Path("rules").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE tiny SCOREP_REGION_NAMES_END")
    Path("build").mkdir()
    assert run("pyrun", "-m", "calls", "--note", "why", "true", cwd="build").stderr == "pyrun: this is trial 1\n"
    assert "tiny" in Path("runs/m/filter/rules.txt").read_text()
    assert json.loads(Path("runs/m/measurement.json").read_text())["delay"] == 0.00001
    (trial,) = read_history().trials
    assert (trial.label.setup, trial.label.note) == ("calls", "why")


def test_the_command_line_wins():
    FILE.write_text(TRACED)
    plain = request("-m traced")
    assert (plain.trace, plain.ranks, plain.note) == (True, [[0, 0], [4, 7]], "größer")
    changed = request("-e CPUTIME@f50 -e MEMLEAK -f 1/2 --note new -m traced")
    assert {event.name for event in changed.events} == {"IO", "CPUTIME", "MEMLEAK"}
    assert [event.period for event in changed.events if event.name == "CPUTIME"] == [20_000]
    assert (changed.ranks, changed.fraction, changed.note) == (None, [1, 2], "new")
    with pytest.raises(LaunchError, match=r"^bad time in --delay"):
        request("-m traced --delay soon")


def test_a_path_may_have_variables(monkeypatch):
    FILE.write_text('[setup.a]\nscratch = "$NODE_DISK/x"\ntrace = false')
    monkeypatch.setenv("NODE_DISK", "/local")
    assert (request("-m a").scratch, request("-m a").trace) == ("/local/x", False)


def test_cache_sizes_are_a_list_or_a_switch():
    FILE.write_text('[setup.a]\ncache-sizes = ["16K", "1M"]\n[setup.b]\ncache-sizes = true')
    for name, typed in (("a", "--cache-sizes 16K,1M"), ("b", "--cache-sizes")):
        assert Setups(FILE.name).options(name) == parse_options(typed.split())[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(encoding, line_end):
    FILE.write_bytes(f"\ufeff{TRACED}".replace("\n", line_end).encode(encoding))
    assert request("-m traced").note == "größer"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[setup.fast]\nevents = "IO"', "unknown key setup.fast.events; did you mean event?"),
        ("[setup.fast]\nmax_size = 1", "did you mean max-size?"),
        ("[setup.fast]\nt = true", "did you mean trace?"),
        ('[setup.fast]\ncollect = "x"', "unknown key setup.fast.collect"),
        ('[setup.fast]\ntrace = "no"', "setup.fast.trace: this is a switch"),
        ("[setup.fast]\ndelay = true", "setup.fast.delay: this takes a text or a number"),
        ("[setup.fast]\ndelay = 1e999999999", "setup.fast.delay: this takes a text or a number"),
        ('[setup.fast]\nevent = "IO"\ndelay = "soon"', "setup.fast.delay: bad time"),
        ('[setup.fast]\ntrace = true\nevent = ["CPUTIM"]', "setup.fast.event: .*did you mean CPUTIME?"),
        ('[setup.fast]\nevent = "CALLS"\nfilter = "none"', "setup.fast.filter: cannot read the filter"),
        ('[setup.fast]\nscratch = "$NOT_SET_ANYWHERE"', "setup.fast.scratch: .* not set"),
        ('[setup.fast]\noutput = "a\\u0000"', "setup.fast.output"),
        ("[setup.fats]", "no set-up fast; did you mean fats?"),
        ("[setups.fast]", r"unknown key setups; did you mean \[setup.fast\]"),
        ("[fast]\ntrace = true", r"did you mean \[setup.fast\]"),
        ("[setup]\ntrace = true", "setup.trace is not a set-up"),
        ("[setup.fast]\nevent = IO", "not valid TOML: .*line 2"),
        ("[setup.fast]\ntrace =\xa0true", "line 2.*no-break spaces"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * 300_000, "larger than 256 KB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, message):
    FILE.write_text(text)
    with pytest.raises(LaunchError, match=f"^{re.escape(str(FILE.absolute()))}.*{message}"):
        request("-m fast")


def test_a_mistake_stops_only_its_own_set_up_and_before_the_program():
    FILE.write_text(TRACED + "[setup.bad]\ntrce = true")
    assert "did you mean trace?" in error_line("pyrun", "-m", "bad", "touch", "ran", status=125)
    assert os.listdir() == [FILE.name]
    assert request("-m traced").trace
    assert Setups(FILE.name).mistakes() == ["hpcscope.toml: unknown key setup.bad.trce; did you mean trace?"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_file_is_passed_over(tmp_path, monkeypatch):
    FILE.write_text(TRACED)
    os.chown(FILE, NOBODY, NOBODY)
    Path("mine").mkdir()
    monkeypatch.chdir("mine")
    assert read_history().project == tmp_path / "mine"
    with pytest.raises(LaunchError, match="another user's"):
        request("-m traced")
    FILE.symlink_to(tmp_path / FILE)
    assert request("-m traced").trace


def test_the_help_names_every_key():
    assert set(re.findall(r"--([a-z][a-z-]+)", HELP)) == set(OPTIONS)
