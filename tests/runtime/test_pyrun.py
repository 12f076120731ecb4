"""The pyrun command: how it runs a program, and how it refuses to."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcscope import __version__
from hpcscope.runtime.json_text import json_text
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.model import Module
from hpcscope.runtime.options import parse_options
from hpcscope.runtime.reader import read_process
from hpcscope.runtime.scratch import network_file_system
from support.commands import BIN, error_line, folded, pyprof_json, run
from support.machines import Machine
from support.profiles import seconds_under
from support.tools import build, need


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    return Machine().build(tmp_path_factory.mktemp("é ü") / "my prögram", "shim/lives.c", flags=["-rdynamic", "-ldl"])


def script(path, text):
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


def test_passes_on_streams_arguments_and_status():
    result = run("pyrun", "-o", "m", "sh", "-c", 'cat; echo "$0 $1" >&2; exit 7', "-t", "--", input="in", status=7)
    assert (result.stdout, result.stderr) == ("in", "-t --\n")


def test_dies_of_the_programs_signal():
    run("pyrun", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


def test_the_program_inherits_nothing_from_python():
    command = ["sh", "-c", "grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; env | sort"]
    options = {"env": {"PATH": os.defpath}, "capture_output": True, "text": True, "check": True}
    alone = subprocess.run(command, **options).stdout.splitlines()
    measured = subprocess.run([BIN / "pyrun", *command], **options).stdout.splitlines()

    def visible(lines):
        """Leaves out our settings, and glibc's own two signals, which `make` hands down as ignored."""
        kept = [line for line in lines if not line.startswith(("HPCSCOPE_", "LD_PRELOAD=", "NVTX_INJECTION64_PATH="))]
        return [int(line.split()[1], 16) & ~(3 << 31) if line.startswith("Sig") else line for line in kept]

    assert visible(measured) == visible(alone)


def test_runs_with_stderr_closed():
    assert subprocess.run(f"'{BIN}/pyrun' echo fine 2>&-", shell=True, capture_output=True).stdout == b"fine\n"


def test_default_directories_are_numbered(tmp_path):
    messages = [run("pyrun", "true").stderr for _ in range(3)]
    names = ["hpcscope-true-measurements", "hpcscope-true-measurements-2", "hpcscope-true-measurements-3"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    assert all(name in message for name, message in zip(names, messages, strict=True))
    assert run("pyrun", "-q", "true").stderr == ""


def test_the_directory_describes_itself(lives, tmp_path):
    environment = os.environ | {"OMP_NUM_THREADS": "3", "SOME_TOKEN": "do-not-store-this"}
    run("pyrun", "-t", "-e", "CPUTIME@f100", "-o", "à b/m", lives, "in_child", env=environment)
    manifest = json.loads((tmp_path / "à b/m/measurement.json").read_text())
    assert (manifest["version"], manifest["tool_version"]) == (1, __version__)
    assert (manifest["command"], manifest["trace"]) == ([str(lives), "in_child"], True)
    assert manifest["events"] == [{"name": "CPUTIME", "period": 10000}]
    assert (manifest["host"]["name"], manifest["environment"]["OMP_NUM_THREADS"]) == (os.uname().nodename, "3")

    (process,) = map(read_process, open_measurement(tmp_path / "à b/m").process_files())
    notes = subprocess.run([need("readelf"), "-n", lives], capture_output=True, text=True, check=True).stdout
    assert Module(str(lives), re.search(r"Build ID: (\w+)", notes)[1]) in process.origins
    assert (process.exit_status, process.commands) == (0, [[str(lives), "in_child"]])
    assert process.end_ns - process.start_ns > 0.3e9

    assert seconds_under(folded("à b/m"), "main", "in_child") > 0.25
    assert not any(b"do-not-store-this" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("first_line", ["#!/bin/sh\n", "#! /usr/bin/env sh\n", ""])
def test_a_script_and_its_children_are_measured(lives, tmp_path, first_line):
    run("pyrun", "-o", "m", script(tmp_path / "job", f"{first_line}'{lives}' in_child\ntrue\n"))
    assert pyprof_json("summary", "m")["processes"] == 2
    assert seconds_under(folded("m"), "in_child") > 0.25


def test_an_existing_preload_stays(lives, tmp_path):
    (tmp_path / "hello.c").write_text('#include <stdio.h>\n__attribute__((destructor)) void bye() { puts("bye"); }\n')
    library = build(tmp_path / "libhello.so", tmp_path / "hello.c", flags=["-shared", "-fPIC"])
    assert run("pyrun", "-o", "m", lives, "in_child", env=os.environ | {"LD_PRELOAD": str(library)}).stdout.endswith(
        "bye\n"
    )
    assert seconds_under(folded("m"), "in_child") > 0.25


def test_pyrun_inside_pyrun_gets_the_program(lives):
    run("pyrun", "-t", "-o", "outer", BIN / "pyrun", "-o", "inner", lives, "in_child")
    assert seconds_under(folded("inner"), "in_child") > 0.25
    assert seconds_under(folded("outer"), "in_child") == 0


def test_the_programs_python_path_does_not_reach_pyrun(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit(3)")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert run("pyrun", "printenv", "PYTHONPATH", env=environment).stdout == f"{tmp_path}\n"


@pytest.mark.parametrize(("kind", "expected"), [("lustre", "lustre"), ("nfs4", "nfs4"), ("ext4", None)])
def test_recognises_network_file_systems(tmp_path, kind, expected):
    device = tmp_path.stat().st_dev
    ours = f"2 1 {os.major(device)}:{os.minor(device)} / /a\\040b rw shared:1 - {kind} x rw"
    (tmp_path / "mounts").write_text(f"1 0 999:9 / /other rw - gpfs x rw\n{ours}\n")
    assert network_file_system(str(tmp_path), "mounts") == expected


@pytest.mark.parametrize("words", ["-t -o m -e CPUTIME", "-tom -eCPUTIME --", "--trace --output=m --event CPUTIME"])
def test_options_in_their_usual_spellings(words):
    options = {"trace": [""], "output": ["m"], "event": ["CPUTIME"]}
    assert parse_options([*words.split(), "app", "-t"]) == (options, ["app", "-t"])


TEXTS = st.text() | st.binary().map(os.fsdecode)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS


def test_the_manifests_writer_agrees_with_the_json_module():
    @given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8))
    def check(value):
        assert json.loads(json_text(value).encode("ascii")) == value

    check()


def test_start_up_imports_nothing_slow():
    script = "import sys, hpcscope.runtime.cli; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"re", "enum", "typing", "ctypes", "numpy", "hpcscope.runtime.launchers.rank"} & set(imported)


def test_lists_events():
    assert re.search(r"^CPUTIME +ready", run("pyrun", "-L").stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["-e", "CPUTIM", "true"], 125, "did you mean CPUTIME?"),
        (["-e", "cputime", "true"], 125, "did you mean CPUTIME?"),
        (["-e", "", "true"], 125, "pyrun -L"),
        *(
            (["-e", f"CPUTIME@{rate}", "true"], 125, "bad rate")
            for rate in ["", "f", "0", "f0", "-5", "5ms", "²", "1e3"]
        ),
        *((["-e", f"CPUTIME@{rate}", "true"], 125, "out of range") for rate in ["1", "f1000000", "9" * 400]),
        (["-e", "CPUTIME@f10", "-e", "CPUTIME@f20", "true"], 125, "twice"),
        (["-e", "page-fault", "true"], 125, "did you mean page-faults?"),
        (["-e", "papi_tot_cyc", "true"], 125, "did you mean PAPI_TOT_CYC?"),
        (["-e", "PAPI_FP_OPS", "true"], 125, "matches no perf event"),
        (["-e", "cycles@5", "true"], 125, "out of range"),
        (["-e", "cpu-migrations", "true"], 125, "inside the kernel"),
        (["-e", "context-switches@5", "true"], 125, "takes no rate"),
        *(
            ([option, time, "true"], 125, "bad time")
            for option in ("--delay", "--duration")
            for time in ("-1", "nan", "5x")
        ),
        (["--duration", "0", "true"], 125, "nothing"),
        *((["--max-size", size, "true"], 125, "bad size") for size in ("10", "1Q", "", "9" * 400)),
        (["--scratch", "/proc/s", "true"], 125, "--scratch"),
        (["--collect", "/etc"], 125, "not a measurement"),
        (["-d", "5", "true"], 125, "did you mean -ds?"),
        (["--trce", "true"], 125, "did you mean --trace?"),
        (["-trace", "true"], 125, "did you mean --trace?"),
        (["--trace=yes", "true"], 125, "takes no value"),
        (["-o"], 125, "-o requires"),
        (["-t"], 125, "no command"),
        (["no-such-program"], 127, "not found"),
        (["./no/such\nprogram"], 127, "not found"),
        (["/etc/passwd"], 126, "chmod"),
        (["/etc"], 126, "directory"),
        (["-o", "/proc/m", "true"], 125, "cannot write to /proc/m"),
        (["-o", "/etc/passwd", "true"], 125, "cannot write to /etc/passwd"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, arguments, status, words):
    assert words in error_line("pyrun", *arguments, status=status)
    assert not any(tmp_path.iterdir())


def test_never_mixes_runs(tmp_path):
    (tmp_path / "m").mkdir()
    run("pyrun", "-o", "m", "true")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "another run" in error_line("pyrun", "-o", "m", "echo", "ran", status=125)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_refuses_a_static_program(tmp_path, flag):
    program = build(tmp_path / "static", "shim/rhythm.c", flags=["-fPIE", flag])
    assert "statically linked" in error_line("pyrun", program, status=125)
    assert "statically linked" in error_line("pyrun", script(tmp_path / "job", f"#!{program}\n"), status=125)


def test_refuses_a_setuid_program(tmp_path):
    shutil.copy(shutil.which("true"), "privileged")
    os.chmod("privileged", 0o4755)
    assert "setuid" in error_line("pyrun", "./privileged", status=125)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("#!/no/such/shell\n", 127, "/no/such/shell"),
        ("#!/bin/sh\r\ntrue\r\n", 127, "Windows line endings"),
        ("\0\1\2", 126, "cannot run"),
        ("\x7fELF\1", 125, "64-bit"),
    ],
)
def test_a_file_that_cannot_run(tmp_path, text, status, words):
    assert words in error_line("pyrun", "-o", "m", script(tmp_path / "job", text), status=status)
    assert not (tmp_path / "m").exists()


def test_suggests_the_program_in_this_directory(tmp_path):
    script(tmp_path / "job", "true\n")
    assert "./job" in error_line("pyrun", "job", status=127)
