"""A signal handler may fork at any instruction of a wrapper, and the child goes on from there."""

import platform

import pytest

from support.commands import pyprof_json, run
from support.machines import OPTIMISED
from support.tools import build


@pytest.mark.skipif(platform.machine() != "x86_64", reason="steps with x86-64's trap flag")
@pytest.mark.parametrize("stride", [29, pytest.param(1, marks=pytest.mark.full)])
def test_children_finish_the_call_and_are_measured(stride, tmp_path):
    program = build(tmp_path / "steps", "heap/steps.c", flags=[*OPTIMISED, "-D_GNU_SOURCE", "-Wl,-z,now"])
    children = int(run("pyrun", "-t", "-e", "IO", "-e", "MEMLEAK", "-o", tmp_path / "m", program, stride).stdout)
    assert children > 1000 / stride
    summary = pyprof_json("summary", tmp_path / "m")
    assert (summary["processes"], summary["complete"]) == (children + 1, True)
    assert not [warning for warning in summary["warnings"] if "damaged" in warning]
    blocks, writes = (pyprof_json(verb, tmp_path / "m", "--table", "sites") for verb in ("memory", "io"))
    assert [row["leaked"] for row in blocks if row["name"] == "in_child"] == [7 * children]
    assert [row["written"] for row in writes if row["caller"] == "in_child"] == [3 * children]
