"""The life of a database: built, reused, rebuilt, copied and damaged."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
import pytest

from hpcscope.analysis.database import build as building
from hpcscope.analysis.database.store import open_source
from hpcscope.runtime.measurement import open_measurement
from support.commands import BIN, error_line, folded, lose_kept_programs, pyprof_json, run
from support.tools import build

STORED = Path(__file__).parent / "database-v1"


def identity(database):
    status = (database / "database.json").stat()
    return status.st_ino, status.st_mtime_ns


def names(*arguments):
    return {row["name"] for row in pyprof_json("top", *arguments)}


def hidden_files(directory):
    return list(directory.glob(".*database*"))


def test_pyarrow_alone_reads_the_tables(shared_run):
    top = {row["name"]: row for row in pyprof_json("top", shared_run.directory)}
    tables = {path.stem: pq.read_table(path).to_pylist() for path in shared_run.directory.glob("database/*.parquet")}
    (heavy,) = (
        context
        for context in tables["contexts"]
        if context["kind"] == 0 and tables["functions"][context["function"]]["name"] == "heavy"
    )
    inside = [row["value"] for row in tables["values"] if heavy["id"] <= row["context"] < heavy["end"]]
    assert sum(inside) / 1e9 == top["heavy"]["inclusive"]

    records = [(row["profile"], row["time_ns"]) for row in tables["trace"]]
    assert records == sorted(records)
    assert len(records) == sum(profile["trace_records"] for profile in tables["profiles"]) > 50
    assert tables["processes"][0]["commands"] == [[str(shared_run.program)]]


def test_a_stored_database_of_version_1_still_opens():
    assert folded(STORED, "--rank", 1) == {("main", "solve", "relax"): 30_000, ("<partial>", "relax"): 1_000}
    summary = pyprof_json(STORED)
    assert (summary["ranks"], summary["partial_unwinds"], summary["metrics"]) == (2, 1, {"CPUTIME": 0.051})
    assert "grid[i] *= 0.5;" in run("pyprof", "source", STORED, "relax").stdout


def test_a_fresh_database_is_reused_and_a_stale_one_is_not(measurements):
    assert pyprof_json(measurements)["processes"] == 1
    built = identity(measurements / "database")
    run("pyprof", "top", measurements, "-j", 2)
    assert identity(measurements / "database") == built

    (process,) = open_measurement(measurements).process_files()
    shutil.copy(process, process.with_name(f"twin{process.suffix}"))
    assert pyprof_json(measurements)["processes"] == 2


@pytest.mark.parametrize("name", ["database.json", "contexts.parquet", "values.parquet"])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "overwritten"])
@pytest.mark.full
def test_damage_is_repaired_or_named(shared_run, tmp_path, name, damage):
    expected = pyprof_json("top", shared_run.directory)
    measurements = shutil.copytree(shared_run.directory, tmp_path / "m")
    path = measurements / "database" / name
    contents = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        path.write_bytes(contents[:100] + b"\0" * 20 + contents[120:] if damage == "overwritten" else b"")
    line = error_line("pyprof", measurements / "database")
    assert "damaged" in line
    assert name in line
    assert pyprof_json("top", measurements) == expected


def test_damage_inside_a_trace_is_named_when_it_is_read(measurements, tmp_path):
    run("pyprof", measurements)
    with (measurements / "database/trace.parquet").open("r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 20)
    assert "trace.parquet is damaged" in error_line("pyprof", "path", measurements)
    assert "trace.parquet is damaged" in error_line("pyviewer", measurements, "--html", tmp_path / "run.html")


def test_a_newer_database_is_named_and_left_alone(measurements):
    run("pyprof", measurements)
    manifest = measurements / "database" / "database.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "version": 99}))
    for source in (measurements, manifest.parent):
        assert "version 99" in error_line("pyprof", source)


def test_a_copied_database_stands_alone(own_run, tmp_path):
    expected = pyprof_json("source", own_run.directory, "-o", tmp_path / "new" / "db")
    assert not (own_run.directory / "database").exists()
    shutil.rmtree(own_run.directory.parent)
    assert pyprof_json("source", (tmp_path / "new" / "db").rename(tmp_path / "laptop")) == expected


def test_output_never_overwrites_what_is_not_ours(measurements, own_run, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / "draft").write_text("precious")
    run("pyprof", own_run.directory, "-o", tmp_path / "other")
    other = identity(tmp_path / "other")
    for output in ("thesis", "thesis/draft", "other", "m"):
        assert "new directory" in error_line("pyprof", measurements, "-o", tmp_path / output)
    (tmp_path / "here").mkdir()
    assert "working directory" in error_line("pyprof", measurements, "-o", ".", cwd=tmp_path / "here")
    assert (tmp_path / "thesis" / "draft").read_text() == "precious"
    assert identity(tmp_path / "other") == other
    run("pyprof", own_run.directory, "-o", tmp_path / "other")


def test_a_rebuild_keeps_source_copies_and_the_users_files(own_run):
    expected = pyprof_json("source", own_run.directory)
    database = own_run.directory / "database"
    (database / "notes.txt").write_text("mine")
    for change in (lambda: own_run.source.write_text("rewritten\n" * 100), own_run.source.unlink):
        change()
        (database / "database.json").unlink()
        assert pyprof_json("source", own_run.directory) == expected
    assert (database / "notes.txt").read_text() == "mine"


def test_a_missing_or_changed_source_is_noted(own_run):
    text = own_run.source.read_text()
    own_run.source.unlink()
    assert "phases.c was not found" in run("pyprof", "source", own_run.directory).stderr
    own_run.source.write_text(text)
    result = run("pyprof", "source", own_run.directory)
    assert "the hot line" in result.stdout
    assert "phases.c has changed since the run" in result.stderr


def test_a_rebuilt_binary_gives_no_names_until_the_old_one_is_back(own_run):
    lose_kept_programs()
    original = own_run.program.rename(own_run.program.with_name("original"))
    build(own_run.program, own_run.source, flags=("-O1", "-g", "-pthread", "-Dheavy=impostor"))
    (warning,) = pyprof_json(own_run.directory)["warnings"]
    assert str(own_run.program) in warning
    for verb in (["top"], ["tree"], ["callers"], ["source"], ["export", "--format", "folded"]):
        result = run("pyprof", *verb, own_run.directory)
        assert warning in result.stderr
        assert "impostor" not in result.stdout
    assert pyprof_json("top", own_run.directory)[0]["name"].startswith("phases+0x")

    original.replace(own_run.program)
    assert "heavy" in names(own_run.directory)


def test_a_structure_file_names_a_deleted_binary(own_run, tmp_path):
    run("pystruct", own_run.program, "-o", tmp_path / "names")
    own_run.program.unlink()
    lose_kept_programs()
    assert "heavy" not in names(own_run.directory)
    assert "heavy" in names(own_run.directory, "-S", tmp_path / "names")


def test_a_read_only_directory_still_works(measurements, shared_run):
    # Permissions do not bind root, so the answer of `access` is forced as well.
    real_access = os.access
    told = []
    measurements.chmod(0o555)
    try:
        with (
            mock.patch("os.access", lambda path, mode: Path(path) != measurements and real_access(path, mode)),
            open_source(measurements, tell=told.append) as database,
        ):
            assert "heavy" in [function.name for function in database.functions]
    finally:
        measurements.chmod(0o755)
    assert "read-only" in told[0]
    assert not database.path.exists()
    assert not (measurements / "database").exists()


def test_concurrent_builds_agree(measurements):
    command = [BIN / "pyprof", "top", "--json", measurements]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(4)]
    (output,) = {process.communicate()[0] for process in processes}
    assert json.loads(output) == pyprof_json("top", measurements / "database")
    assert not hidden_files(measurements)


def test_an_interrupted_build_leaves_the_old_database(measurements):
    expected = pyprof_json("top", measurements)
    shutil.rmtree(measurements / "structure")
    with (
        mock.patch.object(building, "write_manifest", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
        open_source(measurements, tell=print),
    ):
        pass
    assert pyprof_json("top", measurements / "database") == expected
    assert not hidden_files(measurements)


def test_what_a_killed_build_leaves_is_cleared_away(measurements):
    with subprocess.Popen([BIN / "pyprof", measurements], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not hidden_files(measurements):
            time.sleep(0.001)
        process.kill()
    assert "heavy" in names(measurements)
    assert not hidden_files(measurements)


def test_a_running_process_is_later_seen_to_have_been_killed(tmp_path):
    command = [BIN / "pyrun", "-o", tmp_path / "m", "sh", "-c", "echo ready; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        running = pyprof_json(tmp_path / "m")
        process.send_signal(signal.SIGKILL)
    killed = pyprof_json(tmp_path / "m")
    assert not running["complete"]
    assert not killed["complete"]
    assert "is still running" in running["warnings"][0]
    assert "did not finish" in killed["warnings"][0]


@pytest.mark.full
def test_unreadable_and_absent_process_files(measurements):
    (process,) = open_measurement(measurements).process_files()
    process.write_bytes(b"not a measurement")
    summary = pyprof_json(measurements)
    assert not summary["complete"]
    assert process.name in summary["warnings"][0]
    for verb in ("summary", "top", "tree", "callers", "source"):
        result = run("pyprof", verb, measurements)
        assert process.name in result.stdout + result.stderr
    process.unlink()
    assert "no measured process" in error_line("pyprof", measurements)
