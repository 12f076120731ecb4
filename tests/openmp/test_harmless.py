"""OpenMP programs behave as they do alone."""

import pytest

from openmp.programs import FLAGS, RUNTIMES, build_openmp, paths_of, runtime_library, ways_to
from support.commands import pyprof_json, run
from support.machines import Machine
from support.tools import build

TOOL_OUTPUT = "the tool saw 6 regions\n"


def as_alone(output, *command):
    alone = Machine().run(*command)
    assert run("pyrun", "-t", "-e", "REALTIME", "-o", output, *command, status=alone.returncode).stdout == alone.stdout
    return alone.stdout


def tells_of_the_loss(measurement):
    return any("apart from their regions" in text for text in pyprof_json("summary", measurement)["warnings"])


def test_all_forms_cancellation_and_fork(regions, tmp_path):
    assert as_alone(tmp_path / "m", regions, "forms", "cancels", "forks") == "32330 26 37\n1\n1\n1\n3\n4\n"
    summary = pyprof_json("summary", tmp_path / "m")
    assert (summary["processes"], summary["dropped"]) == (3, 0)
    assert not [text for text in summary["warnings"] if "damaged" in text]
    assert ways_to(paths_of(tmp_path / "m", "REALTIME"), "opener_work") == {"forks;forks{}"}


def test_exceptions(runtime, tmp_path):
    runtime_library(runtime)
    compiler = {"gcc": "g++", "clang": "clang++"}[RUNTIMES[runtime]]
    assert as_alone(tmp_path / "m", build(tmp_path / "throws", "openmp/throws.cpp", compiler=compiler, flags=FLAGS))


@pytest.fixture(scope="module")
def with_tool(tmp_path_factory):
    output = tmp_path_factory.mktemp("tool") / "regions"
    return build_openmp(output, "openmp/regions.c", "openmp/tool.c", runtime="libomp")


def test_a_tool_in_the_program_keeps_working(with_tool, tmp_path):
    assert run("pyrun", "-o", tmp_path / "m", with_tool, "callers").stdout == TOOL_OUTPUT
    assert tells_of_the_loss(tmp_path / "m")


@pytest.mark.full
def test_a_tool_that_declines_leaves_ompt_to_us(with_tool, tmp_path, monkeypatch):
    monkeypatch.setenv("DECLINE", "1")
    assert run("pyrun", "-o", tmp_path / "m", with_tool, "callers").stdout == ""
    assert len(paths_of(tmp_path / "m", "OMP:TIME")) == 2


@pytest.mark.parametrize("runtime", ["libomp"], indirect=True)
@pytest.mark.parametrize("variable", ["OMP_TOOL_LIBRARIES", "OMP_TOOL", "LD_PRELOAD"])
@pytest.mark.full
def test_the_environments_choice_of_tool_holds(regions, tmp_path, monkeypatch, variable):
    tool = build(tmp_path / "tool.so", "openmp/tool.c", flags=["-shared", "-fPIC"])
    with monkeypatch.context() as patch:
        patch.setenv(variable, "disabled" if variable == "OMP_TOOL" else str(tool))
        result = run("pyrun", "-o", tmp_path / "m", regions, "callers")
    assert result.stdout == ("" if variable == "OMP_TOOL" else TOOL_OUTPUT)
    assert tells_of_the_loss(tmp_path / "m")


@pytest.mark.full
def test_threadsanitizers_tool_keeps_working(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHER_OPTIONS", "verbose=1")
    monkeypatch.setenv("TSAN_OPTIONS", "ignore_noninstrumented_modules=1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(runtime_library("libomp").parent))
    program = build_openmp(tmp_path / "regions", "openmp/regions.c", runtime="libomp", flags=["-fsanitize=thread"])
    assert "Archer detected" in as_alone(tmp_path / "m", program, "callers")
