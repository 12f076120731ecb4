"""pystruct on a binary: its input, its output and its refusals."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from hpcscope.structure import store
from hpcscope.structure.lookup import answers
from support.commands import BIN, error_line, run

from .binaries import SOURCES, as_input, code_of, compiled, place, symbols


def test_lookup_echoes_each_address_in_order(app):
    main, churn = symbols(app)["main"].start, symbols(app)["churn"].start
    written = [f"0X{churn:X}", f"{main:020x}", f"{churn:#x}", "0"]
    text = f"{written[0]}\r\n\n  {written[1]}  \n{written[2]}\n{written[3]}"
    found = [json.loads(line) for line in run("pystruct", app, "--lookup", input=text).stdout.splitlines()]
    assert [answer["address"] for answer in found] == written
    assert [answer["frames"][-1]["function"] for answer in found] == ["churn", "main", "churn", None]
    assert found[3] == {"address": "0", "frames": [{"function": None, "file": None, "line": None}], "loops": []}


def test_lookup_of_nothing_prints_nothing(app):
    assert run("pystruct", app, "--lookup", "--no-loops", "--nocache", input="").stdout == ""


@pytest.mark.parametrize("bad", ["main", "-1", "0x", "1_0", "1" + "0" * 16, "10 20", "\x1b[2J"])
def test_a_bad_address_is_named_with_its_line(app, bad):
    line = error_line("pystruct", app, "--lookup", input=f"10\n\n{bad}\n")
    assert line.startswith("pystruct: line 3 of the input") and "hexadecimal" in line and line.isprintable()


def test_lookup_leaves_the_heavy_libraries_alone(app):
    command = [sys.executable, "-X", "importtime", BIN / "pystruct", app, "--lookup"]
    imports = subprocess.run(command, input="10", capture_output=True, text=True, check=True).stderr
    modules = {line.split()[-1] for line in imports.splitlines()}
    assert "numpy" in modules
    assert not modules & {"pyarrow", "rich", "psutil", "multiprocessing", "elftools.construct"}


@pytest.mark.parametrize(("source", "compiler"), [("inlining.c", "gcc"), ("templates.cpp", "clang++")])
def test_a_whole_binary_answers_as_lookup_does(tmp_path, source, compiler):
    binary = compiled(tmp_path / "my äpp", source, compiler=compiler)
    assert "source lines" in run("pystruct", binary, cwd=tmp_path).stdout
    _, structure = store.load(tmp_path / "my äpp.pystruct")
    addresses = range(code_of(binary).stop + 64)
    stored = answers(structure, as_input(addresses).split(), np.array(addresses, np.uint64))
    assert "".join(stored) == run("pystruct", binary, "--lookup", input=as_input(addresses)).stdout


def test_the_account_counts_loops_if_they_were_looked_for(tmp_path):
    binary = compiled(tmp_path / "app", "loops_one_line.c", flags="-O0 -g")
    assert ", 6 loops, source lines" in run("pystruct", binary, cwd=tmp_path).stdout
    assert " loops," not in run("pystruct", binary, "--no-loops", cwd=tmp_path).stdout


def test_scopes_know_where_they_are_defined(app, tmp_path):
    run("pystruct", app, "-o", tmp_path / "out")
    _, structure = store.load(tmp_path / "out")
    scopes = structure.scopes
    defined = {
        structure.names[name]: (structure.files[file], line)
        for name, file, line in zip(scopes.name, scopes.file, scopes.line, strict=True)
    }
    assert defined["churn"] == place("inlining.c", "defines churn")
    assert defined["mix"] == place("mix.h", "defines mix")


def test_output_replaces_only_a_structure_file(app, tmp_path):
    for _ in range(2):
        run("pystruct", app, "-o", tmp_path / "out")
    before = app.read_bytes()
    assert "is not a structure file" in error_line("pystruct", app, "-o", app)
    assert app.read_bytes() == before
    assert "cannot write" in error_line("pystruct", app, "-o", tmp_path / "no" / "out")


def test_what_is_no_binary_is_refused(app, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(app.read_bytes()[:5000])
    (tmp_path / "foreign").write_bytes(app.read_bytes()[:18] + b"\x15\0" + app.read_bytes()[20:])
    (tmp_path / "stub").write_bytes(app.read_bytes()[:40])
    (tmp_path / "swapped").write_bytes(b"\x7fELF\1\2" + bytes(12) + b"\0\x14" + bytes(100))
    os.mkfifo(tmp_path / "pipe")
    causes = {
        tmp_path / "absent": "does not exist",
        tmp_path: "is not a measurement directory",
        tmp_path / "empty": "is not an ELF binary",
        tmp_path / "pipe": "is not an ELF binary",
        SOURCES / "mix.h": "is not an ELF binary",
        tmp_path / "cut": "is damaged",
        tmp_path / "stub": "is damaged",
        tmp_path / "swapped": "is a 32-bit binary for PPC;",
        tmp_path / "foreign": "is a 64-bit binary for PPC64",
        compiled(tmp_path / "app.o", "inlining.c", flags="-c"): "is not a linked binary",
    }
    for path, cause in causes.items():
        assert error_line("pystruct", path, cwd=tmp_path).startswith(f"pystruct: {path} {cause}")


@pytest.mark.parametrize("arguments", [[], [".", "-j", "0"], [".", "--lookup"], [".", "-o", "out"]])
def test_wrong_usage_exits_with_2(tmp_path, arguments):
    assert "pystruct: error:" in run("pystruct", *arguments, status=2, cwd=tmp_path).stderr
