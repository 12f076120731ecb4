"""Ordinary programs that profilers tend to break. Each must print and end under pyrun as it does alone."""

import os
import platform
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import BIN, folded, pyprof_json
from support.profiles import seconds_under
from support.tools import build

CASES = sorted(path for path in (Path(__file__).parent / "cases").iterdir() if path.suffix != ".h")
COMPILERS = {".c": "gcc", ".cpp": "g++"}
FLAGS = ["-O2", "-g", "-Wall", "-pthread", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"]

# Their work comes in pieces shorter than the kernel's tick, or is not in a function that a binary has.
WITHOUT_VISIBLE_WORK = {"exec_chain", "short_threads", "shell_script"}
KILLED = {"die_abort", "die_segv", "shell_script"}  # the script's `yes` dies of SIGPIPE


def build_case(source, folder):
    if source.suffix not in COMPILERS:
        return source
    for number in (1, 2) if "CASE_LIB" in source.read_text() else ():
        flags = [*FLAGS, "-shared", "-fPIC", f"-DCASE_LIB={number}"]
        build(folder / f"libcase{number}.so", source, compiler=COMPILERS[source.suffix], flags=flags)
    return build(folder / source.stem, source, compiler=COMPILERS[source.suffix], flags=FLAGS)


def outcome(command, folder):
    """The exit status and all output, from a directory and process group of its own."""
    folder.mkdir()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **streams) as process:
        try:
            output, errors = process.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return process.returncode, output, errors


@pytest.mark.parametrize("source", CASES, ids=lambda path: path.stem)
def test_case_is_unharmed_and_measured(source, tmp_path):
    if "x86-64" in source.read_text() and platform.machine() != "x86_64":
        pytest.skip("written for x86-64")
    program = build_case(source, tmp_path)
    alone = outcome([program], tmp_path / "alone")
    assert alone[1].endswith(b"done\n")
    assert outcome([BIN / "pyrun", "-t", "-o", tmp_path / "m", program], tmp_path / "measured") == alone

    summary = pyprof_json("summary", tmp_path / "m")
    assert summary["complete"] == (source.stem not in KILLED)
    assert summary["dropped"] == 0
    assert summary["partial_unwinds"] <= 2 + summary["samples"] // 50
    if source.stem not in WITHOUT_VISIBLE_WORK:
        paths = folded(tmp_path / "m")
        assert seconds_under(paths, "case_work") > 0.4 * (seconds_under(paths) - seconds_under(paths, "<unsampled>"))
