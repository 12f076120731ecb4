"""Planted I/O is exact to the byte, by file and by call path."""

import csv
import io
import re
import sys
from collections import Counter

import pyarrow.parquet as pq
import pytest

from support.commands import folded, pyprof_json, run
from support.machines import Machine, emulated_machine
from support.tools import build, need

FULL = pytest.mark.full
READERS = {"source", "mixed_input", "ungetc", "fscanf", "fgetc", "fgets", "getc_unlocked", "getline", "getdelim"}
BUILDS = {
    "fortified": ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"],
    "optimised": ["-O2"],
    "plain": ["-O0"],
}


def by_name(files, folder):
    return {row["path"].replace(f"{folder}/", ""): row for row in files}


def files_of(folder):
    return by_name(pyprof_json("io", folder / "m", "--table", "files"), folder)


def check_forms(folder):
    report = pyprof_json("io", folder / "m")
    files, by_caller = by_name(report["files"], folder), Counter()
    for site in report["sites"]:
        by_caller[site["caller"]] += site["read"] + site["written"]
    sizes = {path.name: path.stat().st_size for path in folder.iterdir() if path.name not in ("m", "forms")}
    assert len(sizes) == 32
    for name, size in sizes.items():
        is_read = name in READERS or "read" in name
        assert (files[name]["read"], files[name]["written"]) == ((size, 0) if is_read else (0, size)), name
        if name not in ("source", "copy", "stdout", "vfprintf"):
            assert by_caller[f"with_{name}"] == size, name
    assert set(files) - set(sizes) == {"/dev/full", "<pipe>", "<no file>", "<all streams>", "/dev/null"}
    assert [site["path"] for site in report["sites"] if "freopen" in site["name"]] == [str(folder / "stdout")]
    assert [files["/dev/full"][key] for key in ("calls", "read", "written")] == [3, 0, 0]
    assert (files["write"]["writes"], files["putc_unlocked"]["writes"]) == (1500, sizes["putc_unlocked"])
    return report


def build_forms(machine, folder, flags):
    return machine.build(folder / "forms", "io/forms.c", flags=["-D_GNU_SOURCE", "-fno-ipa-icf", *flags])


TO_NOWHERE = ["sh", "-c", 'exec "$0" "$@" >/dev/null']


@pytest.mark.parametrize("kind", ["fortified", *(pytest.param(kind, marks=FULL) for kind in ("optimised", "plain"))])
def test_every_form_of_call(kind, tmp_path):
    program = build_forms(Machine(), tmp_path, BUILDS[kind])
    run("pyrun", "-t", "-e", "IO", "-o", "m", *TO_NOWHERE, program, cwd=tmp_path)
    report = check_forms(tmp_path)

    sums, trace = (pq.read_table(tmp_path / f"m/database/{name}.parquet") for name in ("io", "io_calls"))
    keys, amounts = ["context", "path", "kind"], [(name, "sum") for name in ("calls", "bytes", "total_ns")]
    summed, traced = (
        one.group_by(keys).aggregate(amounts).sort_by([(key, "ascending") for key in keys]) for one in (sums, trace)
    )
    assert traced.to_pylist() == summed.to_pylist()
    assert len(trace) < report["calls"] / 20
    paths = folded(tmp_path / "m", "--metric", "IO:WRITE")
    assert sum(paths.values()) == report["written"]
    assert [size for path, size in paths.items() if path[-2:] == ("with_write", "write")] == [16500]


@FULL
def test_every_form_on_the_other_architecture(tmp_path, tmp_path_factory):
    machine = emulated_machine(tmp_path_factory)
    program = build_forms(machine, tmp_path, BUILDS["fortified"])
    preload = f"LD_PRELOAD={machine.preload(['IO'])}"
    command = ["env", "-u", "LD_PRELOAD", *machine.emulator, "-E", preload, program]
    run("pyrun", "-e", "IO", "-o", "m", *TO_NOWHERE, *command, cwd=tmp_path)
    check_forms(tmp_path)


def test_names_follow_descriptors(measure, tmp_path):
    source = measure("names")
    files = files_of(tmp_path)
    written = {name: row["written"] for name, row in files.items() if row["written"]}
    assert written.pop("<terminal>", 11) == 11
    assert written == {
        "closed raw": 1,
        "opened raw": 2,
        "<pipe>": 3,
        "<socket>": 4,
        "renamed": 5,
        "deleted": 6,
        "its successor": 7,
        "duplicated": 8,
        '=1+\\xff\033[2J,"{x}\n': 9,
        "<pipe fifo>": 10,
        "first stdout": 12,
        "second stdout": 13,
        "inherited": 123,
    }
    assert files["inherited"]["processes"] == 2
    assert "\033" not in run("pyprof", "io", source, "-n", 0).stdout
    rows = list(csv.DictReader(io.StringIO(run("pyprof", "io", source, "--csv").stdout)))
    assert [int(row["written"]) for row in rows] == [row["written"] for row in files.values()]


def test_threads_that_share_a_stream(measure, tmp_path):
    measure("threads")
    row = files_of(tmp_path)["shared"]
    assert (row["written"], row["writes"]) == ((tmp_path / "shared").stat().st_size, 400000)


def test_signal_handlers_that_write(measure, tmp_path):
    measure("handlers", "-t")
    files = files_of(tmp_path)
    for name in ("main", "handler"):
        assert files[name]["written"] == (tmp_path / name).stat().st_size


def test_only_the_measured_part_counts(measure, tmp_path):
    measure("paused", "-ds")
    assert [(name, row["written"], row["calls"]) for name, row in files_of(tmp_path).items()] == [("part", 20, 1)]


def test_nothing_counts_before_the_delay(measure):
    result = run("pyprof", "io", measure("threads", "--delay", "1h"))
    assert (result.stdout, "no I/O calls" in result.stderr) == ("", True)


@FULL
def test_files_past_the_limit_share_a_name(measure, tmp_path):
    result = run("pyprof", "io", measure("many_files"))
    assert "more than 10,000 files" in result.stderr
    files = files_of(tmp_path)
    assert (len(files), files["<other files>"]["written"]) == (10001, 50)


@pytest.mark.parametrize("language", [pytest.param(name, marks=FULL) for name in ("cpp", "f90", "python")])
def test_other_languages(language, tmp_path):
    script = "import sys\nwith open('data', 'w') as data: data.writelines(sys.stdin)\nprint(end=open('data').read())"
    command = [sys.executable, "-c", script]
    if compiler := {"cpp": "g++", "f90": "gfortran"}.get(language):
        command = [build(tmp_path / "streams", f"io/streams.{language}", compiler=compiler)]
    size = (tmp_path / "in").write_text("".join(f"{number}\n" for number in range(5000)))
    run("pyrun", "-e", "IO", "-o", "m", "sh", "-c", 'exec "$0" "$@" <in >out', *command, cwd=tmp_path)
    assert (tmp_path / "out").stat().st_size == size
    files = files_of(tmp_path)
    moved = [(files[name]["read"], files[name]["written"]) for name in ("in", "data", "out")]
    assert moved == [(size, 0), (size, size), (0, size)]


@FULL
def test_a_real_program_agrees_with_strace(tmp_path):
    (tmp_path / "in").write_text("".join(f"{number * 7919 % 100003}\n" for number in range(100000)))
    command = ["sh", "-c", "sort -S 200k -T . in | cut -c2- | uniq >out"]
    strace = [need("strace"), "-ff", "-y", "-s0", "-e", "trace=read,write", "-o", "calls"]
    run("pyrun", "-e", "IO", "-o", "m", *strace, *command, cwd=tmp_path)
    kernels = Counter()
    for log in tmp_path.glob("calls.*"):
        for call, path, size in re.findall(r"^(read|write)\(\d+<(.*?)>.* = (\d+)$", log.read_text(), re.M):
            name = "<pipe>" if path.startswith("pipe:") else path.removeprefix(f"{tmp_path}/")
            kernels[name, "read" if call == "read" else "written"] += int(size) * (not name.startswith("/"))
    files = files_of(tmp_path)
    assert len(+kernels) > 10
    assert {(name, key): files[name][key] for name, key in +kernels} == +kernels


@FULL
def test_mpi_io_counts_for_the_line_that_asked(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build("../io/ranks.c"), ranks=2, options=("-e", "IO"))
    report = pyprof_json("io", tmp_path / "m")
    data = by_name(report["files"], tmp_path)["data"]
    assert (data["written"], data["processes"]) == (200006, 2)
    assert [(site["caller"], site["line"]) for site in report["sites"] if site["written"] == 200006] == [("main", 11)]
