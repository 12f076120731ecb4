"""The ways to mark a region: C, Fortran, Python, NVTX and ROCTX."""

import os
import shutil
import subprocess
import sys

import pytest
from structure.fetched import from_pypi
from structure.gpu_binaries import from_wheel

import hpcscope
from gpu.cuda_machines import StandIn
from gpu.cuda_standin import nvcc
from regions.marking import INCLUDE, build_marked, measure, visits_of
from support.commands import folded, run
from support.profiles import between
from support.tools import PROGRAMS, build, need

LIBRARY = ("-shared", "-fPIC")


def alone(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.parametrize(("compiler", "language"), [("gcc", "-xc -std=c89"), ("g++", "-xc++ -std=c++98")])
def test_the_header_suits_old_standards(tmp_path, compiler, language):
    text = '#include <hpcscope.h>\nint main(void) { hpcscope_region_begin("a"); hpcscope_region_end("a"); return 0; }\n'
    flags = (*language.split(), "-pedantic", "-Wall", "-Wextra", "-Werror", "-no-pie", f"-I{INCLUDE}")
    alone(need(compiler), *flags, "-", "-o", tmp_path / "old", input=text)
    assert alone(tmp_path / "old") == ""


def test_fortran(tmp_path):
    flags = ("-O2", "-g", "-std=f2008", "-Wall", "-Werror")
    program = build(tmp_path / "f", INCLUDE / "hpcscope.f90", "regions/phases.f90", compiler="gfortran", flags=flags)
    source, printed = measure(tmp_path, program)
    assert printed == alone(program) == "done\n"
    assert visits_of(source) == {"sweep": 3, "x" * 255: 1}


def test_python_with_a_copy_of_the_module(tmp_path):
    shutil.copy(INCLUDE.parent / "regions.py", tmp_path)
    command = sys.executable, "-S", shutil.copy(PROGRAMS / "regions/marked.py", tmp_path)
    source, printed = measure(tmp_path, *command)
    assert printed == alone(*command)
    assert visits_of(source) == {
        "bare": 1,
        "bare;inner": 1,
        "between": 1,
        "down": 5,
        "Model.pause": 2,
        "=raises": 1,
        "generator": 4,
        "coroutine": 4,
        "async generator": 4,
        "async generator;coroutine": 2,
    }


@pytest.mark.parametrize("wrong", [3, None, dict])
def test_python_refuses_what_is_no_name_or_function(wrong):
    with pytest.raises(TypeError, match="a region"):
        hpcscope.region(wrong)


def test_regions_among_python_frames(tmp_path):
    source, _ = measure(tmp_path, sys.executable, PROGRAMS / "regions/training.py")
    assert between(folded(source), "train", "work") == {
        ("train", "step", "train", "decorated", "forward", "work"),
        ("train", "step", "train", "backward", "work"),
    }


def test_importing_loads_nothing_else():
    text = (
        "import os, sys; known = {*sys.modules}; import hpcscope; hpcscope.region('a'); print(*{*sys.modules} - known)"
    )
    printed = alone(sys.executable, "-S", "-c", text, env={"PYTHONPATH": str(INCLUDE.parents[1])})
    assert set(printed.split()) == {"hpcscope", "hpcscope.regions"}


def build_nvtx(folder, release):
    if release == "headers":
        headers = from_wheel("nvidia-nvtx", "cu13/include/nvtx3")
        return build_marked(folder, "nvtx.c", f"-I{headers}", "-ldl")
    old = from_pypi("nvidia-nvtx-cu11==11.8.86") / "nvidia/nvtx"
    return build_marked(folder, "nvtx.c", f"-I{old}/include", old / "lib/libnvToolsExt.so.1", f"-Wl,-rpath,{old}/lib")


@pytest.mark.parametrize("release", ["headers", pytest.param("library", marks=pytest.mark.full)])
def test_nvtx(tmp_path, release):
    source, printed = measure(tmp_path, build_nvtx(tmp_path, release))
    assert printed == "0 1 2 2 1 0 -1 0\n"
    assert visits_of(source) == {
        "narrow": 1,
        "narrow;wé€😀": 1,
        "narrow;wé€😀;ex": 1,
        "lib:kept": 1,
        "lib:kept;wide ex": 0,
        "wide ex": 1,
        "lib:ex": 1,
        "started": 1,
        "ex": 1,
        "handed over": 1,
    }
    paths = folded(source)
    assert between(paths, "main", "after") == {("main", "after")}
    assert ("main", "handed over", "main", "work") in between(paths, "main", "work")


def test_nvtx_is_left_to_another_tool_and_to_unmeasured_children(tmp_path):
    program = build_nvtx(tmp_path, "headers")
    environment = os.environ | {"NVTX_INJECTION64_PATH": str(build_marked(tmp_path, "injection.c", *LIBRARY))}
    assert measure(tmp_path, program, env=environment)[1].startswith("own tool\n")
    assert run("pyrun", "-o", tmp_path / "child", "env", "-u", "LD_PRELOAD", program).stdout == alone(program)


@pytest.mark.full
def test_nvtx_for_python(tmp_path):
    text = "import nvtx\nwith nvtx.annotate('a'), nvtx.annotate('b', domain='d'): nvtx.end_range(nvtx.start_range('r'))"
    environment = os.environ | {"PYTHONPATH": str(from_pypi("nvtx==0.2.16"))}
    source, _ = measure(tmp_path, sys.executable, "-c", text, env=environment)
    assert visits_of(source) == {"a": 1, "a;d:b": 1, "a;d:b;r": 1}


@pytest.mark.full
def test_gpu_work_inherits_regions(tmp_path):
    machine = StandIn(tmp_path)
    headers = from_wheel("nvidia-nvtx", "cu13/include/nvtx3").parent
    flags = "-g", f"-I{headers}", "-cudart", "shared", *machine.building()
    machine.measure(nvcc("launch", *flags, PROGRAMS / "regions/launch.cu"))
    kernels = folded(machine.measurement, "--metric", "GKER:COUNT")
    assert sorted(("first" in path, count) for path, count in kernels.items()) == [(False, 1), (True, 1)]


def test_roctx(tmp_path):
    program = build_marked(tmp_path, "roctx.c", build_marked(tmp_path, "roctx_stand_in.c", *LIBRARY))
    source, printed = measure(tmp_path, program)
    assert printed == alone(program)
    assert visits_of(source) == {"outer": 1, "outer;inner": 1, "range": 2}
