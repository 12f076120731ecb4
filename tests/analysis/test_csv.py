"""CSV as spreadsheets and rocprof's scripts read it."""

import csv
import io
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpu.conftest import driver
from gpu.scripts import call, play, record
from hpcscope.analysis.arguments import parse_arguments
from hpcscope.analysis.arguments.verbs import VERBS
from hpcscope.analysis.database.manifest import Seal, read_manifest, write_manifest
from hpcscope.analysis.report.costs import Place
from hpcscope.analysis.report.table import Report, write_csv
from hpcscope.analysis.verbs import run_verb
from hpcscope.errors import HpcscopeError
from support.commands import error_line, run
from support.tools import PROGRAMS, ROOT, build

from .synthetic import Process, Sample, calls, make_database

__all__ = ["driver"]

ROCPROF = ROOT.parent / "shared/data/rocprof/gunrock"
FORMULAS = [
    "=1+1",
    "+A1",
    "-A1",
    "@SUM(A1)",
    "  =A1",
    "\t=A1",
    "\r=A1",
    "\n=A1",
    "\u00a0=A1",
    "\uff1dA1",
    'a",=A1',
    "-2",
]
USERS_TEXTS = {
    "functions": ["name"],
    "loops": ["name"],
    "files": ["path"],
    "modules": ["path"],
    "io_paths": ["path"],
    "devices": ["name"],
    "processes": ["node"],
    "profiles": ["node", "name"],
    "warnings": ["text"],
}


def parsed(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def is_formula(cell):
    return bool(re.match(r"[\t\r]|\s*[=+@\uff1d-]", cell)) and not re.fullmatch(r"-[0-9.]+(e[-+][0-9]+)?", cell)


@pytest.mark.parametrize("text", FORMULAS, ids=ascii)
def test_text_stays_text_wherever_it_stands(text, capsys):
    row = [text, [text, "b"], Place(text, None, None, None), -2, -0.5, np.float32(-3), None]
    write_csv(Report([text, *"abcdef"], lambda: [row], lambda screen: []))
    titles, cells = parsed(capsys.readouterr().out)
    assert all(cell[0] in "'\\a" for cell in (titles[0], *cells[:3]))
    assert cells[3:] == ["-2", "-0.5", "-3.0", ""]


def test_a_semicolon_cannot_start_a_cell(capsys):
    write_csv(Report(["path", "change"], lambda: [[["main", "=A1"], -1]], lambda screen: []))
    assert capsys.readouterr().out == 'path,change\n"main;=A1",-1\n'


@pytest.mark.full
def test_derived_columns(tmp_path):
    source = make_database(tmp_path / "db", [Process([Sample(calls("-f"))])]).path
    (row,) = csv.DictReader(io.StringIO(run("pyprof", "top", source, "--csv", "--derive", "loss=-CPUTIME").stdout))
    assert (row["name"], row["loss_exclusive"]) == ("'-f", "-0.001")


@pytest.mark.full
def test_a_derived_column_cannot_be_named_like_a_formula():
    assert "NAME=" in error_line("pyprof", "top", ROOT / "tests/gpu/database-v1", "--csv", "--derive", "@a=1")


def with_formulas_for_names(database):
    manifest = read_manifest(database)
    for name, columns in USERS_TEXTS.items():
        path = database / f"{name}.parquet"
        table = pq.read_table(path)
        for column in columns:
            # These names have meanings to the reports.
            texts = [one if one.startswith(("MPI_", "<")) else f"={one}/=x" for one in table[column].to_pylist()]
            table = table.set_column(table.schema.get_field_index(column), column, pa.array(texts, pa.string()))
        pq.write_table(table, path)
        manifest.tables[path.name] = Seal.of(memoryview(path.read_bytes()), checksum=True)
    write_manifest(database, manifest)
    return database


def csv_requests():
    """Every table of every verb that has CSV."""
    for name, verb in VERBS.items():
        options = {option.flags[0]: option.settings for option in verb.options}
        if "--csv" in options:
            tables = [
                (flag, one) for flag in {"--table", "--by"} & {*options} for one in options[flag]["metavar"].split("|")
            ]
            yield from ((name, *table) for table in tables or [()])


def sources_for(verb, database):
    """As few as it takes, and one at least."""
    least = VERBS[verb].runs[1] if VERBS[verb].runs else 1
    return [str(database)] * max(1, least) * VERBS[verb].has_source


@pytest.mark.full
def test_no_verb_writes_a_formula(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["-O2", "-g", "-pthread", "-fopenmp", f"-I{ROOT}/src/hpcscope/include", f"-I{PROGRAMS}/shim"]
    program = build(tmp_path / "scenes", "regions/scenes.c", flags=flags)
    events = ["-e", "REALTIME", "-e", "IO", "-e", "MEMLEAK"]
    script = f"{program} team; echo > {tmp_path}/file"
    run("pyrun", "-t", *events, "--note", "=A1", "-o", tmp_path / "cpu", "sh", "-c", script)
    runs = [shutil.copytree(ROOT / "tests" / kind / "measurement-v1", tmp_path / kind) for kind in ("mpi", "gpu")]
    (tmp_path / "rules").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE * SCOREP_REGION_NAMES_END")
    guarded = set()
    for source in (tmp_path / "cpu", *runs):
        run("pyprof", source)
        database = with_formulas_for_names(source / "database")
        for verb, *options in csv_requests():
            options += {"score": ["-f", "rules"], "scaling": ["--sizes", "1,2"]}.get(verb, [])
            try:
                run_verb(parse_arguments([verb, *options, "--csv", *sources_for(verb, database)]))
            except HpcscopeError:
                continue  # this run lacks what the verb needs
            cells = [cell for row in parsed(capsys.readouterr().out) for cell in row]
            assert not [cell for cell in cells if is_formula(cell)], (verb, options)
            guarded |= {verb for cell in cells if cell.startswith("'=")}
    assert guarded >= {"top", "tree", "callers", "source", "where", "mpi", "gpu", "io", "memory", "regions", "path"}
    assert "list" in guarded


def test_rocprofs_columns_come_first(capsys):
    run_verb(parse_arguments(["gpu", "--csv", str(ROOT / "tests/gpu/database-v1")]))
    assert [row[:8] for row in parsed(capsys.readouterr().out)] == [
        ["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage", "name", "calls", "total"],
        ["solve", "1", "9000", "9000", "75.0", "solve", "1", "9e-06"],
        ["other", "1", "3000", "3000", "25.0", "other", "1", "3e-06"],
    ]


@pytest.mark.full
@pytest.mark.skipif(not ROCPROF.is_dir(), reason="rocprof's files are absent")
def test_rocprofs_dispatches_give_its_statistics(driver, tmp_path):
    dispatches = list(csv.DictReader(io.StringIO((ROCPROF / "results.csv").read_text())))
    titles, *expected = parsed((ROCPROF / "results.stats.csv").read_text())
    # The driver's orders cannot hold spaces.
    alias = {row[0]: f"kernel{number}" for number, row in enumerate(expected)}
    orders, origin = [], int(dispatches[0]["BeginNs"])
    for number, row in enumerate(dispatches, 1):
        times = (int(row[key]) - origin for key in ("BeginNs", "EndNs"))
        orders += [call("hipLaunchKernel", number), record(number, *times, alias[row["KernelName"]])]
    found = parsed(run("pyprof", "gpu", play(driver, tmp_path / "m", *orders, options=()), "--csv").stdout)
    assert found[0][:5] == titles
    assert [row[:4] for row in found[1:]] == [[alias[name], *numbers] for name, *numbers, _ in expected]
    assert [float(row[4]) for row in found[1:]] == pytest.approx([float(row[4]) for row in expected], rel=1e-14)
