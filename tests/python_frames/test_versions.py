"""Planted times and wrapped calls, on each version of Python."""

import os
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from python_frames.interpreters import SCRIPTS, SUPPORTED, by_line, each_version, line_of, listed, pythons, pythons_of
from support.commands import folded, pyprof_json, run
from support.machines import OTHER_ARCHITECTURE, emulated_machine
from support.profiles import between, seconds_under, share_under
from support.tools import ROOT, build, missing

UNIT = 0.06
# A stretch of work can be out by a tick of the kernel's clock at each end, and by more on a busy machine.
SLACK = 0.035
INTERPRETERS_OWN = re.compile(r"_?PyEval|_?PyObject_|Py_RunMain|(lib)?python3\.\d+.*\+0x")
PLANTED = {
    ("<module>", "main", "Größe.method", "Größe.method.<locals>.nested", "work"): 1,
    ("<module>", "main", "two_lines", "work"): 4,
    ("<module>", "main", "in_c", "c_work"): 2,
    ("main", "through_c", "c_calls_back", "called_back", "work"): 1,
    ("main", "through_c", "c_calls_back", "called_back", "c_work"): 1,
    ("main", "generator", "work"): 1,
    ("main", "outer", "inner", "work"): 1,
    ("main", "recursive", "work"): 1,
    ("Thread._bootstrap", "Thread.run", "in_thread", "work"): 1,
    ("main", "on_alarm", "work"): 1,
}


def check_split(paths):
    assert {frames: seconds_under(paths, *frames) for frames in PLANTED} == pytest.approx(
        {frames: units * UNIT for frames, units in PLANTED.items()}, abs=SLACK
    )
    assert between(paths, "<module>", "two_lines") == {("<module>", "main", "two_lines")}
    assert between(paths, "recursive", "work") == {("recursive", "work")}
    assert not {name for path in paths for name in path[1:] if INTERPRETERS_OWN.match(name)}
    assert share_under(paths, "<partial>") < 0.02


@each_version
def test_planted_split(tmp_path, native_library, version):
    for number, python in enumerate(pythons_of(version)):
        output = tmp_path / str(number)
        assert run("pyrun", "-o", output, python.path, "-S", "./split.py", native_library, cwd=SCRIPTS).stdout == (
            "handled\n"
        )
        check_split(folded(output))
        lines = by_line(output, "split.py")
        assert lines[line_of("split.py", "# light")] == pytest.approx(UNIT, abs=SLACK)
        assert lines[line_of("split.py", "# heavy")] == pytest.approx(3 * UNIT, abs=SLACK)


@pytest.mark.full
def test_planted_split_on_the_other_architecture(tmp_path, tmp_path_factory):
    paths = listed(foreign=True) or missing(f"Python for {OTHER_ARCHITECTURE}, under a prefix in HPCSCOPE_PYTHONS")
    machine = emulated_machine(tmp_path_factory)
    library = machine.build(tmp_path / "native.so", "python/native.c", flags=["-shared", "-fPIC"])
    variables = os.environ | {"QEMU_LD_PREFIX": f"/usr/{OTHER_ARCHITECTURE}-linux-gnu"}
    for number, python in enumerate(paths):
        machine.measure(tmp_path / str(number), python, "-S", SCRIPTS / "split.py", library, env=variables)
        check_split(folded(tmp_path / str(number)))


@each_version
def test_layouts_match_the_headers(tmp_path, version):
    folders = [Path(python.config["INCLUDEPY"]) for python in pythons_of(version)]
    for folder in [folder for folder in folders if (folder / "Python.h").exists()] or missing("python3-dev"):
        program = build(tmp_path / "layout", "python/layout.c", flags=["-w", f"-I{folder}", f"-I{ROOT}/shim"])
        assert subprocess.check_output([program], text=True) == "checked\n"


@pytest.mark.parametrize(
    "version", [pytest.param(v, marks=[] if v == "3.11" else [pytest.mark.full]) for v in SUPPORTED]
)
def test_waits_go_to_their_lines_and_never_to_freed_code(tmp_path, version):
    run("pyrun", "-e", "REALTIME", "-o", tmp_path / "m", pythons_of(version)[-1].path, "-S", SCRIPTS / "calls.py")
    rows = pyprof_json("top", "--by", "line", tmp_path / "m")
    lines = {row["line"]: row["inclusive"] for row in rows if row["name"] == "waits"}
    assert lines[line_of("calls.py", "# short")] > 0.9 * 3 * 0.02
    assert lines[line_of("calls.py", "# long")] > 0.9 * 3 * 0.06
    made = {row["name"] for row in rows if row["file"] == "<made>" and row["inclusive"] > 0.004}
    assert made >= {f"made_{number}" for number in range(100, 130)}


def test_other_interpreters_get_native_frames_and_one_note(tmp_path):
    others = [python for python in pythons() if python.version not in SUPPORTED]
    for number, python in enumerate(others or missing("Python 3.15, under a prefix in HPCSCOPE_PYTHONS")):
        script = "import time\ndef work():\n while time.process_time() < 0.2: pass\nwork(); print('done')"
        output = tmp_path / str(number)
        assert run("pyrun", "-o", output, python.path, "-S", "-c", script).stdout == "done\n"
        warnings = pyprof_json("summary", output)["warnings"]
        assert sum("only native frames are shown" in warning for warning in warnings) == 1, python.version
        paths = folded(output)
        assert seconds_under(paths, "work") == 0 < seconds_under(paths, "__libc_start_main")


def wrong_calls(path):
    """The calls in a path that stress.py never makes."""
    for caller, callee in pairwise(("", *path)):
        if chained := re.fullmatch(r"(plain|mapped|yielding|raising|awaiting)_([12])", callee):
            expected = f"{chained[1]}_{int(chained[2]) - 1}"
        elif re.fullmatch(r"made_\d+", callee):
            expected = callee.replace("made", "maker")
        elif re.fullmatch(r"maker_\d+", callee):
            expected = "fleeting"
        else:
            continue
        if caller != expected:
            yield caller, callee


@pytest.mark.full
@each_version
@pytest.mark.parametrize("events", ["CPUTIME@f10000", "REALTIME@f10000 IO MEMLEAK"])
def test_stress(tmp_path, version, events):
    options = [word for event in events.split() for word in ("-e", event)]
    for number, python in enumerate(pythons_of(version)):
        output = tmp_path / str(number)
        assert run("pyrun", *options, "-o", output, python.path, SCRIPTS / "stress.py", 5).stdout == "done\n"
        paths = folded(output, "--metric", "CPUTIME" if "CPUTIME" in events else "REALTIME:ON_CPU")
        assert seconds_under(paths, "churn") > 0.5 * seconds_under(paths)
        assert share_under(paths, "<unknown Python frames>") < 0.005
        assert share_under(paths, "start_thread", "<python runtime>") < 0.005
        wrong = {path: value for path, value in paths.items() if any(wrong_calls(path))}
        assert not [path for path in wrong if any(callee.startswith("made_") for _, callee in wrong_calls(path))]
        # A frame that is being pushed may still have the code, or the caller, of the one before it.
        assert seconds_under(wrong) < 0.001 * seconds_under(paths), wrong
