"""A Python program's own functions answer for the libraries that they call."""

import sys

from harm.corpus import pyprof
from hpcscope.analysis.report.costs import Place
from hpcscope.analysis.report.paths import is_own
from support.commands import run
from support.tools import PROGRAMS
from window.checks import report


def test_the_programs_own_functions_are_named(tmp_path):
    source = tmp_path / "m"
    run("pyrun", "-t", "-e", "IO", "-o", source, sys.executable, PROGRAMS / "window/library_user.py")
    part = source, "--region", "work"
    assert "SequenceMatcher.ratio" in [row["name"] for row in report("top", *part)]
    rated = [row["name"] for row in report("path", *part)["regions"]]
    assert "Texts.compare" in rated
    assert not [name for name in rated if "SequenceMatcher" in name]
    assert {row["caller"] for row in report("io", *part)["sites"] if row["written"]} == {"dribble"}
    assert "Texts.compare" in pyprof("callers", *part, "compare")
    assert "_find_calls" not in {row["caller"] for row in report("io", source)["sites"]}


def test_short_paths_keep_the_programs_own_frames():
    files = "/home/me/train.py", "/usr/lib/python3.12/threading.py", "/home/me/src/hpcscope/regions.py"
    assert [is_own(Place("f", file, 1, None)) for file in files] == [True, False, False]
