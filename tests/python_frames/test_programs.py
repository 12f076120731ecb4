"""Python in other processes, inside C programs, and in real programs."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mpi.libraries import Mpi, install
from python_frames.interpreters import SCRIPTS, SUPPORTED, by_line, line_of, listed, pythons
from support.commands import folded, pyprof_json, run
from support.profiles import between, seconds_under, share_under
from support.tools import build, missing

SLACK = 0.04
SPIN = "    end = time.thread_time() + {}\n    while time.thread_time() < end: sum(range(10000))\n"


def test_children(tmp_path):
    run("pyrun", "-o", tmp_path / "m", sys.executable, "-S", SCRIPTS / "family.py")
    paths = folded(tmp_path / "m")
    assert seconds_under(paths, "BaseProcess.start", "forked", "work") == pytest.approx(0.1, abs=SLACK)
    assert seconds_under(paths, "spawn_main", "spawned", "work") == pytest.approx(0.1, abs=SLACK)
    assert seconds_under(paths, "work") == pytest.approx(0.3, abs=2 * SLACK)


def test_files_stay_apart_and_are_copied(tmp_path):
    sources = {"λ.py": "import time\ndef same():\n" + SPIN.format(0.05), "𝛽 b.py": "import time\n\ndef same():\n"}
    sources["𝛽 b.py"] += SPIN.format(0.15)
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    script = "import runpy, sys\nfor name in sys.argv[1:]: runpy.run_path(name)['same']()"
    run("pyrun", "-o", "m", sys.executable, "-S", "-c", script, *sources, cwd=tmp_path)
    rows = pyprof_json("top", tmp_path / "m")
    same = {(row["file"], row["line"]): row["inclusive"] for row in rows if row["name"] == "same"}
    expected = {(str(tmp_path / "λ.py"), 2): 0.05, (str(tmp_path / "𝛽 b.py"), 3): 0.15}
    assert same == pytest.approx(expected, abs=SLACK)
    assert "<string>" in {row["file"] for row in rows if row["name"] == "<module>"}
    (tmp_path / "𝛽 b.py").unlink()
    assert "thread_time() + 0.15" in run("pyprof", "source", tmp_path / "m", "𝛽 b.py").stdout


def test_bytes_go_to_their_lines(tmp_path):
    run("pyrun", "-e", "IO", "-e", "MEMLEAK", "-o", "m", sys.executable, "-S", SCRIPTS / "amounts.py", cwd=tmp_path)
    written = by_line(tmp_path / "m", "amounts.py", "--metric", "IO:WRITE")
    assert written == {line_of("amounts.py", "# two"): 100, line_of("amounts.py", "# five"): 250}
    allocated = by_line(tmp_path / "m", "amounts.py", "--metric", "MEM:ALLOC")
    for text, size in ("# small", 10**5), ("# large", 10**6):
        assert allocated[line_of("amounts.py", text)] == 50 * sys.getsizeof(bytes(size))


@pytest.mark.full
def test_very_deep_stacks(tmp_path):
    script = "import sys, time\nsys.setrecursionlimit(10**6)\ndef work():\n" + SPIN.format(0.1)
    script += "def odd(n): even(n - 1)\ndef even(n): odd(n - 1) if n else work()\n"
    script += "def deep(): even(20000)\ndef deeper(): even(100000)\ndeep(); deeper()"
    run("pyrun", "-o", tmp_path / "m", sys.executable, "-S", "-c", script)
    paths = folded(tmp_path / "m")
    assert seconds_under(paths, "<module>", "deep", "<cut>", "even", "work") > 0.05
    assert seconds_under(paths, "<cut>", "even", "work") > 0.15


def library_of(kind):
    """A Python that has its library in this form, and that library."""
    for python in pythons():
        folder = python.config["LIBPL" if kind == "a" else "LIBDIR"]
        found = [
            Path(folder, within, f"libpython{python.version}.{kind}") for within in ("", python.config["MULTIARCH"])
        ]
        if python.version in SUPPORTED and (found := [path for path in found if path.exists()]):
            return python, found[0]
    return missing("libpython3-dev")


@pytest.mark.parametrize("how", ["linked", "loaded", pytest.param("static", marks=pytest.mark.full)])
def test_embedded(tmp_path, how):
    python, library = library_of("a" if how == "static" else "so")
    needs = " ".join(python.config.get(name) or "" for name in ("LIBS", "MODLIBS", "SYSLIBS"))
    flags = {
        "linked": [library, f"-Wl,-rpath,{library.parent}"],
        "loaded": ["-DLOADED", "-ldl"],
        "static": ["-no-pie", library, *(word for word in shlex.split(needs) if word.startswith("-l"))],
    }[how]
    host = build(tmp_path / "host", "python/host.c", flags=["-O1", "-g", "-fno-inline", "-rdynamic", *flags])
    variables = os.environ | {"PYTHONHOME": python.config["prefix"]}
    run("pyrun", "-e", "CPUTIME", "-e", "REALTIME", "-o", tmp_path / "m", host, library, env=variables)
    paths = folded(tmp_path / "m")
    assert seconds_under(paths, "main", "host_runs_script", "<module>", "scripted") == pytest.approx(0.2, abs=SLACK)
    in_script = seconds_under(paths, "scripted", "c_work")
    assert in_script == pytest.approx(0 if how == "loaded" else 0.1, abs=SLACK)
    assert seconds_under(paths, "main", "c_work") - in_script == pytest.approx(0.1, abs=SLACK)
    assert seconds_under(paths, "_PyEval_EvalFrameDefault", "scripted") < 0.01
    if how != "static":
        assert between(paths, "host_runs_script", "scripted") == {("host_runs_script", "<module>", "scripted")}


@pytest.mark.full
def test_numpy_and_mpi4py(tmp_path):
    Mpi("openmpi", tmp_path).measure(tmp_path, sys.executable, SCRIPTS / "stencil.py", ranks=2)
    sent = by_line(tmp_path / "m", "stencil.py", "--metric", "MPI:SENT")
    assert sent[line_of("stencil.py", "# upwards")] == 2 * 100 * 8000
    assert sent[line_of("stencil.py", "# downwards")] == 2 * 100 * 800
    calls = folded(tmp_path / "m", "--metric", "MPI:COUNT")
    assert sum(count for path, count in calls.items() if "exchange" in path and path[-1] == "MPI_Sendrecv") == 400
    paths = folded(tmp_path / "m")
    in_numpy = sum(value for path, value in paths.items() if "smooth" in path[:-1]) / 1e6
    assert in_numpy > 0.8 * seconds_under(paths, "<module>", "main", "smooth") > 0


@pytest.mark.full
def test_gpu_launches(tmp_path):
    if not list(Path("/etc/OpenCL/vendors").glob("pocl*")):
        missing("pocl-opencl-icd")
    variables = os.environ | {"POCL_CACHE_DIR": str(tmp_path), "OCL_ICD_VENDORS": "pocl.icd"}
    run("pyrun", "-e", "gpu=opencl", "-o", tmp_path / "m", sys.executable, SCRIPTS / "launches.py", env=variables)
    launches = by_line(tmp_path / "m", "launches.py", "--metric", "GKER:COUNT")
    assert launches == {line_of("launches.py", "# seldom"): 3, line_of("launches.py", "# often"): 12}


@pytest.mark.full
def test_pytorch_with_workers(tmp_path):
    has_torch = "import importlib.util as u; exit(not u.find_spec('torch'))"
    ready = (path for path in listed() if not subprocess.run([path, "-c", has_torch], check=False).returncode)
    python = next(ready, None) or install("torch==2.13.0", tmp_path / "torch") / "bin/python"
    assert run("pyrun", "-o", tmp_path / "m", python, SCRIPTS / "train.py").stdout == "trained\n"
    paths = folded(tmp_path / "m")
    assert seconds_under(paths, "main", "_worker_loop", "Noise.__getitem__") > 0.1
    assert seconds_under(paths, "main", "train_step", "Tensor.backward") > 0.05
    forward = [path for path in paths if "train_step" in path and "Conv2d.forward" in path]
    assert any("at::" in name for path in forward for name in path[path.index("Conv2d.forward") :])
    assert share_under(paths, "<partial>") < 0.02
    assert pyprof_json("summary", tmp_path / "m")["processes"] >= 3
