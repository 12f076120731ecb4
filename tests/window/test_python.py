"""A Python program's own functions answer for the libraries that they call."""

import sys

from harm.corpus import pyprof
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
